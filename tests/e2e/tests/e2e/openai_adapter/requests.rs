//! What the models send: a history that a strict server takes, with its tools and replay data.

use turnkeep_testkit::openai::Request;

use super::*;

fn with_a_tool() -> ModelRequest {
    let mut request = hello();
    request.tools.push(ToolSpec::new("add", "Adds", json!({ "type": "object" })));
    request
}

fn calling(text: &str, calls: &[(&str, &str)]) -> Message {
    let mut message = Message::assistant(text);
    let call =
        |(id, name): &(&str, &str)| turnkeep_ports::Call::new(*id, *name, Default::default());
    message.calls = calls.iter().map(call).collect();
    message
}

/// The request as the strict server saw it, which must have taken it.
async fn accepted(api: Api, request: &ModelRequest) -> Request {
    let (server, endpoint) = serving(Reply::text(["ok"]));
    assert_eq!(generate(&api.at(endpoint), request).await.message().content.text(), "ok");
    server.requests().remove(0)
}

fn lines(request: &Request) -> Vec<String> {
    request.messages().iter().map(|(role, text)| format!("{role}: {text}")).collect()
}

#[tokio::test]
async fn the_request_suits_a_strict_chat_template() {
    let (server, endpoint) = serving(Reply::text(["ok"]));
    let mut request = hello();
    request.instructions = Some("Be brief.".into());
    request.messages.extend([
        Message::assistant(" "),
        Message::user("again"),
        Message::assistant("a"),
        Message::assistant("b"),
        Message::user("c"),
    ]);
    assert_eq!(Call::start(endpoint, request).outcome().await.text, "ok");
    let expected = json!({
        "model": "m",
        "stream": true,
        "stream_options": { "include_usage": true },
        "messages": [
            { "role": "system", "content": "Be brief." },
            { "role": "user", "content": "Hello\n\nagain" },
            { "role": "assistant", "content": "a\n\nb" },
            { "role": "user", "content": "c" },
        ],
    });
    assert_eq!(server.received(1).await[0].json(), &expected);
}

