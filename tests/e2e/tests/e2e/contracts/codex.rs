//! The Codex adapter, on the newest and the oldest release that the fake knows.

use serde_json::json;
use turnkeep::adapters::codex::CodexProvider;
use turnkeep_testkit::codex::{FakeCodex, Version};
use turnkeep_testkit::contract::provider::{Fixture, Script};
use turnkeep_testkit::provider_contract;

provider_contract!(
    newest,
    capabilities: [steer, echo, compact, approvals, history, fork],
    async |script| fixture(Version::V0_177_3, script)
);

provider_contract!(
    oldest,
    capabilities: [steer, echo, compact, approvals, history, fork],
    async |script| fixture(Version::V0_147_0, script)
);

fn fixture(version: Version, script: Script) -> Fixture {
    let codex = FakeCodex::new(version);
    tokio::spawn(follow(codex.clone(), script));
    Fixture::new(CodexProvider::with_launcher(codex))
}

async fn follow(codex: FakeCodex, script: Script) {
    loop {
        let request = codex.next_request().await;
        let (method, id) = (request.method().to_owned(), request.client_id().to_owned());
        let refusals = codex.refusals();
        request.answer();
        match method.as_str() {
            _ if codex.refusals() != refusals => {}
            "turn/start" => {
                codex.open();
                codex.echo(&id);
                play(&codex, &script);
            }
            "turn/steer" => codex.echo(&id),
            "thread/compact/start" => {
                codex.open();
                codex.complete();
            }
            _ => {}
        }
    }
}

fn play(codex: &FakeCodex, script: &Script) {
    match script {
        Script::Reply(pieces) => {
            pieces.iter().for_each(|piece| codex.stream(piece));
            codex.complete();
        }
        Script::Stall(text) => codex.stream(text),
        Script::Fail => codex.fail("Not now.", json!("badRequest")),
        Script::BreakOff(text) => {
            codex.stream(text);
            codex.exit(1, "");
        }
        Script::Ask => {
            let (codex, asked) = (codex.clone(), codex.ask_to_run("date"));
            tokio::spawn(async move {
                let is_allowed = asked.answer().await["result"]["decision"] == "accept";
                codex.stream(if is_allowed { "allowed" } else { "denied" });
                codex.complete();
            });
        }
    }
}
