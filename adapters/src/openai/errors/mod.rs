//! Turns what a server says about a failure into a reason, a message and advice on repeating.

mod repeat;
#[cfg(test)]
mod tests;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use turnkeep_ports::model::ModelError;
use turnkeep_ports::{FailureReason, ProviderError};

pub(super) use crate::api_error::Complaint;
use crate::api_error::classify;

/// The answer had an error status.
pub(super) fn from_status(status: u16, complaint: &Complaint, headers: &HeaderMap) -> ModelError {
    let fallback = match status {
        400..500 => FailureReason::BadRequest,
        _ => FailureReason::ServerError,
    };
    let mut lead = format!("HTTP {status}");
    let name = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
    if let Some(name) = name.filter(|_| complaint.is_empty()) {
        lead = format!("{lead} {name}");
    }
    failure(&lead, status, fallback, complaint, headers)
}

/// A stream that began well reported an error.
pub(super) fn in_stream(complaint: &Complaint, headers: &HeaderMap) -> ModelError {
    // No status tells here that the request is at fault, and that a repeat would fail alike.
    let blames_the_request = complaint.codes.iter().any(|code| {
        matches!(&**code, "invalid_request_error" | "invalid_prompt" | "data_residency_mismatch")
    });
    let fallback =
        if blames_the_request { FailureReason::BadRequest } else { FailureReason::ServerError };
    failure("error in the reply", 200, fallback, complaint, headers)
}

/// An answer with a success status held an error in place of its result.
pub(super) fn in_document(complaint: &Complaint, headers: &HeaderMap) -> ModelError {
    failure("HTTP 200 with an error", 200, FailureReason::Protocol, complaint, headers)
}

/// An answer with a success status was JSON, but not a reply.
pub(super) fn not_a_completion(document: &Value, headers: &HeaderMap) -> ModelError {
    match Complaint::from_json(document) {
        complaint if complaint.is_empty() => {
            protocol("the answer is JSON but not a completion; check the base URL")
        }
        complaint => in_document(&complaint, headers),
    }
}

/// A filter ended the reply, under the server's word `reason`.
pub(super) fn filtered(reason: &str) -> ModelError {
    let message = format!("a content filter stopped the reply ({reason})");
    ProviderError::new(FailureReason::ContentFilter, message).into()
}

/// The answer was not in the API's format.
pub(super) fn protocol(message: impl Into<String>) -> ModelError {
    ProviderError::new(FailureReason::Protocol, message).into()
}

fn failure(
    lead: &str,
    status: u16,
    fallback: FailureReason,
    complaint: &Complaint,
    headers: &HeaderMap,
) -> ModelError {
    // A gateway's own status says less than the one it passes on from upstream.
    let status = complaint.status.unwrap_or(status);
    let wait = repeat::requested_wait(headers, jiff::Timestamp::now());
    let reason = classify(status, complaint, wait.is_some()).unwrap_or(fallback);

    let mut message = lead.to_owned();
    if let Some(code) = complaint.codes.first() {
        message.extend([" (", code, ")"]);
    }
    for text in &complaint.messages {
        message.extend([": ", text]);
    }
    if complaint.is_web_page {
        message.push_str(": the answer is a web page, not from the API");
    }
    if reason == FailureReason::Protocol {
        message.push_str("; check the base URL, which usually ends in /v1");
    }
    let repeat = repeat::advise(reason, status, headers, wait);
    ModelError::new(ProviderError::new(reason, message), repeat)
}
