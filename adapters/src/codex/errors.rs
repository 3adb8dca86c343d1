//! Codex's refusals and failures, as reasons. Nearly all refusals share a code, so words decide.

use serde_json::Value;
use turnkeep_ports::FailureReason::{self, *};
use turnkeep_ports::ProviderError;
use turnkeep_ports::provider::Answer;

use crate::shared::api_error::{ErrorBody, classify, quoted_in, status_in};
use crate::shared::rpc::{CallError, text};

pub(super) const NAME: &str = "Codex";

const OVERLOADED: i64 = -32001;
const INTERNAL_ERROR: i64 = -32603;

pub(super) fn is_overload(error: &CallError) -> bool {
    matches!(error, CallError::Refused { code: OVERLOADED, .. })
}

pub(super) fn is_missing_thread(error: &CallError) -> bool {
    says(error, &["no rollout found", "thread not found", "failed to resolve rollout path"])
}

pub(super) fn has_other_writer(error: &CallError) -> bool {
    says(error, &["active writer"])
}

pub(super) fn missed_its_turn(error: &CallError) -> bool {
    says(error, &["no active turn", "expected active turn"])
}

pub(super) fn of_send(method: &str, answer: &Result<Value, CallError>) -> Answer {
    let Err(error) = answer else { return Answer::Taken };
    let is_passing = is_overload(error) || missed_its_turn(error) || is_unsteerable(error);
    match error {
        CallError::Unanswered(_) => Answer::Lost(of_call(method, error)),
        CallError::Refused { message, .. } if is_passing => {
            Answer::Busy(refused(Overloaded, method, message))
        }
        CallError::Refused { .. } => Answer::Refused(of_call(method, error)),
    }
}

pub(super) fn of_call(method: &str, error: &CallError) -> ProviderError {
    match error {
        CallError::Unanswered(waited) => ProviderError::new(
            Timeout,
            format!("{NAME} did not answer {method} in {} s", waited.as_secs()),
        ),
        CallError::Refused { code, message, data } => {
            let reason = by_info(&data["codexErrorInfo"]).unwrap_or(match *code {
                _ if has_other_writer(error) => Overloaded,
                OVERLOADED => Overloaded,
                INTERNAL_ERROR => ServerError,
                _ => BadRequest,
            });
            refused(reason, method, message)
        }
    }
}

pub(super) fn of_turn(error: &Value) -> ProviderError {
    let said = [text(&error["message"]), text(&error["additionalDetails"])];
    failure(&error["codexErrorInfo"], &said)
}

/// The notice for a retry, and its cause. Only the count is taken from Codex's own words.
pub(super) fn of_retry(error: &Value) -> (String, ProviderError) {
    let (message, details) = (text(&error["message"]), text(&error["additionalDetails"]));
    let count = message.rsplit(' ').next().and_then(|word| word.split_once('/'));
    let count = count.and_then(|(n, of)| Some((n.parse::<u32>().ok()?, of.parse::<u32>().ok()?)));
    let words =
        count.map_or(format!("{NAME} is retrying"), |(n, of)| format!("{NAME} retry {n} of {of}"));
    let said =
        if count.is_some() && !details.is_empty() { &[details][..] } else { &[message, details] };
    (words, failure(&error["codexErrorInfo"], said))
}

fn failure(info: &Value, said: &[&str]) -> ProviderError {
    let said = said.iter().filter(|part| !part.is_empty());
    let parts: Vec<(String, ErrorBody)> = said.map(|part| without_raw_body(part)).collect();
    let message = parts.iter().map(|(words, _)| words.as_str()).collect::<Vec<&str>>().join(": ");
    let detail = info.as_object().and_then(|info| info.values().next());
    let status = detail.and_then(|detail| u16::try_from(detail["httpStatusCode"].as_u64()?).ok());
    let status = status.or_else(|| status_in(&message));
    let by_words = || {
        parts.iter().find_map(|(_, error_body)| {
            classify(status.or(error_body.status).unwrap_or(200), error_body, false)
        })
    };
    let by_status = || classify(status?, &ErrorBody::default(), false);
    let reason = by_info(info)
        .or_else(by_words)
        .or_else(by_status)
        .unwrap_or_else(|| by_transport(info, &message));
    let named = if message.is_empty() { info_name(info).to_owned() } else { message };
    ProviderError::new(reason, named)
}

fn without_raw_body(said: &str) -> (String, ErrorBody) {
    let (words, mut error_body) = quoted_in(said);
    // Codex passes a body on bare only when its status was 400.
    let is_bare = said.starts_with('{') && words != said;
    error_body.status = error_body.status.or(is_bare.then_some(400));
    (words, error_body)
}

