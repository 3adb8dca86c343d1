use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::{Approval, Cursor, Receipt, Row, Turn};
use crate::failure::Failure;
use crate::ids::{Fence, RowId, SessionId, TurnId};
use crate::provider::Capabilities;

/// A session at one moment. With the events after its cursor, it equals any later snapshot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// The session.
    pub session_id: SessionId,
    /// The number of its current or latest ownership.
    pub fence: Fence,
    /// Where its later events begin.
    pub cursor: Cursor,
    /// Its title: the one given, or the start of its first message.
    pub title: Option<String>,
    /// The kind of client that created it.
    pub source: String,
    /// The folder that it works in.
    pub cwd: Utf8PathBuf,
    /// The provider that it belongs to.
    pub provider: String,
    /// The profile that it last used.
    pub profile: Option<String>,
    /// Where it last reached its provider, with secrets masked.
    pub endpoint: Option<String>,
    /// Its model.
    pub model: Option<String>,
    /// What its provider can do.
    pub capabilities: Capabilities,
    /// Whether a turn is running or a message is on its way.
    pub running: bool,
    /// The running turn.
    pub live_turn_id: Option<TurnId>,
    /// Its latest rows, in drawing order.
    pub messages: Vec<Row>,
    /// Where older rows can be paged from, if there are any.
    pub next_page: Option<RowId>,
    /// The turns from the first of those rows on, oldest first.
    pub turns: Vec<Turn>,
    /// Every unsettled message and the recent ones, oldest first.
    pub submissions: Vec<Receipt>,
    /// The approvals that wait for an answer.
    pub approvals: Vec<Approval>,
    /// The latest failure, until a turn completes.
    pub last_failure: Option<Failure>,
    /// The places in its journal that could not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub damage: Vec<String>,
}

/// Some of a transcript's rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MessagePage {
    /// The rows, in drawing order.
    pub messages: Vec<Row>,
    /// Where the rows before these can be paged from, if there are any.
    pub next_page: Option<RowId>,
}
