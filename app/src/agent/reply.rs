//! The reply to a conversation, reported as it arrives.

use std::borrow::Cow;
use std::sync::Arc;

use turnkeep_ports::model::{ModelError, ModelRequest};
use turnkeep_ports::provider::{
    Conversation, Outcome, Preamble, Report, Reporter, SessionFiles, UnfinishedCall,
};
use turnkeep_ports::{Attachment, ContextUse, Message, ProviderError};

use super::filter::Search;
use super::interrupt::InterruptSignal;
use super::messages::{cut_results, in_words};
use super::notes::{Notes, TokenCount};
use super::offer::OfferedTools;
use super::request::{ModelClient, Sink, is_too_long};
use super::sink::ReplySink;
use super::summary::{IfTruncated, summarize};
use super::tools::ToolRunner;
use super::window::Window;
use super::{attachments, loops};

const SHORTEST_RESULT: usize = 300;
const RESULT_CUTS: [usize; 4] = [usize::MAX, 6_000, 1_500, SHORTEST_RESULT];

/// What each of a session's requests needs.
pub(super) struct Agent {
    pub model: ModelClient,
    pub tools: ToolRunner,
    pub files: Option<Arc<dyn SessionFiles>>,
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
        // The steps are boxed, so that each of many streaming sessions has room for only one.
        let Ok(next) = interrupt.or(Box::pin(self.next_calls(&mut conversation))).await else {
            return Ok(Outcome::Interrupted);
        };
        let Some((tools, calls)) = next? else { return Ok(Outcome::Completed) };
        if Box::pin(self.tools.run_calls(&tools, calls, conversation.turn, interrupt))
            .await
            .is_err()
        {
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
        let (tools, failures) = self.tools.offer(conversation).await;
        let missing = failures.into_iter().map(Report::ToolsMissing);
        if !conversation.unfinished_calls.is_empty() {
            for report in missing {
                self.reporter.send(report).await;
            }
            self.tools.take_up(&tools, &conversation.unfinished_calls).await;
            return Ok(Some((tools, std::mem::take(&mut conversation.unfinished_calls))));
        }
        loops::check(&mut conversation.current_turn, &tools)?;
        let window = self.model.recall(conversation);
        let support = self.model.model.support();
        let unusable = attachments::load(conversation, self.files.as_deref(), &support).await?;
        let mut once_answered: Vec<_> =
            conversation.sending.iter().cloned().map(Report::Echoed).chain(missing).collect();
        if support.binds_thinking {
            once_answered.extend(self.preamble_to_pin(conversation, &tools).map(Report::Pinned));
        }
        let mut reply = ReplySink::new(&self.reporter, once_answered);
        if let [.., cut, _go_on] = conversation.current_turn.as_slice()
            && conversation.goes_on
        {
            reply.go_on_from(&cut.content.text());
        }
        let mut exchange = Exchange { model: &self.model, window, tools: &tools, reply };
        let notes = exchange.send_past_attachments(conversation, &unusable).await;
        let notes = notes.map_err(|error| attachments::may_quote(error, conversation))?;
        let calls = exchange.reply.finish(notes).await?;
        if calls.is_empty() {
            return Ok(None);
        }
        let calls = self.tools.store(&tools, calls, conversation).await;
        Ok(Some((tools, calls)))
    }

    /// The first one, or the same with a tool that has come since, as from a server that was slow.
    fn preamble_to_pin(
        &self,
        conversation: &Conversation,
        tools: &OfferedTools,
    ) -> Option<Preamble> {
        let (pinned, tools) = (conversation.pinned.as_ref(), tools.descriptions());
        let instructions = pinned.map_or(&self.model.blank.instructions, |it| &it.instructions);
        let is_known = pinned.is_some_and(|pinned| {
            tools.iter().all(|tool| pinned.tools.iter().any(|known| known.name == tool.name))
        });
        (!is_known).then(|| Preamble { instructions: instructions.clone(), tools })
    }
}

/// The requests that it takes to get one reply.
struct Exchange<'a> {
    model: &'a ModelClient,
    window: Window,
    tools: &'a OfferedTools,
    reply: ReplySink<'a>,
}

