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
use self::session::Plan;
pub(super) use self::session::{choose_model, name_list};
use super::args::{Options, RunArgs};
use super::problem::{Exit, Problem};
use crate::host::unix_ms;
use crate::{Host, InputId, Interrupt, Mode, Prompt, SessionId};

/// After a Stop, how long the last output may take to reach a slow reader.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

pub(super) async fn run(args: RunArgs, options: &Options) -> Exit {
    let fresh_id = || InputId::from_number(fastrand::u64(..).into());
    let input_id = args.input_id.clone().unwrap_or_else(fresh_id);
    let mut printer = Printer::new(args.json, input_id.clone());
    let (prompt, plan, mut signals) = match prepare(&args, options, input_id.clone()).await {
        Ok(prepared) => prepared,
        Err(problem) => return printer.finish(Outcome::Failed(problem)).await,
    };
    let host = plan.host.clone();
    sweep_history(&host);
    let outcome = send(plan, prompt, input_id, &mut printer, &mut signals).await;
    let finish = async {
        if !matches!(outcome, Ok(Outcome::Abandoned)) {
            host.shutdown().await;
        }
        printer.finish(outcome.unwrap_or_else(Outcome::Failed)).await
    };
    // The last write can stall too, and a caught signal no longer ends the process by itself.
    tokio::select! {
        exit = finish => exit,
        () = signals.next() => Exit::Interrupted,
    }
}

/// Until this returns nothing is stored, so a signal may simply end the process.
async fn prepare(
    args: &RunArgs,
    options: &Options,
    input_id: InputId,
) -> Result<(Prompt, Plan, Signals), Problem> {
    let text = prompt::read(args.prompt.as_deref(), args.stdin.as_deref())?;
    let prompt = Prompt::new(text).mode(Mode::Queue).input_id(input_id);
    prompt.check()?;
    let plan = Plan::make(&super::start()?, args, options).await?;
    Ok((prompt, plan, Signals::catch()?))
}

async fn send(
    plan: Plan,
    prompt: Prompt,
    input_id: InputId,
    printer: &mut Printer,
    signals: &mut Signals,
) -> Result<Outcome, Problem> {
    let host = plan.host.clone();
    let (session, events) = plan.open().await?;
    printer.begin(&session);
    let follower = Follower::new(&host, &session, events, input_id, printer);
    tokio::select! {
        biased;
        outcome = follower.send(prompt) => outcome,
        () = signals.stop_turn(&host, &session.session_id) => Ok(Outcome::Abandoned),
    }
}

/// Removes expired output beside the turn. What a short run leaves undone, the next one does.
fn sweep_history(host: &Host) {
    let Some(history) = host.archive().history().cloned() else { return };
    tokio::spawn(async move {
        if let Err(error) = history.sweep(unix_ms()).await {
            tracing::warn!(%error, "expired output could not be removed");
        }
    });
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
    async fn stop_turn(&mut self, host: &Host, session: &SessionId) {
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
