//! A gateway, as the program that runs it holds it.

#[cfg(feature = "axum-0-8")]
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;

use super::lines;
#[cfg(feature = "axum-0-8")]
use super::{access, routes, websocket};
use crate::service::Service;

/// How long a shutdown waits for clients to take their last events.
const LAST_EVENTS: Duration = Duration::from_secs(2);

/// Serves a [`Host`](crate::Host) to other programs. Clones share one gateway.
///
/// The admin can do all that the host can, which includes running commands if it has a terminal.
/// A user can do only what their token says.
///
/// ```
/// # #[cfg(feature = "axum-0-8")]
/// fn mount(app: axum::Router, host: turnkeep::Host, token: String) -> axum::Router {
///     let gateway = turnkeep::Gateway::builder(host).token(token).build();
///     app.nest_service("/agent", gateway.router::<()>())
/// }
/// ```
#[derive(Clone)]
pub struct Gateway {
    pub(super) service: Service,
    #[cfg(feature = "axum-0-8")]
    pub(super) access: Arc<access::Access>,
    /// Each connection holds a receiver, so this also tells when all have ended.
    pub(super) is_closing: watch::Sender<bool>,
}

impl Gateway {
    /// The WebSocket at `/`, `/health`, `/ready`, and the routes of the features `metrics`, `http`,
    /// `ai-sdk` and `ag-ui`.
    /// Set `TCP_NODELAY` on the connections that reach it.
    ///
    /// Mount it with `nest_service`, which serves both `/agent` and `/agent/`. axum's `nest` passes
    /// on only the spelling that it was given.
    #[cfg(feature = "axum-0-8")]
    pub fn router<S>(&self) -> axum::Router<S> {
        let Self { service, access, is_closing } = self.clone();
        routes::router(websocket::Shared { service, access, is_closing })
    }

    /// The routes under `/ui`. Whoever brings `code` first is given the admin token.
    #[cfg(feature = "ui")]
    pub(crate) fn page(&self, code: Option<String>) -> axum::Router {
        let Self { service, access, is_closing } = self.clone();
        let access = Arc::new(access::Access { allows_own_origin: true, ..(*access).clone() });
        super::http::page::router(code).with_state(websocket::Shared {
            service,
            access,
            is_closing,
        })
    }

    /// Serves one client with one JSON message per line, and asks for no token.
    ///
    /// At the end of the input it answers what it has read, and returns. The host goes on.
    pub async fn serve_lines(
        &self,
        reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        lines::serve(self.service.clone(), self.is_closing.subscribe(), reader, writer).await
    }

    /// [Drains](crate::Host::drain) the host for up to `wait`, while `/ready` answers 503, and then shuts down.
    pub async fn drain(&self, wait: Duration) {
        self.service.drain(wait).await;
        self.shutdown().await;
    }

    /// Shuts the host down, gives clients the events that this causes, and closes their connections.
    pub async fn shutdown(&self) {
        self.service.shutdown().await;
        self.is_closing.send_replace(true);
        // A client that does not read is not waited for.
        let _ = tokio::time::timeout(LAST_EVENTS, self.is_closing.closed()).await;
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway").field("host", &self.service).finish_non_exhaustive()
    }
}
