//! How rows word what an agent's program reports, so that it reads alike under every protocol.

use serde_json::{Map, Value};
use turnkeep_ports::provider::{Handle, Report, RowStatus, ToolCall};

use crate::shared::rpc::{list, text};

/// For a model's text, which must not be able to pass for the lines after it.
pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<&str>>().join(" ")
}

pub(crate) fn with_exit_status(mut output: String, code: Option<i32>) -> String {
    if let Some(code) = code.filter(|code| *code != 0) {
        let line_break = if output.is_empty() || output.ends_with('\n') { "" } else { "\n" };
        output += &format!("{line_break}[exit status {code}]");
    }
    output
}

/// A content block of MCP, which ACP shares. What is not text is named, so that a reader knows
/// that something was there.
pub(crate) fn block_text(block: &Value) -> String {
    let resource = &block["resource"];
    match text(&block["type"]) {
        "text" | "" => text(&block["text"]).to_owned(),
        "resource_link" => text(&block["uri"]).to_owned(),
        "resource" => resource["text"].as_str().unwrap_or(text(&resource["uri"])).to_owned(),
        other => format!("[{other}]"),
    }
}

/// The steps of a plan, each with its words in the field `key`.
pub(crate) fn checklist(steps: &Value, key: &str) -> String {
    let lines = list(steps).map(|step| {
        let mark = match text(&step["status"]) {
            "completed" => 'x',
            "in_progress" | "inProgress" => '>',
            _ => ' ',
        };
        format!("[{mark}] {}", text(&step[key]))
    });
    lines.collect::<Vec<String>>().join("\n")
}

/// A plan is drawn as a tool call that is over at once.
pub(crate) fn plan_row(handle: Handle, checklist: String) -> [Report; 2] {
    [
        Report::ToolStarted(handle.clone(), ToolCall::new("plan", Map::new(), "plan")),
        Report::ToolEnded(handle, RowStatus::Complete, checklist),
    ]
}
