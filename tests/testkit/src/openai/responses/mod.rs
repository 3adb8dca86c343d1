//! The Responses API: which requests it takes.

mod events;

use std::collections::BTreeSet;

use serde_json::Value;

pub(super) use self::events::Events;
use super::Request;
use super::tools::{self, Ledger};

/// Refuses what the real API refuses.
pub(super) fn check(request: &Request) -> Result<(), String> {
    let body = request.json();
    if body["model"].as_str().is_none_or(str::is_empty) {
        return Err("'model' is required".into());
    }
    tools::check_offer(request, |tool| &tool["name"])?;
    match &body["input"] {
        Value::String(text) if !text.is_empty() => Ok(()),
        Value::Array(items) if !items.is_empty() => check_items(items),
        _ => Err("'input' is required".into()),
    }
}

fn check_items(items: &[Value]) -> Result<(), String> {
    let (mut ids, mut ledger) = (BTreeSet::new(), Ledger::default());
    for (index, item) in items.iter().enumerate() {
        let checked = match item["id"].as_str() {
            Some(id) if !ids.insert(id) => Err("repeats an id".into()),
            _ => check_item(item, items.get(index + 1), &mut ledger),
        };
        checked.map_err(|fault| format!("input[{index}] {fault}"))?;
    }
    ledger.all_answered().map_err(|fault| format!("the end of 'input' {fault}"))
}

fn check_item<'a>(
    item: &'a Value,
    next: Option<&Value>,
    ledger: &mut Ledger<'a>,
) -> Result<(), String> {
    let fault = match item["type"].as_str().unwrap_or("message") {
        "function_call" => return ledger.call(&item["call_id"], item, false),
        "custom_tool_call" => return ledger.call(&item["call_id"], item, true),
        "function_call_output" | "custom_tool_call_output" => {
            return ledger.result(&item["call_id"]);
        }
        "message" => message_fault(item),
        "reasoning" => reasoning_fault(item, next),
        "item_reference" => Some("refers to an item, but none is stored"),
        _ => None,
    };
    match fault {
        Some(fault) => Err(fault.into()),
        None if is_from_the_model(item) => ledger.model_output(),
        None => ledger.all_answered(),
    }
}

fn is_from_the_model(item: &Value) -> bool {
    let kind = item["type"].as_str().unwrap_or_default();
    item["role"] == "assistant" || kind == "reasoning" || kind.ends_with("_call")
}

/// The real API applies its rules for reasoning to items that have an id.
fn reasoning_fault(item: &Value, next: Option<&Value>) -> Option<&'static str> {
    let is_sealed = item["encrypted_content"].as_str().is_some_and(|sealed| !sealed.is_empty());
    if !item["summary"].is_array() {
        Some("is reasoning without a 'summary'")
    } else if !item["status"].is_null() {
        Some("is reasoning with a 'status'")
    } else if item["id"].is_null() {
        None
    } else if !is_sealed && item["content"][0].is_null() {
        Some("is a bare reasoning id, but no item is stored")
    } else if !next.is_some_and(is_from_the_model) {
        Some("is reasoning without the item that followed it")
    } else {
        None
    }
}

fn message_fault(message: &Value) -> Option<&'static str> {
    let allowed: &[&str] = match message["role"].as_str() {
        Some("assistant") => &["output_text", "refusal"],
        Some("user" | "system" | "developer") => &["input_text", "input_image", "input_file"],
        _ => return Some("has no known role"),
    };
    if !message["phase"].is_null() && message["role"] != "assistant" {
        return Some("has a 'phase', but is not from the assistant");
    }
    let is_allowed = |part: &Value| allowed.iter().any(|kind| part["type"] == *kind);
    match &message["content"] {
        Value::String(_) => None,
        Value::Array(parts) if parts.iter().all(is_allowed) => None,
        _ => Some("has content that does not suit its role"),
    }
}
