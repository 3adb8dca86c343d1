//! All output goes through here, so that no stored or streamed text can control the terminal.

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use super::problem::{Exit, Problem};

/// Standard output, gathered so that what is ready together is written together.
pub(super) struct Stdout {
    pending: String,
    is_terminal: bool,
}

impl Stdout {
    pub fn new() -> Self {
        Self { pending: String::new(), is_terminal: io::stdout().is_terminal() }
    }

    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    pub fn text(&mut self, text: &str) {
        // A carriage return is harmless in a file, but can hide a line on a screen.
        push_inert(&mut self.pending, text, !self.is_terminal);
    }

    pub fn line(&mut self, text: &str) {
        self.text(text);
        self.pending.push('\n');
    }

    pub fn json_line(&mut self, value: &impl Serialize) -> Result<(), Problem> {
        let json = serde_json::to_string(value)
            .map_err(|error| Problem::io("cannot write JSON", &error.into()))?;
        for c in json.chars() {
            // JSON itself escapes only the controls below the space.
            if c.is_control() {
                let _ = write!(self.pending, "\\u{:04x}", u32::from(c));
            } else {
                self.pending.push(c);
            }
        }
        self.pending.push('\n');
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<(), Problem> {
        Self::write_aside(std::mem::take(&mut self.pending)).await
    }

    /// Writes on another thread, so that a slow reader holds up neither the host nor Ctrl-C.
    pub async fn write_aside(text: String) -> Result<(), Problem> {
        if text.is_empty() {
            return Ok(());
        }
        let written = tokio::task::spawn_blocking(move || Self::write_now(text.as_bytes())).await;
        written.unwrap_or_else(|error| Err(Problem::io("cannot write to stdout", &error.into())))
    }

    pub fn write_now(bytes: &[u8]) -> Result<(), Problem> {
        let mut stdout = io::stdout().lock();
        stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => {
                Problem::new("io", "stdout was closed by its reader (broken pipe)", Exit::Failed)
            }
            _ => Problem::io("cannot write to stdout", &error),
        })
    }
}

/// A line on standard error.
pub(super) fn note(text: &str) {
    let mut line = String::new();
    push_inert(&mut line, text, false);
    line.push('\n');
    // With stderr gone there is nowhere left to complain.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Text that a person must be able to judge: nothing in it is hidden, dropped or reordered.
pub(super) fn exact(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        let is_invisible = matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}');
        if is_invisible || (c.is_control() && !matches!(c, '\n' | '\t')) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Replaces control characters by their pictures. One at a time, so a split sequence is no way round.
pub(super) fn push_inert(out: &mut String, text: &str, keep_returns: bool) {
    const PICTURES: u32 = 0x2400;
    out.extend(text.chars().filter(|c| keep_returns || *c != '\r').map(|c| match c {
        '\n' | '\t' | '\r' => c,
        '\0'..='\x1f' => char::from_u32(PICTURES + u32::from(c)).unwrap_or_default(),
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    }));
}

/// The start of a long text may have scrolled away, and padding can make sure that it has.
pub(super) fn length_warning(detail: &str) -> Option<String> {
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
