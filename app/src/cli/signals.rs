//! Signals that are caught, so that a command can end in good order.

use std::task::Poll;

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::error::CliError;

pub(super) struct Signals(Vec<(SignalKind, Signal)>);

impl Signals {
    /// Ctrl-C and SIGTERM. A hang-up is left alone, so that `nohup` works.
    pub fn usual() -> Result<Self, CliError> {
        Self::catch(&[SignalKind::interrupt(), SignalKind::terminate()])
    }

    pub fn catch(kinds: &[SignalKind]) -> Result<Self, CliError> {
        let caught = kinds.iter().map(|&kind| Ok((kind, signal(kind)?)));
        let caught = caught.collect::<std::io::Result<Vec<(SignalKind, Signal)>>>();
        caught.map(Self).map_err(|error| CliError::io("cannot catch signals", &error))
    }

    pub async fn next(&mut self) -> SignalKind {
        std::future::poll_fn(|context| {
            let mut signals = self.0.iter_mut();
            let come =
                signals.find_map(|(kind, s)| s.poll_recv(context).is_ready().then_some(*kind));
            come.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}
