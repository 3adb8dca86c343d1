use serde_json::json;
use turnkeep_testkit::contract::provider::{Fixture, Script};
use turnkeep_testkit::provider_contract;

use super::rig::Rig;
use super::steps::{await_cancel, command, fail, say};

provider_contract!(
    #[ignore = "needs the ACP SDK: run `cargo xtask real acp`"]
    on_the_sdk,
    capabilities: [approvals],
    async |script| fixture(script)
);

fn fixture(script: Script) -> Fixture {
    let steps = match script {
        Script::Reply(pieces) => pieces.iter().map(|piece| say(piece)).collect(),
        Script::Stall(text) => json!([say(&text), await_cancel()]),
        Script::Fail => json!([fail(-32602, "Invalid params")]),
        Script::BreakOff(text) => json!([say(&text), {"die": true}]),
        Script::Ask => json!([{"ask": command("1", json!({"command": "make"}))}]),
    };
    let mut rig = Rig::new(json!({"": steps}));
    rig.may_repeat = true;
    Fixture::new(rig.provider()).keeping(rig)
}
