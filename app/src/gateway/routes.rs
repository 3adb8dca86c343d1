//! The HTTP routes.

use std::future::ready;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;

use super::websocket::{Shared, upgrade};

pub(super) fn router<S>(gateway: Shared) -> Router<S> {
    let router = Router::new()
        .route("/", get(upgrade))
        .route("/health", get(|| ready("ok\n")))
        .route("/ready", get(readiness));
    #[cfg(feature = "metrics")]
    let router = router.route("/metrics", get(metrics));
    #[cfg(feature = "http")]
    let router = router.merge(super::http::router(&gateway));
    router.with_state(gateway)
}

async fn readiness(State(gateway): State<Shared>) -> (StatusCode, &'static str) {
    match gateway.service.is_ready().await {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "shutting down, or without storage\n"),
    }
}

#[cfg(feature = "metrics")]
async fn metrics(
    State(gateway): State<Shared>,
    headers: axum::http::HeaderMap,
) -> Result<axum::response::Response, super::access::Denial> {
    use axum::http::header::CONTENT_TYPE;
    use axum::response::IntoResponse;

    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(match gateway.access.identify(&gateway.service, &headers).await?.caller.user() {
        None => ([(CONTENT_TYPE, OPEN_METRICS)], gateway.service.metrics().await).into_response(),
        Some(_) => {
            (StatusCode::FORBIDDEN, "forbidden: this needs the admin token\n").into_response()
        }
    })
}
