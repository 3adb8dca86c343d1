//! What happens inside a turn: text, commands, and requests to the client.

use serde_json::{Value, json};

use super::Version;
use super::thread::{Item, Thread};
use super::turn::Stepped;
use super::wire::RpcRequest;

impl Thread {
    pub fn stream_reply(&mut self, delta: &str) -> Stepped {
        let empty = json!({"type": "agentMessage", "text": "", "phase": null});
        self.stream(empty, "/text", "item/agentMessage/delta", json!({"delta": delta}))
    }

    pub fn stream_reasoning(&mut self, delta: &str) -> Stepped {
        let empty = json!({"type": "reasoning", "summary": [""], "content": []});
        let params = json!({"delta": delta, "summaryIndex": 0});
        self.stream(empty, "/summary/0", "item/reasoning/summaryTextDelta", params)
    }

    pub fn begin_item(&mut self, mut body: Value) -> Stepped<Item> {
        let turn = self.open_turn()?;
        if !body.is_object() {
            return Err("an item must be an object");
        }
        self.finish_item();
        body["id"] = json!(self.new_id("live"));
        self.notify("item/started", json!({"item": body, "startedAtMs": 0}));
        Ok(Item { turn, body })
    }

    pub fn finish_item(&mut self) {
        if let (Some(body), Ok(turn)) = (self.live.unfinished.take(), self.open_turn()) {
            self.complete_item(Item { turn, body });
        }
    }

    /// Only a completed item enters the history.
    pub fn complete_item(&mut self, Item { turn, body }: Item) {
        self.notify("item/completed", json!({"item": body, "turnId": turn, "completedAtMs": 0}));
        if let Some(turn) = self.turns.iter_mut().rfind(|known| known.id == turn) {
            turn.items.push(body);
        }
    }

    pub fn begin_command(&mut self, command: &str) -> Stepped<Item> {
        self.begin_item(json!({
            "type": "commandExecution",
            "command": command,
            "cwd": self.settings["cwd"],
            "status": "inProgress",
            "commandActions": [],
            "aggregatedOutput": null,
            "exitCode": null,
        }))
    }

    pub fn end_command(&mut self, output: &str, exit_code: i32) -> Stepped {
        let mut item = self.live.commands.pop().ok_or("no command is running")?;
        item.body["status"] = json!(if exit_code == 0 { "completed" } else { "failed" });
        (item.body["aggregatedOutput"], item.body["exitCode"]) = (json!(output), json!(exit_code));
        self.complete_item(item);
        Ok(())
    }

    pub fn running_commands(&self) -> impl Iterator<Item = String> {
        self.live.commands.iter().filter_map(|item| Some(item.body["command"].as_str()?.to_owned()))
    }

    /// Answers `thread/backgroundTerminals/clean`.
    pub fn clean_up(&mut self, call: &RpcRequest) {
        call.reply(json!({}));
        while self.end_command("", -1).is_ok() {}
    }

    /// Acts on the client's answer to the request `id`. A late answer is ignored.
    pub fn resolve(&mut self, id: u64, result: &Value) {
        let Some((_, item)) = self.live.asks.extract_if(.., |ask| ask.0 == id).next() else {
            return;
        };
        self.announce("serverRequest/resolved", json!({"requestId": id}));
        let Some(item) = item else { return };
        match result["decision"].as_str() {
            Some("accept" | "acceptForSession") if item.body["type"] == "commandExecution" => {
                self.live.commands.push(item);
            }
            Some("accept" | "acceptForSession") => self.close_item(item, "completed"),
            Some("decline") => self.close_item(item, "declined"),
            Some("cancel") => {
                self.close_item(item, "declined");
                self.abort();
            }
            _ => self.close_item(item, "failed"),
        }
    }

    pub fn withdraw_asks(&mut self) {
        for (id, item) in std::mem::take(&mut self.live.asks) {
            self.announce("serverRequest/resolved", json!({"requestId": id}));
            if let Some(item) = item.filter(|_| self.version == Version::V0_177_3) {
                self.close_item(item, "declined");
            }
        }
    }

    fn close_item(&mut self, mut item: Item, status: &str) {
        item.body["status"] = json!(status);
        self.complete_item(item);
    }

    /// Adds to the text at `place` in the streaming item, which begins as `empty`.
    fn stream(&mut self, empty: Value, place: &str, method: &str, mut params: Value) -> Stepped {
        let mut item = match self.live.unfinished.take_if(|item| item["type"] == empty["type"]) {
            Some(item) => item,
            None => self.begin_item(empty)?.body,
        };
        if let Some(Value::String(text)) = item.pointer_mut(place) {
            text.push_str(params["delta"].as_str().unwrap_or_default());
        }
        params["itemId"] = item["id"].clone();
        self.notify(method, params);
        self.live.unfinished = Some(item);
        Ok(())
    }
}
