//! A thread: what is stored of it, and what lives only in the process that has it loaded.

use serde_json::{Value, json};

use super::wire::{Refusal, RpcRequest, Wire};
use super::{Version, history};

const SETTINGS: [&str; 7] = [
    "cwd",
    "model",
    "approvalPolicy",
    "approvalsReviewer",
    "sandbox",
    "developerInstructions",
    "ephemeral",
];

pub(super) struct Thread {
    pub id: String,
    pub version: Version,
    pub settings: Value,
    /// The turns that have opened.
    pub turns: Vec<Turn>,
    pub writer: Option<Wire>,
    pub status: &'static str,
    pub live: Live,
    pub tokens: (u64, u64),
    ids_made: u64,
}

#[derive(Clone)]
pub(super) struct Turn {
    pub id: String,
    pub status: &'static str,
    pub error: Value,
    pub items: Vec<Value>,
}

/// What a thread loses with its process.
#[derive(Default)]
pub(super) struct Live {
    pub active: Option<Active>,
    /// Messages that were taken and are not yet in the conversation.
    pub unechoed: Vec<Message>,
    /// The item that is streaming, or the compaction under way.
    pub unfinished: Option<Value>,
    pub commands: Vec<Item>,
    /// Requests to the client, each with the item that waits for it.
    pub asks: Vec<(u64, Option<Item>)>,
    pub unanswered_interrupts: Vec<RpcRequest>,
}

pub(super) struct Active {
    pub id: String,
    pub is_open: bool,
    pub is_compaction: bool,
}

pub(super) struct Message {
    pub item: Item,
    pub is_opener: bool,
}

pub(super) struct Item {
    pub turn: String,
    pub body: Value,
}

impl Thread {
    /// Answers `thread/start`.
    pub fn begin(id: String, version: Version, wire: Wire, call: &RpcRequest) -> Self {
        let mut thread = Self {
            id,
            version,
            settings: default_settings(),
            turns: Vec::new(),
            writer: Some(wire.clone()),
            status: "idle",
            live: Live::default(),
            tokens: (0, 0),
            ids_made: 0,
        };
        thread.adopt_settings(call);
        call.reply(thread.describe(false));
        wire.notify("thread/started", json!({"thread": history::describe(&thread, false)}));
        thread
    }

    /// Answers `thread/resume`. The settings that it does not name again are partly lost.
    pub fn resume(&mut self, wire: Wire, call: &RpcRequest) -> Result<(), Refusal> {
        if self.writer.is_none() {
            let mut settings = default_settings();
            let is_oldest = self.version == Version::V0_147_0;
            for kept in ["cwd", "model"].into_iter().chain((!is_oldest).then_some("approvalPolicy"))
            {
                settings[kept] = self.settings[kept].take();
            }
            (self.settings, self.writer) = (settings, Some(wire));
            self.adopt_settings(call);
            self.set_status("idle");
        } else if !self.is_loaded_in(call.wire.process) {
            let message = format!("thread {} already has an active writer", self.id);
            return Err(Refusal::invalid(message));
        }
        call.reply(self.describe(call.params["excludeTurns"] != true));
        // Codex repeats the usage of a turn that is long over.
        if self.tokens != (0, 0) {
            self.report_usage(self.tokens);
        }
        Ok(())
    }

    pub fn inherit(&mut self, turns: Vec<Turn>) {
        // Past every id that the original can have made.
        self.ids_made += 1_000_000;
        self.turns = turns;
    }

    /// A thread is stored from its first turn on.
    pub fn is_stored(&self) -> bool {
        !self.turns.is_empty() && self.settings["ephemeral"] != true
    }

    pub fn unload(&mut self) {
        (self.writer, self.status, self.live) = (None, "notLoaded", Live::default());
        for turn in self.turns.iter_mut().filter(|turn| turn.status == "inProgress") {
            turn.status = "interrupted";
        }
    }

