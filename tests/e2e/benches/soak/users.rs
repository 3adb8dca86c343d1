//! The clients of one gateway, who do something at random whenever they are told to.

use std::fs;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::agent;
use crate::chat::{Chat, MESSAGE_MARK, Tally, items};
use crate::footprint::{Footprint, children};
use crate::support::gateway::Gateway;
use crate::support::peer::{PATIENCE, Peer};
use crate::support::sandbox::Sandbox;

const CHATS: usize = 6;
const COMMANDS: [&str; 5] = ["true", "seq 3000", "no-such-program", "sleep 600", "sleep 600 & :"];

pub struct Users<'a> {
    pub tally: Tally,
    gateway: &'a Gateway<'a>,
    sandbox: &'a Sandbox,
    random: Rng,
    chats: Vec<Chat>,
    /// Stays connected throughout, so that what a connection keeps shows too.
    regular: Peer,
}

impl<'a> Users<'a> {
    pub fn new(gateway: &'a Gateway, sandbox: &'a Sandbox, random: Rng) -> Self {
        let (tally, regular) = (Tally::default(), gateway.connect());
        Self { tally, gateway, sandbox, random, chats: Vec::new(), regular }
    }

    pub fn act(&mut self) {
        self.tally.count("steps");
        if self.chats.len() < CHATS {
            let folder = self.sandbox.folder.join(self.random.u64(..).to_string());
            self.tally.count("sessions");
            return self.chats.push(Chat::create(self.gateway, folder));
        }
        let mut chat = self.chats.swap_remove(self.random.usize(..CHATS));
        chat.connect(self.gateway);
        match self.random.u8(..100) {
            0..2 => return self.retire(chat),
            2..6 => self.kill_an_agent(),
            6..10 => self.look_in_on(&chat),
            10..16 => chat.vanish(&mut self.tally),
            16..20 => chat.submit_and_vanish(self.prompt(), &mut self.tally),
            20..45 => chat.submit(self.prompt()),
            45..48 => chat.repeat(&mut self.random),
            48..70 => self.request(&mut chat),
            _ => drop(self.attend(&mut chat)),
        }
        self.chats.push(chat);
    }

    /// Lets all work finish, checks every session, and leaves the gateway with nothing to do.
    pub fn leave(&mut self) {
        let mut chats = std::mem::take(&mut self.chats);
        chats.iter_mut().for_each(|chat| self.settle(chat));
        self.chats = chats;
    }

    pub fn footprint(&self) -> Footprint {
        Footprint::of(self.gateway.pid, &self.sandbox.folder)
    }

    fn prompt(&mut self) -> Value {
        let id = format!("{MESSAGE_MARK}{}", self.random.u64(..));
        let text = format!("Hello {id} {}.", "and so on ".repeat(self.random.usize(..200)));
        let mode = self.random.choice(["steer", "steer", "queue", "interrupt"]);
        json!({"input_id": id, "text": text, "mode": mode})
    }

    fn request(&mut self, chat: &mut Chat) {
        let text = json!({"text": format!("Task {}", self.random.u32(..))});
        let (method, params, refusal) = match self.random.u8(..12) {
            0..3 => ("session.interrupt", json!({}), None),
            3..5 => ("session.compact", json!({}), Some("session_busy")),
            5 => ("prompt.background", text, Some("queue_full")),
            6 => ("prompt.btw", text, Some("queue_full")),
            7 => ("preview.restart", json!({"url": "http://localhost"}), Some("queue_full")),
            8 => ("execution.list", json!({}), None),
            _ => {
                let (pty, background) = (self.random.bool(), self.random.bool());
                let command = self.random.choice(COMMANDS);
                let run = json!({"command": command, "pty": pty, "background": background});
                ("shell.run", run, None)
            }
        };
        if chat.call(method, params, refusal.as_slice()).is_object() {
            self.tally.count(method);
        }
    }

    /// Answers, cancels or kills some of what is open, and says whether anything was.
    fn attend(&mut self, chat: &mut Chat) -> bool {
        let snapshot = chat.call("session.snapshot", json!({}), &[]);
        let open = |list: &str, is_open: fn(&Value) -> bool, id: &str| -> Vec<Value> {
            let open = items(&snapshot[list]).iter().filter(|item| is_open(item));
            open.map(|item| json!({id: item[id]})).collect()
        };
        let mut approvals = open("approvals", |_| true, "approval_id");
        for answer in &mut approvals {
            answer["choice"] = json!(self.random.choice(["once", "once", "session", "deny"]));
        }
        let mut unknown = open("submissions", is_unresolved, "input_id");
        for resolution in &mut unknown {
            resolution["action"] = json!(self.random.choice(["resend", "dismiss"]));
        }
        let queued = open("submissions", |it| it["state"] == "queued", "input_id");
        let tasks = open("tasks", |it| it["status"] == "running", "task_id");
        let commands = open("executions", |_| true, "execution_id");
        let mut is_busy = snapshot["running"] == true;
        // Any of it may have ended since the snapshot.
        for (method, all, refusals, one_in) in [
            ("approval.respond", approvals, &[][..], 1),
            ("prompt.resolve", unknown, &["operation_conflict"], 2),
            ("prompt.cancel", queued, &[], 4),
            ("task.cancel", tasks, &[], 4),
            ("execution.kill", commands, &["not_found", "invalid_params"], 2),
        ] {
            is_busy |= !all.is_empty();
            for params in all.into_iter().filter(|_| self.random.u8(..one_in) == 0) {
                chat.call(method, params, refusals);
                self.tally.count(method);
            }
        }
        is_busy
    }

    fn settle(&mut self, chat: &mut Chat) {
        chat.connect(self.gateway);
        let start = Instant::now();
        while self.attend(chat) {
            assert!(start.elapsed() < PATIENCE, "session {} does not come to rest", chat.id);
            std::thread::sleep(Duration::from_millis(50));
        }
        chat.audit_and_leave(&mut self.tally);
    }

    fn retire(&mut self, mut chat: Chat) {
        self.settle(&mut chat);
        if self.random.bool() {
            self.regular.call("session.delete", json!({"session_id": chat.id}));
            self.tally.count("session.delete");
        }
    }

    fn look_in_on(&mut self, chat: &Chat) {
        for method in ["session.resume", "session.messages", "session.detach"] {
            self.regular.call(method, json!({"session_id": chat.id}));
        }
        self.regular.call("session.list", json!({"limit": 5}));
        self.regular.events.clear();
    }

    fn kill_an_agent(&mut self) {
        let is_agent = |pid: &u32| {
            fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|exe| exe == agent::program())
        };
        let agents: Vec<u32> = children(self.gateway.pid).filter(is_agent).collect();
        let doomed = self.random.choice(agents).and_then(|pid| Pid::from_raw(pid.cast_signed()));
        if doomed.is_some_and(|pid| kill_process(pid, Signal::KILL).is_ok()) {
            self.tally.count("kills of the agent");
        }
    }
}

fn is_unresolved(receipt: &Value) -> bool {
    receipt["state"] == "unknown" && receipt["dismissed"] != true && receipt["resent_as"].is_null()
}
