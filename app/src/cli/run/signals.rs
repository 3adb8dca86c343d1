//! The signals that ask a run to end. A hang-up is left alone, so that `nohup` works.

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::LAST_OUTPUT;
use super::outcome::Outcome;
use crate::cli::client::Client;
use crate::cli::problem::Problem;
use crate::{Delivery, InputId, SessionId};

pub(super) struct Signals([Signal; 2]);

impl Signals {
    pub fn catch() -> Result<Self, Problem> {
        let catch =
            |kind| signal(kind).map_err(|error| Problem::io("cannot catch signals", &error));
        Ok(Self([catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?]))
    }

    /// Stops the turn at the first signal. Ends at a second one, or if the output then stalls.
    pub async fn stop_turn(
        &mut self,
        client: &Client,
        session: &SessionId,
        input: &InputId,
    ) -> Outcome {
        // Ctrl-C is meant for the turn, and SIGTERM only for this process.
        if self.next().await == SignalKind::terminate() && client.is_remote() {
            return Outcome::Detached;
        }
        let stop = async {
            // Whatever comes of it, the follower hears through the events.
            let _ = stop_own(client, session, input).await;
            tokio::time::sleep(LAST_OUTPUT).await;
        };
        tokio::select! {
            () = stop => {}
            _ = self.next() => {}
        }
        Outcome::Abandoned
    }

    pub async fn next(&mut self) -> SignalKind {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => SignalKind::interrupt(),
            _ = terminate.recv() => SignalKind::terminate(),
        }
    }
}

/// At a gateway, the running turn may be another client's.
async fn stop_own(client: &Client, session: &SessionId, input: &InputId) -> Result<(), Problem> {
    if !client.is_remote() {
        return client.interrupt(session, None).await;
    }
    match client.cancel(session, input).await?.state {
        Delivery::Accepted { turn_id, .. } => client.interrupt(session, Some(turn_id)).await,
        _ => client.interrupt(session, Some(input.clone().into())).await,
    }
}
