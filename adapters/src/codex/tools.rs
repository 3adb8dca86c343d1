//! The items that are tool calls, as rows.

use serde_json::{Map, Value, json};
use turnkeep_ports::provider::{RowStatus, ToolCall};

use crate::shared::rpc::{list, text};
use crate::shared::wording::{block_text, one_line, with_exit_status};

/// The call that `item` is, if it is one.
pub(super) fn call(item: &Value) -> Option<ToolCall> {
    let field = |name: &str| text(&item[name]);
    let only = |names: &[&str]| -> Value {
        let given = names.iter().filter(|name| !item[name].is_null());
        given.map(|name| (*name, item[name].clone())).collect()
    };
    let (name, arguments, summary) = match field("type") {
        "commandExecution" => ("terminal", only(&["command", "cwd"]), field("command").to_owned()),
        "fileChange" => {
            let lines: Vec<String> = list(&item["changes"]).map(change_line).collect();
            ("file_change", only(&["changes"]), lines.join(", "))
        }
        "mcpToolCall" => {
            let name = format!("{}.{}", field("server"), field("tool"));
            return Some(row(&name, item["arguments"].clone(), name.clone()));
        }
        "webSearch" => ("web_search", only(&["query", "action"]), search_line(item)),
        "collabAgentToolCall" => {
            let summary = one_line(&format!("sub-agent {} {}", field("tool"), field("prompt")));
            ("sub_agent", only(&["tool", "prompt", "model", "receiverThreadIds"]), summary)
        }
        "subAgentActivity" => {
            let summary = format!("sub-agent {} {}", field("agentPath"), field("kind"));
            ("sub_agent", only(&["agentPath", "kind", "model"]), summary)
        }
        "imageView" => ("view_image", only(&["path"]), format!("view {}", field("path"))),
        "imageGeneration" => ("generate_image", json!({}), "generate an image".to_owned()),
        "sleep" => ("sleep", only(&["durationMs"]), format!("sleep {} ms", item["durationMs"])),
        _ => return None,
    };
    Some(row(name, arguments, summary))
}

/// Of a completed item.
pub(super) fn status(item: &Value) -> RowStatus {
    match text(&item["status"]) {
        "failed" | "declined" => RowStatus::Error,
        "interrupted" => RowStatus::Interrupted,
        _ => RowStatus::Complete,
    }
}

/// Of a completed item, which has put out `streamed` on the way.
pub(super) fn result(item: &Value, streamed: String) -> String {
    let lines: Vec<String> = match text(&item["type"]) {
        _ if item["status"] == "declined" => return "declined".to_owned(),
        "commandExecution" => {
            // The first output gets no delta, so the whole is better than what streamed.
            let output = item["aggregatedOutput"].as_str().map_or(streamed, str::to_owned);
            return with_exit_status(output, exit_code(item));
        }
        "mcpToolCall" => {
            let (blocks, data) = (&item["result"]["content"], &item["result"]["structuredContent"]);
            let data = (blocks[0].is_null() && !data.is_null()).then(|| data.to_string());
            let error = item["error"]["message"].as_str().map(str::to_owned);
            list(blocks).map(block_text).chain(data).chain(error).collect()
        }
        "collabAgentToolCall" => {
            let states = item["agentsStates"].as_object().into_iter().flatten();
            let line = |(_, state): (&String, &Value)| match text(&state["message"]) {
                "" => text(&state["status"]).to_owned(),
                message => format!("{}: {message}", text(&state["status"])),
            };
            states.map(line).collect()
        }
        "imageGeneration" => {
            let said = [&item["savedPath"], &item["failure"]["type"]];
            said.into_iter().filter_map(Value::as_str).map(str::to_owned).collect()
        }
        _ => Vec::new(),
    };
    lines.join("\n")
}

pub(super) fn exit_code(command: &Value) -> Option<i32> {
    command["exitCode"].as_i64()?.try_into().ok()
}

/// What a completed item has changed in files, if anything.
pub(super) fn diff(item: &Value) -> Option<String> {
    let of = |change: &Value| {
        // For a whole file, Codex gives its text in the place of a diff.
        let mark = match text(&change["kind"]["type"]) {
            "add" => "+",
            "delete" => "-",
            _ => "",
        };
        let lines = text(&change["diff"]).lines().map(|line| format!("{mark}{line}\n"));
        format!("{}\n{}", change_line(change), lines.collect::<String>())
    };
    let has_changed = item["type"] == "fileChange" && status(item) == RowStatus::Complete;
    has_changed.then(|| list(&item["changes"]).map(of).collect())
}

/// One change of a `fileChange` item, as in `update a.txt`.
pub(super) fn change_line(change: &Value) -> String {
    let line = format!("{} {}", text(&change["kind"]["type"]), text(&change["path"]));
    match change["kind"]["move_path"].as_str() {
        Some(path) => format!("{line} -> {path}"),
        None => line,
    }
}

fn search_line(item: &Value) -> String {
    match item["action"]["url"].as_str() {
        Some(url) => format!("read {url}"),
        None => one_line(&format!("search the web {}", text(&item["query"]))),
    }
}

fn row(name: &str, arguments: Value, summary: String) -> ToolCall {
    let arguments = if let Value::Object(arguments) = arguments { arguments } else { Map::new() };
    ToolCall::new(name, arguments, summary)
}
