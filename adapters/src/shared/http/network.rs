//! Says what went wrong below HTTP, without the URL that the client puts in its errors.

use std::error::Error;
use std::fs::File;
use std::io;

use turnkeep_ports::model::{ModelError, Repeat};
use turnkeep_ports::{FailureReason, ProviderError};

use super::proxy::ProxySetting;
use super::server::Server;
use crate::shared::descriptors::limit_behind;

/// The request got no status line.
pub(super) fn unanswered(error: reqwest::Error, server: &Server) -> ModelError {
    let error = error.without_url();
    let limit = chain(&error).find_map(|link| limit_behind(link.downcast_ref()?));
    if let Some(limit) = limit.or_else(|| error.is_connect().then(limit_reached_now).flatten()) {
        return out_of_descriptors(limit);
    }
    let (what, repeat) = describe(&error);
    let proxy = ProxySetting::for_server(&server.base)
        .map(|proxy| format!(" through the proxy in {}", proxy.variable))
        .unwrap_or_default();
    let message = format!("{what} {}{proxy}: {}", server.origin(), root_cause(&error));
    ModelError::new(ProviderError::new(FailureReason::Network, message), repeat)
}

/// A proxy or a file of roots keeps any request from being made. No later try would differ.
pub(super) fn unusable(why: String) -> ModelError {
    match limit_reached_now() {
        Some(limit) => out_of_descriptors(limit),
        None => ModelError::new(ProviderError::new(FailureReason::BadRequest, why), Repeat::Never),
    }
}

/// The connection failed in the middle of the body.
pub(super) fn broken_body(error: reqwest::Error) -> ModelError {
    let message = format!("the connection broke mid-reply: {}", root_cause(&error.without_url()));
    ProviderError::new(FailureReason::StreamCut, message).into()
}

pub(crate) fn root_cause(error: &Link) -> String {
    chain(error).last().unwrap_or(error).to_string()
}

/// The resolver, the SOCKS client and the loader of roots keep the system's error to themselves.
fn limit_reached_now() -> Option<String> {
    limit_behind(&File::open("/dev/null").err()?)
}

/// Neither the network nor the server is at fault, and other work may soon give descriptors back.
fn out_of_descriptors(limit: String) -> ModelError {
    ModelError::new(ProviderError::new(FailureReason::Internal, limit), Repeat::WithBackoff)
}

type Link = dyn Error + 'static;

fn describe(error: &reqwest::Error) -> (&'static str, Repeat) {
    if error.is_connect() && chain(error).any(Link::is::<rustls::Error>) {
        // A bad certificate, or a port that speaks plain HTTP, stays that way.
        ("TLS failed with", Repeat::Never)
    } else if error.is_dns() {
        ("DNS lookup failed for", Repeat::WithBackoff)
    } else if error.is_connect() {
        ("cannot connect to", Repeat::WithBackoff)
    } else {
        ("no answer from", Repeat::WithBackoff)
    }
}

/// The error and its causes. An `io::Error` leaves the error that it wraps out of `source`.
fn chain(error: &Link) -> impl Iterator<Item = &Link> {
    std::iter::successors(Some(error), |&link| {
        match link.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped as &Link),
            None => link.source(),
        }
    })
}
