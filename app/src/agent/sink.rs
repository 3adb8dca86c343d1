//! The pieces of one reply, turned into reports as they arrive.

use serde_json::Value;
use turnkeep_ports::model::{ModelEvent, RawCall};
use turnkeep_ports::provider::{Handle, Report, Reporter, RowStatus, TextKind};
use turnkeep_ports::{Content, FailureReason, ProviderError};

use super::notes::Notes;
use super::repetition::Repetition;
use super::request::Sink;
use super::summary::Summary;

const TEXT_ITEM: &str = "reply";

pub(super) struct ReplySink<'a> {
    reporter: &'a Reporter,
    /// What becomes true with the model's first fragment.
    once_answered: Vec<Report>,
    /// More of that, which a change of the conversation leaves as it is.
    pub attachment_remarks: Vec<Report>,
    new_summary: Content,
    /// Whether it adds to a reply that was cut, perhaps after its last word.
    goes_on: bool,
    repetition: Repetition,
    has_text: bool,
    is_blank: bool,
    reasoning: Option<Handle>,
    reasoning_items: u64,
    calls: Vec<RawCall>,
    replay: Option<Value>,
    was_truncated: bool,
}

impl<'a> ReplySink<'a> {
    pub fn new(reporter: &'a Reporter, once_answered: Vec<Report>) -> Self {
        Self {
            reporter,
            once_answered,
            attachment_remarks: Vec::new(),
            new_summary: Content::default(),
            goes_on: false,
            repetition: Repetition::default(),
            has_text: false,
            is_blank: true,
            reasoning: None,
            reasoning_items: 0,
            calls: Vec::new(),
            replay: None,
            was_truncated: false,
        }
    }

    /// The reply adds to `said`, which was cut.
    pub fn go_on_from(&mut self, said: &str) {
        (self.goes_on, self.repetition) = (true, Repetition::of(said));
    }

    /// It is kept only if the model then answers, so a message that can never fit costs no history.
    pub fn rest_on(&mut self, summary: Summary) {
        self.new_summary = summary.text.clone();
        self.once_answered.extend(summary.reports());
    }

    /// The request is made from another conversation, of which `remark` tells.
    pub fn change_conversation(&mut self, remark: Option<Report>) {
        self.once_answered.retain(|report| {
            matches!(report, Report::Echoed(_) | Report::Pinned(_) | Report::ToolsMissing(_))
        });
        self.once_answered.extend(remark);
    }

    fn check_not_empty(&self) -> Result<(), ProviderError> {
        let message = match self {
            _ if self.goes_on || !self.is_blank || !self.calls.is_empty() => return Ok(()),
            Self { was_truncated: true, .. } => {
                "the model reached its length limit before it replied"
            }
            _ => "the model's reply is empty",
        };
        Err(ProviderError::new(FailureReason::Protocol, message))
    }

    /// Closes a whole reply, and gives the calls that it makes.
    pub async fn finish(mut self, notes: Notes) -> Result<Vec<RawCall>, ProviderError> {
        let held = self.repetition.finish();
        self.show(held).await;
        self.check_not_empty()?;
        if self.was_truncated {
            self.reporter.send(Report::Truncated).await;
        }
        let replay = notes.around(self.replay.take());
        if !self.calls.is_empty() || replay.is_some() {
            self.end_reasoning(RowStatus::Complete).await;
            let text = self.has_text.then(|| Handle::new(TEXT_ITEM));
            self.reporter.send(Report::Replied(text, replay)).await;
        }
        Ok(self.calls)
    }

    async fn report(&mut self, event: ModelEvent) {
        let report = match event {
            ModelEvent::Text(text) => {
                let new = self.repetition.push(text);
                return self.show(new).await;
            }
            ModelEvent::Reasoning(text) => {
                let item = self.reasoning.get_or_insert_with(|| {
                    self.reasoning_items += 1;
                    Handle::new(self.reasoning_items.to_string())
                });
                Report::Delta(item.clone(), TextKind::Reasoning, text)
            }
            ModelEvent::ToolCallFragment => return self.confirm().await,
            ModelEvent::ToolCall(call) => {
                self.calls.push(call);
                return self.confirm().await;
            }
            ModelEvent::Replay(data) => return self.replay = Some(data),
            ModelEvent::Truncated => return self.was_truncated = true,
            ModelEvent::UnknownEnding(word) => Report::Remark(format!(
                "The server ended the reply with the unknown reason `{word}`, so it may not be whole"
            )),
            _ => return,
        };
        self.confirm().await;
        self.reporter.send(report).await;
    }

    async fn show(&mut self, text: String) {
        if text.is_empty() {
            return;
        }
        self.end_reasoning(RowStatus::Complete).await;
        self.has_text = true;
        self.is_blank = self.is_blank && text.trim().is_empty();
        self.confirm().await;
        self.reporter.send(Report::Delta(Handle::new(TEXT_ITEM), TextKind::Reply, text)).await;
    }

    async fn confirm(&mut self) {
        let remarks = std::mem::take(&mut self.attachment_remarks);
        for report in std::mem::take(&mut self.once_answered).into_iter().chain(remarks) {
            self.reporter.send(report).await;
        }
    }

    async fn end_reasoning(&mut self, status: RowStatus) {
        if let Some(item) = self.reasoning.take() {
            self.reporter.send(Report::ItemEnded(item, status)).await;
        }
    }
}

impl Sink for ReplySink<'_> {
    async fn take(&mut self, event: ModelEvent) -> Result<(), ProviderError> {
        // The host counts a reply against the turn's limits, and stops it there.
        self.report(event).await;
        Ok(())
    }

    fn unstored_text(&self) -> Content {
        self.new_summary.clone()
    }

    async fn start_over(&mut self) -> bool {
        if self.has_text {
            return false;
        }
        self.end_reasoning(RowStatus::Error).await;
        self.repetition.start_over();
        (self.calls, self.replay, self.was_truncated) = (Vec::new(), None, false);
        true
    }
}