#[tokio::test]
async fn calls_arrive_whole_and_go_back_with_their_results() {
    for api in Api::BOTH {
        let reply = Reply::stream().reasoning("Hm").delta("On it");
        let reply = reply.function_call("add", json!({ "n": "é" })).function_call("add", "{oops");
        let mut request = with_a_tool();
        let outcome = api.replay(reply.finish()).await;
        let arguments = Vec::from_iter(outcome.calls.iter().map(|call| &*call.arguments));
        assert_eq!(arguments, [r#"{"n":"é"}"#, "{oops"]);

        request.messages.push(outcome.message());
        request.messages.extend(outcome.calls.iter().map(|it| Message::tool_result(&it.id, "1")));
        let sent = accepted(api, &request).await;
        assert_eq!(sent.tool_names(), ["add"]);
        assert_eq!(
            lines(&sent).join("|"),
            r#"user: Hello|assistant: On it|call: add {"n":"é"}|call: add {}|tool: 1|tool: 1"#
        );
        let (place, reasoning) = match api {
            Api::Chat => ("/messages/1/reasoning_content", "Hm"),
            Api::Responses => ("/input/1/encrypted_content", "sealed rs_1_0"),
        };
        assert_eq!(sent.json().pointer(place), Some(&json!(reasoning)));
    }
}

#[tokio::test]
async fn an_interrupted_history_with_made_up_tools_is_still_accepted() {
    let mut request = hello();
    request.messages.extend([
        Message::assistant("a"),
        calling(" ", &[("1", "my tool.é"), ("2", ""), ("3", &"x".repeat(65))]),
        Message::tool_result("1", ""),
        Message::tool_result("2", "\n"),
        Message::tool_result("3", "b"),
        Message::assistant(""),
        Message::user("c"),
    ]);
    let expected = format!(
        "user: Hello|assistant: a|call: my_tool__ {{}}|call: unnamed {{}}|call: {} {{}}|\
         tool: (no output)|tool: (no output)|tool: b|assistant: (no reply)|user: c",
        "x".repeat(64)
    );
    for api in Api::BOTH {
        assert_eq!(lines(&accepted(api, &request).await).join("|"), expected);
    }
}

#[tokio::test]
async fn chat_replay_data_goes_back_by_position_even_with_a_call_missing() {
    let (mut request, mut message) = (with_a_tool(), calling("", &[("new", "add")]));
    message.replay = Some(json!({
        "reasoning_details": [{ "data": "d" }],
        "extra_content": { "m": 0 },
        "calls": [{ "extra_content": { "n": 1 } }, { "extra_content": { "n": 2 } }],
    }));
    request.messages.extend([message, Message::tool_result("new", "1")]);
    let sent = accepted(Api::Chat, &request).await;
    let call = json!({
        "id": "new", "type": "function", "function": { "name": "add", "arguments": "{}" },
        "extra_content": { "n": 1 },
    });
    let messages = json!([
        { "role": "user", "content": "Hello" },
        {
            "role": "assistant", "tool_calls": [call],
            "reasoning_details": [{ "data": "d" }], "extra_content": { "m": 0 },
        },
        { "role": "tool", "tool_call_id": "new", "content": "1" },
    ]);
    let tool = json!({ "name": "add", "description": "Adds", "parameters": { "type": "object" } });
    assert_eq!(sent.json()["messages"], messages);
    assert_eq!(sent.json()["tools"], json!([{ "type": "function", "function": tool }]));
}

#[tokio::test]
async fn responses_reasoning_goes_back_only_with_the_item_after_it() {
    let sealed =
        |id| json!({ "type": "reasoning", "id": id, "summary": [], "encrypted_content": "x" });
    let (mut first, mut last) = (calling("", &[("new", "add")]), Message::assistant("Done"));
    first.replay = Some(json!({
        "message": { "reasoning": [sealed("no text")] },
        "calls": [{ "reasoning": [sealed("1")] }, { "reasoning": [sealed("no call")] }],
    }));
    last.replay =
        Some(json!({ "message": { "reasoning": [sealed("2")], "phase": "final_answer" } }));
    let mut request = with_a_tool();
    request.instructions = Some("Be brief.".into());
    request.messages.extend([first, Message::tool_result("new", "1"), last, Message::user("More")]);
    let expected = json!({
        "model": "m",
        "instructions": "Be brief.",
        "input": [
            { "type": "message", "role": "user", "content": "Hello" },
            sealed("1"),
            { "type": "function_call", "call_id": "new", "name": "add", "arguments": "{}" },
            { "type": "function_call_output", "call_id": "new", "output": "1" },
            sealed("2"),
            { "type": "message", "role": "assistant", "content": "Done", "phase": "final_answer" },
            { "type": "message", "role": "user", "content": "More" },
        ],
        "tools": [{
            "type": "function", "name": "add", "description": "Adds",
            "parameters": { "type": "object" }, "strict": false,
        }],
        "include": ["reasoning.encrypted_content"],
        "reasoning": { "summary": "auto" },
        "store": false,
        "stream": true,
    });
    assert_eq!(accepted(Api::Responses, &request).await.json(), &expected);
}

#[tokio::test]
async fn each_message_of_a_response_goes_back_with_its_own_phase() {
    let said = |text, phase| json!({ "type": "message", "role": "assistant", "content": text, "phase": phase });
    let sealed = json!({ "type": "reasoning", "id": "r", "summary": [], "encrypted_content": "x" });
    let output = json!([
        said("Voilà", "commentary"),
        said("Hm", "commentary"),
        sealed,
        said("Done", "final_answer"),
    ]);
    let document = Reply::raw(200, [json!({ "output": output }).to_string()]);
    let reply = Api::Responses.replay(document).await.message();
    let (mut request, mut after_a_cut) = (hello(), hello());
    request.messages.extend([reply.clone(), Message::user("More")]);
    let sent = accepted(Api::Responses, &request).await;
    let expected = [said("Voilà\n\nHm", "commentary"), sealed, said("Done", "final_answer")];
    assert_eq!(sent.json()["input"].as_array().unwrap()[1..4], expected);

    after_a_cut.messages.extend([Message::assistant("Cut"), reply, Message::user("More")]);
    let sent = accepted(Api::Responses, &after_a_cut).await;
    assert_eq!(lines(&sent)[1], "assistant: Cut\n\nVoilà\n\nHm\n\nDone");
}
