//! What a run prints: the reply on stdout and remarks on stderr, or events as JSON.

use std::collections::HashSet;

use serde_json::json;

use super::answer::LastAnswer;
use super::outcome::RunOutcome;
use super::stop::LAST_OUTPUT;
use crate::cli::error::{CliError, Exit};
use crate::cli::show::{fate, prefixed, stranded, tool_mark, with_files};
use crate::cli::terminal::exact::exact;
use crate::cli::terminal::{Stdout, print_error, print_stderr};
use crate::cli::usage::Totals;
use crate::{
    Event, EventKind, InputId, Row, RowId, RowKind, RowStatus, SessionId, Snapshot, Turn, TurnId,
};

/// What goes to stdout.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// All that is said, as it comes.
    Streamed,
    /// The last answer of a turn that completes.
    Final,
    /// The events, and then the result.
    Json,
}

pub(super) struct Printer {
    stdout: Stdout,
    form: Form,
    input: InputId,
    session: Option<SessionId>,
    provider: String,
    /// Whether the provider says which messages it has.
    has_echo: bool,
    /// The reply so far, which only the JSON result needs.
    reply: String,
    reply_rows: HashSet<RowId>,
    current_row: Option<RowId>,
    last_tool_row: Option<RowId>,
    is_mid_line: bool,
    is_truncated: bool,
    answer: LastAnswer,
    totals: Totals,
}

impl Printer {
    pub fn new(form: Form, input: InputId) -> Self {
        Self {
            stdout: Stdout::new(),
            form,
            input,
            session: None,
            provider: String::new(),
            has_echo: true,
            reply: String::new(),
            reply_rows: HashSet::new(),
            current_row: None,
            last_tool_row: None,
            is_mid_line: false,
            is_truncated: false,
            answer: LastAnswer::default(),
            totals: Totals::default(),
        }
    }

    /// Shows the messages that a crash left undelivered or in doubt.
    pub fn begin(&mut self, session: &Snapshot) {
        self.session = Some(session.session_id.clone());
        (self.provider, self.has_echo) = (session.provider.clone(), session.capabilities.echo);
        for receipt in stranded(session).filter(|receipt| receipt.input_id != self.input) {
            let (fate, text) = (
                fate(receipt).unwrap_or_default(),
                prefixed("❯ ", &with_files(&receipt.text, &receipt.attachments)),
            );
            print_stderr(&format!("note: an earlier message is {fate}:\n{text}"));
        }
    }

