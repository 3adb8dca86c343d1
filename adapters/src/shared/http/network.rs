//! Says what went wrong below HTTP, without the URL that the client puts in its errors.

use std::error::Error;
use std::io;

use turnkeep_ports::model::{ModelError, Repeat};
use turnkeep_ports::{FailureReason, ProviderError};

use super::proxy::proxy_setting;
use super::server::Server;

/// The request got no status line.
pub(super) fn unanswered(error: reqwest::Error, server: &Server) -> ModelError {
    let error = error.without_url();
    let (what, repeat) = describe(&error);
    let proxy = proxy_setting(&server.base).map_or("", |_| " (a proxy variable is set)");
    let message = format!("{what} {}{proxy}: {}", server.origin(), root_cause(&error));
    ModelError::new(ProviderError::new(FailureReason::Network, message), repeat)
}

/// The connection failed in the middle of the body.
pub(super) fn broken_body(error: reqwest::Error) -> ModelError {
    let message = format!("the connection broke mid-reply: {}", root_cause(&error.without_url()));
    ProviderError::new(FailureReason::StreamCut, message).into()
}

pub(super) fn root_cause(error: &Link) -> String {
    chain(error).last().unwrap_or(error).to_string()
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
