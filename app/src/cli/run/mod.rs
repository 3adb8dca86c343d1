//! `turnkeep run`: one prompt, followed to its outcome.

mod approval;
mod follow;
mod outcome;
mod printer;
mod prompt;
mod stop;

use std::time::Duration;

use self::follow::Follower;
use self::outcome::Outcome;
use self::printer::Printer;
use super::args::{Options, RunArgs};
use super::client::{Client, fresh_input_id};
use super::plan::{Plan, Source, Wish};
use super::problem::{Exit, Problem};
use super::signals::Signals;
use super::terminal::note;
use crate::{InputId, Mode, Prompt};

/// After a Stop, how long the last output may take to reach a slow reader.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

pub(super) async fn run(args: RunArgs, options: &Options) -> Exit {
    let input_id = args.input_id.clone().unwrap_or_else(fresh_input_id);
    let mut printer = Printer::new(args.json, input_id.clone());
    let (prompt, plan, mut signals) = match prepare(&args, options, input_id.clone()).await {
        Ok(prepared) => prepared,
        Err(problem) => return printer.finish(Outcome::Failed(problem)).await,
    };
    plan.client.sweep_history();
    if let Client::Remote(gateway) = &plan.client {
        note(&format!("note: through the gateway at {}", gateway.url));
    }
    let outcome = send(&plan, prompt, input_id, &mut printer, &mut signals).await;
    let finish = async {
        if !matches!(outcome, Ok(Outcome::Abandoned)) {
            plan.client.leave().await;
        }
        if let (Some(trial), Ok(Outcome::Rejected(..))) = (&plan.trial, &outcome)
            && let Some(text) = trial.conclude().await
        {
            note(text);
        }
        printer.finish(outcome.unwrap_or_else(Outcome::Failed)).await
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
) -> Result<(Prompt, Plan, Signals), Problem> {
    let text = prompt::read(args.prompt.as_deref(), args.stdin.as_deref())?;
    let prompt = Prompt::new(text).mode(Mode::Queue).input_id(input_id);
    prompt.check()?;
    let wish =
        Wish { source: Source::Run, session: &args.session, input_id: args.input_id.as_ref() };
    let mut plan = Plan::make(&super::start(options)?, &wish, options).await?;
    plan.name_model().await?;
    Ok((prompt, plan, Signals::usual()?))
}

async fn send(
    plan: &Plan,
    prompt: Prompt,
    input_id: InputId,
    printer: &mut Printer,
    signals: &mut Signals,
) -> Result<Outcome, Problem> {
    let (session, events) = plan.open().await?;
    printer.begin(&session);
    let follower = Follower::new(&plan.client, &session, events, input_id.clone(), printer);
    tokio::select! {
        biased;
        outcome = follower.send(prompt) => outcome,
        outcome = stop::on_signal(signals, &plan.client, &session.session_id, &input_id) => Ok(outcome),
    }
}
