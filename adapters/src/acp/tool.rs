//! A tool call's row, and its command in the execution history.

use turnkeep_ports::provider::{Handle, Report, RowStatus};

use super::call::ReportedCall;
use crate::shared::wording::with_exit_status;

pub(super) struct Tool {
    pub handle: Handle,
    pub call: ReportedCall,
    /// The host's decision, if the agent asked for one.
    pub is_allowed: Option<bool>,
    row: Row,
    /// What its command has printed, once that runs.
    printed: Option<String>,
}

#[derive(PartialEq, Eq)]
enum Row {
    Undrawn,
    Open,
    Ended,
}

impl Tool {
    pub fn new(handle: Handle, call: ReportedCall) -> Self {
        Self { handle, call, is_allowed: None, row: Row::Undrawn, printed: None }
    }

    pub fn has_outlived_its_row(&self) -> bool {
        self.row == Row::Ended
    }

    pub fn runs_a_command(&self) -> bool {
        self.printed.is_some()
    }

    pub fn is_drawn(&self) -> bool {
        self.row != Row::Undrawn
    }

    /// Begins its row, or brings it up to date.
    pub fn draw(&mut self, reports: &mut Vec<Report>) {
        if self.row != Row::Ended {
            self.row = Row::Open;
            reports.push(Report::ToolStarted(self.handle.clone(), self.call.for_row()));
        }
    }

    /// Reports that its command has begun, or what that has printed since the last time.
    pub fn follow_command(&mut self, reports: &mut Vec<Report>) {
        let runs = self.is_allowed.map_or(!self.call.is_pending(), |_| !self.was_declined());
        if let Some(command) = self.call.command().filter(|_| runs && self.printed.is_none()) {
            reports.push(Report::CommandBegan(self.handle.clone(), command, self.call.cwd()));
            self.printed = Some(String::new());
        }
        let Some(printed) = &mut self.printed else { return };
        if !self.call.terminal.output.is_empty() {
            let more = Some(self.call.terminal.take_unreported()).filter(|more| !more.is_empty());
            return reports
                .extend(more.map(|more| Report::CommandPrinted(self.handle.clone(), more)));
        }
        // Each update has the whole output. One that does not extend the last waits for the end.
        let output = self.call.output();
        if let Some(more) = output.strip_prefix(printed.as_str()).filter(|more| !more.is_empty()) {
            reports.push(Report::CommandPrinted(self.handle.clone(), more.to_owned()));
            *printed = output;
        }
    }

    pub fn end_command(&mut self, reports: &mut Vec<Report>) {
        if self.printed.take().is_some() {
            let whole = match self.call.terminal.output.is_empty() {
                // Some agents call a command begun, and only then ask about it.
                _ if self.was_declined() => Some("declined".to_owned()),
                true => Some(self.call.output()).filter(|output| !output.is_empty()),
                false => None,
            };
            reports.push(Report::CommandExited(self.handle.clone(), self.call.exit_code(), whole));
        }
    }

    pub fn end_row(&mut self, status: RowStatus, reports: &mut Vec<Report>) {
        self.draw(reports);
        if std::mem::replace(&mut self.row, Row::Ended) == Row::Ended {
            return;
        }
        let diffs = self.call.diffs();
        if !diffs.is_empty() && status == RowStatus::Complete && !self.was_declined() {
            reports.push(Report::ToolChanged(self.handle.clone(), diffs.join("\n") + "\n"));
        }
        let result = with_exit_status(self.call.output(), self.call.exit_code());
        reports.push(match self.was_declined() {
            true => Report::ToolEnded(self.handle.clone(), RowStatus::Error, "declined".into()),
            false => Report::ToolEnded(self.handle.clone(), status, result),
        });
        if self.is_allowed == Some(false) && !self.was_declined() {
            reports.push(Report::Remark("The agent ran a command that was declined".to_owned()));
        }
    }

    /// An exit status shows that the agent ran it all the same.
    fn was_declined(&self) -> bool {
        let has_run = self.call.status() == "completed" && self.call.exit_code().is_some();
        self.is_allowed == Some(false) && !has_run
    }
}
