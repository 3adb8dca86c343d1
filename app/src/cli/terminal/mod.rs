//! All output goes through here, so that no stored or streamed text can control the terminal.

pub(super) mod approvals;
pub(super) mod exact;

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use super::error::{CliError, Exit};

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

    pub fn json_line(&mut self, value: &impl Serialize) -> Result<(), CliError> {
        push_json_line(&mut self.pending, value)
    }

    pub async fn flush(&mut self) -> Result<(), CliError> {
        Self::write_aside(std::mem::take(&mut self.pending)).await
    }

    /// Writes on another thread, so that a slow reader holds up neither the host nor Ctrl-C.
    pub async fn write_aside(text: String) -> Result<(), CliError> {
        if text.is_empty() {
            return Ok(());
        }
        let written = tokio::task::spawn_blocking(move || Self::write_now(text.as_bytes())).await;
        written.unwrap_or_else(|error| Err(CliError::io("cannot write to stdout", &error.into())))
    }

    pub fn write_now(bytes: &[u8]) -> Result<(), CliError> {
        let mut stdout = io::stdout().lock();
        stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => {
                CliError::new("io", "stdout was closed by its reader (broken pipe)", Exit::Failed)
            }
            _ => CliError::io("cannot write to stdout", &error),
        })
    }
}

/// A line on standard error.
pub(super) fn print_stderr(text: &str) {
    let mut line = String::new();
    push_inert(&mut line, text, false);
    line.push('\n');
    // With stderr gone there is nowhere left to complain.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Tells the user why the command failed, and gives its exit status.
pub(super) fn print_error(error: &CliError) -> Exit {
    print_stderr(&format!("error: {}", error.headline()));
    if let Some(hint) = &error.hint {
        print_stderr(&format!("hint: {hint}"));
    }
    error.exit
}

/// Replaces control characters by their pictures. One at a time, so a split sequence is no way round.
pub(super) fn push_inert(out: &mut String, text: &str, keep_returns: bool) {
    const PICTURES: u32 = 0x2400;
    let mut copied = 0;
    for (at, c) in text.char_indices().filter(|(_, c)| c.is_control()) {
        let shown = match c {
            '\n' | '\t' => continue,
            '\r' => keep_returns.then_some(c),
            '\0'..='\x1f' => char::from_u32(PICTURES + u32::from(c)),
            _ => Some(char::REPLACEMENT_CHARACTER),
        };
        out.push_str(&text[copied..at]);
        out.extend(shown);
        copied = at + c.len_utf8();
    }
    out.push_str(&text[copied..]);
}

pub(super) fn push_json_line(out: &mut String, value: &impl Serialize) -> Result<(), CliError> {
    let json = serde_json::to_string(value)
        .map_err(|error| CliError::io("cannot write JSON", &error.into()))?;
    for c in json.chars() {
        // JSON itself escapes only the controls below the space.
        if c.is_control() {
            let _ = write!(out, "\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out.push('\n');
    Ok(())
}
