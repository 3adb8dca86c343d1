//! Folds the frames of one answer into events, and judges whether the reply was whole.

use reqwest::header::HeaderMap;
use turnkeep_ports::model::{ModelError, ModelEvent};

use super::calls::{Calls, Fragment};
use super::chunk::{Choice, Chunk, Delta, Part};
use super::replay::Replay;
use crate::openai::ending;
use crate::shared::api_error::ErrorBody;
use crate::shared::http::errors;
use crate::shared::lenient_json::LenientJson;
use crate::shared::streaming::answer::{self, Fold, not_json, parse, tree};
use crate::shared::streaming::events::{Channel, Finish, PendingEvents};
use crate::shared::streaming::frames::Frame;
use crate::shared::streaming::reply_limits::Budget;
use crate::shared::streaming::template::Template;

#[derive(Default)]
pub(super) struct Reply {
    headers: HeaderMap,
    follows_a_result: bool,
    pub(super) may_be_empty: bool,
    events: PendingEvents,
    calls: Calls,
    replay: Replay,
    pub(super) budget: Budget,
    template: Option<Template>,
    progress: Progress,
    finish: Option<Finish>,
    /// Output followed a finish reason, so this server's finish reasons prove little.
    finishes_early: bool,
}

impl Fold for Reply {
    fn read(&mut self, frame: Frame<'_>) -> Result<(), ModelError> {
        match frame {
            Frame::Done => self.progress = Progress::Done,
            Frame::Error(data) => return Err(self.failure(&ErrorBody::from_event(data))),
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

    fn take_events(&mut self) -> Vec<ModelEvent> {
        self.events.take()
    }

    fn is_done(&self) -> bool {
        self.progress == Progress::Done
    }

    fn conclude(self, broken: Option<ModelError>) -> Result<Vec<ModelEvent>, ModelError> {
        let ended_cleanly = broken.is_none() && self.progress != Progress::CutInFrame;
        // Nothing is run on the word of a finish reason alone: it may have come early.
        let is_finish_enough = !self.finishes_early && self.calls.is_empty();
        let finished = self.finish.is_some() && (ended_cleanly || is_finish_enough);
        if !finished && !self.is_done() {
            return Err(answer::cut(broken));
        }
        let finish = self.finish.unwrap_or(Finish::Stop);
        let (calls, extras) = self.calls.finish(&finish);
        self.events.close(
            finish,
            calls,
            self.replay.into_fields(extras, self.follows_a_result),
            self.may_be_empty,
        )
    }
}

impl Reply {
    /// The response's `headers` say whether an error in its body is worth a retry.
    pub(super) fn new(headers: HeaderMap, follows_a_result: bool) -> Self {
        Self { headers, follows_a_result, ..Self::default() }
    }

    fn read_event(
        &mut self,
        json: &str,
        frame: &LenientJson<'_, Chunk<'_>>,
    ) -> Result<(), ModelError> {
        let Some(chunk) = frame.object() else { return Ok(()) };
        if matches!((&chunk.choices, &chunk.error), (LenientJson::Absent, None)) {
            let flat = tree(json);
            let has_code_and_message = !flat["code"].is_null() && flat["message"].is_string();
            if flat["object"] == "error" || flat["type"] == "error" || has_code_and_message {
                return Err(self.failure(&ErrorBody::from_json(&flat)));
            }
        }
        if let Some(template) = chunk.template(json) {
            self.template = Some(template);
        }
        self.read_chunk(chunk)
    }

    fn read_document(
        &mut self,
        json: &str,
        body: &LenientJson<'_, Chunk<'_>>,
    ) -> Result<(), ModelError> {
        let Some(chunk) =
            body.object().filter(|chunk| !matches!(chunk.choices, LenientJson::Absent))
        else {
            return Err(errors::not_a_completion(&tree(json), &self.headers));
        };
        self.progress = Progress::Done;
        self.read_chunk(chunk)
    }

    fn read_chunk(&mut self, chunk: &Chunk<'_>) -> Result<(), ModelError> {
        if let Some(counts) = chunk.usage.object() {
            self.events.count(counts.usage());
        }
        let choice = chunk.choices.object();
        if let Some(choice) = choice {
            self.read_choice(choice)?;
        }
        let reported = chunk.error.iter().chain(choice.and_then(|choice| choice.error.as_ref()));
        if let Some(error_body) = reported.map(ErrorBody::from_json).find(|it| !it.is_empty()) {
            return Err(self.failure(&error_body));
        }
        choice.map_or(Ok(()), |choice| self.read_finish(choice))
    }

    /// A document has its text in `message`. In a stream, a `message` after deltas repeats them.
    fn read_choice(&mut self, choice: &Choice<'_>) -> Result<(), ModelError> {
        let whole = choice.message.object().filter(|_| !self.events.has_answer());
        let (delta, is_whole) = match (whole, choice.delta.object()) {
            (Some(whole), delta) if self.is_done() || delta.is_none() => (whole, true),
            (_, Some(delta)) => (delta, false),
            (_, None) => return Ok(()),
        };
        self.read_text(delta);
        for fragment in delta.tool_calls.objects().filter_map(Fragment::of) {
            self.reopen();
            self.events.add_call_fragment();
            let add = if is_whole { Calls::start } else { Calls::add };
            add(&mut self.calls, &fragment, &mut self.budget)?;
        }
        self.replay.read(delta, &mut self.budget)
    }

    fn read_text(&mut self, delta: &Delta<'_>) {
        // Servers that send both fields put the same text in each.
        match delta.reasoning_content.text() {
            "" => self.add(Channel::Reasoning, delta.reasoning.text()),
            text => self.add(Channel::Reasoning, text),
        }
        self.read_content(Channel::Text, &delta.content);
        self.add(Channel::Text, delta.refusal.text());
    }

    fn read_content(&mut self, channel: Channel, content: &LenientJson<'_, Part<'_>>) {
        for item in content.items() {
            match item {
                LenientJson::Object(part) => {
                    let is_thought = matches!(part.kind.text(), "thinking" | "reasoning");
                    self.read_content(Channel::Reasoning, &part.thinking);
                    self.add(
                        if is_thought { Channel::Reasoning } else { channel },
                        part.text.text(),
                    );
                }
                LenientJson::Count(digits) => self.add(channel, &digits.to_string()),
                other => self.add(channel, other.text()),
            }
        }
    }

    fn add(&mut self, channel: Channel, text: &str) {
        if !text.is_empty() {
            self.reopen();
            self.events.add(channel, text);
        }
    }

    /// More output takes back an earlier finish reason.
    fn reopen(&mut self) {
        self.finishes_early |= self.finish.take().is_some();
    }

    fn read_finish(&mut self, choice: &Choice<'_>) -> Result<(), ModelError> {
        for word in [choice.native_finish_reason.text(), choice.finish_reason.text()] {
            if !word.is_empty() {
                let finish = ending::read(word, self.events.has_answer())?;
                self.finish = self.finish.take().max(finish);
            }
        }
        Ok(())
    }

    fn failure(&self, error_body: &ErrorBody) -> ModelError {
        errors::in_stream(error_body, &self.headers)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Progress {
    #[default]
    Reading,
    CutInFrame,
    Done,
}
