//! Identifiers. Each is its own type, so that one cannot stand in for another.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Why a text is not an id.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{what} must be {rule}")]
pub struct InvalidId {
    what: &'static str,
    rule: &'static str,
}

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident, $what:literal, $rule:expr) => {
        text_id!($(#[$doc])* $name, $what, $rule, derived);

        impl $name {
            /// An id that spells `number` in hexadecimal. Pass a random number for a fresh id.
            pub fn from_number(number: u128) -> Self {
                Self(format!("{number:016x}"))
            }
        }
    };
    // One that is worked out from what it names, and so is never made up.
    ($(#[$doc:meta])* $name:ident, $what:literal, $rule:expr, derived) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidId;

            fn try_from(text: String) -> Result<Self, InvalidId> {
                if ($rule.allows)(&text) {
                    Ok(Self(text))
                } else {
                    Err(InvalidId { what: $what, rule: $rule.wording })
                }
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

text_id!(
    /// Names a session. It is safe to use as a file name.
    SessionId, "a session id", FILE_NAME
);
text_id!(
    /// Names one running host, so that a store can tell a new owner from a returning one.
    HostId, "a host id", FILE_NAME
);
text_id!(
    /// Names a message for its whole life, and makes sending it idempotent.
    InputId, "an input id", CLIENT_CHOSEN
);
text_id!(
    /// Makes creating a session, a command or a task idempotent.
    RequestId, "a request id", CLIENT_CHOSEN
);
text_id!(
    /// Names one of a gateway's users, as the `sub` of their token does.
    UserId, "a user's name", USER_NAME, derived
);
text_id!(
    /// Names a turn. It spells the id of the message that opened the turn, where there is one.
    TurnId, "a turn id", CLIENT_CHOSEN
);
text_id!(
    /// Names an approval or a question.
    ApprovalId, "an approval id", CLIENT_CHOSEN
);
text_id!(
    /// Names a side agent's task, within its session.
    TaskId, "a task id", CLIENT_CHOSEN
);
text_id!(
    /// Names one run of a command, within its session.
    ExecutionId, "an execution id", ANY_TEXT
);
text_id!(
    /// Names one tool call among all calls of all time. A call that is repeated keeps its key.
    CallKey, "a call key", CLIENT_CHOSEN
);

text_id!(
    /// Names an attachment's bytes by their SHA-256, in hexadecimal. It is safe to use as a file name.
    Digest, "a digest", SHA_256, derived
);

impl Digest {
    /// The digest of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        let sum = hmac_sha256::Hash::hash(bytes);
        Self(sum.iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

/// The number of a session's ownership. It rises whenever another host takes the session.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Fence(u64);

impl Fence {
    /// The fence with this number. The first owner has 1; 0 means never owned.
    pub const fn new(number: u64) -> Self {
        Self(number)
    }

    /// The fence's number.
    pub const fn get(self) -> u64 {
        self.0
    }

    /// The fence of the next owner.
    #[must_use]
    pub const fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl fmt::Display for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names a transcript row. Rows are drawn in the order of their ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(into = "String", try_from = "String")]
pub struct RowId(pub(crate) u64);

impl RowId {
    /// The row that the record with this number makes.
    #[doc(hidden)]
    pub fn of_record(seq: u64) -> Self {
        Self(seq)
    }
}

impl fmt::Display for RowId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "row_{}", self.0)
    }
}

impl From<RowId> for String {
    fn from(id: RowId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for RowId {
    type Error = InvalidId;

    fn try_from(text: String) -> Result<Self, InvalidId> {
        let number = text.strip_prefix("row_").and_then(|digits| digits.parse().ok());
        number.map(Self).ok_or(InvalidId { what: "a row id", rule: "`row_` and a number" })
    }
}

#[doc(hidden)]
impl From<InputId> for RequestId {
    fn from(id: InputId) -> Self {
        Self(id.0)
    }
}

#[doc(hidden)]
impl From<CallKey> for ApprovalId {
    fn from(key: CallKey) -> Self {
        Self(key.0)
    }
}

impl From<InputId> for TurnId {
    fn from(id: InputId) -> Self {
        Self(id.0)
    }
}

#[doc(hidden)]
impl From<TaskId> for TurnId {
    fn from(id: TaskId) -> Self {
        Self(id.0)
    }
}

impl TaskId {
    pub(crate) fn numbered(prefix: &str, number: u64) -> Self {
        Self(format!("{prefix}_{number}"))
    }
}

impl TurnId {
    /// The id of the message that opened the turn, if one did.
    pub(crate) fn opener(&self) -> InputId {
        InputId(self.0.clone())
    }

    pub(crate) fn numbered(number: u64) -> Self {
        Self(format!("turn_{number}"))
    }
}

impl ExecutionId {
    pub(crate) fn numbered(number: u64) -> Self {
        Self(format!("exec_{number}"))
    }
}

impl ApprovalId {
    pub(crate) fn numbered(number: u64) -> Self {
        Self(format!("approval_{number}"))
    }
}

struct Rule {
    wording: &'static str,
    allows: fn(&str) -> bool,
}

const FILE_NAME: Rule = Rule {
    wording: "1 to 64 lower-case letters, digits, `-` or `_`",
    allows: |text| {
        (1..=64).contains(&text.len())
            && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
    },
};

const SHA_256: Rule = Rule {
    wording: "64 lower-case hexadecimal digits",
    allows: |text| {
        text.len() == 64 && text.bytes().all(|it| matches!(it, b'a'..=b'f' | b'0'..=b'9'))
    },
};

const CLIENT_CHOSEN: Rule = Rule {
    wording: "1 to 128 bytes, not blank, with no control characters",
    allows: |text| text.len() <= 128 && !text.trim().is_empty() && !text.contains(char::is_control),
};

/// OpenID Connect allows a subject of this length.
const USER_NAME: Rule = Rule {
    wording: "1 to 255 bytes, not blank, with no control characters",
    allows: |text| text.len() <= 255 && !text.trim().is_empty() && !text.contains(char::is_control),
};

const ANY_TEXT: Rule = Rule {
    wording: "1 to 512 bytes, without NUL",
    allows: |text| (1..=512).contains(&text.len()) && !text.contains('\0'),
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_id_is_never_a_path() {
        for text in ["", "..", "a/b", "a.b", "a\0", &"a".repeat(65)] {
            assert!(text.parse::<SessionId>().is_err(), "{text:?}");
        }
    }

    #[test]
    fn an_input_id_is_any_short_printable_text() {
        assert!("nightly build #7/ü".parse::<InputId>().is_ok());
        for text in ["", " ", "a\nb", "\u{1b}[0m", &"a".repeat(129)] {
            assert!(text.parse::<InputId>().is_err(), "{text:?}");
        }
    }
}
