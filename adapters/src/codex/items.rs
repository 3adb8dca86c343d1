//! The items of the open turn: replies, reasoning and tool calls.

use serde_json::Value;
use turnkeep_ports::InputId;
use turnkeep_ports::provider::{Handle, Report, RowStatus, TextKind};

use super::commands::Commands;
use super::tools;
use crate::shared::rpc::{list, text};
use crate::shared::wording::{checklist, plan_row};

/// How much is kept of a command's streamed output, for the case that it never completes.
const PARTIAL_OUTPUT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Items {
    pub commands: Commands,
    texts: Vec<Text>,
    tools: Vec<Tool>,
    /// Makes handles unique, as a retried request can give a new item an old id.
    opened: u64,
}

struct Text {
    id: String,
    handle: Handle,
    kind: TextKind,
}

pub(super) struct Tool {
    id: String,
    pub handle: Handle,
    /// The item so far. A file change's approval does not repeat the diff.
    pub item: Value,
    output: String,
}

impl Items {
    pub fn on_notification(&mut self, method: &str, params: &Value, reports: &mut Vec<Report>) {
        let (id, delta) = (text(&params["itemId"]), text(&params["delta"]));
        match method {
            "item/agentMessage/delta" | "item/plan/delta" => {
                self.append(id, TextKind::Reply, delta, reports)
            }
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                self.append(id, TextKind::Reasoning, delta, reports);
            }
            "item/reasoning/summaryPartAdded" if self.texts.iter().any(|open| open.id == id) => {
                self.append(id, TextKind::Reasoning, "\n\n", reports);
            }
            "item/commandExecution/outputDelta" => {
                let tool = self.tools.iter_mut().find(|tool| tool.id == id);
                if let Some(tool) = tool.filter(|tool| tool.output.len() < PARTIAL_OUTPUT_BYTES) {
                    tool.output.push_str(delta);
                }
            }
            "item/fileChange/patchUpdated" => {
                if let Some(tool) = self.tools.iter_mut().find(|tool| tool.id == id) {
                    tool.item["changes"] = params["changes"].clone();
                }
            }
            "turn/plan/updated" => {
                let plan = checklist(&params["plan"], "step");
                if !plan.is_empty() {
                    reports.extend(plan_row(self.new_handle(), plan));
                }
            }
            "item/started" => self.start(&params["item"], reports),
            "item/completed" => self.complete(&params["item"], reports),
            _ => {}
        }
    }

    pub fn begin_turn(&mut self) {
        self.texts.clear();
        self.tools.clear();
    }

    pub fn tool(&self, id: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.id == id)
    }

    /// A turn's end repeats its last reply, which may be all that completes it.
    pub fn complete_if_open(&mut self, item: &Value, reports: &mut Vec<Report>) {
        if self.texts.iter().any(|open| item["id"] == *open.id) {
            self.complete(item, reports);
        }
    }

    pub fn close_texts(&mut self, status: RowStatus) -> Vec<Report> {
        self.texts.drain(..).map(|open| Report::ItemEnded(open.handle, status)).collect()
    }

    pub fn close_tools(&mut self, status: RowStatus) -> Vec<Report> {
        self.tools
            .drain(..)
            .map(|tool| Report::ToolEnded(tool.handle, status, tool.output))
            .collect()
    }

    fn append(&mut self, id: &str, kind: TextKind, delta: &str, reports: &mut Vec<Report>) {
        let handle = match self.texts.iter().find(|open| open.id == id) {
            Some(open) => open.handle.clone(),
            None => {
                let handle = self.new_handle();
                self.texts.push(Text { id: id.to_owned(), handle: handle.clone(), kind });
                handle
            }
        };
        reports.push(Report::Delta(handle, kind, delta.to_owned()));
    }

    fn start(&mut self, item: &Value, reports: &mut Vec<Report>) {
        let id = text(&item["id"]);
        if let Some(kind) = text_kind(item) {
            // A steer cuts the stream, and the item that it cut is never completed.
            let cut = self.texts.extract_if(.., |open| open.kind == kind);
            reports.extend(cut.map(|open| Report::ItemEnded(open.handle, RowStatus::Interrupted)));
        } else if let Some(call) = tools::call(item).filter(|_| self.tool(id).is_none()) {
            let handle = self.new_handle();
            reports.push(Report::ToolStarted(handle.clone(), call));
            reports.extend(self.commands.begin(item, &handle));
            self.tools.push(Tool {
                id: id.to_owned(),
                handle,
                item: item.clone(),
                output: String::new(),
            });
        }
    }

    fn complete(&mut self, item: &Value, reports: &mut Vec<Report>) {
        let id = text(&item["id"]);
        if let Some(kind) = text_kind(item) {
            let streamed = self.texts.extract_if(.., |open| open.id == id).next();
            return reports.push(match (streamed, kind) {
                // Its summary and its content may both have streamed, and the item has them apart.
                (Some(open), TextKind::Reasoning) => {
                    Report::ItemEnded(open.handle, RowStatus::Complete)
                }
                (Some(open), _) => Report::Text(open.handle, kind, whole_text(item)),
                (None, _) => Report::Text(self.new_handle(), kind, whole_text(item)),
            });
        }
        self.start(item, reports);
        if let Some(tool) = self.tools.extract_if(.., |tool| tool.id == id).next() {
            // A search begins before its query is known.
            let call = tools::call(item);
            reports.extend(call.map(|call| Report::ToolStarted(tool.handle.clone(), call)));
            reports
                .extend(tools::diff(item).map(|it| Report::ToolChanged(tool.handle.clone(), it)));
            let result = tools::result(item, tool.output);
            reports.push(Report::ToolEnded(tool.handle, tools::status(item), result));
        }
    }

    fn new_handle(&mut self) -> Handle {
        self.opened += 1;
        Handle::new(self.opened.to_string())
    }
}

/// The id that we gave the message which `item` shows.
pub(super) fn echoed_id(item: &Value) -> Option<InputId> {
    item["clientId"].as_str().filter(|_| item["type"] == "userMessage")?.parse().ok()
}

fn text_kind(item: &Value) -> Option<TextKind> {
    match text(&item["type"]) {
        "agentMessage" | "plan" => Some(TextKind::Reply),
        "reasoning" => Some(TextKind::Reasoning),
        _ => None,
    }
}

fn whole_text(item: &Value) -> String {
    let parts = |name: &str| list(&item[name]).map(text).collect::<Vec<&str>>().join("\n\n");
    if item["type"] == "reasoning" {
        return Some(parts("summary"))
            .filter(|text| !text.is_empty())
            .unwrap_or_else(|| parts("content"));
    }
    // These questions wait for no answer. The user's next message is one.
    let mut whole = text(&item["text"]).to_owned();
    for question in list(&item["questions"]) {
        if !whole.contains(text(&question["title"])) {
            let options: String =
                list(&question["options"]).map(|o| format!("\n- {}", text(o))).collect();
            whole += &format!("\n\n{}{options}", text(&question["title"]));
        }
    }
    whole
}
