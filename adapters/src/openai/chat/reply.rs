//! Folds the frames of one answer into events, and judges whether the reply was whole.

use reqwest::header::HeaderMap;
use serde_json::Value;
use turnkeep_ports::model::{ModelError, ModelEvent, Repeat};
use turnkeep_ports::{FailureReason, ProviderError, Usage};

use super::chunk::{Choice, Chunk, Delta, Part};
use super::template::Template;
use crate::openai::errors::{self, Complaint};
use crate::openai::frames::Frame;
use crate::openai::loose::Loose;

#[derive(Default)]
pub(super) struct Reply {
    headers: HeaderMap,
    events: Vec<ModelEvent>,
    usage: Option<Usage>,
    template: Option<Template>,
    progress: Progress,
    finish: Option<Finish>,
    /// Output followed a finish reason, so this server's finish reasons prove little.
    finishes_early: bool,
    has_answer: bool,
    has_reasoning: bool,
}

impl Reply {
    /// The response's `headers` say whether an error in its body is worth a retry.
    pub(super) fn new(headers: HeaderMap) -> Self {
        Self { headers, ..Self::default() }
    }

    pub(super) fn read(&mut self, frame: Frame<'_>) -> Result<(), ModelError> {
        if self.is_done() {
            return Ok(());
        }
        self.progress = Progress::Reading;
        match frame {
            Frame::Done => self.progress = Progress::Done,
            Frame::Error(data) => return Err(self.failure(&Complaint::from_event(data))),
            Frame::Event(json) => match self.template.as_ref().and_then(|known| known.fill(json)) {
                Some(content) => self.add(Channel::Text, content.text()),
                None => self.read_event(json, &parse(json).map_err(not_json)?)?,
            },
            Frame::Leftover(json) => match parse(json) {
                Ok(chunk) => self.read_event(json, &chunk)?,
                Err(_) => self.progress = Progress::CutInFrame,
            },
            Frame::Document(json) => match parse(json) {
                Ok(chunk) => self.read_document(json, &chunk)?,
                Err(error) if error.is_eof() => self.progress = Progress::CutInFrame,
                Err(error) => return Err(not_json(error)),
            },
        }
        Ok(())
    }

    /// The events since the last call, with neighbouring deltas joined.
    pub(super) fn take_events(&mut self) -> Vec<ModelEvent> {
        self.events.extend(self.usage.take().map(ModelEvent::Usage));
        std::mem::take(&mut self.events)
    }

    pub(super) fn has_begun(&self) -> bool {
        self.progress != Progress::Waiting
    }

    /// Whether the server said that nothing follows.
    pub(super) fn is_done(&self) -> bool {
        self.progress == Progress::Done
    }

    /// Judges the reply, and gives its last event. `broken` is the fault that ended the body.
    pub(super) fn conclude(
        self,
        broken: Option<ModelError>,
    ) -> Result<Option<ModelEvent>, ModelError> {
        let ended_cleanly = broken.is_none() && self.progress != Progress::CutInFrame;
        let finished = self.finish.is_some() && (ended_cleanly || !self.finishes_early);
        if !finished && !self.is_done() {
            let cut = ProviderError::new(FailureReason::StreamCut, "the reply ended unfinished");
            return Err(broken.unwrap_or(cut.into()));
        }
        let empty = |message: &str| ProviderError::new(FailureReason::ServerError, message);
        match self.finish {
            Some(Finish::Length) if self.has_answer || self.has_reasoning => {
                Ok(Some(ModelEvent::Truncated))
            }
            Some(Finish::Length) => {
                let error = empty("the model reached its output limit with an empty reply");
                Err(ModelError::new(error, Repeat::Never))
            }
            _ if self.has_answer => Ok(None),
            _ => Err(empty("the model's reply was empty").into()),
        }
    }

    fn read_event(&mut self, json: &str, frame: &Loose<'_, Chunk<'_>>) -> Result<(), ModelError> {
        let Some(chunk) = frame.object() else { return Ok(()) };
        if matches!((&chunk.choices, &chunk.error), (Loose::Absent, None)) {
            let flat = tree(json);
            let has_code_and_message = !flat["code"].is_null() && flat["message"].is_string();
            if flat["object"] == "error" || flat["type"] == "error" || has_code_and_message {
                return Err(self.failure(&Complaint::from_json(&flat)));
            }
        }
        if let Some(template) = Template::of(json, chunk) {
            self.template = Some(template);
        }
        self.read_chunk(chunk)
    }

    fn read_document(&mut self, json: &str, body: &Loose<'_, Chunk<'_>>) -> Result<(), ModelError> {
        let Some(chunk) = body.object().filter(|chunk| !matches!(chunk.choices, Loose::Absent))
        else {
            let complaint = Complaint::from_json(&tree(json));
            return Err(if complaint.is_empty() {
                errors::protocol("the answer is JSON but not a completion; check the base URL")
            } else {
                errors::in_document(&complaint, &self.headers)
            });
        };
        self.progress = Progress::Done;
        self.read_chunk(chunk)
    }

