//! The content blocks of one reply, as they arrive.

use std::ops::Range;

use serde::Deserialize;
use serde_json::{Value, json};
use turnkeep_ports::model::{ModelError, RawCall};

use super::replay::Slot;
use crate::shared::http::errors::protocol;
use crate::shared::lenient_json::LenientJson;
use crate::shared::streaming::events::{Channel, PendingEvents};
use crate::shared::streaming::reply_limits::{Budget, argument_text, cut_short};

/// What parts two blocks of text or of thinking that have another block between them.
const PARAGRAPH: &str = "\n\n";

#[derive(Default)]
pub(super) struct Blocks {
    pub(super) events: PendingEvents,
    /// Each with the index that the server gave it.
    blocks: Vec<(Option<u64>, Block)>,
    text_bytes: usize,
    has_shown_thinking: bool,
    budget: Budget,
}

enum Block {
    /// Its place in the reply's text, once it has any.
    Text {
        bytes: Option<Range<usize>>,
        starts_paragraph: bool,
    },
    Thinking {
        text: String,
        signature: String,
    },
    Redacted(Value),
    /// `input` counts only if no fragment follows.
    Call {
        call: RawCall,
        input: String,
    },
    /// Such as the use of a tool that the server runs itself.
    Unknown,
}

/// More of one block. Each type of delta has a field of its own.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Delta<'a> {
    #[serde(borrow)]
    text: LenientJson<'a>,
    #[serde(borrow)]
    thinking: LenientJson<'a>,
    #[serde(borrow)]
    signature: LenientJson<'a>,
    #[serde(borrow)]
    partial_json: LenientJson<'a>,
}

impl<'a> Delta<'a> {
    pub(super) fn of_text(text: LenientJson<'a>) -> Self {
        Self { text, ..Self::default() }
    }

    /// Its text, if it has nothing else.
    pub(super) fn only_text(&self) -> Option<&str> {
        let others = [&self.thinking, &self.signature, &self.partial_json];
        others.iter().all(|field| field.text().is_empty()).then(|| self.text.text())
    }
}

impl Blocks {
    pub(super) fn start(&mut self, index: Option<u64>, start: &Value) -> Result<(), ModelError> {
        self.budget.add_json(start)?;
        let field = |name: &str| start[name].as_str().unwrap_or_default();
        let block = match field("type") {
            // Citations split one sentence into several blocks.
            "text" => {
                let follows_text = matches!(self.blocks.last(), Some((_, Block::Text { .. })));
                Block::Text { bytes: None, starts_paragraph: self.text_bytes > 0 && !follows_text }
            }
            "thinking" => Block::Thinking { text: String::new(), signature: String::new() },
            "redacted_thinking" => Block::Redacted(start.clone()),
            "tool_use" => {
                self.budget.add_call()?;
                self.events.add_call_fragment();
                let input = Some(&start["input"]).filter(|input| **input != json!({}));
                let input = input.map(argument_text).unwrap_or_default().into_owned();
                Block::Call { call: RawCall::new(field("id"), field("name"), ""), input }
            }
            _ => Block::Unknown,
        };
        self.blocks.push((index, block));
        // A server that does not stream a block gives all of it here.
        self.add(index, &Delta::deserialize(start).unwrap_or_default())
    }

    pub(super) fn add(&mut self, index: Option<u64>, delta: &Delta<'_>) -> Result<(), ModelError> {
        let Some((_, block)) = self.blocks.iter_mut().rfind(|(other, _)| *other == index) else {
            return Err(protocol("the server sent more of a block that it never began"));
        };
        match block {
            Block::Text { bytes, starts_paragraph } if !delta.text.text().is_empty() => {
                if std::mem::take(starts_paragraph) {
                    self.events.add(Channel::Text, PARAGRAPH);
                    self.text_bytes += PARAGRAPH.len();
                }
                let start = bytes.as_ref().map_or(self.text_bytes, |bytes| bytes.start);
                self.events.add(Channel::Text, delta.text.text());
                self.text_bytes += delta.text.text().len();
                *bytes = Some(start..self.text_bytes);
            }
            Block::Thinking { text, signature } => {
                let (more, signed) = (delta.thinking.text(), delta.signature.text());
                self.budget.add_bytes(more.len() + signed.len())?;
                if !more.is_empty() {
                    if text.is_empty() && self.has_shown_thinking {
                        self.events.add(Channel::Reasoning, PARAGRAPH);
                    }
                    self.events.add(Channel::Reasoning, more);
                    self.has_shown_thinking = true;
                    text.push_str(more);
                }
                if !signed.is_empty() {
                    signed.clone_into(signature);
                }
            }
            Block::Call { call, .. } => {
                self.budget.add_bytes(delta.partial_json.text().len())?;
                self.events.add_call_fragment();
                call.arguments.push_str(delta.partial_json.text());
            }
            Block::Text { .. } | Block::Redacted(_) | Block::Unknown => {}
        }
        Ok(())
    }

    /// The reply's calls, and its blocks as they are to go back. `is_cut` if the last may be partial.
    pub(super) fn finish(self, is_cut: bool) -> (PendingEvents, Vec<RawCall>, Vec<Slot>) {
        let (mut calls, mut slots) = (Vec::new(), Vec::new());
        let count = self.blocks.len();
        for (place, (_, block)) in (1..).zip(self.blocks) {
            match block {
                Block::Text { bytes, .. } => slots.extend(bytes.map(Slot::Text)),
                Block::Thinking { text, signature } => slots.push(Slot::Thinking(
                    json!({ "type": "thinking", "thinking": text, "signature": signature }),
                )),
                Block::Redacted(block) => slots.push(Slot::Thinking(block)),
                Block::Call { mut call, input } => {
                    if call.arguments.is_empty() {
                        call.arguments = input;
                    }
                    calls.push(if is_cut && place == count { cut_short(call) } else { call });
                    slots.push(Slot::Call);
                }
                Block::Unknown => {}
            }
        }
        (self.events, calls, slots)
    }
}
