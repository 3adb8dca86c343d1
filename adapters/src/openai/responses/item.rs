//! One output item of a response, as far as its events have told of it.

use serde_json::Value;

use super::event::text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Message,
    Reasoning,
    Call,
}

/// Where in an item some text belongs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Content,
    Summary(u64),
}

/// How an event names its item. Servers leave out either half, or give wrong ones.
#[derive(Clone, Copy, Default)]
pub(super) struct Address<'a> {
    pub(super) id: &'a str,
    pub(super) index: Option<u64>,
}

impl Kind {
    /// Other kinds come from tools that are never offered.
    pub(super) fn of(item: &Value) -> Option<Self> {
        match text(&item["type"]) {
            "message" => Some(Self::Message),
            "reasoning" => Some(Self::Reasoning),
            "function_call" => Some(Self::Call),
            _ => None,
        }
    }
}

pub(super) struct Item {
    pub(super) kind: Kind,
    pub(super) id: String,
    pub(super) index: Option<u64>,
    pub(super) stage: Stage,
    pub(super) first_shown: Option<Part>,
    pub(super) has_words: bool,
    pub(super) phase: Option<String>,
    /// Where a message ends in the text of the whole reply.
    pub(super) end: usize,
    pub(super) reasoning: Option<Value>,
    pub(super) call_id: String,
    pub(super) name: String,
    pub(super) arguments: String,
}

impl Item {
    pub(super) fn new(kind: Kind, Address { id, index }: Address<'_>) -> Self {
        Self {
            kind,
            id: id.to_owned(),
            index,
            stage: Stage::Open,
            first_shown: None,
            has_words: false,
            phase: None,
            end: 0,
            reasoning: None,
            call_id: String::new(),
            name: String::new(),
            arguments: String::new(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Open,
    Whole,
    CutShort,
}
