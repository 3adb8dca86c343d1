//! Folds the events of one message, and judges whether the reply was whole.

use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::Value;
use turnkeep_ports::FailureReason::{ContentFilter, ContextOverflow, ServerError};
use turnkeep_ports::model::{ModelError, ModelEvent};
use turnkeep_ports::{ProviderError, Usage};

use super::blocks::{Blocks, Delta};
use super::replay::Replay;
use crate::shared::api_error::ErrorBody;
use crate::shared::http::errors;
use crate::shared::lenient_json::LenientJson;
use crate::shared::streaming::answer::{self, Fold, not_json, parse, tree};
use crate::shared::streaming::events::Finish;
use crate::shared::streaming::frames::Frame;
use crate::shared::streaming::template::Template;

/// The most that is shown of a word from the server.
const SHOWN_CHARS: usize = 60;

#[derive(Default)]
pub(super) struct Reply {
    headers: HeaderMap,
    pub(super) may_be_empty: bool,
    /// Whether the request left out the thinking of earlier replies.
    pub(super) drops_earlier_thinking: bool,
    blocks: Blocks,
    /// With the index of the block that it adds to.
    template: Option<(Option<u64>, Template)>,
    tokens: Tokens,
    finish: Option<Finish>,
    is_done: bool,
}

/// What is read of every event. All but deltas are rare, and are read again in full.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(rename = "type", borrow)]
    kind: LenientJson<'a>,
    #[serde(borrow)]
    index: LenientJson<'a>,
    #[serde(borrow)]
    delta: LenientJson<'a, Delta<'a>>,
}

/// The server's counts so far. Its `input_tokens` leaves out what the cache read or stored.
#[derive(Default)]
struct Tokens {
    uncached: u64,
    cache_read: u64,
    cache_written: u64,
    output: u64,
    thinking: u64,
}

impl Fold for Reply {
    fn read(&mut self, frame: Frame<'_>) -> Result<(), ModelError> {
        match frame {
            // Gateways add this marker even to a stream that broke off upstream.
            Frame::Done => Err(answer::cut(None)),
            Frame::Error(data) => Err(self.failure(&ErrorBody::from_event(data))),
            Frame::Event(json) => {
                match self.template.as_ref().and_then(|(index, it)| Some((*index, it.fill(json)?)))
                {
                    Some((index, text)) => self.blocks.add(index, &Delta::of_text(text)),
                    None => self.read_event(json, &parse(json).map_err(not_json)?),
                }
            }
            Frame::Leftover(json) => parse(json).map_or(Ok(()), |it| self.read_event(json, &it)),
            Frame::Document(json) => {
                answer::document(json)?.map_or(Ok(()), |it| self.read_whole(&it))
            }
        }
    }

    fn take_events(&mut self) -> Vec<ModelEvent> {
        self.blocks.events.take()
    }

    fn is_done(&self) -> bool {
        self.is_done
    }

    fn conclude(self, broken: Option<ModelError>) -> Result<Vec<ModelEvent>, ModelError> {
        if !self.is_done {
            return Err(answer::cut(broken));
        }
        let finish = self.finish.unwrap_or(Finish::Stop);
        let (events, calls, slots) = self.blocks.finish(finish == Finish::Length);
        let replay = Replay::new(slots, self.drops_earlier_thinking).into_fields();
        events.close(finish, calls, replay, self.may_be_empty)
    }
}

impl Reply {
    /// The response's `headers` say whether an error in its body is worth a retry.
    pub(super) fn new(headers: HeaderMap) -> Self {
        Self { headers, ..Self::default() }
    }

