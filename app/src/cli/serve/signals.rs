//! Ending a gateway.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::Gateway;
use crate::cli::problem::{Exit, Problem};

pub(super) struct Signals([Signal; 2]);

impl Signals {
    pub fn catch() -> Result<Self, Problem> {
        let catch =
            |kind| signal(kind).map_err(|error| Problem::io("cannot catch signals", &error));
        Ok(Self([catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?]))
    }

    /// Shuts down in good order when `serving` ends or a signal comes. Another signal cuts that short.
    pub async fn shut_down_after(mut self, serving: impl Future, gateway: &Gateway) -> Exit {
        let is_signalled = tokio::select! {
            _ = serving => false,
            () = self.next() => true,
        };
        let insisted = async {
            if !is_signalled {
                self.next().await;
            }
            self.next().await;
        };
        tokio::select! {
            () = gateway.shutdown() => Exit::Success,
            () = insisted => Exit::Interrupted,
        }
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
