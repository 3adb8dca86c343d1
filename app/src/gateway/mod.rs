//! The client API as JSON-RPC 2.0, over WebSocket or lines of text.

#[cfg(feature = "axum-0-8")]
mod access;
mod connection;
mod fault;
mod feeds;
mod lines;
mod methods;
mod outbox;
mod params;
#[cfg(test)]
mod schema;
#[cfg(feature = "axum-0-8")]
mod socket;
mod wire;

use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, io};

use camino::Utf8PathBuf;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;

use crate::Host;

/// How long a shutdown waits for clients to take their last events.
const LAST_EVENTS: Duration = Duration::from_secs(2);

/// Serves a [`Host`] to other programs. Clones share one gateway.
///
/// A client can do all that the host can, which includes running commands if it has a terminal.
///
/// ```
/// # #[cfg(feature = "axum-0-8")]
/// fn mount(app: axum::Router, host: turnkeep::Host, token: String) -> axum::Router {
///     let gateway = turnkeep::Gateway::builder(host).token(token).build();
///     app.nest("/agent", gateway.router())
/// }
/// ```
#[derive(Clone)]
pub struct Gateway(Arc<Shared>);

/// The choices for a [`Gateway`]. The profile that it serves is its host's.
#[must_use]
pub struct GatewayBuilder(Shared);

struct Shared {
    host: Host,
    cwd: Option<Utf8PathBuf>,
    model: OnceLock<String>,
    requires_model: bool,
    #[cfg(feature = "axum-0-8")]
    access: access::Access,
    /// Each connection holds a receiver, so this also tells when all have ended.
    is_closing: watch::Sender<bool>,
}

impl Gateway {
    /// Begins a gateway to `host`.
    pub fn builder(host: Host) -> GatewayBuilder {
        GatewayBuilder(Shared {
            host,
            cwd: None,
            model: OnceLock::new(),
            requires_model: false,
            #[cfg(feature = "axum-0-8")]
            access: access::Access::default(),
            is_closing: watch::Sender::new(false),
        })
    }

    /// The WebSocket at `/`, and `/health`. Set `TCP_NODELAY` on the connections that reach it.
    #[cfg(feature = "axum-0-8")]
    pub fn router<S>(&self) -> axum::Router<S> {
        socket::router().with_state(self.clone())
    }

    /// Serves one client with one JSON message per line, and asks for no token.
    ///
    /// At the end of the input it answers what it has read, and returns. The host goes on.
    pub async fn serve_lines(
        &self,
        reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        lines::serve(self, reader, writer).await
    }

    /// Shuts the host down, gives clients the events that this causes, and closes their connections.
    pub async fn shutdown(&self) {
        self.0.host.shutdown().await;
        self.0.is_closing.send_replace(true);
        // A client that does not read is not waited for.
        let _ = tokio::time::timeout(LAST_EVENTS, self.0.is_closing.closed()).await;
    }
}

impl GatewayBuilder {
    /// The secret that WebSocket clients must present. Without one, all of them are refused.
    #[cfg(feature = "axum-0-8")]
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.0.access.token = token.into();
        self
    }

    /// Lets in web pages from an origin such as `https://app.example`. By default none is let in.
    #[cfg(feature = "axum-0-8")]
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.0.access.origins.push(origin.into());
        self
    }

    /// The folder of new sessions that name none, and the base of a relative one.
    /// The default is the current folder.
    pub fn cwd(mut self, cwd: impl Into<Utf8PathBuf>) -> Self {
        self.0.cwd = Some(cwd.into());
        self
    }

    /// The model of new sessions that name none.
    pub fn model(mut self, model: impl Into<String>) -> Self {
        self.0.model = OnceLock::from(model.into());
        self
    }

    /// For a provider with no default model: a new session that would have none gets the only one
    /// that the provider lists, or is refused.
    pub fn require_model(mut self) -> Self {
        self.0.requires_model = true;
        self
    }

    /// Makes the gateway. This does no I/O.
    pub fn build(self) -> Gateway {
        Gateway(Arc::new(self.0))
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway").field("host", &self.0.host).finish_non_exhaustive()
    }
}
