//! Finds the words that make a line worth a rule's time.
//!
//! Nearly all text only ever meets this search. An automaton must finish one byte before it starts
//! the next, whereas looking up every three bytes in a table lets the processor overlap them.

use std::num::NonZero;
use std::sync::LazyLock;

use super::rules::RULES;

const SLOT_BITS: u32 = 14;

/// The trigger words of all built-in rules.
pub(super) static TRIGGERS: LazyLock<Triggers> = LazyLock::new(Triggers::new);

pub(super) struct Triggers {
    /// The number, counted from 1, of the first word whose first three bytes hash to this slot.
    first_words: Box<[Option<NonZero<u8>>; 1 << SLOT_BITS]>,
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
            at += self.unused_blocks_len(&text[at..]);
            at += text[at..]
                .array_windows()
                .position(|start| self.first_words[slot(start)].is_some())?;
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
        let mut words = Vec::new();
        for (rule, triggers) in RULES.iter().map(|rule| rule.triggers).enumerate() {
            for text in triggers.iter().map(|word| word.as_bytes()) {
                let slot = text.first_chunk().map_or(0, slot);
                words.push(Word { slot, text, rule });
            }
        }
        words.sort_by_key(|word| word.slot);
        let mut first_words = Box::new([None; 1 << SLOT_BITS]);
        for (number, word) in (1..=u8::MAX).zip(&words) {
            first_words[word.slot] = first_words[word.slot].or(NonZero::new(number));
        }
        Self { first_words, words }
    }

    /// How many bytes can be passed over, eight to a branch.
    fn unused_blocks_len(&self, text: &[u8]) -> usize {
        let is_unused = |block: &&[u8; 11]| {
            let numbers = block
                .array_windows()
                .map(|&bytes| self.first_words[slot_of(u32::from_le_bytes(bytes))]);
            numbers.fold(0, |any, number| any | number.map_or(0, NonZero::get)) == 0
        };
        text.array_windows().step_by(8).take_while(is_unused).count() * 8
    }

    /// The rules with a trigger that `text` starts with.
    fn rules_at(&self, text: &[u8]) -> impl Iterator<Item = usize> {
        let slot = text.first_chunk().map_or(0, slot);
        let starts_text = |word: &&Word| {
            text.get(..word.text.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.text))
        };
        let first =
            self.first_words[slot].map_or(self.words.len(), |number| usize::from(number.get()) - 1);
        self.words[first..]
            .iter()
            .take_while(move |word| word.slot == slot)
            .filter(starts_text)
            .map(|word| word.rule)
    }
}

fn slot(&[a, b, c]: &[u8; 3]) -> usize {
    slot_of(u32::from_le_bytes([a, b, c, 0]))
}

/// A hash of the three low bytes that ignores letter case.
fn slot_of(bytes: u32) -> usize {
    let folded = (bytes & 0x00ff_ffff) | 0x0020_2020;
    (folded.wrapping_mul(0x9e37_79b1) >> (u32::BITS - SLOT_BITS)) as usize
}

#[test]
fn every_trigger_is_found_at_every_offset() {
    for (rule, word) in RULES
        .iter()
        .enumerate()
        .flat_map(|(index, rule)| rule.triggers.iter().map(move |word| (index, word)))
    {
        for offset in 0..20 {
            let text = format!("{:offset$}{}{:10}", "", word.to_uppercase(), "");
            assert!(TRIGGERS.rules_for(text.as_bytes())[rule], "{text:?}");
        }
    }
}
