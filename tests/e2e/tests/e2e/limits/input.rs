//! What the program reads from its input and its files.

use std::io::{self, Write};

use turnkeep_testkit::openai::Reply;

use super::rig::Capped;
use crate::support::sandbox::Sandbox;

#[test]
fn the_cap_ends_a_program_that_needs_more() {
    let rig = Capped::at_mib(24);
    rig.run(&["run", "Hello"]).ok();
    rig.sandbox.server.push(Reply::raw(200, ["data: ".to_owned(), "x".repeat(30 << 20)]));
    let ran = rig.run(&["run", "Hello"]);
    assert!(ran.status.is_none() && ran.stderr.contains("memory allocation"), "{ran}");
}

#[test]
fn the_longest_prompt_is_delivered_shown_and_continued() {
    let (rig, prompt) = (Capped::at_mib(128), "🦀".repeat(1 << 20));
    rig.feed(&["run"], prompt.as_bytes()).ok();
    assert!(rig.shown()["messages"][0]["text"] == prompt);
    rig.run(&["run", "-c", "More"]).ok();
    assert!(rig.sandbox.context()[0] == format!("user: {prompt}"));
}

#[test]
fn an_endless_prompt_is_refused_and_stores_nothing() {
    let rig = Capped::at_mib(64);
    rig.feed(&["run"], io::repeat(b'x')).assert_fails(2, "1048576 characters");
    assert!(rig.sandbox.sessions().is_empty());
}

#[test]
fn a_line_to_the_gateway_is_refused_before_it_has_ended() {
    let sandbox = Sandbox::new();
    let mut running = sandbox.start(&["serve", "--stdio"]);
    let mut stdin = running.child.stdin.take().unwrap();
    stdin.write_all(&vec![b'x'; 9 << 20]).unwrap();
    running.expect("at most 8 MiB");
    stdin.write_all(b"\n{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"session.list\"}\n").unwrap();
    drop(stdin);
    let answers = running.finish().ok().events();
    assert!(answers.len() == 2 && answers[1]["result"].is_object(), "{answers:?}");
}

#[test]
fn a_line_piped_to_the_repl_is_refused_before_it_has_ended() {
    let sandbox = Sandbox::new();
    sandbox.server.push(Reply::text(["Fine."]));
    let mut running = sandbox.start(&[]);
    let mut stdin = running.child.stdin.take().unwrap();
    stdin.write_all(&vec![b'x'; 9 << 20]).unwrap();
    running.expect("over 8 MiB");
    stdin.write_all(b"\nHello\n").unwrap();
    drop(stdin);
    running.finish();
    assert_eq!(sandbox.context(), ["user: Hello"]);
}

#[test]
fn a_configuration_of_gigabytes_is_refused() {
    let rig = Capped::at_mib(64);
    rig.sandbox.configure("#".repeat(1 << 20));
    rig.run(&["run", "Hello"]).ok();
    let config = rig.sandbox.home.join("config.toml");
    std::fs::File::options().write(true).open(config).unwrap().set_len(4 << 30).unwrap();
    rig.run(&["run", "Hello"]).assert_fails(2, "limit of 1 MiB");
}
