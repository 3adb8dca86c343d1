//! `turnkeep run`: one prompt, followed to its outcome.

mod approval;
mod follow;
mod outcome;
mod printer;
mod prompt;
mod stop;

use self::follow::Follower;
use self::outcome::RunOutcome;
use self::printer::Printer;
use super::args::{Options, RunArgs};
use super::error::{CliError, Exit};
use super::signals::Signals;
use super::startup::start;
use super::target::{ClientKind, SessionSelector, SessionTarget};
use super::terminal::print_stderr;
use crate::client::fresh_input_id;
use crate::{InputId, Mode, Prompt};

pub(super) async fn run(args: RunArgs, options: &Options) -> Exit {
    let input_id = args.input_id.clone().unwrap_or_else(fresh_input_id);
    let mut printer = Printer::new(args.json, input_id.clone());
    let (prompt, target, mut signals) = match prepare(&args, options, input_id.clone()).await {
        Ok(prepared) => prepared,
        Err(error) => return printer.finish(RunOutcome::Failed(error)).await,
    };
    target.sweep_history();
    if let Some(url) = target.client.gateway_url() {
        print_stderr(&format!("note: through the gateway at {url}"));
    }
    let outcome = send(&target, prompt, input_id, &mut printer, &mut signals).await;
    let finish = async {
        if !matches!(outcome, Ok(RunOutcome::Abandoned)) {
            target.client.leave().await;
        }
        if let (Some(rollback), Ok(RunOutcome::Rejected(..))) = (&target.rollback, &outcome)
            && let Some(text) = rollback.conclude().await
        {
            print_stderr(text);
        }
        printer.finish(outcome.unwrap_or_else(RunOutcome::Failed)).await
    };
    // The last write can stall too, and a caught signal no longer ends the process by itself.
    tokio::select! {
        exit = finish => exit,
        _ = signals.next() => Exit::Interrupted,
    }
}

/// Until this returns nothing is stored, so a signal may simply end the process.
async fn prepare(
    args: &RunArgs,
    options: &Options,
    input_id: InputId,
) -> Result<(Prompt, SessionTarget, Signals), CliError> {
    let text = prompt::read(args.prompt.as_deref(), args.stdin.as_deref())?;
    let prompt = Prompt::new(text).mode(Mode::Queue).input_id(input_id);
    prompt.check()?;
    let selector = SessionSelector {
        client: ClientKind::Run,
        session: &args.session,
        input_id: args.input_id.as_ref(),
    };
    let mut target = SessionTarget::resolve(&start(options)?, &selector, options).await?;
    target.name_model().await?;
    Ok((prompt, target, Signals::usual()?))
}

async fn send(
    target: &SessionTarget,
    prompt: Prompt,
    input_id: InputId,
    printer: &mut Printer,
    signals: &mut Signals,
) -> Result<RunOutcome, CliError> {
    let (session, events) = target.open().await?;
    printer.begin(&session);
    let follower = Follower::new(&target.client, &session, events, input_id.clone(), printer);
    tokio::select! {
        biased;
        outcome = follower.send(prompt) => outcome,
        outcome = stop::on_signal(signals, &target.client, &session.session_id, &input_id) => Ok(outcome),
    }
}
