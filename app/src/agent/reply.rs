//! The reply to a conversation, reported as it arrives.

use turnkeep_ports::model::{ModelEvent, ModelRequest};
use turnkeep_ports::provider::{Conversation, Handle, Report, Reporter, RowStatus, TextKind};
use turnkeep_ports::{Content, FailureReason, ProviderError};

use super::Agent;
use super::call::Sink;

impl Agent {
    pub(super) async fn reply(&self, mut conversation: Conversation) -> Result<(), ProviderError> {
        let echoes = conversation.sending.drain(..).map(Report::Echoed).collect();
        let mut reply = Reply::new(&self.reporter, echoes);
        let can_compact = !conversation.earlier_turns.is_empty();
        let request = self.reply_request(&conversation);
        if !can_compact || self.fits(&request) {
            match self.call(&request, &mut reply).await {
                Err(error) if can_compact && is_overflow(&error) && reply.start_over().await => {}
                done => return done.and_then(|()| reply.check_not_empty()),
            }
        }
        self.reporter.send(Report::Notice("compacting the context".to_owned(), None)).await;
        let summary = self.summarize(&conversation).await?;
        conversation.summary = Some(summary.text.clone());
        conversation.earlier_turns.clear();
        // Kept only if the model then answers, so a message that can never fit costs no history.
        reply.new_summary = summary.text.clone();
        reply.once_answered.extend(summary.reports());
        self.call(&self.reply_request(&conversation), &mut reply).await?;
        reply.check_not_empty()
    }

    fn reply_request(&self, conversation: &Conversation) -> ModelRequest {
        let earlier = conversation.earlier_turns.iter().flatten();
        self.request(conversation, earlier.chain(&conversation.current_turn))
    }
}

pub(super) fn is_overflow(error: &ProviderError) -> bool {
    error.reason() == FailureReason::ContextOverflow
}

struct Reply<'a> {
    reporter: &'a Reporter,
    /// What becomes true with the model's first fragment.
    once_answered: Vec<Report>,
    new_summary: Content,
    has_text: bool,
    is_blank: bool,
    reasoning: Option<Handle>,
    reasoning_items: u64,
    called_a_tool: bool,
    was_truncated: bool,
}

impl<'a> Reply<'a> {
    fn new(reporter: &'a Reporter, once_answered: Vec<Report>) -> Self {
        Self {
            reporter,
            once_answered,
            new_summary: Content::default(),
            has_text: false,
            is_blank: true,
            reasoning: None,
            reasoning_items: 0,
            called_a_tool: false,
            was_truncated: false,
        }
    }

    fn check_not_empty(&self) -> Result<(), ProviderError> {
        let message = match self {
            Self { is_blank: false, .. } => return Ok(()),
            Self { was_truncated: true, .. } => {
                "the model reached its length limit before it replied"
            }
            Self { called_a_tool: true, .. } => "the model called a tool, but none was offered",
            _ => "the model's reply is empty",
        };
        Err(ProviderError::new(FailureReason::Protocol, message))
    }

    async fn confirm(&mut self) {
        for report in std::mem::take(&mut self.once_answered) {
            self.reporter.send(report).await;
        }
    }

    async fn end_reasoning(&mut self, status: RowStatus) {
        if let Some(item) = self.reasoning.take() {
            self.reporter.send(Report::ItemEnded(item, status)).await;
        }
    }
}

impl Sink for Reply<'_> {
    async fn take(&mut self, event: ModelEvent) {
        let report = match event {
            ModelEvent::Text(text) => {
                self.end_reasoning(RowStatus::Complete).await;
                self.has_text = true;
                self.is_blank = self.is_blank && text.trim().is_empty();
                Report::Delta(Handle::new("reply"), TextKind::Reply, text)
            }
            ModelEvent::Reasoning(text) => {
                let item = self.reasoning.get_or_insert_with(|| {
                    self.reasoning_items += 1;
                    Handle::new(self.reasoning_items.to_string())
                });
                Report::Delta(item.clone(), TextKind::Reasoning, text)
            }
            ModelEvent::ToolCallFragment => {
                self.called_a_tool = true;
                return self.confirm().await;
            }
            ModelEvent::Truncated if self.is_blank => return self.was_truncated = true,
            ModelEvent::Truncated => {
                Report::Remark("The reply stopped at the model's length limit".to_owned())
            }
            _ => return,
        };
        self.confirm().await;
        self.reporter.send(report).await;
    }

    fn unstored_text(&self) -> Content {
        self.new_summary.clone()
    }

    async fn start_over(&mut self) -> bool {
        if self.has_text {
            return false;
        }
        self.end_reasoning(RowStatus::Error).await;
        (self.called_a_tool, self.was_truncated) = (false, false);
        true
    }
}
