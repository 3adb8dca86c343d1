//! What a session or a profile says of how its model answers.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// How a model is to answer. Whatever is not set is left to the provider, and is not sent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Params {
    /// How freely it chooses its words, from 0 to 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub temperature: Option<Temperature>,
    /// The share of the likeliest tokens that it chooses among, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub top_p: Option<TopP>,
    /// The most tokens in one reply, reasoning included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<NonZeroU32>,
    /// How hard it reasons.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
}

impl Params {
    /// Whether none is set.
    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// These, and from `others` whichever these do not set.
    #[must_use]
    #[doc(hidden)]
    pub fn or(self, others: Self) -> Self {
        Self {
            temperature: self.temperature.or(others.temperature),
            top_p: self.top_p.or(others.top_p),
            max_output_tokens: self.max_output_tokens.or(others.max_output_tokens),
            effort: self.effort.or(others.effort),
        }
    }
}

/// Why a value is not one of a parameter's, worded to follow that parameter's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidParam(&'static str);

macro_rules! bounded {
    ($(#[$doc:meta])* $name:ident, $most:literal, $rule:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[serde(try_from = "f64")]
        pub struct $name(f64);

        // It is never NaN.
        impl Eq for $name {}

        impl $name {
            /// The number.
            pub fn get(self) -> f64 {
                self.0
            }
        }

        impl TryFrom<f64> for $name {
            type Error = InvalidParam;

            fn try_from(number: f64) -> Result<Self, InvalidParam> {
                (0.0..=$most).contains(&number).then_some(Self(number.abs())).ok_or(InvalidParam($rule))
            }
        }

        impl FromStr for $name {
            type Err = InvalidParam;

            fn from_str(text: &str) -> Result<Self, InvalidParam> {
                text.trim().parse::<f64>().map_err(|_| InvalidParam($rule))?.try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

bounded!(
    /// A number from 0 to 2.
    Temperature, 2.0, "must be a number from 0 to 2"
);
bounded!(
    /// A number from 0 to 1.
    TopP, 1.0, "must be a number from 0 to 1"
);

/// How hard a model reasons. No provider has every level.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!try_from))]
#[serde(rename_all = "lowercase", try_from = "String")]
#[non_exhaustive]
pub enum Effort {
    /// Not at all.
    None,
    /// Hardly.
    Minimal,
    /// A little.
    Low,
    /// Moderately.
    Medium,
    /// Much.
    High,
    /// More than that.
    XHigh,
    /// As much as it can.
    Max,
}

impl Effort {
    /// Every level, from the least.
    pub const ALL: &[Self] =
        &[Self::None, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::XHigh, Self::Max];

    /// The word itself, as in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::XHigh => "xhigh",
            Self::Max => "max",
        }
    }
}

impl FromStr for Effort {
    type Err = InvalidParam;

    fn from_str(text: &str) -> Result<Self, InvalidParam> {
        let known = Self::ALL.iter().find(|it| it.as_str().eq_ignore_ascii_case(text.trim()));
        let rule = "must be none, minimal, low, medium, high, xhigh or max";
        known.copied().ok_or(InvalidParam(rule))
    }
}

impl TryFrom<String> for Effort {
    type Error = InvalidParam;

    fn try_from(text: String) -> Result<Self, InvalidParam> {
        text.parse()
    }
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
