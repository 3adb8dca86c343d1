//! What the answer to a prompt says of its turn.

use serde_json::Value;
use turnkeep_ports::provider::{Outcome, Report};
use turnkeep_ports::{FailureReason, ProviderError, Usage};

use super::errors::NAME;

pub(super) fn outcome(stop_reason: &str) -> Outcome {
    match stop_reason {
        "cancelled" => Outcome::Interrupted,
        "refusal" => Outcome::Failed(ProviderError::new(
            FailureReason::ContentFilter,
            format!("{NAME} refused to go on, and has dropped this turn from its conversation"),
        )),
        _ => Outcome::Completed,
    }
}

pub(super) fn remark(stop_reason: &str) -> Option<Report> {
    let words = match stop_reason {
        "end_turn" | "cancelled" | "refusal" | "" => return None,
        "max_tokens" => "The agent stopped at its limit of tokens",
        "max_turn_requests" => "The agent stopped at its limit of requests for one turn",
        _ => "The agent stopped for a reason that turnkeep does not know",
    };
    Some(Report::Remark(words.to_owned()))
}

/// Agents differ on whether cached and thought tokens are counted apart. The total tells.
pub(super) fn tokens(usage: &Value) -> Option<Usage> {
    let count = |name: &str| usage[name].as_u64().unwrap_or(0);
    let (input, output) = (usage["inputTokens"].as_u64()?, count("outputTokens"));
    let (cached, thought) = (count("cachedReadTokens"), count("thoughtTokens"));
    let cache = cached.saturating_add(count("cachedWriteTokens"));
    let rest = count("totalTokens").saturating_sub(input).saturating_sub(output);
    let apart = match rest.checked_sub(cache) {
        Some(rest) => Usage::new(cache, thought.min(rest)),
        None => Usage::new(0, thought.min(rest)),
    };
    let mut tokens = Usage::new(input, output).plus(apart);
    (tokens.cached_input_tokens, tokens.reasoning_tokens) = (cached, thought);
    Some(tokens)
}
