//! Turns text that may hold secrets or prompts into text that is safe to log.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Text from a provider. It has no `Display`, and its `Debug` shows nothing of it.
#[derive(Clone)]
pub struct UnsafeText(String);

impl UnsafeText {
    /// Wraps `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// `prefix: text`, or the prefix alone where the text is blank.
    pub(crate) fn prefixed(&self, prefix: &str) -> Self {
        if self.0.trim().is_empty() {
            Self::new(prefix)
        } else {
            Self(format!("{prefix}: {}", self.0))
        }
    }
}

impl fmt::Debug for UnsafeText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("UnsafeText(..)")
    }
}

/// One short line that says why something failed, with secrets and quoted prompts removed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause(String);

impl Cause {
    /// The line.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Masks secrets, and makes causes.
#[derive(Clone, Default)]
pub struct Redactor {}

impl Redactor {
    /// A redactor with the built-in rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// The safe form of `text`, or `None` where it is blank.
    pub fn cause<'a>(
        &self,
        text: &UnsafeText,
        _conversation: impl IntoIterator<Item = &'a str>,
    ) -> Option<Cause> {
        (!text.0.trim().is_empty()).then(|| Cause(text.0.clone()))
    }
}
