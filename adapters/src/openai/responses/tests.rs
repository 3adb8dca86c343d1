use serde_json::{Value, json};
use turnkeep_ports::FailureReason::{self, *};
use turnkeep_ports::Usage;
use turnkeep_ports::model::ModelEvent::{self, *};
use turnkeep_ports::model::RawCall;

use super::*;
use crate::shared::streaming::answer::Outcome;
use crate::shared::streaming::reply_limits::CALL_LIMIT;

fn decode(frames: &[String]) -> Outcome {
    answer::decode(Reply::default(), &frames.concat())
}

fn event(name: &str, mut fields: Value) -> String {
    fields["type"] = format!("response.{name}").into();
    format!("data: {fields}\n\n")
}

fn delta(name: &str, index: usize, text: &str) -> String {
    event(&format!("{name}.delta"), json!({ "output_index": index, "delta": text }))
}

fn item(stage: &str, index: usize, item: &Value) -> String {
    event(&format!("output_item.{stage}"), json!({ "output_index": index, "item": item }))
}

fn completed(output: &[Value]) -> String {
    event("completed", json!({ "response": { "status": "completed", "output": output } }))
}

fn incomplete(reason: &str) -> String {
    event("incomplete", json!({ "response": { "incomplete_details": { "reason": reason } } }))
}

fn message(text: &str) -> Value {
    json!({ "type": "message", "content": [{ "type": "output_text", "text": text }] })
}

fn call(id: &str, arguments: &str) -> Value {
    json!({ "type": "function_call", "call_id": id, "name": "t", "arguments": arguments })
}

fn sealed(id: &str) -> Value {
    json!({ "type": "reasoning", "id": id, "summary": [], "encrypted_content": "x" })
}

fn said(text: &str, result: Result<(), FailureReason>) -> Outcome {
    (vec![Text(text.into())], result)
}

fn called(calls: &[(&str, &str)]) -> Outcome {
    let calls = calls.iter().map(|(id, arguments)| ToolCall(RawCall::new(*id, "t", *arguments)));
    ([ToolCallFragment].into_iter().chain(calls).collect(), Ok(()))
}

fn replay_of(output: &[Value]) -> Option<Value> {
    decode(&[completed(output)]).0.into_iter().find_map(|event| match event {
        Replay(value) => Some(value),
        _ => None,
    })
}

#[test]
fn text_is_shown_once_whichever_events_carry_it() {
    let (streamed, done) = (delta("output_text", 0, "a"), item("done", 0, &message("a")));
    let (listed, unlisted) = (completed(&[message("a")]), completed(&[]));
    for frames in [
        vec![streamed.clone(), done.clone(), listed.clone()],
        vec![streamed.clone(), listed.clone()],
        vec![streamed, unlisted.clone()],
        vec![done.clone(), unlisted],
        vec![done, "data: [DONE]\n\n".into()],
        vec![listed, "data: ?\n\n".into()],
    ] {
        assert_eq!(decode(&frames), said("a", Ok(())), "{frames:?}");
    }
}

#[test]
fn a_refusal_is_shown_and_a_second_message_starts_a_paragraph() {
    let refusal = json!({ "type": "message", "content": [{ "type": "refusal", "refusal": "b" }] });
    let frames = [delta("refusal", 0, "a"), item("done", 1, &refusal), completed(&[])];
    assert_eq!(decode(&frames), said("a\n\nb", Ok(())));
}

#[test]
fn reasoning_is_its_summary_or_its_text_whichever_comes_first() {
    let summary = |part: u8, text: &str| {
        let fields = json!({ "output_index": 0, "summary_index": part, "delta": text });
        event("reasoning_summary_text.delta", fields)
    };
    let (summaries, text) = (summary(0, "a") + &summary(1, "b"), delta("reasoning_text", 0, "c"));
    let parts = json!({ "type": "reasoning", "summary": [{ "text": "a" }, { "text": "b" }] });
    for (thought, shown) in [
        (summaries.clone() + &text, "a\n\nb"),
        (text + &summaries, "c"),
        (item("done", 0, &parts), "a\n\nb"),
    ] {
        let events = vec![Reasoning(shown.into()), Text("d".into())];
        assert_eq!(decode(&[thought, completed(&[message("d")])]), (events, Ok(())));
    }
}

