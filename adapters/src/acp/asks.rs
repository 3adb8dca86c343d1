//! An agent's requests for permission, and their answers.

use serde_json::{Value, json};
use turnkeep_ports::provider::{ApprovalKind, Ask, Choice, Decision, Handle};

use super::call::ReportedCall;
use crate::shared::rpc::list;

pub(super) const DENY: Decision = Decision::Choice(Choice::Deny);

/// The requests that wait for the host's decision.
#[derive(Default)]
pub(super) struct Asks(Vec<Waiting>);

pub(super) struct Ruling {
    pub request: Value,
    pub result: Value,
    pub item: Handle,
    pub is_allowed: bool,
}

struct Waiting {
    handle: Handle,
    id: Value,
    item: Handle,
    allow: Option<Value>,
    reject: Option<Value>,
}

impl Asks {
    /// Says whether it can be allowed. An option that the agent would remember is never picked,
    /// since its grant may cover more than the host's, and no later use of it would be stored.
    pub fn add(&mut self, handle: Handle, id: Value, item: Handle, options: &Value) -> bool {
        let option =
            |kind: &str| Some(list(options).find(|o| o["kind"] == kind)?["optionId"].clone());
        let (allow, reject) = (option("allow_once"), option("reject_once"));
        let can_allow = allow.is_some();
        self.0.push(Waiting { handle, id, item, allow, reject });
        can_allow
    }

    pub fn decide(&mut self, request: &Handle, decision: &Decision) -> Option<Ruling> {
        let waiting = self.0.extract_if(.., |waiting| waiting.handle == *request).next()?;
        let is_allowed = matches!(decision, Decision::Choice(Choice::Once | Choice::Session));
        let selected = |id: Value| json!({"outcome": {"outcome": "selected", "optionId": id}});
        let option = if is_allowed { waiting.allow } else { waiting.reject };
        let result = option.map_or_else(cancelled, selected);
        Some(Ruling { request: waiting.id, result, item: waiting.item, is_allowed })
    }

    /// The handles and ids of the request `only`, or of all.
    pub fn withdraw(&mut self, only: Option<&Value>) -> Vec<(Handle, Value)> {
        let withdrawn = self.0.extract_if(.., |waiting| only.is_none_or(|id| waiting.id == *id));
        withdrawn.map(|waiting| (waiting.handle, waiting.id)).collect()
    }
}

pub(super) fn cancelled() -> Value {
    json!({"outcome": {"outcome": "cancelled"}})
}

/// The summary and the detail have all that the agent has said of what the call would do.
pub(super) fn about(call: &ReportedCall, item: Handle) -> Ask {
    let (diffs, title) = (call.diffs(), call.title_line());
    let mut ask = match call.command() {
        Some(command) => {
            let more: Vec<String> = call.unusual_arguments().into_iter().chain(diffs).collect();
            // A session's grant for a command must not cover more than running it.
            let kind = if more.is_empty() { ApprovalKind::Command } else { ApprovalKind::Tool };
            let summary =
                ["The agent wants to run a command".to_owned()].into_iter().chain(call.reasons());
            Ask::new(
                kind,
                summary.collect::<Vec<String>>().join(": "),
                [vec![command], more].concat().join("\n"),
            )
        }
        None if call.changes_files() => {
            let detail = if diffs.is_empty() {
                call.description()
            } else {
                [diffs, call.beyond_diffs()].concat().join("\n")
            };
            let summary = format!("The agent wants to change files: {title}");
            Ask::new(ApprovalKind::FileChange, summary, detail)
        }
        None => {
            let summary = format!("The agent wants to use a tool: {title}");
            Ask::new(ApprovalKind::Tool, summary, call.description())
        }
    };
    (ask.item, ask.cwd) = (Some(item), call.cwd());
    ask
}
