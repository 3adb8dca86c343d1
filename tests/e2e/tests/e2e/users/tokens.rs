//! Which tokens are let in, and for how long.

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::json;

use super::rig::{SECRET, USUAL, claims, create, join, now_ms, sandbox, sign, token, user};
use crate::gateway::rig::{assert_has, running};
use crate::support::gateway::Gateway;
use crate::support::peer::Refused;

#[test]
fn a_bad_expired_or_unsigned_token_gets_401_and_is_told_why() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let (good, claims) = (token("a", USUAL), claims("a", USUAL));
    let under = |algorithm, key: &str| {
        let key = EncodingKey::from_secret(key.as_bytes());
        jsonwebtoken::encode(&Header::new(algorithm), &claims, &key).unwrap()
    };
    let [header, body, signature] = good.split('.').collect::<Vec<_>>()[..] else { panic!() };
    // The body of this token spells a header that names no algorithm.
    let none = sign(&json!({"alg": "none"})).split('.').nth(1).unwrap().to_owned();
    let richer = token("a", "all read").split('.').nth(1).unwrap().to_owned();
    for (token, why) in [
        (under(Algorithm::HS256, &gateway.token), "not signed with"),
        (format!("{header}.{richer}.{signature}"), "not signed with"),
        (format!("{header}.{body}."), "not signed with"),
        (format!("{none}.{body}."), "HS256"),
        (under(Algorithm::HS512, &SECRET), "HS256"),
        (SECRET.clone(), "HS256"),
        (sign(&json!({"sub": "a", "exp": now_ms() / 1000 - 1})), "expired"),
        (sign(&json!({"sub": "a"})), "`exp`"),
        (sign(&json!({"exp": now_ms()})), "`sub`"),
    ] {
        let response = gateway.get_as(Some(&token), "/");
        assert!(
            response.starts_with("HTTP/1.1 401") && response.contains(why),
            "{why}: {response}"
        );
    }
    let offer = format!("turnkeep.v1, turnkeep.token.{good}");
    let mut browser = gateway.handshake(&[("sec-websocket-protocol", &offer)]).unwrap();
    assert_eq!(browser.call("gateway.info", json!({}))["user"], "a");
    let page = [("sec-websocket-protocol", &*offer), ("origin", "https://other.example")];
    assert_eq!(gateway.handshake(&page).unwrap_err(), Refused::Status(403));
    assert_eq!(
        gateway.handshake(&[("turnkeep-assertion", &good)]).unwrap_err(),
        Refused::Status(401)
    );
}

#[test]
fn without_a_secret_no_user_is_let_in() {
    let sandbox = crate::gateway::rig::sandbox();
    let gateway = Gateway::start(&sandbox);
    let empty = EncodingKey::from_secret(b"");
    let token = jsonwebtoken::encode(&Header::default(), &claims("a", USUAL), &empty).unwrap();
    assert!(gateway.get_as(Some(&token), "/").starts_with("HTTP/1.1 401"));
    sandbox.run(&["token", "--user", "a"]).assert_fails(2, "TURNKEEP_JWT_SECRET is not set");
}

#[test]
fn a_short_secret_or_the_admin_token_is_refused_at_the_start() {
    for (name, value, why) in [
        ("TURNKEEP_JWT_SECRET", &SECRET[..31], "32 bytes"),
        ("TURNKEEP_TOKEN", &SECRET, "admin token"),
    ] {
        let mut sandbox = sandbox();
        sandbox.set(name, value);
        sandbox.run(&["serve", "--listen", "0"]).assert_fails(2, why);
        sandbox.run(&["token", "--user", "a"]).assert_fails(2, why);
    }
    let mut sandbox = sandbox();
    sandbox.set("TURNKEEP_JWT_SECRET", &SECRET[..32]);
    sandbox.run(&["token", "--user", "a"]).ok();
}

#[test]
fn the_program_mints_what_its_flags_say() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mint = |flags: &[&str]| sandbox.run(&[&["token", "--user", "Zoë|7"], flags].concat());
    let connect = |flags: &[&str]| gateway.connect_as(mint(flags).ok().stdout.trim());
    let info = connect(&[]).call("gateway.info", json!({}));
    assert_has(&info, json!({"user": "Zoë|7", "scopes": ["read", "chat", "approve"]}));
    for flags in
        [&["--scope", "read all"][..], &["--scope", "ALL,read"], &["--scope", "read", "all"]]
    {
        assert_eq!(
            connect(flags).call("gateway.info", json!({}))["scopes"],
            json!(["read", "all"])
        );
    }
    let token = mint(&["--expires", "2d"]).ok().stdout;
    let renewed = connect(&[]).call("auth.renew", json!({"token": token.trim()}));
    assert_eq!((renewed["expires_ms"].as_u64().unwrap() - now_ms() + 1_800_000) / 3_600_000, 48);
    mint(&["--scope", "write"]).assert_fails(2, "the scopes are");
    mint(&["--expires", "60"]).assert_fails(2, "such as 90s");
}

#[test]
fn a_connection_ends_with_its_token_unless_that_is_renewed() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let [mut ending, mut renewed] = [(); 2].map(|()| user(&gateway, "a", USUAL));
    let short = |ms: u64| json!({"token": sign(&json!({"sub": "a", "exp": (now_ms() + ms) as f64 / 1000.0}))});
    let renewals = [short(2000), json!({"token": token("a", USUAL)})];
    let requests = renewals.map(|renewal| renewed.send("auth.renew", renewal));
    requests.iter().for_each(|request| drop(renewed.result(request)));
    for (token, why) in [(token("b", USUAL), "another user's"), (gateway.token.clone(), "HS256")] {
        let refusal = ending.error("auth.renew", json!({"token": token}));
        assert!(
            refusal["message"] == "forbidden" && refusal.to_string().contains(why),
            "{refusal}"
        );
    }
    ending.call("auth.renew", short(2500));
    ending.until_closed();
    assert_eq!(ending.close_code, Some(1008));
    assert_eq!(renewed.call("gateway.info", json!({}))["user"], "a");
}

#[test]
fn a_renewal_with_fewer_rights_ends_what_they_no_longer_allow() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut customer = create(user(&gateway, "a", USUAL), json!({}));
    let mut supervisor = join(user(&gateway, "s", "read all"), &customer.id);
    customer.ask("One");
    supervisor.until("turn.complete");
    supervisor.peer.call("auth.renew", json!({"token": token("s", "read")}));
    customer.ask("Two");
    let next = supervisor.next_event();
    assert_eq!(
        (&next["type"], &next["payload"]["reason"]),
        (&json!("session.detached"), &json!("not_found"))
    );
}

#[test]
fn no_command_of_a_model_sees_the_secret() {
    let sandbox = sandbox();
    std::fs::write(sandbox.folder.join("notes"), &*SECRET).unwrap();
    sandbox.server.push(running(r#"echo "<${#TURNKEEP_JWT_SECRET}>"; cat notes"#));
    let gateway = Gateway::with(&sandbox, &["--approve", "allow"]);
    gateway.session().ask("Look");
    let result = sandbox.server.requests()[1].tool_results().concat();
    assert!(result.contains("<0>") && !result.contains(&*SECRET), "{result}");
}
