//! An OpenAI-compatible server that stalls, refuses, cuts its streams and calls tools.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use turnkeep_testkit::openai::{Gate, Reply, Request, ScriptedServer};

use crate::chat::MESSAGE_MARK;

pub fn install(server: &ScriptedServer, random: Rng) {
    let random = Mutex::new(random);
    server.set_fallback(move |request| match repeats_a_message(request) {
        // No other reply fails as `bad_request`, so this ends the soak.
        true => error(400, "a message was delivered twice"),
        false => reply(&mut random.lock().unwrap()),
    });
}

fn reply(random: &mut Rng) -> Reply {
    let begun = Reply::stream().reasoning("Hm.").delta("word ".repeat(random.usize(1..400)));
    let run = |command: &str| json!({"command": command, "timeout_seconds": 0.5});
    match random.u8(..20) {
        0 => Reply::stream(),
        1 => begun.wait(&opening_soon(random)),
        2 => Reply::stream().function_call("terminal", run("true")),
        3 => error(503, "overloaded").header("retry-after-ms", "20"),
        4 => error(400, "This model's maximum context length is 8192 tokens"),
        5..8 => {
            let command = random.choice(["seq 3000", "false", "sleep 600"]).unwrap();
            begun.function_call("terminal", run(command)).finish()
        }
        8 => begun.function_call("executions", json!({"action": "list"})).finish(),
        9..11 => Reply::stream().wait(&opening_soon(random)).delta("Late.").finish(),
        _ => begun.wait(&opening_soon(random)).delta("Done.").finish(),
    }
}

fn opening_soon(random: &mut Rng) -> Gate {
    let (gate, wait) = (Gate::new(), Duration::from_millis(random.u64(..600)));
    let same = gate.clone();
    std::thread::spawn(move || {
        std::thread::sleep(wait);
        same.open();
    });
    gate
}

fn error(status: u16, message: &str) -> Reply {
    Reply::error(status, json!({"error": {"message": message}}))
}

fn repeats_a_message(request: &Request) -> bool {
    let (messages, mut seen) = (request.messages(), HashSet::new());
    let words = messages.iter().flat_map(|(_, text)| text.split_whitespace());
    !words.filter(|word| word.starts_with(MESSAGE_MARK)).all(|word| seen.insert(word))
}
