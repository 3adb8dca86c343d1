//! The client API for those who speak only HTTP: one request at a time, and events as SSE.

#[cfg(feature = "ag-ui")]
mod ag_ui;
#[cfg(feature = "ai-sdk")]
mod ai_sdk;
#[cfg(any(feature = "ai-sdk", feature = "ag-ui"))]
mod chat;
mod cors;
#[cfg(feature = "ui")]
pub(super) mod page;
mod plain;
mod sse;
mod visit;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};

#[cfg(feature = "cli")]
pub(crate) use self::visit::Admitted;
use super::websocket::Shared;

pub(super) fn router(gateway: &Shared) -> Router<Shared> {
    let router = Router::new()
        .route("/rpc", post(plain::call))
        .route("/sessions/{id}/events", get(plain::events));
    #[cfg(feature = "ai-sdk")]
    let router = router.merge(ai_sdk::router());
    #[cfg(feature = "ag-ui")]
    let router = router
        .route("/ag-ui", post(ag_ui::run))
        .route("/ag-ui/{id}", axum::routing::delete(ag_ui::remove))
        .route("/ag-ui/{id}/stop", post(ag_ui::stop));
    router.route_layer(from_fn_with_state(gateway.clone(), cors::allow))
}
