use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{Reply, ScriptedServer};

fn post(server: &ScriptedServer, route: &str, body: &Value) -> String {
    let url = server.base_url();
    let mut socket = TcpStream::connect(&url["http://".len()..url.len() - "/v1".len()]).unwrap();
    let (body, mut answer) = (body.to_string(), String::new());
    write!(socket, "POST /v1/{route} HTTP/1.1\r\ncontent-length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    socket.read_to_string(&mut answer).unwrap();
    answer
}

fn events(answer: &str) -> Vec<Value> {
    let data = answer.lines().filter_map(|line| line.strip_prefix("data: "));
    data.filter_map(|data| serde_json::from_str(data).ok()).collect()
}

#[test]
fn a_response_streams_each_item_and_can_be_sent_back_with_its_outputs() {
    let server = ScriptedServer::start().unwrap();
    let reply = Reply::stream().reasoning("Hm").delta("On ").delta("it");
    server.push(reply.function_call("add", json!([1])).custom_tool_call("note", "x").finish());
    server.push(Reply::text(["Done"]));

    let first = events(&post(&server, "responses", &json!({ "model": "m", "input": "Go" })));
    let names = first.iter().map(|event| &event["type"].as_str().unwrap()["response.".len()..]);
    assert_eq!(
        names.collect::<Vec<_>>().join(" "),
        "created output_item.added reasoning_summary_part.added reasoning_summary_text.delta \
         reasoning_summary_text.done reasoning_summary_part.done output_item.done \
         output_item.added content_part.added output_text.delta output_text.delta \
         output_text.done content_part.done output_item.done \
         output_item.added function_call_arguments.delta function_call_arguments.done \
         output_item.done \
         output_item.added custom_tool_call_input.delta custom_tool_call_input.done \
         output_item.done completed"
    );
    let response = &first.last().unwrap()["response"];
    assert_eq!(response["usage"]["total_tokens"], 6);

    let mut input = response["output"].as_array().unwrap().clone();
    assert!(input[2]["arguments"] == "[1]" && input[3]["input"] == "x");
    input.extend([
        json!({ "type": "function_call_output", "call_id": input[2]["call_id"], "output": "1" }),
        json!({ "type": "custom_tool_call_output", "call_id": input[3]["call_id"], "output": "y" }),
    ]);
    let body = json!({ "model": "m", "instructions": "Be brief", "input": input });
    let second = events(&post(&server, "responses", &body));
    assert_ne!(second[0]["response"]["id"], response["id"]);

    let requests = server.requests();
    let pair = |role: &str, text: &str| (role.to_owned(), text.to_owned());
    assert_eq!(requests[0].messages(), [pair("user", "Go")]);
    assert_eq!(requests[1].messages(), [pair("system", "Be brief"), pair("assistant", "On it")]);
    assert_eq!(requests[1].tool_results(), ["1", "y"]);
}

#[test]
fn a_faulty_responses_request_is_refused_and_uses_up_no_reply() {
    let server = ScriptedServer::start().unwrap();
    server.push(Reply::text(["Kept"]));
    let said = json!({ "id": "a", "role": "user", "content": "Hi" });
    let cases = [
        (json!([]), "'input' is required"),
        (json!([{ "role": "robot", "content": "Hi" }]), "no known role"),
        (json!([{ "role": "assistant", "content": [{ "type": "input_text" }] }]), "not suit"),
        (json!([said, said]), "input[1] repeats an id"),
        (json!([{ "type": "function_call" }]), "needs its own 'call_id'"),
        (json!([{ "type": "function_call", "call_id": "c" }]), "call c has no output"),
        (json!([{ "type": "function_call_output", "call_id": "c" }]), "output of no call"),
    ];
    for (input, fault) in cases {
        let answer = post(&server, "responses", &json!({ "model": "m", "input": input }));
        assert!(answer.starts_with("HTTP/1.1 400") && answer.contains(fault), "{answer}");
    }
    assert!(post(&server, "responses", &json!({ "input": "Hi" })).contains("'model' is required"));
    assert!(post(&server, "responses", &json!({ "model": "m", "input": [said] })).contains("Kept"));
}

#[test]
fn a_chat_completion_words_the_same_call_as_a_tool_call() {
    let server = ScriptedServer::start().unwrap();
    server.push(Reply::stream().function_call("add", json!([1])).finish());
    let body = json!({ "model": "m", "messages": [{ "role": "tool", "content": "2" }] });
    let chunks = events(&post(&server, "chat/completions", &body));
    let function = &chunks[1]["choices"][0]["delta"]["tool_calls"][0]["function"];
    assert_eq!(function, &json!({ "name": "add", "arguments": "[1]" }));
    assert_eq!(chunks[2]["choices"][0]["finish_reason"], "tool_calls");
    assert_eq!(server.requests()[0].tool_results(), ["2"]);
}
