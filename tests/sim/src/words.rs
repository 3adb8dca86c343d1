//! Short lines for the trace.

use turnkeep_domain::client::TurnStatus;
use turnkeep_domain::ids::TaskId;
use turnkeep_domain::journal::{Entry, Record};
use turnkeep_domain::machine::ProviderCall;
use turnkeep_domain::provider::{Answer, Outcome, Report};

use crate::clients::Request;
use crate::provider::{Heard, user_texts};

/// What a client asks.
pub fn request(request: &Request) -> String {
    match request {
        Request::Submit(input, mode) => format!("sends {input} as {mode:?}"),
        Request::Cancel(input) => format!("cancels {input}"),
        Request::Resolve(input, resolution) => format!("resolves {input}: {resolution:?}"),
        Request::Retry(input) => format!("retries {input}"),
        Request::Continue(turn) => format!("continues {turn:?}"),
        Request::Drain => "drains the host".to_owned(),
        Request::Stop(None) => "stops".to_owned(),
        Request::Stop(Some(turn)) => format!("stops turn {turn}"),
        Request::Compact => "compacts".to_owned(),
        Request::Respond(approval, choice) => format!("answers {approval}: {choice:?}"),
        Request::Shell(run) => format!("runs {}", run.command),
        Request::Kill(command) => format!("kills {command}"),
        Request::StartTask(task) => format!("starts {} as {:?}", task.prompt, task.kind),
        Request::CancelTask(task) => format!("cancels {task}"),
        Request::Subscribe => "comes".to_owned(),
        Request::Unsubscribe => "goes".to_owned(),
        Request::Shutdown => "shuts the host down".to_owned(),
    }
}

/// What is stored.
pub fn record(record: &Record) -> String {
    let entry = match &record.entry {
        Entry::Queued { input, waiting_for, .. } | Entry::Waiting { input, waiting_for } => {
            format!("{input} is queued, for {waiting_for:?}")
        }
        Entry::Sent { input, .. } => format!("{input} is sent"),
        Entry::Accepted { input, turn } => format!("{input} is accepted, in turn {turn}"),
        Entry::Rejected { input, rejection } => {
            format!("{input} is rejected: {}", rejection.category().as_str())
        }
        Entry::Unknown { input, .. } => format!("{input} is unknown"),
        Entry::TurnStarted { turn, kind, .. } => format!("turn {turn} starts: {kind:?}"),
        Entry::TurnEnded(turn) => format!("turn {} ends: {:?}", turn.turn_id, turn.status),
        Entry::Row { turn, kind, text, .. } => format!("{kind:?} row {text:?}, in turn {turn}"),
        Entry::Delta { row, .. } => format!("{row} grows"),
        Entry::CallChanged { row, .. } => format!("{row} changes its call"),
        Entry::RowEnded { row, status, .. } => format!("{row} ends: {status:?}"),
        Entry::Asked(asked) => format!("{} is asked, for {}", asked.approval_id, asked.summary),
        Entry::Settled { approval, answer } => {
            format!("{approval} is settled by {:?}: {:?}", answer.by, answer.decision)
        }
        Entry::CommandStarted { command, .. } => {
            format!("{} starts, for {}", command.execution_id, command.command)
        }
        Entry::CommandEnded { execution, finished, .. } => {
            format!("{execution} ends: {:?}", finished.end)
        }
        Entry::TaskStarted { task, request } => format!("{task} starts, for {}", request.prompt),
        Entry::TaskEnded(result) => {
            format!("{} ends: {:?}", result.task_id, result.status.unwrap_or(TurnStatus::Complete))
        }
        other => format!("{other:?}"),
    };
    format!("#{} {entry}", record.stamp.seq)
}

/// Says which side agent a line is about, if any.
pub fn about(task: Option<&TaskId>, line: &str) -> String {
    task.map_or_else(|| line.to_owned(), |task| format!("({task}) {line}"))
}

/// What the provider is told.
pub fn provider_call(call: &ProviderCall) -> String {
    match call {
        ProviderCall::Start(message) => format!("start {}", message.input_id),
        ProviderCall::Steer(turn, message) => {
            format!("steer {} {}", turn.as_str(), message.input_id)
        }
        ProviderCall::Respond(context) => format!("respond to {}", user_texts(context).join(" ")),
        ProviderCall::Compact(_) => "compact".to_owned(),
        ProviderCall::Interrupt(turn) => format!("interrupt {}", turn.as_str()),
        ProviderCall::Decide(request, decision) => {
            format!("decide {} {decision:?}", request.as_str())
        }
    }
}

/// What the host hears from it.
pub fn heard(heard: &Heard) -> String {
    match heard {
        Heard::Connected(_, found) => {
            let found: Vec<&str> = found.iter().map(|input| input.as_str()).collect();
            format!("connected, and found {found:?}")
        }
        Heard::ConnectFailed(_) => "could not start".to_owned(),
        Heard::Reports(reports) => reports.iter().map(report).collect::<Vec<_>>().join("; "),
        Heard::Launch(call, _) => format!("{} wants its command run", call.as_str()),
        Heard::Disconnected(true) => "gone".to_owned(),
        Heard::Disconnected(false) => "may still be running".to_owned(),
    }
}

fn report(report: &Report) -> String {
    match report {
        Report::Answered(input, Answer::Taken) => format!("{input} taken"),
        Report::Answered(input, Answer::Busy(_)) => format!("too busy for {input}"),
        Report::Answered(input, Answer::Refused(_)) => format!("{input} refused"),
        Report::Answered(input, _) => format!("answer to {input} lost"),
        Report::Opened(turn) => format!("{} opened", turn.as_str()),
        Report::FailedBeforeOpening(_) => "failed before opening".to_owned(),
        Report::Echoed(input) => format!("{input} echoed"),
        Report::Asked(request, _) => format!("{} asked", request.as_str()),
        Report::AskWithdrawn(request) => format!("{} no longer asked", request.as_str()),
        Report::ToolStarted(call, _) => format!("{} made", call.as_str()),
        Report::AboutToRun(call) => format!("{} is next", call.as_str()),
        Report::ToolEnded(call, status, _) => format!("{} ended: {status:?}", call.as_str()),
        Report::CommandBegan(call, ..) => format!("command of {} began", call.as_str()),
        Report::CommandExited(call, ..) => format!("command of {} exited", call.as_str()),
        Report::Compacted(_) => "compacted".to_owned(),
        Report::InterruptFailed(turn) => format!("interrupt of {} failed", turn.as_str()),
        Report::Ended(turn, Outcome::Failed(_)) => format!("{} ended: Failed", turn.as_str()),
        Report::Ended(turn, outcome) => format!("{} ended: {outcome:?}", turn.as_str()),
        Report::Exited(_) => "exited".to_owned(),
        _ => "output".to_owned(),
    }
}
