//! What a terminal would show.

use std::num::NonZero;
use std::sync::{Mutex, PoisonError};

use super::tokens::{Token, Tokens};
use crate::limits::SCREEN_SIZE;

const BACKLOG_BYTES: usize = 256 * 1024;

/// Drawing is slow, so it waits until somebody looks, and skips lines that have scrolled away.
pub(super) struct Screen {
    tokens: Tokens,
    canvas: Mutex<Canvas>,
}

impl Screen {
    pub fn new() -> Self {
        let size = |cells| NonZero::new(cells).unwrap_or(NonZero::<u16>::MIN);
        let terminal = vt100::Parser::new(size(SCREEN_SIZE.0), size(SCREEN_SIZE.1), 0);
        let canvas =
            Canvas { terminal, backlog: String::new(), scrolling_from: 0, has_margins: false };
        Self { tokens: Tokens::default(), canvas: Mutex::new(canvas) }
    }

    pub fn push(&mut self, text: &str) {
        let canvas = self.canvas.get_mut().unwrap_or_else(PoisonError::into_inner);
        self.tokens.push(text, |token| canvas.queue(token));
    }

    pub fn contents(&self) -> String {
        let mut canvas = self.canvas.lock().unwrap_or_else(PoisonError::into_inner);
        canvas.draw();
        canvas.terminal.screen().contents()
    }
}

struct Canvas {
    terminal: vt100::Parser,
    backlog: String,
    /// From here on, nothing in the backlog moves the cursor up or changes a mode.
    scrolling_from: usize,
    /// Only some rows may scroll, so a line can stay however many follow it.
    has_margins: bool,
}

impl Canvas {
    fn queue(&mut self, token: Token<'_>) {
        match token {
            Token::Text(text) => self.backlog.push_str(text),
            // Colours are no part of the contents.
            Token::Command(command) if command.starts_with("\x1b[") && command.ends_with('m') => {}
            Token::Command(command) => {
                self.backlog.push_str(command);
                self.has_margins |= command.ends_with('r') && command != "\x1b[r";
                if command.len() > 1 && !command.ends_with('K') {
                    self.scrolling_from = self.backlog.len();
                }
            }
        }
        if self.backlog.len() >= BACKLOG_BYTES {
            self.draw();
        }
    }

    fn draw(&mut self) {
        let from = if self.has_margins { self.backlog.len() } else { self.scrolling_from };
        let (any, scrolling) = self.backlog.as_bytes().split_at(from);
        // One screenful takes the cursor to the bottom, and the next replaces every row.
        let mut line_ends = memchr::memrchr_iter(b'\n', scrolling);
        let last_gone = line_ends.nth(2 * usize::from(SCREEN_SIZE.0)).unwrap_or(0);
        // After a carriage return, the cursor's column does not depend on what was skipped.
        let visible = memchr::memrchr(b'\r', &scrolling[..last_gone]).unwrap_or(0);
        self.terminal.process(any);
        self.terminal.process(&scrolling[visible..]);
        self.backlog.clear();
        self.scrolling_from = 0;
    }
}