    /// Prints `event`. The reply is the text of `turn`, once that is known.
    pub async fn event(&mut self, event: &Event, turn: Option<&TurnId>) -> Result<(), CliError> {
        if self.form == Form::Json {
            self.stdout.json_line(event)?;
        }
        match &event.kind {
            _ if self.form == Form::Streamed => {}
            EventKind::MessageDelta { row_id, text, .. } => self.answer.append(*row_id, text),
            EventKind::RowPut { row, .. } if turn == Some(&row.turn_id) => self.answer.put(row),
            _ => {}
        }
        match &event.kind {
            EventKind::MessageDelta { row_id, text, .. } if self.reply_rows.contains(row_id) => {
                self.reply_text(*row_id, text);
            }
            EventKind::RowPut { row, .. } if turn == Some(&row.turn_id) => match row.kind {
                RowKind::Assistant => drop(self.reply_rows.insert(row.id)),
                RowKind::Notice => self.remark(&format!("note: {}", row.text)).await?,
                // The row is put again when its command starts.
                RowKind::Tool
                    if row.status == RowStatus::Streaming && self.last_tool_row < Some(row.id) =>
                {
                    self.last_tool_row = Some(row.id);
                    self.remark(&prefixed(tool_mark(row), &exact(&row.text))).await?;
                }
                RowKind::Tool if row.status != RowStatus::Streaming => {
                    if let Some(diff) = row.tool.as_ref().and_then(|tool| tool.diff.as_ref()) {
                        self.remark(&prefixed("  ", &exact(diff))).await?;
                    }
                }
                _ => {}
            },
            EventKind::ToolRequest(request) => {
                self.remark(&format!("note: waiting for a client to run `{}`", request.name))
                    .await?;
            }
            EventKind::TurnNotice { turn_id, text, .. }
                if turn == Some(turn_id) || turn_id.as_str() == self.input.as_str() =>
            {
                self.remark(&format!("note: {text}")).await?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Prints what a row of the reply held before this run began to follow it.
    pub fn earlier_reply(&mut self, row: &Row) {
        self.answer.put(row);
        if row.kind == RowKind::Assistant {
            self.reply_rows.insert(row.id);
            self.reply_text(row.id, &row.text);
        }
    }

    /// Notes how a turn of the reply ended.
    pub fn turn_ended(&mut self, turn: &Turn) {
        self.is_truncated |= turn.truncated;
        self.answer.end(turn);
        self.totals.add(turn);
    }

    pub async fn flush(&mut self) -> Result<(), CliError> {
        self.stdout.flush().await
    }

    pub async fn finish(mut self, outcome: RunOutcome) -> Exit {
        if self.form == Form::Final && matches!(outcome, RunOutcome::Complete) {
            self.form = Form::Streamed;
            self.is_mid_line = false;
            self.append(&self.answer.text());
        }
        self.end_line();
        let printed = match outcome {
            // Stdout may be what stalled.
            RunOutcome::Abandoned | RunOutcome::Detached | RunOutcome::TimedOut(_) => {
                let last = self.print_result(&outcome);
                tokio::time::timeout(LAST_OUTPUT, last).await.unwrap_or(Ok(()))
            }
            _ => self.print_result(&outcome).await,
        };
        match (outcome.error(), printed) {
            (Some(error), _) if error.exit == Exit::TimedOut => print_error(error),
            (Some(error), _) => print_error(&error.clone().with_provider(&self.provider)),
            (None, Err(error)) => print_error(&error),
            (None, Ok(())) if matches!(outcome, RunOutcome::Complete) => Exit::Success,
            (None, Ok(())) => {
                if let RunOutcome::Interrupted(Some(failure)) = &outcome {
                    print_stderr(&format!("note: {failure}"));
                }
                print_stderr(self.interruption(&outcome));
                Exit::Interrupted
            }
        }
    }

    fn interruption(&self, outcome: &RunOutcome) -> &'static str {
        match outcome {
            RunOutcome::Withdrawn if self.has_echo => {
                "interrupted before any reply, so the prompt is not in the conversation"
            }
            RunOutcome::Withdrawn => {
                "interrupted before any reply; the agent may still have read the prompt"
            }
            RunOutcome::Detached => {
                "the turn goes on in the gateway, and `turnkeep show` has its reply"
            }
            RunOutcome::Suspended => "interrupted; the work is left for the session's next owner",
            _ => "interrupted; what had arrived is kept, and `turnkeep run -c` goes on from it",
        }
    }

    async fn print_result(&mut self, outcome: &RunOutcome) -> Result<(), CliError> {
        if self.form == Form::Json {
            let mut result = json!({
                "input_id": self.input,
                "status": outcome.status(),
                "text": self.reply,
                "final_text": self.answer.text(),
                "usage": self.totals.is_known().then_some(&self.totals),
            });
            let cut = match outcome {
                RunOutcome::Interrupted(failure) => failure.clone().map(CliError::from),
                _ => None,
            };
            if self.is_truncated {
                result["truncated"] = json!(true);
            }
            if let RunOutcome::Waiting(_, approval) = outcome {
                result["approval_id"] = json!(approval);
            }
            if let Some(error) = outcome.error().or(cut.as_ref()) {
                result["failure_reason"] = json!(error.reason);
                if let Some(cause) = &error.cause {
                    result["cause"] = json!(cause);
                }
            }
            if let RunOutcome::Rejected(_, category) = outcome {
                (result["category"], result["retry"]) = (json!(category), json!(category.retry()));
            }
            let event =
                json!({"type": "run.result", "session_id": self.session, "payload": result});
            self.stdout.json_line(&event)?;
        }
        self.stdout.flush().await
    }

    fn reply_text(&mut self, row: RowId, text: &str) {
        if self.current_row.replace(row).is_some_and(|earlier| earlier != row) {
            self.append(if self.is_mid_line { "\n\n" } else { "\n" });
        }
        self.append(text);
    }

    fn append(&mut self, text: &str) {
        self.is_mid_line = text.chars().next_back().map_or(self.is_mid_line, |last| last != '\n');
        match self.form {
            Form::Streamed => self.stdout.text(text),
            Form::Json => self.reply.push_str(text),
            Form::Final => {}
        }
    }

    fn end_line(&mut self) {
        if self.form == Form::Streamed && std::mem::take(&mut self.is_mid_line) {
            self.stdout.text("\n");
        }
    }

    async fn remark(&mut self, text: &str) -> Result<(), CliError> {
        if self.form != Form::Json {
            // In a file or a pipe, the reply must stay exactly as it came.
            if self.stdout.is_terminal() {
                self.end_line();
            }
            self.flush().await?;
            print_stderr(text);
        }
        Ok(())
    }
}
