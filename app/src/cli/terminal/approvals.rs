//! How an approval is put to a person and their answer is read, in `run` and the REPL alike.

use std::ops::RangeInclusive;

use crate::{Approval, ApprovalKind, Choice, Question};

/// These have no width, or reorder their neighbours.
const INVISIBLE: [RangeInclusive<char>; 4] = [
    '\u{61c}'..='\u{61c}',
    '\u{200b}'..='\u{200f}',
    '\u{202a}'..='\u{202e}',
    '\u{2060}'..='\u{2069}',
];

/// Text that a person must be able to judge: nothing in it is hidden, dropped or reordered.
pub(in crate::cli) fn exact(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        if INVISIBLE.iter().any(|range| range.contains(&c))
            || (c.is_control() && !matches!(c, '\n' | '\t'))
        {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The start of a long text may have scrolled away, and padding can make sure that it has.
pub(in crate::cli) fn length_warning(detail: &str) -> Option<String> {
    const SURELY_VISIBLE: (usize, usize) = (6, 240);
    let (lines, chars) = (detail.lines().count(), detail.chars().count());
    let is_short =
        lines <= SURELY_VISIBLE.0 && chars + 7 * detail.matches('\t').count() <= SURELY_VISIBLE.1;
    let words: Vec<&str> = detail.split_whitespace().collect();
    let start: String = words.join(" ").chars().take(60).collect();
    (!is_short).then(|| {
        format!("Read all of it: {lines} lines, {chars} characters, beginning: {}", exact(&start))
    })
}

/// What to name when it is declined.
pub(in crate::cli) fn declined_subject(approval: &Approval) -> String {
    exact(if approval.kind == ApprovalKind::Command { &approval.detail } else { &approval.summary })
}

pub(in crate::cli) fn read_choice(typed: &str) -> Option<Choice> {
    match typed.to_lowercase().as_str() {
        "y" | "yes" => Some(Choice::Once),
        "s" | "session" => Some(Choice::Session),
        "n" | "no" => Some(Choice::Deny),
        _ => None,
    }
}

/// The option whose number was typed, or else the words themselves.
pub(in crate::cli) fn read_answer(question: &Question, typed: String) -> String {
    let place = typed.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    place.and_then(|place| question.options.get(place)).cloned().unwrap_or(typed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_cannot_hide_the_start_of_a_command() {
        assert_eq!(length_warning("ls -l"), None);
        for padding in ["\n".repeat(60), " ".repeat(2000), "\t".repeat(200)] {
            let warning = length_warning(&format!("rm notes;{padding}ls")).unwrap();
            assert!(warning.ends_with("beginning: rm notes; ls"), "{warning}");
        }
    }
}