    fn read_event(
        &mut self,
        json: &str,
        frame: &LenientJson<'_, Event<'_>>,
    ) -> Result<(), ModelError> {
        let Some(event) = frame.object() else { return Ok(()) };
        let index = event.index.count();
        match (event.kind.text(), event.delta.object()) {
            ("content_block_delta", Some(delta)) => {
                if let Some(template) = template(json, delta) {
                    self.template = Some((index, template));
                }
                self.blocks.add(index, delta)?;
            }
            ("content_block_start", _) => self.blocks.start(index, &tree(json)["content_block"])?,
            ("message_start", _) => self.count(&tree(json)["message"]["usage"]),
            ("message_delta", _) => {
                let event = tree(json);
                self.count(&event["usage"]);
                self.stop(&event["delta"])?;
            }
            ("message_stop", _) => self.is_done = true,
            // llama.cpp's errors have no type.
            (kind @ ("error" | ""), _) => {
                let error_body = ErrorBody::from_json(&tree(json));
                if kind == "error" || !error_body.is_empty() {
                    return Err(self.failure(&error_body));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn read_whole(&mut self, message: &Value) -> Result<(), ModelError> {
        let Some(blocks) = message["content"].as_array() else {
            return Err(errors::not_a_completion(message, &self.headers));
        };
        self.count(&message["usage"]);
        blocks.iter().try_for_each(|block| self.blocks.start(None, block))?;
        self.is_done = true;
        self.stop(message)
    }

    /// Each count is a running total, and an event may leave out those that have not changed.
    fn count(&mut self, counts: &Value) {
        let Tokens { uncached, cache_read, cache_written, output, thinking } = &mut self.tokens;
        for (total, latest) in [
            (&mut *uncached, &counts["input_tokens"]),
            (&mut *cache_read, &counts["cache_read_input_tokens"]),
            (&mut *cache_written, &counts["cache_creation_input_tokens"]),
            (&mut *output, &counts["output_tokens"]),
            (&mut *thinking, &counts["output_tokens_details"]["thinking_tokens"]),
        ] {
            *total = latest.as_u64().unwrap_or(*total);
        }
        let input = uncached.saturating_add(*cache_read).saturating_add(*cache_written);
        let mut usage = Usage::new(input, *output);
        (usage.cached_input_tokens, usage.reasoning_tokens) = (*cache_read, *thinking);
        self.blocks.events.count(usage);
    }

    fn stop(&mut self, ending: &Value) -> Result<(), ModelError> {
        let Some(word) = ending["stop_reason"].as_str() else { return Ok(()) };
        let failure = |reason, what: &str, detail: &str| {
            Err(ProviderError::new(reason, format!("{what} ({})", shown(detail))).into())
        };
        self.finish = Some(match word {
            "end_turn" | "stop_sequence" | "tool_use" => Finish::Stop,
            "max_tokens" => Finish::Length,
            // The request fitted, and the reply filled what was left.
            "model_context_window_exceeded" if self.blocks.events.has_answer() => Finish::Length,
            "model_context_window_exceeded" => {
                return failure(ContextOverflow, "the context has no room for a reply", word);
            }
            "refusal" => {
                let category = ending["stop_details"]["category"].as_str();
                let detail = category.map_or(word.to_owned(), |it| format!("{word}: {it}"));
                return failure(ContentFilter, "a content filter stopped the reply", &detail);
            }
            "schema_enforcement_failed" => {
                return failure(ServerError, "the reply did not keep to its schema", word);
            }
            // This includes `pause_turn`, which only the server's own tools cause.
            _ => Finish::Unknown(shown(word)),
        });
        Ok(())
    }

    fn failure(&self, error_body: &ErrorBody) -> ModelError {
        errors::in_stream(error_body, &self.headers)
    }
}

/// The server pads an event with spaces before its closing brace.
fn template(json: &str, delta: &Delta<'_>) -> Option<Template> {
    let open = json.strip_suffix('}')?;
    let padding = &open[open.trim_end_matches(' ').len()..];
    Template::of(json, delta.only_text()?, padding, |it| it == ' ')
}

fn shown(word: &str) -> String {
    word.chars().filter(|c| !c.is_control()).take(SHOWN_CHARS).collect()
}

#[test]
fn events_with_other_padding_share_a_template() {
    let padded = |it| format!(r#"{{"delta":{{"text":"a"}}{it}}}"#);
    let first = padded("   ");
    let event: Event<'_> = serde_json::from_str(&first).unwrap();
    let template = template(&first, event.delta.object().unwrap()).unwrap();
    let fits = |padding| template.fill(&padded(padding)).is_some();
    assert_eq!(["", " ", r#","index":1 "#].map(fits), [true, true, false]);
}
