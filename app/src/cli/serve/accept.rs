//! Takes connections, and closes those that hold a descriptor and ask for nothing.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until};

use crate::gateway::Admitted;

/// How long a connection may take to send the head of a request.
const REQUEST_WAIT: Duration = Duration::from_secs(8);

/// How long it has at least, when newer connections need its place.
const SHORTEST_WAIT: Duration = Duration::from_millis(50);

const RETRY_WAIT: Duration = Duration::from_millis(50);

/// A connection that has shown no token yet. Dropping this closes it.
struct Newcomer {
    since: Instant,
    keep: oneshot::Sender<()>,
}

/// Never ends. At most `most_newcomers` connections are open without having shown a token.
pub(super) async fn serve(listener: TcpListener, router: Router, most_newcomers: usize) {
    let mut newcomers = VecDeque::<Newcomer>::new();
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
            // With no descriptor, the connection waits in the kernel's queue.
            Err(_) => {
                sleep(RETRY_WAIT).await;
                continue;
            }
        };
        newcomers.retain(|newcomer| !newcomer.keep.is_closed());
        if newcomers.len() >= most_newcomers
            && let Some(mut oldest) = newcomers.pop_front()
        {
            tokio::select! {
                () = sleep_until(oldest.since + SHORTEST_WAIT) => {}
                () = oldest.keep.closed() => {}
            }
        }
        let (keep, dismissed) = oneshot::channel();
        newcomers.push_back(Newcomer { since: Instant::now(), keep });
        tokio::spawn(serve_http(stream, router.clone(), dismissed));
    }
}

/// Ends when the connection does, or has become a WebSocket.
async fn serve_http(stream: TcpStream, router: Router, dismissed: oneshot::Receiver<()>) {
    // Otherwise a small frame waits for the last one's acknowledgement.
    let _ = stream.set_nodelay(true);
    let (admitted, router) = (Admitted::default(), TowerToHyperService::new(router));
    let has_shown_token = Arc::clone(&admitted.0);
    let service = service_fn(move |mut request| {
        request.extensions_mut().insert(admitted.clone());
        router.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_WAIT)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    let mut connection = pin!(connection);
    // A request that has arrived is answered first, however busy the gateway is.
    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = has_shown_token.notified() => {}
        _ = dismissed => return,
    }
    let _ = connection.await;
}
