//! Several profiles in one gateway.

use rustix::process::Signal;
use serde_json::json;

use super::rig::{USUAL, claims, create, join, sandbox, sign, user};
use crate::gateway::rig::{assert_has, hold_next_reply};
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

const CONFIG: &str = "
[profiles.sales]
model = 'small'
instructions = 'Sell.'
[profiles.support]
model = 'large'
instructions = 'Help.'
[profiles.coder]
provider = 'codex'
[profiles.unserved]
model = 'small'
";

fn serve(sandbox: &Sandbox) -> Gateway<'_> {
    sandbox.configure(CONFIG);
    Gateway::with(sandbox, &["--profile", "sales", "--profiles", "Support, coder,sales"])
}

#[test]
fn each_session_keeps_to_the_profile_that_it_picked() {
    let sandbox = sandbox();
    let gateway = serve(&sandbox);
    let info = gateway.connect().call("gateway.info", json!({"profile": "support"}));
    assert_has(&info, json!({"model": "large", "profiles": ["sales", "support", "coder"]}));
    let mut sales = create(user(&gateway, "a", USUAL), json!({"request_id": "r"}));
    sales.ask("One");
    assert_eq!(sandbox.context()[0], "system: Sell.");
    for (params, word) in [
        (json!({"profile": "unserved"}), "profile_mismatch"),
        (json!({"profile": "coder"}), "forbidden"),
        (json!({"profile": "support", "request_id": "r"}), "operation_conflict"),
    ] {
        assert_eq!(sales.peer.error("session.create", params)["message"], word);
    }

    let mut support = create(user(&gateway, "a", USUAL), json!({"profile": "support"}));
    let _gate = hold_next_reply(&sandbox);
    support.submit("Two", "queue");
    support.until("message.delta");
    support.submit("Queued", "queue");
    gateway.signal(Signal::KILL);
    let _gateway = serve(&sandbox);
    let request = sandbox.server.wait_for_requests(3).pop().unwrap();
    assert_eq!(
        (&request.json()["model"], &*crate::support::talk(&request)[0].1),
        (&json!("large"), "Help.")
    );

    sandbox.run(&["run", "--connect", "--profile", "support", "Three"]).ok();
    assert_eq!(sandbox.context(), ["system: Help.", "user: Three"]);
}

#[test]
fn a_token_can_keep_its_user_to_some_profiles() {
    let sandbox = sandbox();
    let gateway = serve(&sandbox);
    let earlier = create(user(&gateway, "a", USUAL), json!({})).id;
    let mut claims = claims("a", USUAL);
    claims["profiles"] = json!(["support"]);
    let connect = || gateway.connect_as(&sign(&claims));
    assert_eq!(create(connect(), json!({})).first["profile"], "support");
    assert_eq!(connect().call("gateway.info", json!({}))["profiles"], json!(["support"]));
    assert_eq!(
        connect().error("session.create", json!({"profile": "sales"}))["message"],
        "forbidden"
    );
    assert_eq!(
        join(connect(), &earlier).refusal("prompt.submit", json!({"text": "Hi"})),
        "forbidden"
    );
}

#[test]
fn with_no_default_the_first_profile_is_that_and_a_wrong_name_is_refused() {
    let sandbox = Sandbox::unconfigured();
    sandbox.configure("[profiles.a]\nprovider = 'demo'\n[profiles.b]\nprovider = 'demo'");
    sandbox.run(&["serve", "--stdio", "--profiles", "a,c"]).assert_fails(2, "`c`");
    assert_eq!(Gateway::with(&sandbox, &["--profiles", "b,a"]).session().first["profile"], "b");
}
