//! Standard input, read on a thread of its own: keys from a terminal, and otherwise lines.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::time::Instant;

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use tokio::sync::mpsc;

use crate::cli::args::PROMPT_BYTES;
use crate::cli::error::CliError;
use crate::config::text::{Lossy, decode_lossy, is_utf16};

pub(super) enum Input {
    /// With the time at which it was typed.
    Key(KeyEvent, Instant),
    /// Ctrl-G. No key is read until this is dropped, so that an editor gets them all.
    Edit(#[expect(dead_code, reason = "it acts by being dropped")] std::sync::mpsc::Sender<()>),
    Paste(String, Instant),
    Resize,
    Line(Result<String, CliError>),
    /// Something to say about the next line.
    Remark(String),
}

pub(super) struct Inputs {
    unread: mpsc::Receiver<Input>,
    /// Looked at, but not yet acted on.
    ahead: VecDeque<Input>,
}

impl Inputs {
    pub fn read(is_interactive: bool) -> Self {
        // Keys are read at once, so that their times are true. Lines are read as they are wanted.
        let (sender, unread) = mpsc::channel(if is_interactive { 1 << 20 } else { 1 });
        let send = move |input: Input| sender.blocking_send(input).is_ok();
        std::thread::spawn(move || if is_interactive { keys(send) } else { lines(send) });
        Self { unread, ahead: VecDeque::new() }
    }

    /// Nothing at the end of the input.
    pub async fn next(&mut self) -> Option<Input> {
        match self.ahead.pop_front() {
            Some(input) => Some(input),
            None => self.unread.recv().await,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ahead.is_empty() && self.unread.is_empty()
    }

    /// Waits until a key that stops or exits is among the next inputs, or they end. It takes none.
    pub async fn until_way_out(&mut self) {
        let is_out = |input: &Input| matches!(input, Input::Key(key, _) if is_way_out(*key));
        let mut has_come = self.ahead.iter().any(is_out);
        while !has_come && let Some(input) = self.unread.recv().await {
            has_come = is_out(&input);
            // Kept for later, it would keep the key that is waited for from being read.
            self.ahead.extend((!matches!(input, Input::Edit(_))).then_some(input));
        }
    }
}

fn keys(send: impl Fn(Input) -> bool) {
    while let Ok(event) = event::read() {
        let input = match event {
            Event::Key(key) if control(key) == Some('g') => {
                let (hold, dropped) = std::sync::mpsc::channel();
                send(Input::Edit(hold));
                let _ = dropped.recv();
                continue;
            }
            Event::Key(key) if key.kind != KeyEventKind::Release => Input::Key(key, Instant::now()),
            Event::Paste(text) => Input::Paste(text, Instant::now()),
            Event::Resize(..) => Input::Resize,
            _ => continue,
        };
        if !send(input) {
            return;
        }
    }
}

fn lines(send: impl Fn(Input) -> bool) {
    let mut stdin = io::stdin().lock();
    for number in 1_u64.. {
        let bytes = match next_bytes(&mut stdin, number == 1) {
            Ok(bytes) if bytes.is_empty() => return,
            Ok(bytes) => bytes,
            Err(error) => {
                send(Input::Line(Err(CliError::io("cannot read stdin", &error))));
                return;
            }
        };
        let unusable = |why: String| CliError::usage(format!("line {number} was left out: {why}"));
        let text = match bytes.len() as u64 {
            0..=PROMPT_BYTES => decode_lossy(&bytes).map_err(|why| unusable(why.to_string())),
            _ => Err(unusable("it is over 8 MiB".to_owned())),
        };
        let is_wanted = match text {
            Ok(Lossy { text, flaw }) => {
                let remark = flaw.map(|flaw| {
                    format!("\u{fffd} stands for what cannot be read of line {number}: {flaw}")
                });
                let lines = text.split_terminator(['\n', '\r']);
                let lines = lines.map(|line| Input::Line(Ok(line.to_owned())));
                remark.map(Input::Remark).into_iter().chain(lines).all(&send)
            }
            Err(error) => send(Input::Line(Err(error))),
        };
        if !is_wanted {
            return;
        }
        if bytes.len() as u64 > PROMPT_BYTES && !bytes.ends_with(b"\n") {
            // Only after its refusal, as it may never end. An error comes again with the next read.
            let _ = stdin.skip_until(b'\n');
        }
    }
}

/// Up to the next LF, or the whole input if it is UTF-16, where a line does not end at a byte.
fn next_bytes(stdin: &mut impl BufRead, is_first: bool) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut limited = stdin.take(PROMPT_BYTES + 1);
    limited.read_until(b'\n', &mut bytes)?;
    if is_first && is_utf16(&bytes) {
        limited.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// Whether it stops or exits.
fn is_way_out(key: KeyEvent) -> bool {
    key.code == KeyCode::Esc || matches!(control(key), Some('c' | 'd'))
}

/// The letter that was typed with Ctrl.
pub(super) fn control(key: KeyEvent) -> Option<char> {
    key.code.as_char().filter(|_| key.modifiers.contains(KeyModifiers::CONTROL))
}
