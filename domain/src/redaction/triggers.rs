//! Finds the words that make a line worth a rule's time.
//!
//! Nearly all text only ever meets this search. An automaton must finish one byte before it starts
//! the next, whereas looking up every three bytes in a table lets the processor overlap them.

use std::sync::LazyLock;

use super::rules::RULES;

const SLOT_BITS: u32 = 14;

/// The trigger words of all built-in rules.
pub(super) static TRIGGERS: LazyLock<Triggers> = LazyLock::new(Triggers::new);

pub(super) struct Triggers {
    /// Whether a word starts with three bytes that hash to this slot.
    is_used: Box<[bool; 1 << SLOT_BITS]>,
    /// Sorted by slot.
    words: Vec<Word>,
}

struct Word {
    slot: usize,
    text: &'static [u8],
    rule: usize,
}

impl Triggers {
    /// Where the first trigger in `text` starts.
    pub fn first_in(&self, text: &[u8]) -> Option<usize> {
        let mut at = 0;
        loop {
            at += text[at..].array_windows().position(|start| self.is_used[slot(start)])?;
            if self.rules_at(&text[at..]).next().is_some() {
                return Some(at);
            }
            at += 1;
        }
    }

    /// For each built-in rule, whether `text` has one of its triggers.
    pub fn rules_for(&self, mut text: &[u8]) -> [bool; RULES.len()] {
        let mut is_triggered = [false; RULES.len()];
        while let Some(at) = self.first_in(text) {
            self.rules_at(&text[at..]).for_each(|rule| is_triggered[rule] = true);
            text = &text[at + 1..];
        }
        is_triggered
    }

    fn new() -> Self {
        let mut is_used = Box::new([false; 1 << SLOT_BITS]);
        let mut words = Vec::new();
        for (rule, triggers) in RULES.iter().map(|rule| rule.triggers).enumerate() {
            for text in triggers.iter().map(|word| word.as_bytes()) {
                let slot = text.first_chunk().map_or(0, slot);
                is_used[slot] = true;
                words.push(Word { slot, text, rule });
            }
        }
        words.sort_by_key(|word| word.slot);
        Self { is_used, words }
    }

    /// The rules with a trigger that `text` starts with.
    fn rules_at(&self, text: &[u8]) -> impl Iterator<Item = usize> {
        let slot = text.first_chunk().map_or(0, slot);
        let starts_text = |word: &&Word| {
            text.get(..word.text.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.text))
        };
        self.words[self.words.partition_point(|word| word.slot < slot)..]
            .iter()
            .take_while(move |word| word.slot == slot)
            .filter(starts_text)
            .map(|word| word.rule)
    }
}

/// A hash that ignores letter case.
fn slot(&[a, b, c]: &[u8; 3]) -> usize {
    let folded = u32::from_le_bytes([a, b, c, 0]) | 0x0020_2020;
    (folded.wrapping_mul(0x9e37_79b1) >> (u32::BITS - SLOT_BITS)) as usize
}
