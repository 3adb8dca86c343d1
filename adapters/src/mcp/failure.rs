//! What the SDK's errors mean, in words that hold no address: a URL can have a key in it.

use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use turnkeep_ports::FailureReason;

use crate::shared::http::network::root_cause;

const CLOSED: &str = "the connection closed";

pub(super) fn of_start(error: &ClientInitializeError) -> (FailureReason, String) {
    match error {
        ClientInitializeError::TransportError { error, .. } => of_transport(error),
        ClientInitializeError::ConnectionClosed(_) => (FailureReason::Network, CLOSED.to_owned()),
        ClientInitializeError::ResponseTooLarge { max_line_length } => too_large(*max_line_length),
        ClientInitializeError::JsonRpcError(refusal) => {
            (FailureReason::BadRequest, refusal.message.to_string())
        }
        other => (FailureReason::Protocol, other.to_string()),
    }
}

pub(super) fn of_request(error: &ServiceError) -> (FailureReason, String) {
    match error {
        ServiceError::TransportSend(error) => of_transport(error),
        ServiceError::TransportClosed => (FailureReason::Network, CLOSED.to_owned()),
        ServiceError::ResponseTooLarge { max_line_length } => too_large(*max_line_length),
        ServiceError::McpError(refusal) => (FailureReason::BadRequest, refusal.message.to_string()),
        other => (FailureReason::Protocol, other.to_string()),
    }
}

fn of_transport(error: &DynamicTransportError) -> (FailureReason, String) {
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => {
            unauthorized()
        }
        Some(StreamableHttpError::Client(error)) => match std::error::Error::source(error) {
            Some(cause) => (FailureReason::Network, root_cause(cause)),
            None => (
                FailureReason::Protocol,
                error.status().map_or(CLOSED.to_owned(), |it| format!("HTTP {it}")),
            ),
        },
        Some(StreamableHttpError::ResponseBodyTooLarge { max_size }) => too_large(*max_size),
        Some(status @ StreamableHttpError::HttpStatus(_)) => {
            (FailureReason::ServerError, status.to_string())
        }
        Some(other) => (FailureReason::Protocol, root_cause(other)),
        None => (FailureReason::Network, root_cause(&*error.error)),
    }
}

fn unauthorized() -> (FailureReason, String) {
    let why = "it wants credentials, which go in its `headers`; turnkeep has no OAuth sign-in";
    (FailureReason::Auth, why.to_owned())
}

fn too_large(bytes: usize) -> (FailureReason, String) {
    (FailureReason::Protocol, format!("its answer is over the limit of {} MiB", bytes >> 20))
}
