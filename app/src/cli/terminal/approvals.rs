//! How an approval is put to a person and their answer is read, wherever it is shown.

use unicode_width::UnicodeWidthStr;

use super::exact::{exact, exact_line};
use crate::{Approval, ApprovalKind, Choice, Question};

/// So many rows of so many columns are on any screen, with the question below them.
const SURELY_VISIBLE: (usize, usize) = (6, 40);
/// How much of a longer text is said again below it.
const REPEATED_CHARS: usize = 120;

/// Words that decline, when a line begins with one.
const REFUSALS: [&str; 7] = ["n", "no", "nope", "nah", "don't", "don’t", "dont"];

/// What a line of a drawn approval is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::cli) enum Part {
    Summary,
    Folder,
    Detail,
    Added,
    Removed,
    Warning,
}

/// The lines that show `approval`, less its questions.
///
/// A model or an agent chose every part, so the command comes last, where no other can push it
/// off the screen.
pub(in crate::cli) fn draw(approval: &Approval) -> Vec<(Part, String)> {
    let asker = approval.task_id.as_ref().map(|task| format!("{task}: ")).unwrap_or_default();
    let mut lines = vec![(Part::Summary, asker + &exact_line(&approval.summary))];
    if approval.kind == ApprovalKind::Question {
        return lines;
    }
    let folder = approval.cwd.as_ref().map(|cwd| format!("in {}", exact_line(cwd.as_str())));
    lines.extend(folder.map(|folder| (Part::Folder, folder)));
    let mut detail = exact(&approval.detail);
    if approval.kind == ApprovalKind::Command {
        // To a shell, a tab can mean what spaces do not.
        detail = detail.replace('\t', "␉");
    }
    match approval.kind {
        ApprovalKind::FileChange => lines.extend(draw_diff(&approval.detail)),
        _ => lines.extend(detail.lines().map(|line| (Part::Detail, format!("  {line}")))),
    }
    lines.extend(length_warning(&approval.detail, &detail).map(|text| (Part::Warning, text)));
    lines
}

pub(in crate::cli) fn draw_diff(diff: &str) -> Vec<(Part, String)> {
    let part = |line: &str| match line.chars().next() {
        Some('+') => Part::Added,
        Some('-') => Part::Removed,
        _ => Part::Detail,
    };
    exact(diff).lines().map(|line| (part(line), format!("  {line}"))).collect()
}

/// A question, and then each of its options.
pub(in crate::cli) fn draw_question(question: &Question) -> (String, Vec<String>) {
    let option = |(number, option): (usize, &String)| format!("  {number}. {}", exact_line(option));
    (exact(&question.text), (1..).zip(&question.options).map(option).collect())
}

/// The start of `text`, on one line, which is enough to tell it again.
pub(in crate::cli) fn beginning(text: &str) -> String {
    let words: Vec<&str> = text.split_ascii_whitespace().take(REPEATED_CHARS).collect();
    exact(&words.join(" ").chars().take(REPEATED_CHARS).collect::<String>())
        .chars()
        .take(REPEATED_CHARS)
        .collect()
}

/// What to name when it is declined.
pub(in crate::cli) fn declined_subject(approval: &Approval) -> String {
    exact(if approval.kind == ApprovalKind::Command { &approval.detail } else { &approval.summary })
}

pub(in crate::cli) fn read_choice(typed: &str) -> Option<Choice> {
    match typed.to_lowercase().trim_end_matches(['.', '!']) {
        "y" | "yes" => Some(Choice::Once),
        "s" | "session" => Some(Choice::Session),
        word => REFUSALS.contains(&word).then_some(Choice::Deny),
    }
}

/// Whether `typed` declines and says more, as in "no, use make clean". The model should hear it.
pub(in crate::cli) fn is_refusal_with_words(typed: &str) -> bool {
    let ends_word = |c: char| c.is_whitespace() || ",.;:!—，。".contains(c);
    typed.split_once(ends_word).is_some_and(|(first, rest)| {
        read_choice(first) == Some(Choice::Deny) && rest.contains(char::is_alphanumeric)
    })
}

/// The option whose number was typed, or else the words themselves.
pub(in crate::cli) fn read_answer(question: &Question, typed: String) -> String {
    let place = typed.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    place.and_then(|place| question.options.get(place)).cloned().unwrap_or(typed)
}

/// The start of a long text may have scrolled away.
fn length_warning(detail: &str, shown: &str) -> Option<String> {
    let (most_rows, columns) = SURELY_VISIBLE;
    let rows_of = |line: &str| (line.width() + 7 * line.matches('\t').count()).div_ceil(columns);
    (shown.lines().map(|line| rows_of(line).max(1)).sum::<usize>() > most_rows).then(|| {
        let (lines, chars) = (detail.lines().count(), detail.chars().count());
        let start = beginning(detail);
        format!("Read all of it: {lines} lines, {chars} characters, beginning: {start}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_start_of_a_long_command_is_said_again_below_it() {
        let warning = |command: &str| length_warning(command, &exact(command));
        assert_eq!(warning("ls -l"), None);
        for padding in ["#\n".repeat(60), "語".repeat(150), "\u{feff}".repeat(100)] {
            let warning = warning(&format!("rm notes;{padding}ls")).unwrap();
            assert!(warning.contains("beginning: rm notes;") && warning.len() < 500, "{warning}");
        }
    }

    #[test]
    fn a_refusal_may_come_with_words() {
        for typed in ["no, use make clean", "No. Ask first", "n use rm -i", "don't delete it"] {
            assert!(is_refusal_with_words(typed), "{typed}");
        }
        for typed in ["no", "No!", "no...", "note this", "now run it", "yes, no problem"] {
            assert!(!is_refusal_with_words(typed), "{typed}");
        }
    }
}