    pub fn is_loaded_in(&self, process: usize) -> bool {
        self.writer.as_ref().is_some_and(|wire| wire.process == process)
    }

    pub fn adopt_settings(&mut self, call: &RpcRequest) {
        for name in SETTINGS.into_iter().filter(|name| !call.params[name].is_null()) {
            self.settings[name] = call.params[name].clone();
        }
    }

    pub fn new_id(&mut self, kind: &str) -> String {
        self.ids_made += 1;
        format!("{kind}-{}", self.ids_made)
    }

    /// Adds the thread's id and its latest turn's, unless `params` has others.
    pub fn addressed(&self, mut params: Value) -> Value {
        if let Some(fields) = params.as_object_mut() {
            let active = self.live.active.as_ref().map(|turn| &turn.id);
            let turn = active.or(self.turns.last().map(|turn| &turn.id));
            fields.entry("threadId").or_insert(json!(self.id));
            fields.entry("turnId").or_insert(json!(turn));
        }
        params
    }

    /// Sends a notification about the latest turn.
    pub fn notify(&self, method: &str, params: Value) {
        if let Some(wire) = &self.writer {
            wire.notify(method, self.addressed(params));
        }
    }

    /// Sends a notification that has no `turnId`.
    pub fn announce(&self, method: &str, mut params: Value) {
        params["threadId"] = json!(self.id);
        if let Some(wire) = &self.writer {
            wire.notify(method, params);
        }
    }

    pub fn set_status(&mut self, status: &'static str) {
        if std::mem::replace(&mut self.status, status) != status {
            self.announce("thread/status/changed", json!({"status": self.describe_status()}));
        }
    }

    pub fn describe_status(&self) -> Value {
        match self.status {
            "active" => json!({"type": "active", "activeFlags": []}),
            other => json!({"type": other}),
        }
    }

    pub fn report_usage(&self, last: (u64, u64)) {
        let counts = |(input, output): (u64, u64)| {
            json!({
                "totalTokens": input + output,
                "inputTokens": input,
                "cachedInputTokens": 0,
                "cacheWriteInputTokens": 0,
                "outputTokens": output,
                "reasoningOutputTokens": 0,
            })
        };
        let (total, last) = (counts(self.tokens), counts(last));
        let usage = json!({"total": total, "last": last, "modelContextWindow": 258_400});
        self.notify("thread/tokenUsage/updated", json!({"tokenUsage": usage}));
    }

    fn describe(&self, with_turns: bool) -> Value {
        let sandbox = match self.settings["sandbox"].as_str() {
            Some("workspace-write") => "workspaceWrite",
            Some("danger-full-access") => "dangerFullAccess",
            _ => "readOnly",
        };
        json!({
            "thread": history::describe(self, with_turns),
            "cwd": self.settings["cwd"],
            "model": self.settings["model"],
            "approvalPolicy": self.settings["approvalPolicy"],
            "approvalsReviewer": self.settings["approvalsReviewer"],
            "modelProvider": "fake",
            "sandbox": {"type": sandbox},
        })
    }
}

impl Turn {
    pub fn new(id: String) -> Self {
        Self { id, status: "inProgress", error: Value::Null, items: Vec::new() }
    }

    /// The turn with its last reply only, and none of the user's messages.
    pub fn summary(&self) -> Value {
        match self.items.iter().rfind(|item| item["type"] == "agentMessage") {
            Some(reply) => self.view("summary", vec![reply.clone()]),
            None => self.view("notLoaded", Vec::new()),
        }
    }

    pub fn view(&self, view: &str, items: Vec<Value>) -> Value {
        let Self { id, status, error, .. } = self;
        json!({"id": id, "items": items, "itemsView": view, "status": status, "error": error})
    }
}

fn default_settings() -> Value {
    json!({
        "cwd": "/",
        "model": "fake-large",
        "approvalPolicy": "on-request",
        "approvalsReviewer": "auto_review",
        "sandbox": "read-only",
    })
}
