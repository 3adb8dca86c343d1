//! Streams that the scripted server does not write: those of other servers, and broken ones.

use serde_json::{Value, json};
use turnkeep_ports::FailureReason::*;
use turnkeep_ports::Usage;
use turnkeep_ports::model::ModelEvent::{self, *};
use turnkeep_ports::model::RawCall;

use super::reply::Reply;
use crate::shared::streaming::answer::{Outcome, decode};
use crate::shared::streaming::reply_limits::CALL_LIMIT;

fn read(events: impl IntoIterator<Item = Value>) -> Outcome {
    let body: String = events.into_iter().map(|event| format!("data: {event}\n\n")).collect();
    decode(Reply::default(), &body)
}

fn start(index: usize, block: Value) -> Value {
    json!({ "type": "content_block_start", "index": index, "content_block": block })
}

fn delta(index: usize, delta: Value) -> Value {
    json!({ "type": "content_block_delta", "index": index, "delta": delta })
}

fn text(index: usize, text: &str) -> Value {
    start(index, json!({ "type": "text", "text": text }))
}

fn call(index: usize, input: Value) -> Value {
    start(
        index,
        json!({ "type": "tool_use", "id": index.to_string(), "name": "f", "input": input }),
    )
}

fn ending(reason: &str) -> Value {
    json!({ "type": "message_delta", "delta": { "stop_reason": reason } })
}

fn stop() -> Value {
    json!({ "type": "message_stop" })
}

fn called(id: &str, arguments: &str) -> ModelEvent {
    ToolCall(RawCall::new(id, "f", arguments))
}

#[test]
fn counts_replace_each_other_and_cached_tokens_are_input() {
    let first = json!({
        "input_tokens": 3, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20,
        "output_tokens": 1,
    });
    let later = |output: u64| {
        let usage = json!({
            "input_tokens": null, "output_tokens": output,
            "output_tokens_details": { "thinking_tokens": 4 },
        });
        json!({ "type": "message_delta", "delta": {}, "usage": usage })
    };
    let opening = json!({ "type": "message_start", "message": { "usage": first } });
    let (events, _) = read([opening, later(5), later(9)]);
    let mut usage = Usage::new(123, 9);
    (usage.cached_input_tokens, usage.reasoning_tokens) = (100, 4);
    assert_eq!(events, [ModelEvent::Usage(usage)]);
}

#[test]
fn unknown_events_blocks_and_deltas_are_passed_over() {
    let outcome = read([
        json!({ "type": "ping" }),
        json!({ "type": "new_event", "index": "x", "delta": 7 }),
        start(0, json!({ "type": "server_tool_use", "id": "s", "name": "search", "input": {} })),
        delta(0, json!({ "type": "input_json_delta", "partial_json": "{}" })),
        text(1, "It is "),
        delta(1, json!({ "type": "citations_delta", "citation": { "cited_text": "so" } })),
        text(2, "so."),
        ending("end_turn"),
        stop(),
    ]);
    assert_eq!(outcome, (vec![Text("It is so.".into())], Ok(())));
}

#[test]
fn deltas_that_look_alike_go_to_their_own_blocks() {
    let more = |index, text: &str| delta(index, json!({ "text": text, "type": "text_delta" }));
    let (events, _) = read([
        text(0, ""),
        more(0, "a"),
        more(0, "\"b\""),
        start(1, json!({ "type": "new_block" })),
        more(1, "hidden"),
        more(1, "too"),
        more(0, "c"),
    ]);
    assert_eq!(events, [Text("a\"b\"c".into())]);
}

#[test]
fn a_reply_is_whole_only_at_message_stop() {
    assert_eq!(read([text(0, "Hi"), ending("end_turn")]).1, Err(StreamCut));
    let marked = format!("data: {}\n\ndata: [DONE]\n\n", call(0, json!({})));
    assert_eq!(decode(Reply::default(), &marked), (vec![ToolCallFragment], Err(StreamCut)));
}

#[test]
fn arguments_come_in_fragments_or_at_the_start_or_not_at_all() {
    let fragment = |index, json: &str| delta(index, json!({ "partial_json": json }));
    let (events, result) = read([
        call(0, json!({})),
        call(1, json!({ "b": 2 })),
        fragment(0, "{\"a\""),
        call(2, json!({})),
        fragment(0, ":1}"),
        ending("tool_use"),
        stop(),
    ]);
    let calls = [called("0", "{\"a\":1}"), called("1", "{\"b\":2}"), called("2", "")];
    assert_eq!((&events[1..], result), (&calls[..], Ok(())));
}

#[test]
fn a_call_that_the_limit_cut_does_not_pass_for_one_without_arguments() {
    let (events, _) = read([call(0, json!({})), call(1, json!({})), ending("max_tokens"), stop()]);
    assert_eq!(events[1..], [called("0", ""), called("1", "{"), Truncated]);
}

#[test]
fn a_server_that_does_not_stream_is_read_too() {
    let thinking = json!({ "type": "thinking", "thinking": "Hm.", "signature": "s" });
    let content = json!([thinking, { "type": "text", "text": "Hi" }]);
    let message = json!({ "content": content, "stop_reason": "max_tokens" });
    // This form is stored, so it must not change.
    let replay =
        json!({ "blocks": [{ "thinking": thinking }, { "text": { "start": 0, "end": 2 } }] });
    let events = vec![Reasoning("Hm.".into()), Text("Hi".into()), Replay(replay), Truncated];
    assert_eq!(decode(Reply::default(), &message.to_string()), (events, Ok(())));
    assert_eq!(decode(Reply::default(), r#"{"choices": []}"#).1, Err(Protocol));
}

#[test]
fn an_error_without_a_type_ends_the_reply() {
    let error = json!({ "error": { "code": 400, "type": "exceed_context_size_error" } });
    assert_eq!(read([error]).1, Err(ContextOverflow));
}

#[test]
fn a_stray_delta_and_too_many_calls_are_refused() {
    assert_eq!(read([text(0, ""), delta(1, json!({ "text": "lost" }))]).1, Err(Protocol));
    assert_eq!(read((0..=CALL_LIMIT).map(|index| call(index, json!({})))).1, Err(Protocol));
}
