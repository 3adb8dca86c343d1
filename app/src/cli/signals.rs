//! Signals that are caught, so that a command can end in good order.

use std::task::Poll;

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::error::CliError;

pub(super) struct Signals {
    caught: Vec<(SignalKind, Signal)>,
    last: Option<SignalKind>,
}

impl Signals {
    /// Ctrl-C and SIGTERM. A hang-up is left alone, so that `nohup` works.
    pub fn usual() -> Result<Self, CliError> {
        Self::catch(&[SignalKind::interrupt(), SignalKind::terminate()])
    }

    pub fn catch(kinds: &[SignalKind]) -> Result<Self, CliError> {
        let caught = kinds.iter().map(|&kind| Ok((kind, signal(kind)?)));
        let caught = caught.collect::<std::io::Result<Vec<(SignalKind, Signal)>>>();
        let caught = caught.map_err(|error| CliError::io("cannot catch signals", &error))?;
        Ok(Self { caught, last: None })
    }

    /// The last one that [`next`](Self::next) gave.
    pub fn last(&self) -> Option<SignalKind> {
        self.last
    }

    pub async fn next(&mut self) -> SignalKind {
        std::future::poll_fn(|context| {
            let mut signals = self.caught.iter_mut();
            let come =
                signals.find_map(|(kind, s)| s.poll_recv(context).is_ready().then_some(*kind));
            self.last = come.or(self.last);
            come.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}
