//! One HTTP request's way to the service, and a refusal's way back.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tokio::sync::{Notify, watch};

use crate::gateway::access::Denial;
use crate::gateway::websocket::Shared;
use crate::protocol::Fault;
use crate::service::ServiceConnection;
#[cfg(any(feature = "ai-sdk", feature = "ag-ui"))]
use crate::service::{Handled, Handler};

const BODY_WAIT: Duration = Duration::from_secs(120);

/// A server can put this among a request's extensions, to hear that it has shown a good token.
#[derive(Clone, Default)]
pub(crate) struct Admitted(pub Arc<Notify>);

/// It counts as a connection for as long as it lives.
#[derive(Clone)]
pub(super) struct Visit {
    pub connection: ServiceConnection,
    pub is_closing: watch::Receiver<bool>,
    /// From the header `Turnkeep-Profile`.
    #[cfg(any(feature = "ai-sdk", feature = "ag-ui"))]
    pub profile: Option<String>,
}

/// A fault as an HTTP status.
pub(super) struct Refusal(pub Fault);

impl FromRequestParts<Shared> for Visit {
    type Rejection = Denial;

    async fn from_request_parts(parts: &mut Parts, gateway: &Shared) -> Result<Self, Denial> {
        let visitor = gateway.access.identify(&gateway.service, &parts.headers).await?;
        let connection = visitor.connect(gateway.service.clone())?;
        parts.extensions.get::<Admitted>().inspect(|admitted| admitted.0.notify_one());
        Ok(Self {
            connection,
            is_closing: gateway.is_closing.subscribe(),
            #[cfg(any(feature = "ai-sdk", feature = "ag-ui"))]
            profile: (parts.headers.get("turnkeep-profile"))
                .map(|name| String::from_utf8_lossy(name.as_bytes()).into_owned()),
        })
    }
}

impl Visit {
    pub async fn read(&self, body: Body, limit: usize) -> Result<Bytes, Fault> {
        let bytes = read_body(body, limit).await?;
        self.connection.pace(bytes.len()).await;
        Ok(bytes)
    }

    #[cfg(any(feature = "ai-sdk", feature = "ag-ui"))]
    pub async fn call<M: Handler>(&self, params: M::Params) -> Result<Handled<M::Result>, Fault> {
        Ok(self.connection.call::<M>(None, params).await?)
    }
}

pub(super) async fn read_body(body: Body, limit: usize) -> Result<Bytes, Fault> {
    if body.size_hint().lower() > limit as u64 {
        return Err(Fault::over(limit));
    }
    let read = tokio::time::timeout(BODY_WAIT, axum::body::to_bytes(body, limit)).await;
    let slow = |_| Fault::invalid_request("the request's body did not come in time");
    // Whoever has hung up does not hear this.
    read.map_err(slow)?.map_err(|_| Fault::over(limit))
}

/// Runs `work` to its end even if the client hangs up, since it can hold what others need.
pub(super) async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T, Fault>> + Send + 'static,
) -> Result<T, Fault> {
    tokio::spawn(work).await.unwrap_or_else(|_| Err(Fault::unencodable()))
}

pub(super) fn json_response(json: String) -> Response {
    ([(CONTENT_TYPE, "application/json")], json).into_response()
}

impl<E: Into<Fault>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0.message.as_str() {
            "invalid_params" | "invalid_cursor" | "profile_mismatch" => StatusCode::BAD_REQUEST,
            "forbidden" => StatusCode::FORBIDDEN,
            "not_found" => StatusCode::NOT_FOUND,
            "operation_conflict" | "session_busy" => StatusCode::CONFLICT,
            "too_large" => StatusCode::PAYLOAD_TOO_LARGE,
            "rate_limited" => StatusCode::TOO_MANY_REQUESTS,
            "queue_full" | "session_locked" | "storage_unavailable" => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            _ => StatusCode::BAD_GATEWAY,
        };
        let wait = self.0.data.retry_after_ms.map(|ms| [(RETRY_AFTER, ms.div_ceil(1000))]);
        (status, wait, json_response(json!({"error": self.0}).to_string())).into_response()
    }
}
