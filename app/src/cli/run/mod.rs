//! `turnkeep run`: one prompt, followed to its outcome.

mod approval;
mod follow;
mod outcome;
mod printer;
mod prompt;
mod session;

use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};

use self::follow::Follower;
use self::outcome::Outcome;
use self::printer::Printer;
pub(super) use self::session::{choose_model, name_list};
use super::args::{Options, RunArgs};
use super::problem::{Exit, Problem};
use crate::{Host, InputId, Interrupt, Mode, Prompt, SessionId};

/// After a Stop, how long the last output may take to reach a slow reader.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

pub(super) async fn run(args: RunArgs, options: &Options) -> Exit {
    let fresh_id = || InputId::from_number(fastrand::u64(..).into());
    let input_id = args.input_id.clone().unwrap_or_else(fresh_id);
    let mut printer = Printer::new(args.json, input_id.clone());
    let outcome = send(args, options, input_id, &mut printer).await;
    printer.finish(outcome.unwrap_or_else(Outcome::Failed)).await
}

async fn send(
    args: RunArgs,
    options: &Options,
    input_id: InputId,
    printer: &mut Printer,
) -> Result<Outcome, Problem> {
    let text = prompt::read(args.prompt.as_deref(), args.stdin.as_deref())?;
    let prompt = Prompt::new(text).mode(Mode::Queue).input_id(input_id.clone());
    prompt.check()?;
    let plan = session::Plan::make(&super::start()?, &args, options).await?;
    let host = plan.host.clone();
    let outcome = async {
        let (session, events) = plan.open().await?;
        printer.begin(&session);
        let signals = Signals::catch()?;
        let follower = Follower::new(&host, &session, events, input_id, printer);
        tokio::select! {
            biased;
            outcome = follower.send(prompt) => outcome,
            () = signals.stop_turn(&host, &session.session_id) => Ok(Outcome::Abandoned),
        }
    };
    let outcome = outcome.await;
    if !matches!(outcome, Ok(Outcome::Abandoned)) {
        host.shutdown().await;
    }
    outcome
}

/// The signals that ask a program to end. A hang-up is left alone, so that `nohup` works.
struct Signals([Signal; 2]);

impl Signals {
    fn catch() -> Result<Self, Problem> {
        let catch =
            |kind| signal(kind).map_err(|error| Problem::io("cannot catch signals", &error));
        Ok(Self([catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?]))
    }

    /// Stops the turn at the first signal. Ends at a second one, or if the output then stalls.
    async fn stop_turn(mut self, host: &Host, session: &SessionId) {
        self.next().await;
        let stop = async {
            // Whatever comes of it, the follower hears through the events.
            let _ = host.interrupt(session, Interrupt::new()).await;
            tokio::time::sleep(LAST_OUTPUT).await;
        };
        tokio::select! {
            () = stop => {}
            () = self.next() => {}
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
