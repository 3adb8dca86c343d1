//! The one event that comes from a connection, and not from a session.

use serde::{Deserialize, Serialize};

use crate::SessionId;

/// The event that says that a subscription has ended without being asked to.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Detached {
    #[serde(rename = "type")]
    #[cfg_attr(test, schemars(extend("const" = Detached::TYPE)))]
    kind: String,
    pub session_id: SessionId,
    pub payload: Detachment,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Detachment {
    /// `lagged`, `closed`, or the word of the error that ended it.
    pub reason: String,
    /// The same for a person.
    pub detail: String,
}

impl Detached {
    pub const TYPE: &str = "session.detached";
    pub const LAGGED: &str = "lagged";
    pub const CLOSED: &str = "closed";

    pub fn new(session_id: SessionId, reason: &str, detail: String) -> Self {
        let payload = Detachment { reason: reason.to_owned(), detail };
        Self { kind: Self::TYPE.to_owned(), session_id, payload }
    }

    pub fn has_lagged(&self) -> bool {
        self.payload.reason == Self::LAGGED
    }
}
