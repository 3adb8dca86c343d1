//! Signals, caught so that the terminal is restored and the session is left in good order.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::cli::problem::Problem;

pub(super) struct Signals([Signal; 4]);

pub(super) enum Signalled {
    Interrupt,
    End,
}

impl Signals {
    pub fn catch() -> Result<Self, Problem> {
        let catch =
            |kind| signal(kind).map_err(|error| Problem::io("cannot catch signals", &error));
        Ok(Self([
            catch(SignalKind::interrupt())?,
            catch(SignalKind::terminate())?,
            catch(SignalKind::hangup())?,
            catch(SignalKind::quit())?,
        ]))
    }

    pub async fn next(&mut self) -> Signalled {
        let [interrupt, terminate, hangup, quit] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => Signalled::Interrupt,
            _ = terminate.recv() => Signalled::End,
            _ = hangup.recv() => Signalled::End,
            _ = quit.recv() => Signalled::End,
        }
    }
}
