//! What a signal does to a run.

use tokio::signal::unix::SignalKind;

use super::LAST_OUTPUT;
use super::outcome::Outcome;
use crate::cli::client::Client;
use crate::cli::problem::Problem;
use crate::cli::signals::Signals;
use crate::{Delivery, InputId, SessionId};

/// Stops the turn at the first signal. Ends at a second one, or if the output then stalls.
pub(super) async fn on_signal(
    signals: &mut Signals,
    client: &Client,
    session: &SessionId,
    input: &InputId,
) -> Outcome {
    // Ctrl-C is meant for the turn, and SIGTERM only for this process.
    if signals.next().await == SignalKind::terminate() && client.is_remote() {
        return Outcome::Detached;
    }
    let stop = async {
        // Whatever comes of it, the follower hears through the events.
        let _ = stop_own(client, session, input).await;
        tokio::time::sleep(LAST_OUTPUT).await;
    };
    tokio::select! {
        () = stop => {}
        _ = signals.next() => {}
    }
    Outcome::Abandoned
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
