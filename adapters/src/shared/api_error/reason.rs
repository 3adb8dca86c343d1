//! Names the reason for a failure: by structured fields, then narrow phrases, then the status.

use turnkeep_ports::FailureReason::{self, *};

use super::body::ErrorBody;

/// The reason, or `None` where nothing points to one.
pub(crate) fn classify(status: u16, body: &ErrorBody, asks_to_wait: bool) -> Option<FailureReason> {
    let text = format!("{}\n{}", body.messages.join("\n"), body.plain_body).to_lowercase();
    match status {
        402 if asks_to_wait => return Some(RateLimited),
        // It comes with a rate limit's code, but no wait refills it.
        429 if body.has_zero_quota || says_limit_is_zero(&text) => return Some(BillingWall),
        429 | 408 => {}
        400..500 if body.is_web_page => return Some(Protocol),
        _ => {}
    }
    by_fields(body).or_else(|| by_phrases(status, &text)).or_else(|| by_status(status))
}

/// Parts of codes, in lower case and without separators. The first row that matches wins.
const CODES: &[(FailureReason, &[&str])] = &[
    (
        BillingWall,
        &["insufficientquota", "insufficientbalance", "credit", "spendlimit", "spendinglimit"],
    ),
    (BillingWall, &["budgetexceeded", "billing", "paymentrequired"]),
    (ContextOverflow, &["contextlength", "contextsize", "contextwindow"]),
    (ModelNotFound, &["modelnotfound", "deploymentnotfound", "unknownmodel", "invalidmodel"]),
    (ContentFilter, &["contentfilter", "contentpolicy", "responsibleaipolicy"]),
    (ContentFilter, &["biopolicy", "cyberpolicy", "policyviolation"]),
    (Auth, &["apikeyinvalid", "invalidapikey", "authentication", "unauthenticated"]),
    (RateLimited, &["ratelimit", "toomanyrequests", "resourceexhausted"]),
    (Overloaded, &["overloaded", "serviceunavailable", "unavailableerror"]),
];

const PHRASES: &[(FailureReason, &[&str])] = &[
    (ContextOverflow, &["context length", "context size", "context window", "prompt is too long"]),
    (ContextOverflow, &["exceeds the maximum number of tokens", "maximum prompt length"]),
    (ModelNotFound, &["not a valid model", "invalid model", "unknown model", "no such model"]),
    (ContentFilter, &["content exists risk", "content risk", "content policy", "usage policy"]),
    (ContentFilter, &["content management policy"]),
    (BillingWall, &["key limit", "credit balance is too low", "insufficient credits"]),
    (Overloaded, &["loading model", "model is loading", "currently loading", "still loading"]),
];

fn by_fields(body: &ErrorBody) -> Option<FailureReason> {
    let squeeze = |code: &String| code.to_lowercase().replace(['_', '-', ' '], "");
    let codes: Vec<String> = body.codes.iter().map(squeeze).collect();
    if body.has_key_limit {
        Some(BillingWall)
    } else if body.has_moderation_reasons {
        Some(ContentFilter)
    } else {
        look_up(CODES, &codes.join(" "))
            .or_else(|| codes.iter().any(|code| code == "unavailable").then_some(Overloaded))
    }
}

fn by_phrases(status: u16, text: &str) -> Option<FailureReason> {
    // These statuses are exact, and their messages stray into other subjects.
    if matches!(status, 401 | 402 | 429) {
        return None;
    }
    look_up(PHRASES, text).or_else(|| says_model_is_missing(text).then_some(ModelNotFound)).or_else(
        || match status {
            // With no status to go by, the plain words have to do.
            200 => look_up(&[(RateLimited, &["rate limit"]), (Overloaded, &["overloaded"])], text),
            _ => None,
        },
    )
}

fn by_status(status: u16) -> Option<FailureReason> {
    match status {
        401 | 403 => Some(Auth),
        402 => Some(BillingWall),
        404 | 405 | 407 => Some(Protocol),
        408 => Some(Timeout),
        429 => Some(RateLimited),
        503 | 529 => Some(Overloaded),
        // A conflict is a lock that timed out on the server.
        409 | 500.. => Some(ServerError),
        400.. => Some(BadRequest),
        _ => None,
    }
}

fn look_up(table: &[(FailureReason, &[&str])], text: &str) -> Option<FailureReason> {
    let row = table.iter().find(|(_, signs)| signs.iter().any(|sign| text.contains(sign)));
    row.map(|(reason, _)| *reason)
}

/// Matches "model NAME is not found" and its like, but not a model and a missing file far apart.
fn says_model_is_missing(text: &str) -> bool {
    let is_model = |word: &str| {
        word.trim_matches(|c: char| !c.is_alphanumeric()) == "model" || word.starts_with("models/")
    };
    ["not found", "does not exist", "not valid"].into_iter().any(|phrase| {
        text.split_once(phrase).is_some_and(|(before, after)| {
            !after.starts_with(" json") && before.split_whitespace().rev().take(3).any(is_model)
        })
    })
}

fn says_limit_is_zero(text: &str) -> bool {
    ["limit: 0", "limit 0"]
        .into_iter()
        .flat_map(|sign| text.split(sign).skip(1))
        .any(|after| !after.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit()))
}
