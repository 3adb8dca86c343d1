//! How a turn is asked for, opens and ends, in each version.

use serde_json::{Value, json};

use super::Version;
use super::thread::{Active, Item, Message, Thread, Turn};
use super::wire::{Refusal, RpcRequest};

/// What a step gives, or why it makes no sense.
pub(super) type Stepped<T = ()> = Result<T, &'static str>;

impl Thread {
    pub fn start(&mut self, call: &RpcRequest) -> Result<(), Refusal> {
        let (new, is_oldest) = (self.new_id("turn"), self.version == Version::V0_147_0);
        let answer = |id: &str| call.reply(json!({"turn": Turn::new(id.to_owned()).summary()}));
        match &self.live.active {
            None => {
                answer(&new);
                self.adopt_settings(call);
                self.take(call, new.clone(), true);
                self.live.active = Some(Active { id: new, is_open: false, is_compaction: false });
            }
            Some(Active { is_compaction: true, .. }) if is_oldest => {
                answer(&new);
                self.set_status("systemError");
            }
            Some(Active { is_compaction: true, .. }) => {
                let message =
                    "failed to submit turn input: ActiveTurnNotSteerable { turn_kind: Compact }";
                return Err(Refusal { code: -32603, ..Refusal::invalid(message) });
            }
            Some(Active { id, .. }) => {
                answer(if is_oldest { &new } else { id });
                self.take(call, id.clone(), false);
            }
        }
        Ok(())
    }

    pub fn steer(&mut self, call: &RpcRequest) -> Result<(), Refusal> {
        let expected = call.text("expectedTurnId");
        if expected.is_empty() {
            return Err(Refusal::invalid("expectedTurnId must not be empty"));
        }
        if call.params["input"] == json!([]) {
            return Err(Refusal::invalid("input must not be empty"));
        }
        let active = self.live.active.as_ref();
        match active.filter(|turn| turn.is_open || self.version > Version::V0_147_0) {
            None => Err(Refusal::invalid("no active turn to steer")),
            Some(Active { id, .. }) if id != expected => Err(Refusal::invalid(format!(
                "expected active turn id `{expected}` but found `{id}`"
            ))),
            Some(Active { is_compaction: true, .. }) => {
                let message = "cannot steer a compact turn";
                let info = json!({"activeTurnNotSteerable": {"turnKind": "compact"}});
                let data = Some(json!({"message": message, "codexErrorInfo": info}));
                Err(Refusal { data, ..Refusal::invalid(message) })
            }
            Some(_) => {
                call.reply(json!({"turnId": expected}));
                self.take(call, expected.to_owned(), false);
                Ok(())
            }
        }
    }

    pub fn interrupt(&mut self, call: &RpcRequest) -> Result<(), Refusal> {
        let meant = call.text("turnId");
        let was_interrupted =
            self.turns.last().is_some_and(|turn| turn.id == meant && turn.status == "interrupted");
        match self.live.active.as_ref().filter(|turn| turn.is_open) {
            None if was_interrupted && self.version < Version::V0_177_3 => {
                self.live.unanswered_interrupts.push(call.clone());
                Ok(())
            }
            None => Err(Refusal::invalid("no active turn to interrupt")),
            Some(Active { id, .. }) if id != meant => {
                Err(Refusal::invalid(format!("expected active turn id {meant} but found {id}")))
            }
            Some(_) => {
                call.reply(json!({}));
                self.abort();
                Ok(())
            }
        }
    }

    /// Codex does not refuse this during a turn: it interrupts the turn.
    pub fn compact(&mut self, call: &RpcRequest) {
        call.reply(json!({}));
        self.abort();
        let id = self.new_id("turn");
        self.live.active = Some(Active { id, is_open: false, is_compaction: true });
    }

    /// Opens the turn that was asked for or, failing that, one that nobody asked for.
    pub fn open(&mut self) -> Stepped {
        let (id, is_compaction) = match self.live.active.take() {
            Some(Active { is_open: true, .. }) => return Err("the turn is open already"),
            Some(Active { id, is_compaction, .. }) => (id, is_compaction),
            None => (self.new_id("turn"), false),
        };
        let turn = Turn::new(id.clone());
        self.live.active = Some(Active { id, is_open: true, is_compaction });
        self.set_status("active");
        self.announce("turn/started", json!({"turn": turn.summary()}));
        self.turns.push(turn);
        if is_compaction {
            self.live.unfinished =
                Some(self.begin_item(json!({"type": "contextCompaction"}))?.body);
        }
        Ok(())
    }

    pub fn echo(&mut self, client_id: &str) -> Stepped {
        let mut named = self.live.unechoed.extract_if(.., |m| m.item.body["clientId"] == client_id);
        let message = named.next().ok_or("no message with that id awaits its echo")?;
        drop(named);
        if !self.turns.iter().any(|turn| turn.id == message.item.turn) {
            return Err("the message's turn has not opened");
        }
        if self.version == Version::V0_177_3 {
            self.live.unfinished = None;
        }
        self.finish_item();
        self.enter(message);
        Ok(())
    }

    pub fn complete(&mut self) -> Stepped {
        self.open_turn()?;
        self.finish_item();
        self.set_status("idle");
        self.end("completed", Value::Null);
        Ok(())
    }

    /// No idle notice follows a failure, and the messages that waited are kept.
    pub fn fail(&mut self, error: Value) -> Stepped {
        let is_open = self.live.active.as_ref().ok_or("no turn was asked for")?.is_open;
        self.set_status("systemError");
        self.notify("error", json!({"error": error, "willRetry": false}));
        for message in std::mem::take(&mut self.live.unechoed) {
            if is_open && (!message.is_opener || self.version > Version::V0_147_0) {
                self.enter(message);
            }
        }
        self.end("failed", error);
        Ok(())
    }

    pub fn open_turn(&self) -> Stepped<String> {
        let open = self.live.active.as_ref().filter(|turn| turn.is_open);
        open.map(|turn| turn.id.clone()).ok_or("no turn is open")
    }

    /// Drops unechoed steers without a word, and leaves commands running.
    pub fn abort(&mut self) {
        if self.open_turn().is_err() {
            return self.live.unechoed.clear();
        }
        let is_newest = self.version == Version::V0_177_3;
        for message in std::mem::take(&mut self.live.unechoed) {
            if message.is_opener && is_newest {
                self.enter(message);
            }
        }
        self.set_status("idle");
        self.end("interrupted", Value::Null);
    }

    fn end(&mut self, status: &'static str, error: Value) {
        self.live.unfinished = None;
        if self.live.active.take().is_some_and(|turn| turn.is_open)
            && let Some(turn) = self.turns.last_mut()
        {
            (turn.status, turn.error) = (status, error);
            let turn = turn.summary();
            self.live.unanswered_interrupts.drain(..).for_each(|call| call.reply(json!({})));
            self.announce("turn/completed", json!({"turn": turn}));
            self.withdraw_asks();
        }
    }

    /// Codex removes no duplicate, so neither does this.
    fn take(&mut self, call: &RpcRequest, turn: String, is_opener: bool) {
        let body = json!({
            "type": "userMessage",
            "id": self.new_id("user"),
            "clientId": call.params["clientUserMessageId"],
            "content": call.params["input"],
        });
        self.live.unechoed.push(Message { item: Item { turn, body }, is_opener });
    }

    fn enter(&mut self, Message { item, .. }: Message) {
        self.notify(
            "item/started",
            json!({"item": item.body, "turnId": item.turn, "startedAtMs": 0}),
        );
        self.complete_item(item);
    }
}
