//! Compaction: the model sums up the earlier turns.

use turnkeep_domain::limits::TURN_TEXT_BYTES;
use turnkeep_ports::model::ModelEvent;
use turnkeep_ports::provider::{Conversation, Outcome, Report};
use turnkeep_ports::{Content, FailureReason, Message, ProviderError};

use super::messages::{cut_results, in_words};
use super::request::{ModelClient, Sink, is_overflow};

const ASK_FOR_SUMMARY: &str = "Write a short summary of our conversation so far. It will replace \
    the conversation, so keep every goal, decision, fact and open question that is needed to go on.";

const NOTHING_FITS: &str = "The earlier conversation was too long to summarize, and was left out.";

const SUMMED_RESULT_CHARS: usize = 1_200;
const SUMMARY_BYTES: usize = 1 << 20;

pub(super) struct Summary {
    pub text: Content,
    /// How many of the oldest turns it does not cover.
    left_out: usize,
}

impl Summary {
    pub fn reports(self) -> impl Iterator<Item = Report> {
        let loss = match self.left_out {
            0 => None,
            1 => Some("The oldest turn did not fit, and is not in the summary".to_owned()),
            turns => {
                Some(format!("The {turns} oldest turns did not fit, and are not in the summary"))
            }
        };
        [Report::Compacted(Some(self.text))].into_iter().chain(loss.map(Report::Remark))
    }
}

pub(super) async fn compact(
    model: &ModelClient,
    conversation: Conversation,
) -> Result<Outcome, ProviderError> {
    if !conversation.earlier_turns.is_empty() {
        for report in summarize(model, &conversation).await?.reports() {
            model.reporter.send(report).await;
        }
    }
    Ok(Outcome::Completed)
}

/// A summary of the earlier turns, less as many of the oldest as keep the request from fitting.
pub(super) async fn summarize(
    model: &ModelClient,
    conversation: &Conversation,
) -> Result<Summary, ProviderError> {
    let ask = Message::user(ASK_FOR_SUMMARY);
    let as_words = |mut turn: Vec<Message>| {
        cut_results(&mut turn, SUMMED_RESULT_CHARS);
        turn.iter().map(in_words).collect()
    };
    let turns: Vec<Vec<Message>> =
        conversation.earlier_turns.iter().cloned().map(as_words).collect();
    let mut turns = turns.as_slice();
    let all = turns.len();
    while !turns.is_empty() {
        let request = model.request(conversation, turns.iter().flatten().chain([&ask]));
        if model.fits(&request) {
            let mut draft = Draft::default();
            match model.send(&request, &mut draft).await {
                Err(error) if is_overflow(&error) => {}
                Err(error) => return Err(error),
                Ok(()) => {
                    return Ok(Summary { text: draft.finish()?, left_out: all - turns.len() });
                }
            }
        }
        // A quarter at a time, so that a long history costs few requests.
        turns = turns.get(turns.len().div_ceil(4)..).unwrap_or_default();
    }
    let text = conversation.summary.clone().unwrap_or_else(|| NOTHING_FITS.into());
    Ok(Summary { text, left_out: all })
}

#[derive(Default)]
struct Draft {
    text: String,
    /// No row gets a summary's reasoning, so the host cannot count it.
    reasoning_bytes: usize,
}

impl Draft {
    fn finish(self) -> Result<Content, ProviderError> {
        if self.text.trim().is_empty() {
            return Err(ProviderError::new(
                FailureReason::Protocol,
                "the model's summary is empty",
            ));
        }
        Ok(self.text.into())
    }
}

impl Sink for Draft {
    async fn take(&mut self, event: ModelEvent) -> Result<(), ProviderError> {
        match event {
            ModelEvent::Text(text) => self.text.push_str(&text),
            ModelEvent::Reasoning(text) => self.reasoning_bytes += text.len(),
            _ => {}
        }
        check_size("summary", self.text.len(), SUMMARY_BYTES)?;
        check_size("reasoning", self.reasoning_bytes, TURN_TEXT_BYTES)
    }

    fn unstored_text(&self) -> Content {
        self.text.as_str().into()
    }

    async fn start_over(&mut self) -> bool {
        *self = Self::default();
        true
    }
}

fn check_size(what: &str, bytes: usize, limit: usize) -> Result<(), ProviderError> {
    if bytes <= limit {
        return Ok(());
    }
    let message = format!("the model's {what} is over the limit of {} MiB", limit >> 20);
    Err(ProviderError::new(FailureReason::Protocol, message))
}
