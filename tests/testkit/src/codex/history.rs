//! A thread's history, whole and in pages.

use serde_json::{Value, json};

use super::Version;
use super::thread::{Thread, Turn};
use super::wire::{Refusal, RpcRequest};

const LARGEST_PAGE: usize = 100;

/// The answer to `thread/read` or `thread/turns/list`.
pub(super) fn read(thread: &Thread, call: &RpcRequest) -> Result<Value, Refusal> {
    if call.method == "thread/read" {
        return Ok(json!({"thread": describe(thread, call.params["includeTurns"] == true)}));
    }
    let mut turns = match call.text("itemsView") {
        "full" => full_turns(thread),
        _ => thread.turns.iter().map(Turn::summary).collect(),
    };
    if call.params["sortDirection"] != "asc" {
        turns.reverse();
    }
    page(call, turns.into_iter(), LARGEST_PAGE)
}

pub(super) fn describe(thread: &Thread, with_turns: bool) -> Value {
    json!({
        "id": thread.id,
        "sessionId": thread.id,
        "projectId": null,
        "source": "appServer",
        "modelProvider": "fake",
        "preview": "",
        "createdAt": 0,
        "updatedAt": 0,
        "ephemeral": thread.settings["ephemeral"] == true,
        "status": thread.describe_status(),
        "cwd": thread.settings["cwd"],
        "cliVersion": thread.version.as_str(),
        "turns": if with_turns { full_turns(thread) } else { Vec::new() },
    })
}

/// The part of `all` that `call` asks for, with at most `largest` entries.
pub(super) fn page(
    call: &RpcRequest,
    all: impl ExactSizeIterator<Item = Value>,
    largest: usize,
) -> Result<Value, Refusal> {
    let cursor = call.params["cursor"].as_str().unwrap_or("0");
    let from: usize =
        cursor.parse().map_err(|_| Refusal::invalid(format!("invalid cursor: {cursor}")))?;
    let limit = call.params["limit"].as_u64().and_then(|limit| usize::try_from(limit).ok());
    let limit = limit.unwrap_or(25).clamp(1, largest);
    let next = Some(from.saturating_add(limit)).filter(|next| *next < all.len());
    let data: Vec<Value> = all.skip(from).take(limit).collect();
    Ok(json!({"data": data, "nextCursor": next.map(|next| next.to_string())}))
}

pub(super) fn user_texts(thread: &Thread) -> impl Iterator<Item = String> {
    let items = thread.turns.iter().flat_map(|turn| &turn.items);
    items.filter(|item| item["type"] == "userMessage").map(|item| text_of(&item["content"]))
}

pub(super) fn text_of(parts: &Value) -> String {
    parts.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str()).collect()
}

fn full_turns(thread: &Thread) -> Vec<Value> {
    let mut numbers = 1..;
    let full = |turn: &Turn| {
        let mut items = turn.items.clone();
        if thread.version == Version::V0_147_0 {
            for (item, number) in items.iter_mut().zip(&mut numbers) {
                item["id"] = json!(format!("item-{number}"));
            }
        }
        turn.view("full", items)
    };
    thread.turns.iter().map(full).collect()
}
