//! This program as `codex app-server`. The testkit's fake waits for a test to step it, where this
//! one acts by itself, so that any number can run and be killed at any moment.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use camino::Utf8Path;
use fastrand::Rng;
use serde_json::{Value, json};

pub const SUBCOMMAND: &str = "app-server";

/// In the session's folder: the id of each message that entered its thread, on a line.
const CONVERSATION: &str = "conversation";
const TICK: Duration = Duration::from_millis(50);

pub fn program() -> PathBuf {
    std::env::current_exe().unwrap()
}

pub fn conversation(folder: &Utf8Path) -> Vec<String> {
    let ids = fs::read_to_string(folder.join(CONVERSATION)).unwrap_or_default();
    ids.lines().map(str::to_owned).collect()
}

pub fn serve() {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
    });
    let mut agent = Agent::default();
    loop {
        match lines.recv_timeout(TICK) {
            Ok(line) => agent.hear(&line.parse().unwrap()),
            Err(RecvTimeoutError::Timeout) => agent.step(),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

#[derive(Default)]
struct Agent {
    is_ephemeral: bool,
    turns_begun: u64,
    turn: Option<Turn>,
}

struct Turn {
    id: String,
    random: Rng,
    unechoed: Vec<Value>,
    awaits_approval: bool,
}

impl Agent {
    fn hear(&mut self, frame: &Value) {
        match (frame["method"].as_str(), frame.get("id")) {
            (Some(method), Some(id)) => send(&match self.answer(method, &frame["params"]) {
                Ok(result) => json!({"id": id, "result": result}),
                Err(why) => json!({"id": id, "error": {"code": -32600, "message": why}}),
            }),
            (None, _) => self.turn.iter_mut().for_each(|turn| turn.awaits_approval = false),
            (Some(_), None) => {}
        }
    }

    fn answer(&mut self, method: &str, params: &Value) -> Result<Value, &'static str> {
        match (method, &mut self.turn) {
            ("thread/start" | "thread/resume" | "thread/fork", _) => {
                self.is_ephemeral = params["ephemeral"] == true;
                return Ok(json!({"thread": {"id": "thread"}}));
            }
            ("thread/turns/list", _) => {
                let items: Value = conversation(".".into()).into_iter().map(message).collect();
                return Ok(json!({"data": [{"items": items}]}));
            }
            ("turn/start" | "thread/compact/start", None) => return Ok(self.begin(params)),
            ("turn/start" | "thread/compact/start", Some(_)) => return Err("a turn is running"),
            ("turn/steer", Some(turn)) => turn.unechoed.push(params["clientUserMessageId"].clone()),
            ("turn/steer", None) => return Err("no active turn to steer"),
            ("turn/interrupt", Some(_)) => self.end("interrupted"),
            ("turn/interrupt", None) => return Err("no active turn to interrupt"),
            _ => {}
        }
        Ok(json!({}))
    }

    /// What the turn does follows from its message, and so from the soak's seed.
    fn begin(&mut self, params: &Value) -> Value {
        let mut seed = DefaultHasher::new();
        params["input"].to_string().hash(&mut seed);
        self.turns_begun += 1;
        let id = format!("turn-{}", self.turns_begun);
        let started = json!({"turn": {"id": id}});
        notify("turn/started", &started);
        let unechoed = params.get("clientUserMessageId").cloned().into_iter().collect();
        let random = Rng::with_seed(seed.finish());
        self.turn = Some(Turn { id, random, unechoed, awaits_approval: false });
        started
    }

    fn step(&mut self) {
        let Some(turn) = self.turn.as_mut().filter(|turn| !turn.awaits_approval) else { return };
        for id in turn.unechoed.drain(..) {
            if !self.is_ephemeral {
                let mut file =
                    File::options().create(true).append(true).open(CONVERSATION).unwrap();
                file.write_all(format!("{}\n", id.as_str().unwrap()).as_bytes()).unwrap();
            }
            notify("item/completed", &json!({"item": message(id)}));
        }
        let id = turn.random.u32(..).to_string();
        match turn.random.u8(..20) {
            0..3 => self.end("completed"),
            3 => {
                let item = json!({"item": {"type": "commandExecution", "id": id, "command": "ls"}});
                notify("item/started", &item);
                notify("item/commandExecution/outputDelta", &json!({"itemId": id, "delta": "a\n"}));
                notify("item/completed", &item);
            }
            4 => {
                turn.awaits_approval = true;
                let method = "item/commandExecution/requestApproval";
                send(&json!({"id": id, "method": method, "params": {"command": "ls"}}));
            }
            _ => {
                let delta = "word ".repeat(turn.random.usize(1..100));
                notify("item/agentMessage/delta", &json!({"itemId": "reply", "delta": delta}));
            }
        }
    }

    fn end(&mut self, status: &str) {
        let id = self.turn.take().unwrap().id;
        notify("turn/completed", &json!({"turn": {"id": id, "status": status}}));
    }
}

fn message(id: impl Into<Value>) -> Value {
    json!({"type": "userMessage", "clientId": id.into()})
}

fn notify(method: &str, params: &Value) {
    send(&json!({"method": method, "params": params}));
}

fn send(frame: &Value) {
    // The end of the input follows a closed output.
    let _ = writeln!(io::stdout(), "{frame}");
}
