//! What a live gateway does unasked: taking up another's work, and saying whether it is ready.

use rustix::process::Signal;

use super::gateways::{begin_held_turn, homes};
use super::rig::Schema;
use super::server::Server;
use crate::gateway::rig::{hold_next_reply, said, sandbox};
use crate::support::gateway::Gateway;

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
fn a_cut_turn_and_its_queue_are_picked_up_with_no_client() {
    for signal in [Signal::TERM, Signal::KILL] {
        let (schema, homes) = (Schema::new(), homes());
        let url = format!("{}&lease_seconds=3", schema.url());
        let flags = ["--model", "small", "--on-restart", "continue", "--store", &url];
        let [old, new] = homes.each_ref().map(|home| Gateway::with(home, &flags));
        let (mut session, _gate) = (old.session(), hold_next_reply(&homes[0]));
        begin_held_turn(&mut session, "One");
        session.submit("Two", "queue");
        old.signal(signal);
        let free_at = schema.sql(
            "SELECT (extract(epoch FROM greatest(expires_at, now())) * 1000)::bigint FROM turnkeep_sessions",
        );

        assert!(said(&homes[0].server.wait_for_requests(3)[2]).ends_with("user: Two\n"));
        let continued_at = schema.sql(
            "SELECT line->>'at_ms' FROM (SELECT convert_from(record, 'UTF8')::jsonb AS line \
             FROM turnkeep_records) AS lines WHERE line->'entry' ? 'continued'",
        );
        let delay = continued_at.parse::<i64>().unwrap() - free_at.parse::<i64>().unwrap();
        println!("after {signal:?}, the turn went on {delay} ms after the session was free");
        assert_eq!(new.join(&session.id).first["turns"][0]["status"], "complete");
    }
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
fn a_gateway_is_not_ready_while_its_database_is_down() {
    let (server, home) = (Server::new(), sandbox());
    let gateway = Gateway::with(&home, &["--store", &server.url("")]);
    let status = |path| gateway.get(path)[9..12].to_owned();
    assert_eq!(status("/ready"), "200");
    server.control(&["stop", "-m", "immediate"]).unwrap();
    assert_eq!([status("/ready"), status("/health")], ["503", "200"]);
    server.control(&["start"]).unwrap();
    assert_eq!(status("/ready"), "200");
}
