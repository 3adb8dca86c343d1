//! Judges from a command's screen whether it works or waits.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// Only the end of the text counts: what is further up has been answered, or is done.
const JUDGED_BYTES: usize = 4_096;
/// A full-screen program keeps its status line above an input box.
const STATUS_LINES: usize = 6;

/// What a running command seems to be doing. It is a guess from text, and never a proof.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activity {
    /// It shows progress.
    Busy,
    /// It shows a question or a prompt.
    AwaitingInput,
    /// It shows neither.
    Unknown,
}

impl Activity {
    pub(super) fn judge(text: &str) -> Self {
        let text = text.trim_end();
        let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(JUDGED_BYTES))..];
        let lines = tail.rsplit(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
        let last = lines.clone().next().unwrap_or_default();
        if matches(&QUESTION, last) {
            Self::AwaitingInput
        } else if lines.take(STATUS_LINES).any(|line| matches(&INTERRUPT_HINT, line)) {
            Self::Busy
        } else if matches(&PROMPT, last) {
            Self::AwaitingInput
        } else if matches(&PROGRESS, last) {
            Self::Busy
        } else {
            Self::Unknown
        }
    }
}

type Pattern = LazyLock<Option<Regex>>;

static QUESTION: Pattern = LazyLock::new(|| {
    compile(&[
        r"[\[(]y(es)?/no?\b[^ ]*[\])][ ?:]*$",
        r"\b(password|passphrase|username|login|enter|choose|select|choice)\b.*:$",
        r"\b(press|hit) (enter|return|any key)\b",
        r"\?( *[\[(][^\])]*[\])])?:?$",
    ])
});
static INTERRUPT_HINT: Pattern = LazyLock::new(|| compile(&[r"\b(esc|ctrl.c) to interrupt\b"]));
static PROMPT: Pattern = LazyLock::new(|| {
    compile(&[
        r"^(>+|[$#%❯›]|\(pdb\)|\(gdb\)|\(end\)|--more--.*|in \[\d+\]:)$",
        r"^[\w(\[].*\S[$#]$|^[\w=():-]+>$",
    ])
});
static PROGRESS: Pattern = LazyLock::new(|| {
    compile(&[
        r"^[\u{2801}-\u{28ff}]|\d ?%|\[[=#]+>?[ .-]*\]|\w(\.\.\.|…)$",
        r"^(building|compiling|downloading|installing|loading|running|thinking|working)\b",
    ])
});

fn compile(alternatives: &[&str]) -> Option<Regex> {
    Regex::new(&format!("(?i){}", alternatives.join("|"))).ok()
}

fn matches(pattern: &Pattern, line: &str) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_judged(activity: Activity, screens: &[&str]) {
        for screen in screens {
            assert_eq!(Activity::judge(screen), activity, "{screen:?}");
        }
    }

    #[test]
    fn a_question_or_a_prompt_on_the_last_line_awaits_input() {
        assert_judged(
            Activity::AwaitingInput,
            &[
                "Downloading 100%\r\nDo you want to continue? [Y/n] \r\n\r\n",
                "Continue connecting (yes/no/[fingerprint])? ",
                "[sudo] PASSWORD for ada: ",
                "Press any key to go on...",
                "Is this OK? (yes)",
                "Python 3.13\n>>> ",
                "ada@box:~/src$ ",
                "sqlite> ",
            ],
        );
    }

    #[test]
    fn progress_is_busy_even_above_an_input_box() {
        assert_judged(
            Activity::Busy,
            &[
                "Proceed? [y/N] y\n   Compiling serde v1.0.0",
                "Receiving objects:  42% (420/1000)",
                "⠙ bundling",
                "[====>    ] 4/9",
                "Working (3s, Esc to interrupt)\n\n> ",
            ],
        );
    }

    #[test]
    fn other_text_is_unknown() {
        let long = "🦀".repeat(5_000) + "a";
        assert_judged(Activity::Unknown, &["", " \n", "Password:\nok", "</html>", &long]);
    }
}
