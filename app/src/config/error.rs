//! Why a configuration cannot be used.

use std::io;

/// Why a configuration cannot be used. It never repeats a key or a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SettingsError {
    /// The file, a variable or an override is wrong, or needs a cargo feature that is off.
    #[error("{cause}")]
    #[non_exhaustive]
    Invalid {
        /// What is wrong. For a mistake in the file, it begins with the path and the line.
        cause: String,
        /// What to do about it.
        hint: Option<String>,
    },
    /// The current folder, where a relative provider command starts, cannot be used.
    #[error("cannot use the current folder: {0}")]
    CurrentFolder(io::Error),
}

impl SettingsError {
    /// What to do about it, such as ``did you mean `base_url`?``.
    pub fn hint(&self) -> Option<&str> {
        match self {
            Self::Invalid { hint, .. } => hint.as_deref(),
            Self::CurrentFolder(_) => None,
        }
    }

    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self::Invalid { cause: cause.into(), hint: None }
    }

    /// For settings that need an adapter which is not compiled in.
    pub(crate) fn missing_feature(feature: &str, needed_for: &str) -> Self {
        Self::new(format!("{needed_for} needs turnkeep's `{feature}` feature, which is off"))
            .with_hint(format!("add \"{feature}\" to turnkeep's features in Cargo.toml"))
    }

    #[must_use]
    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        match self {
            Self::Invalid { cause, .. } => Self::Invalid { cause, hint: Some(hint.into()) },
            Self::CurrentFolder(_) => self,
        }
    }
}

/// The nearest of `known` to a mistyped name, or all of them.
pub(super) fn suggest(typed: &str, known: &[&str]) -> String {
    let distances = known.iter().map(|name| (strsim::damerau_levenshtein(typed, name), name));
    // Of two that are as near, the first is the more usual.
    match distances.min_by_key(|(distance, _)| *distance) {
        Some((0..=2, nearest)) => format!("did you mean `{nearest}`?"),
        _ => format!("use one of: {}", known.join(", ")),
    }
}
