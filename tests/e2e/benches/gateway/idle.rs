//! Many sessions that have had a turn, and that nobody watches.

use std::time::Instant;

use futures_util::future::join_all;
use serde_json::json;
use turnkeep_testkit::openai::{Reply, ScriptedServer};

use crate::client::Client;
use crate::serve::{self, Serve};
use crate::targets::at_most;
use crate::{memory_at_most, percentile_ms, scaled};

const SESSIONS: usize = 10_000;
const CONNECTIONS: usize = 4;
const LISTS: usize = 11;
const TARGET_MIB: f64 = 20.0;
const TARGET_LIST_MS: f64 = 100.0;

pub async fn measure() {
    let (home, model) = (serve::home(), ScriptedServer::start().unwrap());
    model.set_fallback(|_| Reply::text(["The oldest."]));
    let serve = Serve::start(home.path(), &model.base_url());
    add_sessions(&serve, 1).await;
    let (baseline, each) = (serve.resident_mib(), scaled(SESSIONS / CONNECTIONS));
    join_all((0..CONNECTIONS).map(|_| add_sessions(&serve, each))).await;

    let what = format!("{} idle sessions", each * CONNECTIONS);
    report(&what, &serve, baseline).await;
    drop(serve);
    let restarted = Serve::start(home.path(), &model.base_url());
    report(&format!("{what} after a restart"), &restarted, baseline).await;
}

async fn add_sessions(serve: &Serve, count: usize) {
    let mut client = Client::connect(serve).await;
    for _ in 0..count {
        let session = client.create().await;
        client.submit(&session).await;
        client.turn_end().await;
        client.call("session.detach", json!({"session_id": session})).await;
    }
}

async fn report(what: &str, serve: &Serve, baseline_mib: Option<f64>) {
    let (mut client, mut times) = (Client::connect(serve).await, Vec::new());
    for _ in 0..LISTS {
        let start = Instant::now();
        let page = client.call("session.list", json!({})).await;
        times.push(start.elapsed());
        assert!(page["sessions"][0]["title"].is_string(), "{page}");
    }
    let [median, longest] = [50, 100].map(|percent| percentile_ms(&mut times, percent));
    let added = serve.resident_mib().zip(baseline_mib).map(|(now, before)| now - before);
    memory_at_most(&format!("{what}, in MiB added"), added, TARGET_MIB);
    at_most(
        &format!("their first page in ms (the slowest took {longest:.0})"),
        median,
        TARGET_LIST_MS,
    );
}