#[test]
fn a_call_is_taken_once_whichever_events_carry_it() {
    let added = item("added", 0, &call("a", ""));
    let done = item("done", 0, &call("a", "{}"));
    for frames in [
        vec![added.clone(), delta("function_call_arguments", 0, "{}"), completed(&[])],
        vec![
            added.clone(),
            event("function_call_arguments.done", json!({ "arguments": "{}" })),
            completed(&[]),
        ],
        vec![added, completed(&[call("a", "{}")])],
        vec![done.clone(), done.clone(), completed(&[])],
        vec![done, completed(&[call("renamed", "{}")])],
        vec![completed(&[call("a", "{}")])],
    ] {
        assert_eq!(decode(&frames), called(&[("a", "{}")]), "{frames:?}");
    }
}

#[test]
fn interleaved_arguments_find_their_call_by_index_or_by_id() {
    let by_index = |index, text| delta("function_call_arguments", index, text);
    let by_id =
        |id, text| event("function_call_arguments.delta", json!({ "item_id": id, "delta": text }));
    let added = item("added", 0, &call("a", "")) + &item("added", 1, &call("b", ""));
    let frames = [added, by_index(0, "1"), by_index(1, "2"), by_id("a", "3"), completed(&[])];
    assert_eq!(decode(&frames), called(&[("a", "13"), ("b", "2")]));
}

#[test]
fn a_call_that_was_cut_short_has_no_valid_arguments() {
    let (whole, mut stopped) = (call("a", ""), call("a", ""));
    stopped["status"] = "incomplete".into();
    assert_eq!(decode(&[item("done", 0, &whole), completed(&[])]), called(&[("a", "")]));
    assert_eq!(decode(&[item("added", 0, &whole), completed(&[])]), called(&[("a", "{")]));
    assert_eq!(decode(&[item("done", 0, &stopped), completed(&[])]), called(&[("a", "{")]));
    let mut expected = called(&[("a", "{")]);
    expected.0.push(Truncated);
    assert_eq!(decode(&[item("done", 0, &whole), incomplete("max_output_tokens")]), expected);
}

#[test]
fn a_body_cut_at_any_byte_is_a_cut_stream_with_no_call() {
    let stream = item("done", 0, &call("a", "{}")) + completed(&[]).trim_end();
    for body in [stream, json!({ "output": [call("a", "{}")] }).to_string()] {
        for end in 0..body.len() {
            let (events, result) = decode(&[body[..end].into()]);
            assert_eq!(result, Err(StreamCut), "{}", &body[..end]);
            assert!(events.iter().all(|event| *event == ToolCallFragment));
        }
        assert_eq!(decode(&[body]), called(&[("a", "{}")]));
    }
}

