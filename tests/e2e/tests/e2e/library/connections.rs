//! One connection to an embedded gateway, where a test decides exactly when it reads.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex, split};
use turnkeep::{AgentLoop, Gateway, Host};
use turnkeep_ports::model::{Model, ModelError, ModelRequest, Output};
use turnkeep_ports::{ProviderError, async_trait};
use turnkeep_testkit::faults::{Fault, Operation};
use turnkeep_testkit::provider::ScriptedProvider;

use super::{begin_reply, builder, delta, new_store};
use crate::support::client::Client;

#[tokio::test(start_paused = true)]
async fn a_stop_gets_through_a_connection_that_is_full() {
    let provider = Arc::new(AgentLoop::new("silent", Silent));
    let client = Client::new(Host::builder(provider, new_store()).build()).await;
    let mut peer = Peer::connect(&client.host);
    peer.send(&vec![("model.list", json!({})); 4097]).await;
    assert_eq!(peer.next().await["error"]["message"], "queue_full");

    peer.send(&[("session.interrupt", json!({"session_id": client.session}))]).await;
    assert_eq!(peer.next().await["result"], json!({"outcome": "idle"}));
}

#[tokio::test(start_paused = true)]
async fn a_detach_undoes_a_resume_that_is_still_in_flight() {
    let client = Client::new(builder(&ScriptedProvider::new(), &new_store()).build()).await;
    let session = json!({"session_id": client.session});
    let mut peer = Peer::connect(&client.host);
    peer.send(&[("session.resume", session.clone()), ("session.detach", session.clone())]).await;
    peer.next().await;
    peer.next().await;

    let update = json!({"session_id": client.session, "title": "Tea"});
    for (method, params) in [("session.update", update), ("session.snapshot", session)] {
        peer.send(&[(method, params)]).await;
        assert_eq!(peer.next().await["id"], method);
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_on_lines_that_lags_is_told_and_can_resume() {
    const DELTAS: usize = 10_000;
    let provider = ScriptedProvider::new();
    let mut client = Client::new(builder(&provider, &new_store()).build()).await;
    begin_reply(&mut client, &provider).await;
    let mut peer = Peer::connect(&client.host);
    peer.send(&[("session.resume", json!({"session_id": client.session}))]).await;
    peer.next().await;
    for _ in 0..DELTAS {
        provider.report(delta(".")).await;
        client.next().await;
    }

    let mut events = Vec::new();
    let detached = loop {
        match peer.next().await["params"].take() {
            event if event["type"] == "session.detached" => break event,
            event => events.push(event),
        }
    };
    assert_eq!(detached["payload"]["reason"], "lagged");
    let cursor = &events.last().unwrap()["cursor"];
    peer.send(&[("session.resume", json!({"session_id": client.session, "cursor": cursor}))]).await;
    assert_eq!(peer.next().await["result"], json!({"resumed": true}));
    while events.len() < DELTAS {
        events.push(peer.next().await["params"].take());
    }
    assert!(json!(events) == json!(client.seen[client.seen.len() - DELTAS..]));
}

#[tokio::test(start_paused = true)]
async fn clients_that_ask_and_stop_reading_hold_nothing_and_are_owed_few_answers() {
    const ASKED: usize = 24;
    let (provider, store) = (ScriptedProvider::new(), new_store());
    let mut client = Client::new(builder(&provider, &store).build()).await;
    begin_reply(&mut client, &provider).await;
    provider.report(delta(&".".repeat(200_000))).await;
    client.next().await;
    store.inject(Operation::Read, Fault::Delay(Duration::from_secs(1)));
    let gateway = Gateway::builder(client.host.clone()).build();
    let snapshot = ("session.snapshot", json!({"session_id": client.session}));
    let mut stalled = [(); 3].map(|()| Peer::of(gateway.clone()));
    for peer in &mut stalled {
        peer.send(&vec![snapshot.clone(); ASKED]).await;
    }
    tokio::time::sleep(Duration::from_secs(60)).await;

    let mut other = Peer::of(gateway);
    other.send(&[("session.update", json!({"session_id": client.session, "title": "Tea"}))]).await;
    other.next().await;
    other.send(&[snapshot]).await;
    assert_eq!(other.next().await["result"]["title"], "Tea");

    // The answers with the old title are those that were made while nobody read.
    let mut made_early = 0;
    for _ in 0..ASKED {
        made_early += usize::from(stalled[0].next().await["result"]["title"] != "Tea");
    }
    assert!((1..=16).contains(&made_early), "{made_early}");
}

#[tokio::test(start_paused = true)]
async fn a_gateway_that_requires_a_model_makes_no_session_without_one() {
    let host = builder(&ScriptedProvider::new(), &new_store()).build();
    let mut peer = Peer::of(Gateway::builder(host).require_model().build());
    peer.send(&[("session.create", json!({}))]).await;
    let refusal = peer.next().await;
    assert!(refusal["error"]["data"]["detail"].as_str().unwrap().contains("model"), "{refusal}");
    peer.send(&[("session.create", json!({"model": "m"}))]).await;
    assert_eq!(peer.next().await["result"]["model"], "m");
}

struct Peer(BufReader<DuplexStream>);

impl Peer {
    fn connect(host: &Host) -> Self {
        Self::of(Gateway::builder(host.clone()).build())
    }

    fn of(gateway: Gateway) -> Self {
        let (ours, theirs) = duplex(4096);
        let (reader, writer) = split(theirs);
        tokio::spawn(async move { gateway.serve_lines(reader, writer).await });
        Self(BufReader::new(ours))
    }

    /// All in one write, each with its method as its id.
    async fn send(&mut self, requests: &[(&str, Value)]) {
        let lines = requests.iter().map(|(method, params)| {
            json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).to_string()
                + "\n"
        });
        self.0.write_all(lines.collect::<String>().as_bytes()).await.unwrap();
    }

    async fn next(&mut self) -> Value {
        let mut line = String::new();
        self.0.read_line(&mut line).await.unwrap();
        serde_json::from_str(&line).unwrap()
    }
}

/// A model that never answers.
struct Silent;

#[async_trait]
impl Model for Silent {
    async fn generate(&self, _: &ModelRequest, _: &Output) -> Result<(), ModelError> {
        pending().await
    }

    async fn models(&self) -> Result<Vec<String>, ProviderError> {
        pending().await
    }
}
