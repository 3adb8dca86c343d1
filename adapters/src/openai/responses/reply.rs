//! Folds the events of one response, and judges whether the reply was whole.

use reqwest::header::HeaderMap;
use serde_json::Value;
use turnkeep_ports::model::{ModelError, ModelEvent};
use turnkeep_ports::{FailureReason, ProviderError};

use super::event::{self, Event, text};
use super::item::{Address, Kind, Part};
use super::items::Items;
use crate::openai::ending;
use crate::shared::api_error::ErrorBody;
use crate::shared::http::errors;
use crate::shared::lenient_json::LenientJson;
use crate::shared::streaming::answer::{self, Fold, not_json, parse, tree};
use crate::shared::streaming::events::Finish;
use crate::shared::streaming::frames::Frame;

#[derive(Default)]
pub(super) struct Reply {
    headers: HeaderMap,
    pub(super) may_be_empty: bool,
    items: Items,
    finish: Option<Finish>,
}

impl Fold for Reply {
    fn read(&mut self, frame: Frame<'_>) -> Result<(), ModelError> {
        match frame {
            // Gateways add this marker even to a stream that broke off upstream.
            Frame::Done if !self.items.have_all_ended() => Err(answer::cut(None)),
            Frame::Done => self.end("completed", &Value::Null),
            Frame::Error(data) => Err(self.failure(&ErrorBody::from_event(data))),
            Frame::Event(json) => self.read_event(json, &parse(json).map_err(not_json)?),
            Frame::Leftover(json) => parse(json).map_or(Ok(()), |it| self.read_event(json, &it)),
            Frame::Document(json) => {
                answer::document(json)?.map_or(Ok(()), |it| self.read_document(&it))
            }
        }
    }

    fn take_events(&mut self) -> Vec<ModelEvent> {
        self.items.events.take()
    }

    fn is_done(&self) -> bool {
        self.finish.is_some()
    }

    fn conclude(self, broken: Option<ModelError>) -> Result<Vec<ModelEvent>, ModelError> {
        let finish = self.finish.ok_or_else(|| answer::cut(broken))?;
        let (events, calls, replay) = self.items.finish(&finish);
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
        let (items, delta) = (&mut self.items, event.delta.text());
        let address = Address { id: event.item_id.text(), index: event.output_index.count() };
        match event.kind.text().trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => {
                items.add_text(Kind::Message, address, Part::Content, delta)
            }
            "reasoning_text.delta" | "reasoning.delta" => {
                items.add_text(Kind::Reasoning, address, Part::Content, delta)
            }
            "reasoning_summary_text.delta" => {
                let part = Part::Summary(event.summary_index.count().unwrap_or(0));
                items.add_text(Kind::Reasoning, address, part, delta)
            }
            "function_call_arguments.delta" => items.add_arguments(address, delta),
            "function_call_arguments.done" => items.end_arguments(address, &event.arguments),
            "output_item.added" => items.start(address.index, &event.item),
            "output_item.done" => items.end(address.index, &event.item),
            "completed" | "done" => self.end(text(&event.response["status"]), &event.response),
            status @ ("incomplete" | "failed" | "cancelled") => self.end(status, &event.response),
            "error" => Err(self.failure(&ErrorBody::from_event(json))),
            "" => match ErrorBody::from_json(&tree(json)) {
                error_body if error_body.is_empty() => Ok(()),
                error_body => Err(self.failure(&error_body)),
            },
            _ => Ok(()),
        }
    }

    fn read_document(&mut self, document: &Value) -> Result<(), ModelError> {
        if document["object"] == "response" || document["output"].is_array() {
            self.end(text(&document["status"]), document)
        } else {
            Err(errors::not_a_completion(document, &self.headers))
        }
    }

    fn end(&mut self, status: &str, response: &Value) -> Result<(), ModelError> {
        self.items.events.count(event::usage(&response["usage"]));
        let error_body = ErrorBody::from_json(&response["error"]);
        let reason = text(&response["incomplete_details"]["reason"]);
        if !error_body.is_empty() {
            return Err(self.failure(&error_body));
        }
        let finish = match (status, ending::read(reason, self.items.events.has_answer())?) {
            ("completed" | "", finish) => finish.unwrap_or(Finish::Stop),
            ("incomplete", None) | (_, Some(Finish::Length)) => Finish::Length,
            (_, None) => return Err(self.failure(&ErrorBody::from_code(status))),
            (_, Some(_)) => {
                let message = format!("the reply ended unfinished ({reason})");
                return Err(ProviderError::new(FailureReason::StreamCut, message).into());
            }
        };
        self.finish = Some(finish);
        self.items.merge_list(response["output"].as_array().map(Vec::as_slice).unwrap_or_default())
    }

    fn failure(&self, error_body: &ErrorBody) -> ModelError {
        errors::in_stream(error_body, &self.headers)
    }
}
