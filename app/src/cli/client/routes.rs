//! What comes from a gateway: answers go to their callers, and events to their session's reader.

use std::collections::HashMap;

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::cli::error::{CliError, Exit};
use crate::{Error, ErrorKind, Event, Failure};

pub(super) enum Order {
    Call(String, Value, Caller),
    /// A reader of events has gone.
    Prune,
}

pub(super) struct Caller {
    pub answer: oneshot::Sender<Result<Value, CliError>>,
    /// The session, if the request names it, and where its events go once it is answered.
    pub follows: Option<(Value, Reader)>,
}

pub(super) struct Reader {
    pub events: mpsc::UnboundedSender<Event>,
    pub end: oneshot::Sender<CliError>,
}

#[derive(Default)]
pub(super) struct Routes {
    requests_made: u64,
    callers: HashMap<u64, Caller>,
    readers: HashMap<Value, Reader>,
}

impl Routes {
    pub fn requests_for(&mut self, order: Order) -> Vec<Value> {
        match order {
            Order::Call(method, params, caller) => {
                self.requests_made += 1;
                let id = self.requests_made;
                self.callers.insert(id, caller);
                vec![json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})]
            }
            Order::Prune => {
                let gone = self.readers.extract_if(|_, reader| reader.events.is_closed());
                let detach = |(session, _)| {
                    let params = json!({"session_id": session});
                    json!({"jsonrpc": "2.0", "method": "session.detach", "params": params})
                };
                gone.map(detach).collect()
            }
        }
    }

    pub fn deliver(&mut self, text: &str) {
        let Ok(mut message) = serde_json::from_str::<Value>(text) else { return };
        if message["method"] == "event" {
            return self.deliver_event(message["params"].take());
        }
        let Some(caller) = message["id"].as_u64().and_then(|id| self.callers.remove(&id)) else {
            return;
        };
        let answer = match message.get("error") {
            Some(error) => Err(cli_error(&error["message"], &error["data"])),
            None => Ok(message["result"].take()),
        };
        if let (Ok(result), Some((named, reader))) = (&answer, caller.follows) {
            self.readers.insert(result.get("session_id").cloned().unwrap_or(named), reader);
        }
        // A caller may have stopped waiting.
        let _ = caller.answer.send(answer);
    }

    fn deliver_event(&mut self, event: Value) {
        let (session, payload) = (&event["session_id"], &event["payload"]);
        if event["type"] == "session.detached" {
            let has_failed = !matches!(payload["reason"].as_str(), Some("lagged" | "closed"));
            if let Some(reader) = self.readers.remove(session).filter(|_| has_failed) {
                let _ = reader.end.send(cli_error(&payload["reason"], payload));
            }
        // An event of a kind from a newer version is passed over.
        } else if let Some(reader) = self.readers.get(session)
            && let Ok(event) = serde_json::from_value(event)
        {
            let _ = reader.events.send(event);
        }
    }
}

/// The word is a refusal's, or else a failure's.
fn cli_error(word: &Value, data: &Value) -> CliError {
    let detail = data["detail"].as_str().unwrap_or_default();
    let failure = serde_json::from_value::<Failure>(json!({"failure_reason": word}));
    let error = match (serde_json::from_value::<ErrorKind>(word.clone()), failure) {
        (Ok(kind), _) => Error::new(kind, detail).into(),
        (_, Ok(failure)) => CliError { cause: Some(detail.to_owned()), ..failure.into() },
        _ => CliError::new("protocol", detail, Exit::Failed),
    };
    match data["hint"].as_str() {
        Some(hint) => error.with_hint(hint),
        None => error,
    }
}
