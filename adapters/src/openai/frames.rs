//! Splits a successful answer into JSON texts, whether it is an event stream or one document.
//!
//! The first byte tells which, since servers mislabel both.

use std::borrow::Cow;

use turnkeep_ports::model::ModelError;

use super::errors::protocol;
use super::sse::{self, BOM, EVENT_LIMIT};

/// One unit of an answer.
pub(super) enum Frame<'a> {
    /// The data of an event.
    Event(&'a str),
    /// The data of an event that the server marked as an error.
    Error(&'a str),
    /// The data of an event that the stream ended in. It may be cut short.
    Leftover(&'a str),
    /// The whole body, from a server that did not stream.
    Document(&'a str),
    /// The `[DONE]` marker.
    Done,
}

/// Takes each frame. An error ends the answer.
pub(super) type Sink<'s> = &'s mut dyn FnMut(Frame<'_>) -> Result<(), ModelError>;

#[derive(Default)]
pub(super) enum Framer {
    #[default]
    Undecided,
    Events(sse::Decoder),
    Document(Vec<u8>),
}

impl Framer {
    pub(super) fn push(&mut self, mut bytes: &[u8], sink: Sink<'_>) -> Result<(), ModelError> {
        match self {
            Self::Undecided => {
                let is_content = |byte: &u8| !byte.is_ascii_whitespace() && !BOM.contains(byte);
                let Some(start) = bytes.iter().position(is_content) else { return Ok(()) };
                *self = match bytes[start] {
                    b'{' | b'[' => Self::Document(Vec::new()),
                    b'<' => return Err(protocol("the answer is a web page; check the base URL")),
                    _ => Self::Events(sse::Decoder::default()),
                };
                self.push(&bytes[start..], sink)?;
            }
            Self::Events(decoder) => {
                while let Some(event) = decoder.next(&mut bytes).map_err(|_| too_large())? {
                    deliver(&event, |data| Frame::Event(data), sink)?;
                }
            }
            Self::Document(body) if body.len() + bytes.len() > EVENT_LIMIT => {
                return Err(too_large());
            }
            Self::Document(body) => body.extend_from_slice(bytes),
        }
        Ok(())
    }

    /// Delivers what is left when the body has ended.
    pub(super) fn finish(&mut self, sink: Sink<'_>) -> Result<(), ModelError> {
        match self {
            Self::Undecided => Ok(()),
            Self::Events(decoder) => decoder
                .finish()
                .map_or(Ok(()), |event| deliver(&event, |data| Frame::Leftover(data), sink)),
            Self::Document(body) => sink(Frame::Document(&decode(body))),
        }
    }
}

fn deliver(
    event: &sse::Event<'_>,
    ordinary: fn(&str) -> Frame<'_>,
    sink: Sink<'_>,
) -> Result<(), ModelError> {
    match (event.name, event.data.trim_ascii_end()) {
        (b"ping", _) => Ok(()),
        (_, b"[DONE]") => sink(Frame::Done),
        (b"error", data) => sink(Frame::Error(&decode(data))),
        (_, data) => sink(ordinary(&decode(data))),
    }
}

/// The strict check comes first because it is several times faster than the lossy one.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

fn too_large() -> ModelError {
    protocol(format!("the server sent a message over the limit of {} MiB", EVENT_LIMIT >> 20))
}
