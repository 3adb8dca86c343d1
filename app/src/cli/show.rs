//! `turnkeep show`.

use std::collections::HashMap;

use super::error::{CliError, Exit};
use super::target::find_session;
use super::terminal::approvals::declined_subject;
use super::terminal::{Stdout, print_stderr};
use crate::compose::Storage;
use crate::{
    Attachment, Category, Delivery, Receipt, Row, RowKind, RowStatus, Snapshot, Turn, TurnId,
    TurnStatus,
};

pub(super) async fn show(storage: &Storage, typed: &str, json: bool) -> Result<Exit, CliError> {
    let archive = storage.archive();
    let session = archive.transcript(&find_session(&archive, typed).await?).await?;
    let mut stdout = Stdout::new();
    if json {
        stdout.json_line(&session)?;
    } else {
        draw(&session, &mut stdout);
    }
    stdout.flush().await?;
    if let Some(Turn { status: TurnStatus::Interrupted, failure: Some(why), .. }) =
        session.turns.last()
        && !json
    {
        print_stderr(&format!("note: the last turn was cut off: {why}"));
    }
    for damage in &session.damage {
        print_stderr(&format!("warning: the journal is damaged at {damage}"));
    }
    if !session.damage.is_empty() {
        print_stderr("hint: `turnkeep doctor --repair` repairs it and keeps the original");
    }
    Ok(Exit::Success)
}

/// The messages since the last accepted one that a crash left undelivered or in doubt.
pub(super) fn stranded(session: &Snapshot) -> impl Iterator<Item = &Receipt> {
    let is_accepted = |receipt: &Receipt| matches!(receipt.state, Delivery::Accepted { .. });
    let latest = session.submissions.rsplit(is_accepted).next().unwrap_or_default();
    latest.iter().filter(|receipt| match receipt.state {
        _ if receipt.continues.is_some() || receipt.resent_as.is_some() => false,
        Delivery::Rejected { category, .. } => category == Category::Undelivered,
        _ => is_unresolved(receipt),
    })
}

pub(super) fn is_unresolved(receipt: &Receipt) -> bool {
    matches!(receipt.state, Delivery::Unknown { .. })
        && !receipt.dismissed
        && receipt.resent_as.is_none()
}

/// What became of a message that is not in the transcript.
pub(super) fn fate(receipt: &Receipt) -> Option<String> {
    let (state, failure) = match &receipt.state {
        Delivery::Accepted { .. } => return None,
        Delivery::Queued { .. } => ("queued".to_owned(), &None),
        Delivery::Sent => ("sent, not yet confirmed".to_owned(), &None),
        Delivery::Rejected { category, failure, .. } => {
            (format!("rejected, {}", category.as_str()), failure)
        }
        Delivery::Unknown { failure, .. } => ("unknown whether delivered".to_owned(), failure),
    };
    Some(failure.as_ref().map_or_else(|| state.clone(), |failure| format!("{state} ({failure})")))
}

fn draw(session: &Snapshot, stdout: &mut Stdout) {
    let model = session.model.as_deref().unwrap_or("default model");
    let Snapshot { session_id, provider, cwd, .. } = session;
    stdout.line(&format!("session {session_id} · {provider} · {model} · {cwd}"));
    let turns: HashMap<&TurnId, &Turn> = session.turns.iter().map(|t| (&t.turn_id, t)).collect();
    for rows in session.messages.chunk_by(|a, b| a.turn_id == b.turn_id) {
        let turn = rows.first().and_then(|row| turns.get(&row.turn_id));
        for row in rows {
            stdout.line(&format!("\n{}", drawn(row, turn.map(|turn| turn.status))));
        }
        match turn {
            Some(Turn { status: TurnStatus::Error, failure: Some(failure), .. }) => {
                stdout.line(&format!("[error: {failure}]"))
            }
            Some(turn) if turn.status != TurnStatus::Complete => {
                stdout.line(&format!("[{}]", turn.status.as_str()));
            }
            _ => {}
        }
    }
    for approval in &session.approvals {
        stdout.line(&format!(
            "[waits for {}: {}]",
            approval.approval_id,
            declined_subject(approval)
        ));
    }
    for request in &session.tool_requests {
        stdout.line(&format!("[waits for a client to run {}]", request.name));
    }
    let outside = session.submissions.iter().filter_map(|receipt| Some((receipt, fate(receipt)?)));
    for (place, (receipt, fate)) in outside.enumerate() {
        if place == 0 {
            stdout.line("\nOther messages:");
        }
        stdout.line(&format!(
            "\n{}\n[{fate}]",
            prefixed("❯ ", &with_files(&receipt.text, &receipt.attachments))
        ));
    }
    for (place, task) in session.tasks.iter().enumerate() {
        if place == 0 {
            stdout.line("\nSide agents:");
        }
        stdout.line(&format!("\n{}", prefixed(&format!("{} ❯ ", task.task_id), &task.prompt)));
        if !task.text.is_empty() {
            stdout.line(task.text.trim_end());
        }
        match (&task.failure, task.status) {
            (Some(failure), status) => stdout.line(&format!("[{}: {failure}]", status.as_str())),
            (None, TurnStatus::Complete) => {}
            (None, status) => stdout.line(&format!("[{}]", status.as_str())),
        }
    }
}

fn drawn(row: &Row, turn: Option<TurnStatus>) -> String {
    let text = match row.kind {
        RowKind::User => prefixed("❯ ", &with_files(&row.text, &row.attachments)),
        RowKind::Reasoning => prefixed("(thinking) ", &row.text),
        RowKind::Notice => return format!("[{}]", row.text),
        RowKind::Tool => {
            let result = row.tool.as_ref().and_then(|tool| tool.result.as_deref());
            let diff = row.tool.as_ref().and_then(|tool| tool.diff.as_deref());
            let result = [diff, result].map(Option::unwrap_or_default).concat();
            let result = with_files(&result, &row.attachments);
            prefixed(tool_mark(row), &format!("{}\n{result}", row.text))
        }
        _ => row.text.trim_end().to_owned(),
    };
    // Otherwise the line after the turn says so.
    match (row.status, turn) {
        (RowStatus::Interrupted, Some(TurnStatus::Complete)) => text + "\n[cut short]",
        (RowStatus::Error, Some(TurnStatus::Complete)) => text + "\n[failed]",
        _ => text,
    }
}

pub(super) fn tool_mark(row: &Row) -> &'static str {
    if row.tool.as_ref().is_some_and(|tool| tool.name == "terminal") { "$ " } else { "• " }
}

/// `text`, and a line for each file.
pub(super) fn with_files(text: &str, files: &[Attachment]) -> String {
    let text = Some(text.trim_end().to_owned()).filter(|text| !text.is_empty());
    let lines = text.into_iter().chain(files.iter().map(|file| format!("[attached: {file}]")));
    lines.collect::<Vec<String>>().join("\n")
}

pub(super) fn prefixed(prefix: &str, text: &str) -> String {
    format!("{prefix}{}", text.trim_end().replace('\n', "\n  "))
}