    fn read_chunk(&mut self, chunk: &Chunk<'_>) -> Result<(), ModelError> {
        if let Some(usage) = chunk.usage.object().and_then(|counts| counts.usage()) {
            self.usage = Some(usage);
        }
        let choice = chunk.choices.object();
        if let Some(delta) = choice.and_then(|choice| self.delta_of(choice)) {
            self.read_delta(delta);
        }
        let reported = chunk.error.iter().chain(choice.and_then(|choice| choice.error.as_ref()));
        if let Some(complaint) = reported.map(Complaint::from_json).find(|it| !it.is_empty()) {
            return Err(self.failure(&complaint));
        }
        choice.map_or(Ok(()), |choice| self.read_finish(choice))
    }

    /// A document has its text in `message`. In a stream, a `message` after deltas repeats them.
    fn delta_of<'c, 'a>(&self, choice: &'c Choice<'a>) -> Option<&'c Delta<'a>> {
        let whole = choice.message.object().filter(|_| !self.has_answer);
        let delta = choice.delta.object();
        if self.is_done() { whole.or(delta) } else { delta.or(whole) }
    }

    fn read_delta(&mut self, delta: &Delta<'_>) {
        // Servers that send both fields put the same text in each.
        match delta.reasoning_content.text() {
            "" => self.add(Channel::Reasoning, delta.reasoning.text()),
            text => self.add(Channel::Reasoning, text),
        }
        self.read_content(Channel::Text, &delta.content);
        self.add(Channel::Text, delta.refusal.text());
        if delta.tool_calls.object().is_some() {
            self.has_answer = true;
            self.reopen();
            if self.events.last() != Some(&ModelEvent::ToolCallFragment) {
                self.events.push(ModelEvent::ToolCallFragment);
            }
        }
    }

    fn read_content(&mut self, channel: Channel, content: &Loose<'_, Part<'_>>) {
        for item in content.items() {
            match item {
                Loose::Object(part) => {
                    let is_thought = matches!(part.kind.text(), "thinking" | "reasoning");
                    self.read_content(Channel::Reasoning, &part.thinking);
                    self.add(
                        if is_thought { Channel::Reasoning } else { channel },
                        part.text.text(),
                    );
                }
                Loose::Count(digits) => self.add(channel, &digits.to_string()),
                other => self.add(channel, other.text()),
            }
        }
    }

    fn add(&mut self, channel: Channel, text: &str) {
        if text.is_empty() {
            return;
        }
        self.reopen();
        self.has_answer |= channel == Channel::Text;
        self.has_reasoning |= channel == Channel::Reasoning;
        match (channel, self.events.last_mut()) {
            (Channel::Text, Some(ModelEvent::Text(last)))
            | (Channel::Reasoning, Some(ModelEvent::Reasoning(last))) => last.push_str(text),
            (Channel::Text, _) => self.events.push(ModelEvent::Text(text.to_owned())),
            (Channel::Reasoning, _) => self.events.push(ModelEvent::Reasoning(text.to_owned())),
        }
    }

    /// More output takes back an earlier finish reason.
    fn reopen(&mut self) {
        self.finishes_early |= self.finish.take().is_some();
    }

    fn read_finish(&mut self, choice: &Choice<'_>) -> Result<(), ModelError> {
        for reason in [choice.native_finish_reason.text(), choice.finish_reason.text()] {
            match reason.to_ascii_lowercase().as_str() {
                "" => {}
                "length" | "max_tokens" | "model_length" => self.finish = Some(Finish::Length),
                "content_filter" | "safety" | "prohibited_content" => {
                    let message = format!("a content filter stopped the reply ({reason})");
                    return Err(ProviderError::new(FailureReason::ContentFilter, message).into());
                }
                word if word.contains("error") || word.starts_with("malformed") => {
                    return Err(self.failure(&Complaint::from_code(reason)));
                }
                _ => self.finish = self.finish.or(Some(Finish::Stop)),
            }
        }
        Ok(())
    }

    fn failure(&self, complaint: &Complaint) -> ModelError {
        errors::in_stream(complaint, &self.headers)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Progress {
    #[default]
    Waiting,
    Reading,
    CutInFrame,
    Done,
}

#[derive(Clone, Copy)]
enum Finish {
    Stop,
    Length,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Channel {
    Text,
    Reasoning,
}

fn parse(json: &str) -> serde_json::Result<Loose<'_, Chunk<'_>>> {
    serde_json::from_str(json)
}

/// The slow, general reading, for frames that may be errors.
fn tree(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

/// No type is ever wrong for a `Loose`, so the parser's message quotes no value.
fn not_json(error: serde_json::Error) -> ModelError {
    errors::protocol(format!("the server sent malformed JSON: {error}"))
}
