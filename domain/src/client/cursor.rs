use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Error, ErrorKind};
use crate::ids::Fence;
use crate::journal::Stamp;

/// An opaque place in a session's events, to resume from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(into = "String", try_from = "String")]
pub struct Cursor {
    /// The whole stamp, since a record lost to a power cut gives its number to another.
    pub(crate) record: Stamp,
    /// How many of that record's events are still to come.
    pub(crate) remaining: u64,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stamp { seq, fence, at_ms } = self.record;
        write!(f, "{:x}.{seq:x}.{at_ms:x}.{:x}", fence.get(), self.remaining)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let numbers: Option<Vec<u64>> =
            text.splitn(5, '.').map(|part| u64::from_str_radix(part, 16).ok()).collect();
        match numbers.as_deref() {
            Some(&[fence, seq, at_ms, remaining]) => {
                Ok(Self { record: Stamp { seq, fence: Fence::new(fence), at_ms }, remaining })
            }
            _ => Err(Error::new(ErrorKind::InvalidCursor, "this is not an event cursor")
                .with_hint("pass the cursor of an event or a snapshot, unchanged")),
        }
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}

impl TryFrom<String> for Cursor {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}
