//! A record as the one line of JSON that a store is given.

use serde::{Deserialize, Serialize};

use super::form::Form;
use super::{Record, Stamp, v1};
use crate::ids::Fence;

/// The version that records are written in, and the newest that can be read.
pub const FORMAT_VERSION: u64 = 1;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it has format version {0}")]
    Newer(u64),
    /// The parser's own message is left out, since it may quote a prompt.
    #[error("it is not a turnkeep record")]
    Malformed,
}

impl Record {
    pub fn encode(&self) -> Result<String, serde_json::Error> {
        let Stamp { seq, fence, at_ms } = self.stamp;
        let entry = Form::of(&self.entry);
        serde_json::to_string(&Line { v: FORMAT_VERSION, seq, fence, at_ms, entry })
    }

    pub fn decode(text: &str) -> Result<Self, DecodeError> {
        match serde_json::from_str(text) {
            Ok(Line { v, seq, fence, at_ms, entry }) if v <= FORMAT_VERSION => {
                Ok(Self { stamp: Stamp { seq, fence, at_ms }, entry: entry.into_live() })
            }
            _ => match serde_json::from_str(text) {
                Ok(Versioned { v }) if v > FORMAT_VERSION => Err(DecodeError::Newer(v)),
                _ => Err(DecodeError::Malformed),
            },
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Line {
    v: u64,
    seq: u64,
    fence: Fence,
    at_ms: u64,
    entry: v1::Entry,
}

#[derive(Deserialize)]
struct Versioned {
    v: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_record_is_told_from_a_malformed_one() {
        let newer = r#"{"v":2,"entry":{"not_invented_yet":{}}}"#;
        assert_eq!(Record::decode(newer), Err(DecodeError::Newer(2)));
        assert_eq!(Record::decode(r#"{"v":1,"entry":7}"#), Err(DecodeError::Malformed));
    }
}