/// `codexErrorInfo` is an open set of strings and one-key objects.
fn info_name(info: &Value) -> &str {
    info.as_str().or_else(|| Some(info.as_object()?.keys().next()?)).unwrap_or_default()
}

fn by_info(info: &Value) -> Option<FailureReason> {
    Some(match info_name(info) {
        "contextWindowExceeded" => ContextOverflow,
        "usageLimitExceeded" | "sessionBudgetExceeded" => BillingWall,
        name if name.ends_with("SpendLimitExceeded") => BillingWall,
        "rateLimitExceeded" => RateLimited,
        "serverOverloaded" | "flexUnavailable" | "policyCapacityUnavailable" => Overloaded,
        "modelNotFound" => ModelNotFound,
        "cyberPolicy" | "bioPolicy" | "misalignmentPolicyViolation" => ContentFilter,
        "inferenceHookDenied" | "tooManyDenials" => ContentFilter,
        "internalServerError" => ServerError,
        "unauthorized" => Auth,
        "badRequest" => BadRequest,
        _ => return None,
    })
}

fn by_transport(info: &Value, message: &str) -> FailureReason {
    let is_unreachable =
        ["error sending request", "waiting for network"].iter().any(|sign| message.contains(sign));
    match info_name(info) {
        _ if is_unreachable => Network,
        "httpConnectionFailed" | "responseStreamConnectionFailed" => Network,
        "responseStreamDisconnected" => StreamCut,
        _ if message.contains("stream disconnected") => StreamCut,
        "responseTooManyFailedAttempts" => ServerError,
        _ => Internal,
    }
}

fn is_unsteerable(error: &CallError) -> bool {
    says(error, &["cannot steer", "ActiveTurnNotSteerable"])
        || matches!(error, CallError::Refused { data, .. }
            if info_name(&data["codexErrorInfo"]) == "activeTurnNotSteerable")
}

fn says(error: &CallError, signs: &[&str]) -> bool {
    matches!(error, CallError::Refused { message, .. } if signs.iter().any(|sign| message.contains(sign)))
}

fn refused(reason: FailureReason, method: &str, message: &str) -> ProviderError {
    ProviderError::new(reason, format!("{NAME} refused {method}: {message}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(info: Value, message: &str) -> String {
        let error = of_turn(&json!({"message": message, "codexErrorInfo": info}));
        error.redact(&Default::default(), []).to_string()
    }

    #[test]
    fn a_failure_has_the_same_reason_in_every_versions_wording() {
        let http = |status: u16| json!({"httpConnectionFailed": {"httpStatusCode": status}});
        let other = || json!("other");
        for (info, message, reason) in [
            (http(401), "Wrong key", Auth),
            (other(), "unexpected status 401 Unauthorized: Wrong key, url: http://h/v1", Auth),
            (http(402), "Pay first", BillingWall),
            (json!("projectSpendLimitExceeded"), "", BillingWall),
            (json!({"responseTooManyFailedAttempts": {"httpStatusCode": 429}}), "", RateLimited),
            (other(), "exceeded retry limit, last status: 429 Too Many Requests", RateLimited),
            (other(), "stream disconnected before completion: Rate limit reached", RateLimited),
            (
                other(),
                "unexpected status 404 Not Found: The model `m` does not exist",
                ModelNotFound,
            ),
            (
                other(),
                r#"{"error":{"message":"No room","code":"context_length_exceeded"}}"#,
                ContextOverflow,
            ),
            (other(), r#"{"error":{"message":"Bad input"}}"#, BadRequest),
            (other(), "stream disconnected before completion: stream closed", StreamCut),
            (
                other(),
                "stream disconnected before completion: error sending request for url",
                Network,
            ),
            (json!("tooManyDenials"), "", ContentFilter),
            (json!({"notInventedYet": {}}), "Something", Internal),
        ] {
            assert!(read(info, message).starts_with(reason.as_str()), "{message}");
        }
    }

    #[test]
    fn a_raw_body_gives_only_its_message() {
        let body = r#"{"error":{"message":"Bad input","flagged_input":"private words"}}"#;
        assert_eq!(read(json!("other"), body), "bad_request: Bad input");
        let wrapped = format!("unexpected status 403 Forbidden: {body}, url: http://h/v1");
        assert_eq!(
            read(json!("other"), &wrapped),
            "auth: unexpected status 403 Forbidden: Bad input"
        );
        assert_eq!(read(json!("sandboxError"), ""), "internal: sandboxError");
    }
}
