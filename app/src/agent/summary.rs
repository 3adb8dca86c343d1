//! Compaction: the model sums up the earlier turns.

use serde_json::Value;
use turnkeep_domain::limits::TURN_TEXT_BYTES;
use turnkeep_domain::output::shorten;
use turnkeep_ports::model::{ModelEvent, ModelRequest};
use turnkeep_ports::provider::{Conversation, Outcome, Report};
use turnkeep_ports::{Content, FailureReason, Message, ProviderError, Role};

use super::Agent;
use super::call::Sink;
use super::reply::is_overflow;

const ASK_FOR_SUMMARY: &str = "Write a short summary of our conversation so far. It will replace \
    the conversation, so keep every goal, decision, fact and open question that is needed to go on.";

const NOTHING_FITS: &str = "The earlier conversation was too long to summarize, and was left out.";

const SUMMED_RESULT_CHARS: usize = 1_200;
const SUMMARY_BYTES: usize = 1 << 20;

/// A rough rule that needs no tokenizer. Leaving a quarter of the window free covers its error.
const BYTES_PER_TOKEN: u64 = 4;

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

impl Agent {
    pub(super) async fn compact(
        &self,
        conversation: Conversation,
    ) -> Result<Outcome, ProviderError> {
        if !conversation.earlier_turns.is_empty() {
            for report in self.summarize(&conversation).await?.reports() {
                self.reporter.send(report).await;
            }
        }
        Ok(Outcome::Completed)
    }

    /// A summary of the earlier turns, less as many of the oldest as keep the request from fitting.
    pub(super) async fn summarize(
        &self,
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
            let request = self.request(conversation, turns.iter().flatten().chain([&ask]));
            if self.fits(&request) {
                let mut draft = Draft::default();
                match self.call(&request, &mut draft).await {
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

    /// Whether `request` leaves room for a reply in the configured window, if there is one.
    pub(super) fn fits(&self, request: &ModelRequest) -> bool {
        self.context_window.is_none_or(|window| {
            let messages =
                request.messages.iter().map(|message| in_words(message).content.text().len());
            let tools = request
                .tools
                .iter()
                .map(|tool| tool.description.len() + tool.parameters.to_string().len());
            let bytes: usize =
                messages.chain(tools).chain(request.instructions.as_ref().map(String::len)).sum();
            bytes as u64 / BYTES_PER_TOKEN <= window - window / 4
        })
    }
}

/// Cuts each tool result to its head and tail, and says whether any was longer.
pub(super) fn cut_results(messages: &mut [Message], chars: usize) -> bool {
    let mut was_cut = false;
    for message in messages.iter_mut().filter(|message| message.role == Role::Tool) {
        if message.content.text().chars().count() > chars {
            message.content = shorten(&message.content.text(), chars).into_owned().into();
            was_cut = true;
        }
    }
    was_cut
}

/// For a request that offers no tools, where some servers refuse a history that has calls.
pub(super) fn in_words(message: &Message) -> Message {
    let mut text = message.content.text().into_owned();
    for call in &message.calls {
        text += &format!("\n[called {} with {}]", call.name, Value::Object(call.arguments.clone()));
    }
    match message.role {
        Role::Assistant => Message::assistant(text),
        Role::Tool => Message::user(format!("[the call's result]\n{text}")),
        _ => Message::user(text),
    }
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
