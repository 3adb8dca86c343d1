//! What goes into the journal and the log, and what stays out.

use std::fs;

use serde_json::{Value, json};
use turnkeep_testkit::openai::{Gate, Reply};

use crate::clients::Curl;
use crate::gateway::rig::{running, sandbox};
use crate::support::files::base64;
use crate::support::gateway::Gateway;

#[test]
fn a_reply_is_in_the_journal_once_however_it_is_split() {
    let sandbox = sandbox();
    let gates = [(); 20].map(|()| Gate::new());
    let piece = |number: usize| format!("piece-{number:02} ");
    let reply = (0..)
        .zip(&gates)
        .fold(Reply::stream(), |reply, (number, gate)| reply.delta(piece(number)).wait(gate));
    sandbox.server.push(reply.finish());
    let mut run = sandbox.start(&["run", "Hello"]);
    for (number, gate) in (0..).zip(&gates) {
        run.expect(&piece(number));
        gate.open();
    }
    run.finish().ok();
    sandbox.run(&["run", "-c", "Again"]).ok();
    let journal = fs::read_to_string(sandbox.journal(&sandbox.sessions()[0])).unwrap();
    assert_eq!(journal.matches("piece-").count(), gates.len());
}

#[test]
fn the_journal_has_only_the_output_that_the_model_was_given() {
    let sandbox = sandbox();
    sandbox.server.push(running("seq -f line-%g. 20000"));
    sandbox.server.push(Reply::text(["Done."]));
    sandbox.run(&["run", "--approve", "allow", "Go"]).ok();
    let journal = fs::read_to_string(sandbox.journal(&sandbox.sessions()[0])).unwrap();
    assert!(journal.contains("line-20000.") && !journal.contains("line-10000."));
    assert!(sandbox.files().iter().any(|(_, content)| content.contains("line-10000.")));
}

#[test]
fn the_configuration_limits_how_many_commands_are_kept() {
    let sandbox = sandbox();
    sandbox.configure("[history]\nsession_commands = 2");
    sandbox.pipe(&[], b"!: one\n!: two\n!: three").ok();
    let listed = sandbox.run(&["history", &sandbox.sessions()[0]]).ok().stdout;
    assert!(listed.lines().count() == 2 && !listed.contains(": one"), "{listed}");
}

#[test]
fn by_default_a_turn_logs_one_line_with_its_ids() {
    let mut sandbox = sandbox();
    sandbox.run(&["run", "--input-id", "job", "Hello"]).ok();
    let (log, session) = (sandbox.log(), &sandbox.sessions()[0]);
    let line = format!(
        " INFO turnkeep: turn finished session_id={session} turn_id=job status=complete duration="
    );
    assert!(log.lines().count() == 1 && log.contains(&line), "{log}");

    sandbox.set("TURNKEEP_LOG", "warn");
    sandbox.run(&["run", "Hello"]).ok();
    assert_eq!(sandbox.log(), log);
}

#[test]
fn no_dependency_writes_to_the_log_at_any_level() {
    let mut sandbox = sandbox();
    sandbox.set("TURNKEEP_LOG", "trace");
    Gateway::start(&sandbox).session().ask("Hello");
    let log = sandbox.log();
    let is_ours = |line: &str| line.split_whitespace().nth(2).unwrap().starts_with("turnkeep");
    assert!(log.contains("gateway listening") && log.lines().all(is_ours), "{log}");
}

#[test]
fn a_cause_does_not_quote_the_output_of_a_persons_own_command() {
    let (sandbox, private) = (sandbox(), "the plum harvest begins on the ninth");
    fs::write(sandbox.folder.join("notes"), private).unwrap();
    sandbox
        .server
        .push(Reply::error(400, json!({"error": {"message": format!("bad ({private})")}})));
    sandbox.pipe(&[], b"!cat notes\nWhy?").ok();
    assert!(sandbox.log().contains("bad (<prompt>)") && !sandbox.log().contains("plum"));
}

#[test]
fn no_route_puts_a_message_a_file_or_a_credential_in_the_log_or_the_metrics() {
    let mut sandbox = crate::users::rig::sandbox();
    sandbox.set("TURNKEEP_LOG", "trace");
    let gateway = Gateway::start(&sandbox);
    let token = crate::users::rig::token("user", crate::users::rig::EVERY);
    let private = ["greengage", "damson", "mirabelle", "bullace", "sloe"];
    let [text, chat, content, header, variable] = private;
    let (file, bearer) = (base64(content.as_bytes()), format!("-HAuthorization: Bearer {token}"));
    let post = |path: &str, body: Value| {
        Curl::bare(&sandbox, &gateway, path, &[&bearer, "-d", &body.to_string()]).body()
    };

    let parts = json!([{"type": "text", "text": text}, {"type": "file", "url": format!("data:text/plain;base64,{file}")}]);
    assert!(
        post(
            "/ai-sdk/chat",
            json!({"id": chat, "messages": [{"id": "m", "role": "user", "parts": parts}]})
        )
        .contains("finish")
    );
    let run = json!({"threadId": chat, "runId": "r", "messages": [{"id": "m", "role": "user", "content": text}]});
    assert!(post("/ag-ui", run).contains("RUN_FINISHED"));
    assert!(post("/ui/markdown", json!([text])).contains(text));
    assert!(
        post(
            "/rpc",
            json!({"jsonrpc": "2.0", "id": 1, "method": "session.list", "params": {"search": text}})
        )
        .contains(text)
    );
    let servers = json!([
        {"name": "far", "url": sandbox.server.base_url(), "headers": {"x-key": header}},
        {"name": "near", "command": "/bin/false", "env": {"KEY": variable}},
    ]);
    let mut session = gateway.session();
    session.call("session.equip", json!({"mcp_servers": servers}));
    session.ask("Hello");

    let told = sandbox.log() + &gateway.get_as(Some(&gateway.token), "/metrics");
    assert!(told.contains("turn finished") && told.contains("# EOF"));
    for word in private.into_iter().chain([file.as_str(), &token]) {
        assert!(!told.contains(word), "{word} is in {told}");
    }
    assert!(
        sandbox
            .files()
            .iter()
            .all(|(_, stored)| !stored.contains(header) && !stored.contains(variable))
    );
}
