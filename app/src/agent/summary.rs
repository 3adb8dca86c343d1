//! Compaction: the model sums up the earlier turns.

use turnkeep_ports::model::{ModelEvent, ModelRequest};
use turnkeep_ports::provider::{Conversation, Report};
use turnkeep_ports::{Content, FailureReason, Message, ProviderError};

use super::Agent;
use super::call::Sink;
use super::reply::is_overflow;

const ASK_FOR_SUMMARY: &str = "Write a short summary of our conversation so far. It will replace \
    the conversation, so keep every goal, decision, fact and open question that is needed to go on.";

const NOTHING_FITS: &str = "The earlier conversation was too long to summarize, and was left out.";

const SUMMARY_BYTES: usize = 1 << 20;

/// A rough rule that needs no tokenizer. Leaving a quarter of the window free covers its error.
const BYTES_PER_TOKEN: u64 = 4;

impl Agent {
    pub(super) async fn compact(&self, conversation: Conversation) -> Result<(), ProviderError> {
        if !conversation.earlier_turns.is_empty() {
            let summary = self.summarize(&conversation).await?;
            self.reporter.send(Report::Compacted(Some(summary))).await;
        }
        Ok(())
    }

    /// A summary of the earlier turns, less as many of the oldest as keep the request from fitting.
    pub(super) async fn summarize(
        &self,
        conversation: &Conversation,
    ) -> Result<Content, ProviderError> {
        let ask = Message::user(ASK_FOR_SUMMARY);
        let mut turns = conversation.earlier_turns.as_slice();
        while !turns.is_empty() {
            let request = self.request(conversation, turns.iter().flatten().chain([&ask]));
            if self.fits(&request) {
                let mut summary = Summary::default();
                match self.call(&request, &mut summary).await {
                    Err(error) if is_overflow(&error) => {}
                    done => return done.and_then(|()| summary.finish()),
                }
            }
            // A quarter at a time, so that a long history costs few requests.
            turns = turns.get(turns.len().div_ceil(4)..).unwrap_or_default();
        }
        Ok(conversation.summary.clone().unwrap_or_else(|| NOTHING_FITS.into()))
    }

    /// Whether `request` leaves room for a reply in the configured window, if there is one.
    pub(super) fn fits(&self, request: &ModelRequest) -> bool {
        self.context_window.is_none_or(|window| {
            let messages = request.messages.iter().map(|message| message.content.text().len());
            let bytes: usize = messages.chain(request.instructions.as_ref().map(String::len)).sum();
            bytes as u64 / BYTES_PER_TOKEN <= window - window / 4
        })
    }
}

#[derive(Default)]
struct Summary(String);

impl Summary {
    fn finish(self) -> Result<Content, ProviderError> {
        let problem = match self.0.len() {
            _ if self.0.trim().is_empty() => "the model's summary is empty",
            0..=SUMMARY_BYTES => return Ok(self.0.into()),
            _ => "the model's summary is over the limit of 1 MiB",
        };
        Err(ProviderError::new(FailureReason::Protocol, problem))
    }
}

impl Sink for Summary {
    async fn take(&mut self, event: ModelEvent) {
        if let ModelEvent::Text(text) = event
            && self.0.len() <= SUMMARY_BYTES
        {
            self.0.push_str(&text);
        }
    }

    async fn start_over(&mut self) -> bool {
        self.0.clear();
        true
    }
}
