//! The reply to a conversation, reported as it arrives.

use serde_json::Value;
use turnkeep_ports::model::{ModelEvent, ModelRequest, RawCall};
use turnkeep_ports::provider::{
    Conversation, Handle, Outcome, Report, Reporter, RowStatus, TextKind, UnfinishedCall,
};
use turnkeep_ports::{Content, FailureReason, Message, ProviderError};

use super::interrupt::InterruptSignal;
use super::messages::{cut_results, in_words};
use super::repetition::Repetition;
use super::request::{ModelClient, Sink, is_overflow};
use super::summary::summarize;
use super::tools::{OfferedTools, ToolRunner};

const SHORTEST_RESULT: usize = 300;
const RESULT_CUTS: [usize; 4] = [usize::MAX, 6_000, 1_500, SHORTEST_RESULT];

const TEXT_ITEM: &str = "reply";

/// What each of a session's requests needs.
pub(super) struct Agent {
    pub model: ModelClient,
    pub tools: ToolRunner,
    pub tool_rounds: usize,
    pub reporter: Reporter,
}

impl Agent {
    pub(super) async fn reply(
        &self,
        mut conversation: Conversation,
        interrupt: &InterruptSignal,
    ) -> Result<Outcome, ProviderError> {
        let earlier_rounds = conversation.current_turn.iter().filter(|m| !m.calls.is_empty());
        let rounds = earlier_rounds.count() + usize::from(conversation.unfinished_calls.is_empty());
        let Ok(next) = interrupt.or(self.next_calls(&mut conversation)).await else {
            return Ok(Outcome::Interrupted);
        };
        let Some((tools, calls)) = next? else { return Ok(Outcome::Completed) };
        if self.tools.run_calls(&tools, calls, conversation.turn, interrupt).await.is_err() {
            return Ok(Outcome::Interrupted);
        }
        if rounds >= self.tool_rounds {
            let message = format!(
                "the turn reached its limit of {rounds}; another message goes on from there"
            );
            return Err(ProviderError::internal("tool rounds", message));
        }
        Ok(Outcome::Continues)
    }

    /// The calls that an earlier connection left unfinished, or else those of the model's reply.
    /// `None` if that makes none.
    async fn next_calls(
        &self,
        conversation: &mut Conversation,
    ) -> Result<Option<(OfferedTools, Vec<UnfinishedCall>)>, ProviderError> {
        let tools = self.tools.offer().await;
        if !conversation.unfinished_calls.is_empty() {
            self.tools.take_up(&tools, &conversation.unfinished_calls).await;
            return Ok(Some((tools, std::mem::take(&mut conversation.unfinished_calls))));
        }
        let echoes = conversation.sending.drain(..).map(Report::Echoed).collect();
        let mut reply = ReplySink::new(&self.reporter, echoes);
        if let [.., cut, _go_on] = conversation.current_turn.as_slice()
            && conversation.goes_on
        {
            (reply.goes_on, reply.repetition) = (true, Repetition::of(&cut.content.text()));
        }
        self.send_or_compact(conversation, &tools, &mut reply).await?;
        let held = reply.repetition.finish();
        reply.show(held).await;
        reply.check_not_empty()?;
        let calls = reply.finish().await;
        if calls.is_empty() {
            return Ok(None);
        }
        let calls = self.tools.store(&tools, calls, conversation).await;
        Ok(Some((tools, calls)))
    }

    async fn send_or_compact(
        &self,
        conversation: &mut Conversation,
        tools: &OfferedTools,
        reply: &mut ReplySink<'_>,
    ) -> Result<(), ProviderError> {
        if !conversation.earlier_turns.is_empty() {
            if let Some(done) = self.send_if_it_fits(conversation, tools, reply).await {
                return done;
            }
            self.reporter.send(Report::Notice("compacting the context".to_owned(), None)).await;
            let summary = summarize(&self.model, conversation).await?;
            conversation.summary = Some(summary.text.clone());
            conversation.earlier_turns.clear();
            // Kept only if the model then answers, so a message that can never fit costs no history.
            reply.new_summary = summary.text.clone();
            reply.once_answered.extend(summary.reports());
        }
        // The turn itself can be too much. Its results are cut for this request only, the latest last.
        for latest_chars in RESULT_CUTS {
            let mut turn = conversation.current_turn.clone();
            let latest = turn.iter().rposition(|message| !message.calls.is_empty()).unwrap_or(0);
            let (older, latest) = turn.split_at_mut(latest);
            if cut_results(older, SHORTEST_RESULT) | cut_results(latest, latest_chars) {
                if let Some(done) = self.send_if_it_fits(conversation, tools, reply).await {
                    return done;
                }
                conversation.current_turn = turn;
            }
        }
        self.model.send(&self.reply_request(conversation, tools), reply).await
    }

    /// `None` if the request is too long, and can still be made again.
    async fn send_if_it_fits(
        &self,
        conversation: &Conversation,
        tools: &OfferedTools,
        reply: &mut ReplySink<'_>,
    ) -> Option<Result<(), ProviderError>> {
        let request = Some(self.reply_request(conversation, tools))
            .filter(|request| self.model.fits(request))?;
        match self.model.send(&request, reply).await {
            Err(error) if is_overflow(&error) && reply.start_over().await => None,
            done => Some(done),
        }
    }

    fn reply_request(&self, conversation: &Conversation, tools: &OfferedTools) -> ModelRequest {
        let earlier = conversation.earlier_turns.iter().flatten();
        let mut request =
            self.model.request(conversation, earlier.chain(&conversation.current_turn));
        (request.tools, request.may_be_empty) = (tools.specs(), conversation.goes_on);
        if request.tools.is_empty() {
            let is_of_a_call = |m: &&mut Message| m.call_id.is_some() || !m.calls.is_empty();
            request.messages.iter_mut().filter(is_of_a_call).for_each(|m| *m = in_words(m));
        }
        request
    }
}

struct ReplySink<'a> {
    reporter: &'a Reporter,
    /// What becomes true with the model's first fragment.
    once_answered: Vec<Report>,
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
    fn new(reporter: &'a Reporter, once_answered: Vec<Report>) -> Self {
        Self {
            reporter,
            once_answered,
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
    async fn finish(mut self) -> Vec<RawCall> {
        if !self.calls.is_empty() || self.replay.is_some() {
            self.end_reasoning(RowStatus::Complete).await;
            let text = self.has_text.then(|| Handle::new(TEXT_ITEM));
            self.reporter.send(Report::Replied(text, self.replay)).await;
        }
        self.calls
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
            ModelEvent::Truncated if self.is_blank && !self.goes_on => {
                return self.was_truncated = true;
            }
            ModelEvent::Truncated => {
                Report::Remark("The reply stopped at the model's length limit".to_owned())
            }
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
