//! The model, when none is named.

use crate::FailureReason;
use crate::cli::error::CliError;

const LISTED_NAMES: usize = 40;

/// The server's only model.
pub(in crate::cli) fn choose_model(models: Vec<String>) -> Result<String, CliError> {
    let cause = match <[String; 1]>::try_from(models) {
        Ok([only]) => return Ok(only),
        Err(none) if none.is_empty() => "no model is named, and the server lists none".to_owned(),
        Err(several) => format!("no model is named, and the server offers {}", name_list(&several)),
    };
    Err(CliError::configuration(cause).with_hint("name one with --model, or in a profile"))
}

pub(in crate::cli) fn name_list(names: &[String]) -> String {
    match names.split_at_checked(LISTED_NAMES) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

pub(in crate::cli) fn unlisted(mut error: CliError) -> CliError {
    let has_no_list = error.is(FailureReason::Protocol) || error.is(FailureReason::BadRequest);
    let cause = error.cause.take().unwrap_or_default();
    error.cause = Some(format!("no model is named, and asking the server failed: {cause}"));
    match has_no_list {
        true => error.with_hint("name one with --model, and check that the base URL ends in /v1"),
        false => error,
    }
}
