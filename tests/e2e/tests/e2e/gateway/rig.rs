//! What the gateway's tests share.

use serde_json::{Value, json};
use turnkeep_testkit::openai::{Gate, Reply, Request};

use crate::support::sandbox::Sandbox;

/// A sandbox whose model, where it has no script, answers `re: ` and the last message.
pub fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("PATH", "/usr/bin:/bin");
    sandbox.server.set_fallback(|request| Reply::text(["re: ", &last_message(request)]));
    sandbox
}

pub fn last_message(request: &Request) -> String {
    request.messages().pop().unwrap().1
}

/// Everything that a request says to the model.
pub fn said(request: &Request) -> String {
    crate::support::talk(request).iter().map(|(role, text)| format!("{role}: {text}\n")).collect()
}

/// Makes the next reply stop after `Working`, until the gate opens.
pub fn hold_next_reply(sandbox: &Sandbox) -> Gate {
    let gate = Gate::new();
    sandbox.server.push(Reply::stream().delta("Working").wait(&gate).delta(" done").finish());
    gate
}

pub fn running(command: &str) -> Reply {
    Reply::stream().function_call("terminal", json!({"command": command})).finish()
}

/// One text field of each item of an array.
#[track_caller]
pub fn each(items: &Value, field: &str) -> Vec<String> {
    let items = items.as_array().unwrap_or_else(|| panic!("no array: {items}"));
    items.iter().map(|item| item[field].as_str().unwrap().to_owned()).collect()
}

/// Asserts that `value` has each of `expected`'s fields, with that value.
#[track_caller]
pub fn assert_has(value: &Value, expected: Value) {
    for (field, expected) in expected.as_object().unwrap() {
        assert_eq!(value.get(field), Some(expected), "`{field}` of {value}");
    }
}

/// A random source. `TURNKEEP_TEST_SEED` repeats the choices of an earlier run.
pub fn seeded() -> fastrand::Rng {
    let given = std::env::var("TURNKEEP_TEST_SEED").map(|seed| seed.parse().unwrap());
    let seed = given.unwrap_or_else(|_| fastrand::u64(..));
    println!("TURNKEEP_TEST_SEED={seed}");
    fastrand::Rng::with_seed(seed)
}
