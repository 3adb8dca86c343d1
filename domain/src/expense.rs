//! What a turn took besides its tokens: room in the context, and money.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::conversation::Usage;

/// How full a model's context is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ContextUse {
    /// The tokens of the latest request and its reply.
    pub used_tokens: u64,
    /// The tokens that fit.
    pub window_tokens: u64,
}

impl ContextUse {
    /// This many tokens, of so many.
    pub fn new(used_tokens: u64, window_tokens: u64) -> Self {
        Self { used_tokens, window_tokens }
    }

    /// The share that is used, in whole per cent and rounded up.
    #[doc(hidden)]
    pub fn percent(self) -> u64 {
        self.used_tokens.saturating_mul(100).div_ceil(self.window_tokens.max(1))
    }
}

/// An amount of money.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Cost {
    /// In the currency's main unit.
    pub(crate) amount: f64,
    /// A code such as `USD`.
    pub(crate) currency: String,
}

// The amount is never NaN.
impl Eq for Cost {}

impl Cost {
    /// Nothing, unless `amount` is from zero to a billion and `currency` is a few letters.
    pub fn new(amount: f64, currency: &str) -> Option<Self> {
        let currency = currency.trim().to_ascii_uppercase();
        let is_code = (1..=16).contains(&currency.len())
            && currency.bytes().all(|it| it.is_ascii_alphabetic());
        // Rounded, or sums of decimal fractions would show their binary tails.
        (is_code && (0.0..=1e9).contains(&amount))
            .then(|| Self { amount: (amount * 1e9).round() / 1e9, currency })
    }

    /// The amount, in the currency's main unit.
    pub fn amount(&self) -> f64 {
        self.amount
    }

    /// A code such as `USD`.
    pub fn currency(&self) -> &str {
        &self.currency
    }

    /// The sum of two costs, or the `later` one if they cannot be added.
    #[must_use]
    #[doc(hidden)]
    pub fn plus(self, later: Self) -> Self {
        let sum = Self::new(self.amount + later.amount, &self.currency);
        sum.filter(|sum| sum.currency == later.currency).unwrap_or(later)
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = match self.amount {
            1.0.. => 2,
            0.001.. => 4,
            _ => 6,
        };
        write!(f, "{:.digits$} {}", self.amount, self.currency)
    }
}

/// What a million tokens cost.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Prices {
    /// Of tokens that are read.
    pub input: f64,
    /// Of those among them that come from a cache.
    pub cached_input: f64,
    /// Of tokens that are written, reasoning included.
    pub output: f64,
    /// A code such as `USD`.
    pub currency: String,
    /// The only model that they hold for. Without one, they hold for all.
    pub model: Option<String>,
}

impl Prices {
    /// Prices in US dollars for any model, with no discount for a cache.
    pub fn new(input: f64, output: f64) -> Self {
        Self { input, cached_input: input, output, currency: "USD".to_owned(), model: None }
    }

    pub(crate) fn cost_of(&self, usage: Usage, model: Option<&String>) -> Option<Cost> {
        let fresh = usage.input_tokens.saturating_sub(usage.cached_input_tokens);
        let millionths = fresh as f64 * self.input
            + usage.cached_input_tokens as f64 * self.cached_input
            + usage.output_tokens as f64 * self.output;
        let holds = self.model.is_none() || self.model.as_ref() == model;
        Cost::new(millionths / 1e6, &self.currency).filter(|_| holds)
    }
}