impl Exchange<'_> {
    async fn send_past_attachments(
        &mut self,
        conversation: &Conversation,
        unusable: &[Attachment],
    ) -> Result<Notes, ProviderError> {
        let mut withheld = attachments::digests(unusable);
        self.reply.attachment_remarks = attachments::remarks(unusable, &[]);
        let refusal = match self.send_past_filter(conversation).await {
            Ok(notes) => return Ok(Notes { withheld, ..notes }),
            Err(refusal) => refusal,
        };
        for suspects in attachments::suspects(conversation, &refusal) {
            if !self.reply.start_over().await {
                break;
            }
            self.reply.change_conversation(None);
            self.reply.attachment_remarks = attachments::remarks(unusable, &suspects);
            let rest = attachments::without(conversation, &suspects);
            if let Ok(notes) = Box::pin(self.send_past_filter(&rest)).await {
                withheld.extend(attachments::digests(&suspects));
                return Ok(Notes { withheld, ..notes });
            }
        }
        Err(refusal)
    }

    async fn send_past_filter(
        &mut self,
        conversation: &Conversation,
    ) -> Result<Notes, ProviderError> {
        let mut search = Search::default();
        let mut sent = self.send_or_compact(Cow::Borrowed(conversation)).await;
        while let Err(error) = &sent
            && let Some(rest) = search.next(error, conversation)
            && self.reply.start_over().await
        {
            self.reply.change_conversation(search.remark());
            sent = self.send_or_compact(Cow::Owned(rest)).await;
        }
        Ok(Notes { count: sent?, left_out: search.left_out(), withheld: Vec::new() })
    }

    async fn send_or_compact(
        &mut self,
        mut conversation: Cow<'_, Conversation>,
    ) -> Result<Option<TokenCount>, ProviderError> {
        if !conversation.earlier_turns.is_empty() {
            if let Some(done) = self.send_if_it_fits(&conversation).await {
                return done;
            }
            let notice = Report::Notice("compacting the context".to_owned(), None);
            self.model.reporter.send(notice).await;
            let summary =
                summarize(self.model, self.window, &conversation, IfTruncated::AskForLess);
            let summary = Box::pin(summary).await?;
            conversation.to_mut().summary = Some(summary.text.clone());
            conversation.to_mut().earlier_turns.clear();
            self.reply.rest_on(summary);
        }
        // The turn itself can be too much. Its results are cut for this request only, the latest last.
        for latest_chars in RESULT_CUTS {
            let mut turn = conversation.current_turn.clone();
            let latest = turn.iter().rposition(|message| !message.calls.is_empty()).unwrap_or(0);
            let (older, latest) = turn.split_at_mut(latest);
            if cut_results(older, SHORTEST_RESULT) | cut_results(latest, latest_chars) {
                if let Some(done) = self.send_if_it_fits(&conversation).await {
                    return done;
                }
                conversation.to_mut().current_turn = turn;
            }
        }
        self.send(&self.request(&conversation)).await.map_err(|failure| failure.error)
    }

    /// `None` if the request is too long, and can still be made again.
    async fn send_if_it_fits(
        &mut self,
        conversation: &Conversation,
    ) -> Option<Result<Option<TokenCount>, ProviderError>> {
        let request = Some(self.request(conversation)).filter(|it| self.window.fits(it))?;
        match self.send(&request).await {
            Err(failure) if is_too_long(&failure) && self.reply.start_over().await => None,
            done => Some(done.map_err(|failure| failure.error)),
        }
    }

    async fn send(&mut self, request: &ModelRequest) -> Result<Option<TokenCount>, ModelError> {
        let usage = self.model.send(request, &mut self.reply).await?;
        if let Some((usage, window)) = usage.zip(self.window.tokens) {
            let used = usage.input_tokens.saturating_add(usage.output_tokens);
            self.model.reporter.send(Report::ContextUsed(ContextUse::new(used, window))).await;
        }
        Ok(usage.and_then(|usage| self.window.count_of(request, usage.input_tokens)))
    }

    fn request(&self, conversation: &Conversation) -> ModelRequest {
        let earlier = conversation.earlier_turns.iter().flatten();
        let mut request =
            self.model.request(conversation, earlier.chain(&conversation.current_turn));
        (request.tools, request.may_be_empty) = (self.tools.specs(), conversation.goes_on);
        request.schema.clone_from(&conversation.schema);
        if request.tools.is_empty() {
            let is_of_a_call = |m: &&mut Message| m.call_id.is_some() || !m.calls.is_empty();
            request.messages.iter_mut().filter(is_of_a_call).for_each(|m| *m = in_words(m));
        }
        request
    }
}
