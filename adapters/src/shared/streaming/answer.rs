//! Reads one answer to its end, in whichever API, and passes its events on as they come.

use serde::Deserialize;
use serde_json::Value;
use turnkeep_ports::model::{ModelError, ModelEvent, Output};
use turnkeep_ports::{FailureReason, ProviderError};

use super::frames::{Frame, Framer};
use crate::shared::http::{Response, errors};
use crate::shared::lenient_json::LenientJson;

/// Folds the frames of one answer into events, and judges whether the reply was whole.
pub(crate) trait Fold {
    /// Takes a frame. None is passed once [`is_done`](Self::is_done).
    fn read(&mut self, frame: Frame<'_>) -> Result<(), ModelError>;

    /// The events since the last call.
    fn take_events(&mut self) -> Vec<ModelEvent>;

    /// Whether the server said that nothing follows.
    fn is_done(&self) -> bool;

    /// Judges the reply, and gives its last events. `broken` is the fault that ended the body.
    fn conclude(self, broken: Option<ModelError>) -> Result<Vec<ModelEvent>, ModelError>;
}

pub(crate) async fn relay(
    mut response: Response,
    mut reply: impl Fold,
    output: &Output,
) -> Result<(), ModelError> {
    let mut framer = Framer::default();
    let mut has_begun = false;
    let broken = loop {
        let read = response.read().await;
        let mut sink = |frame: Frame<'_>| {
            has_begun = true;
            feed(&mut reply, frame)
        };
        let decoded = match &read {
            Ok(Some(bytes)) => framer.push(bytes, &mut sink),
            Ok(None) | Err(_) => framer.finish(&mut sink),
        };
        // Text that came before a fault is still part of the reply.
        for event in reply.take_events() {
            output.send(event).await;
        }
        decoded?;
        if reply.is_done() || !matches!(read, Ok(Some(_))) {
            break read.err();
        }
    };
    if broken.is_none() && !has_begun && response.denies_being_a_stream() {
        return Err(errors::protocol("the answer is not a completion; check the base URL"));
    }
    for event in reply.conclude(broken)? {
        output.send(event).await;
    }
    Ok(())
}

/// Why a reply that never ended has failed.
pub(crate) fn cut(broken: Option<ModelError>) -> ModelError {
    let unfinished = || ProviderError::new(FailureReason::StreamCut, "the reply ended unfinished");
    broken.unwrap_or_else(|| unfinished().into())
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(
    json: &'a str,
) -> serde_json::Result<LenientJson<'a, T>> {
    serde_json::from_str(json)
}

/// A body that is one JSON value. Nothing if it broke off, which [`Fold::conclude`] then reports.
pub(crate) fn document(json: &str) -> Result<Option<Value>, ModelError> {
    match serde_json::from_str(json) {
        Err(error) if error.is_eof() => Ok(None),
        parsed => parsed.map(Some).map_err(not_json),
    }
}

/// The slow, general reading, for frames that may be errors.
pub(crate) fn tree(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

/// No type is ever wrong for a `LenientJson`, so the parser's message quotes no value.
pub(crate) fn not_json(error: serde_json::Error) -> ModelError {
    errors::protocol(format!("the server sent malformed JSON: {error}"))
}

fn feed(reply: &mut impl Fold, frame: Frame<'_>) -> Result<(), ModelError> {
    if reply.is_done() { Ok(()) } else { reply.read(frame) }
}

#[cfg(test)]
pub(crate) type Outcome = (Vec<ModelEvent>, Result<(), FailureReason>);

/// Decodes a body that arrives in one read.
#[cfg(test)]
pub(crate) fn decode(mut reply: impl Fold, body: &str) -> Outcome {
    let mut framer = Framer::default();
    let sink = &mut |frame: Frame<'_>| feed(&mut reply, frame);
    let decoded = framer.push(body.as_bytes(), sink).and_then(|()| framer.finish(sink));
    let mut events = reply.take_events();
    let result = decoded.and_then(|()| reply.conclude(None)).map(|last| events.extend(last));
    (events, result.map_err(|failure| failure.error.reason()))
}
