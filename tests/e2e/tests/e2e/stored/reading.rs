//! Everything that a client or a provider can learn of stored sessions.

use std::sync::Arc;
use std::time::SystemTime;

use serde_json::{Value, json};
use turnkeep::history::{Item, Scope, Source};
use turnkeep::{AgentLoop, Archive, EventKind, Prompt, SessionId};
use turnkeep_ports::model::ModelEvent;
use turnkeep_testkit::provider::{Call, ScriptedProvider};

use super::Stores;
use super::stories::{MODEL, Reciter, builder, with_route};

/// Before any record expires.
const LONG_AGO_MS: u64 = 0;

/// Takes each session over and reads it. Fails if anything of `expected` is missing or differs.
pub async fn read_whole(stores: &Stores, expected: &Value) -> Value {
    let listed = Archive::new(Arc::clone(&stores.journal)).list().await.unwrap();
    let mut whole = json!({});
    for info in listed {
        let id = info.session_id.to_string();
        whole[&id] = read_session(stores, &info.session_id, &expected[&id]).await;
        whole[&id]["listed"] = json!(info);
    }
    assert_has_all_of(&whole, expected, "");
    whole
}

/// A later version may add fields to an object, and nothing else.
#[track_caller]
pub fn assert_has_all_of(actual: &Value, expected: &Value, place: &str) {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, field) in fields {
                assert_has_all_of(&actual[name], field, &format!("{place}/{name}"));
            }
        }
        (Value::Array(actual), Value::Array(items)) if actual.len() == items.len() => {
            for (number, item) in items.iter().enumerate() {
                assert_has_all_of(&actual[number], item, &format!("{place}/{number}"));
            }
        }
        _ => assert_eq!(actual, expected, "at {place}"),
    }
}

async fn read_session(stores: &Stores, session: &SessionId, expected: &Value) -> Value {
    let now_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let mut transcript =
        Archive::new(Arc::clone(&stores.journal)).transcript(session).await.unwrap();
    // A turn that was cut off is shown as if it had been recovered just now.
    transcript.turns.iter_mut().for_each(|turn| _ = turn.ended_ms.take_if(|it| *it >= now_ms));
    let commands = commands(stores, &Scope::new(session.clone(), transcript.cwd.clone())).await;

    let (agent, model) = (ScriptedProvider::new(), Reciter::default());
    let host = match transcript.provider.as_str() {
        MODEL => builder(AgentLoop::new(MODEL, model.clone()), stores),
        _ => builder(agent.clone(), stores),
    };
    let host = with_route(host).build();
    let first_cursor = expected["first_cursor"].as_str().unwrap();
    let mut resumed = host.resume(session, first_cursor.parse().unwrap()).await.unwrap();
    assert!(resumed.snapshot.is_none(), "a stored cursor was not honoured");
    let mut events = Vec::new();
    while events.last().is_none_or(|last: &turnkeep::Event| last.cursor != Some(transcript.cursor))
    {
        events.push(resumed.events.ready().unwrap());
    }
    while resumed.events.ready().is_some() {}

    model.will_say([ModelEvent::Text("Gladly.".into())]);
    host.submit(session, Prompt::new("Go on")).await.unwrap();
    let goes_on_with = if transcript.provider == MODEL {
        while !matches!(resumed.events.next().await.unwrap().kind, EventKind::TurnComplete(_)) {}
        model.last_context()
    } else {
        let Call::Start(message) = agent.next_call().await else { panic!("no turn began") };
        let setup = agent.setups().remove(0);
        json!({"text": message.content.text(), "model": message.model, "thread": setup.thread, "unknown": setup.unknown})
    };
    json!({
        "first_cursor": first_cursor,
        "transcript": transcript,
        "events": events,
        "commands": commands,
        "goes_on_with": goes_on_with,
    })
}

async fn commands(stores: &Stores, scope: &Scope) -> Vec<Value> {
    let mut commands = Vec::new();
    for record in stores.history.list(scope, LONG_AGO_MS).await.unwrap() {
        let mut pages = Vec::new();
        for source in [Source::Output, Source::Screen, Source::Detection] {
            let item = Item::new(record.execution_id.clone()).source(source);
            pages.push(stores.history.read(scope, item, LONG_AGO_MS).await.unwrap());
        }
        commands.push(json!({"record": record, "pages": pages}));
    }
    commands
}