#[test]
fn a_failure_is_classified_and_keeps_the_text_before_it() {
    let failed = |error| event("failed", json!({ "response": { "error": error } }));
    for (frame, reason) in [
        (failed(json!({ "code": "rate_limit_exceeded", "message": "Slow" })), RateLimited),
        (failed(json!({ "code": "context_length_exceeded" })), ContextOverflow),
        (failed(Value::Null), ServerError),
        (event("completed", json!({ "response": { "status": "failed" } })), ServerError),
        (incomplete("content_filter"), ContentFilter),
        (incomplete("steered"), StreamCut),
        (failed(json!({ "code": "server_error" })), ServerError),
        (failed(json!({ "code": "invalid_prompt" })), BadRequest),
        (failed(json!({ "code": "data_residency_mismatch" })), BadRequest),
        (failed(json!({ "code": "new", "type": "invalid_request_error" })), BadRequest),
        (failed(json!({ "code": "bio_policy", "type": "invalid_request_error" })), ContentFilter),
        (failed(json!({ "code": "misalignment_policy_violation" })), ContentFilter),
        (r#"data: {"type":"error","code":"insufficient_quota"}"#.into(), BillingWall),
        (r#"data: {"error":{"code":503}}"#.into(), Overloaded),
        ("event: error\ndata: {\"error\":{\"code\":\"invalid_api_key\"}}".into(), Auth),
        ("data: [DONE]".into(), StreamCut),
        ("data: {oops".into(), Protocol),
    ] {
        let frames = [delta("output_text", 0, "a"), format!("{frame}\n\n"), completed(&[])];
        assert_eq!(decode(&frames), said("a", Err(reason)), "{frame}");
    }
}

#[test]
fn an_empty_reply_fails_unless_a_limit_cut_its_reasoning() {
    assert_eq!(decode(&[completed(&[sealed("r")])]).1, Err(ServerError));
    for limit in ["max_output_tokens", "max_messages", "reasoning_deadline_exceeded"] {
        let cut = decode(&[delta("reasoning_text", 0, "a"), incomplete(limit)]);
        assert_eq!(cut, (vec![Reasoning("a".into()), Truncated], Ok(())));
    }
}

#[test]
fn a_document_is_a_response_an_error_or_a_wrong_base_url() {
    let counts = json!({
        "input_tokens": "9",
        "output_tokens": 5,
        "input_tokens_details": { "cached_tokens": 4 },
        "output_tokens_details": { "reasoning_tokens": 3 },
    });
    let mut usage = Usage::new(9, 5);
    (usage.cached_input_tokens, usage.reasoning_tokens) = (4, 3);
    let read = |document: Value| decode(&[document.to_string()]);
    assert_eq!(
        read(
            json!({ "status": "incomplete", "error": null, "output": [message("a")], "usage": counts })
        ),
        (vec![Text("a".into()), ModelEvent::Usage(usage), Truncated], Ok(()))
    );
    assert_eq!(read(json!({ "object": "response", "status": "queued" })).1, Err(ServerError));
    assert_eq!(read(json!({ "error": { "code": 503 } })).1, Err(Overloaded));
    assert_eq!(read(json!({ "choices": [] })).1, Err(Protocol));
}

#[test]
fn reasoning_is_filed_under_the_item_after_it() {
    let mut commentary = message("a");
    commentary["phase"] = "commentary".into();
    let output = [
        sealed("1"),
        commentary,
        call("a", ""),
        sealed("2"),
        message(""),
        call("b", ""),
        sealed("3"),
    ];
    let kept = json!({
        "message": { "reasoning": [sealed("1")], "phase": "commentary" },
        "calls": [{}, { "reasoning": [sealed("2")] }],
    });
    assert_eq!(replay_of(&output), Some(kept));
}

#[test]
fn only_reasoning_that_a_server_takes_back_is_kept() {
    let bare = json!({ "type": "reasoning", "id": "r", "summary": [], "encrypted_content": null });
    assert_eq!(replay_of(&[bare, call("a", "")]), None);

    let plain = json!({ "type": "reasoning", "summary": [], "content": [{ "text": "Hm" }] });
    assert_eq!(replay_of(&[plain.clone(), message("a")]), None);
    assert_eq!(
        replay_of(&[plain.clone(), call("a", "")]).unwrap()["calls"][0]["reasoning"][0],
        plain
    );

    let noisy = json!({
        "type": "reasoning", "id": "r", "encrypted_content": "x", "status": "completed", "content": null,
    });
    assert_eq!(replay_of(&[noisy, message("a")]).unwrap()["message"]["reasoning"][0], sealed("r"));
}

#[test]
fn calls_and_items_are_limited_in_number() {
    assert_eq!(decode(&[completed(&vec![call("a", ""); CALL_LIMIT])]).1, Ok(()));
    assert_eq!(decode(&[completed(&vec![call("a", ""); CALL_LIMIT + 1])]).1, Err(Protocol));
    assert_eq!(decode(&[item("added", 0, &message("")).repeat(5000)]).1, Err(Protocol));
}
