//! The terminal. Settled lines are printed once, into the scrollback; a few below them are redrawn.

use std::fmt::Write as _;
use std::io::{self, IsTerminal};

use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use rustix::process::{Signal, kill_current_process_group};
use rustix::termios::tcgetwinsize;

use super::text::{Line, Palette};
use crate::cli::error::CliError;
use crate::cli::terminal::Stdout;
use crate::config::variable;

const PASTE_ON: &str = "\x1b[?2004h";
const PASTE_OFF: &str = "\x1b[?2004l";
/// A terminal that knows these shows what is between them at once.
const BEGIN_FRAME: &str = "\x1b[?2026h";
const END_FRAME: &str = "\x1b[?2026l";

/// Where nothing is drawn on a screen, no line is broken.
const ENDLESS: usize = 1 << 30;

pub(super) struct Screen {
    pub width: usize,
    pub height: usize,
    palette: Palette,
    raw_mode: Option<RawMode>,
    shown: Frame,
    wants_clearing: bool,
}

/// The lines that are redrawn. Each fits in a row.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Frame {
    pub rows: Vec<Line>,
    /// The row and the column.
    pub cursor: (usize, usize),
}

/// Dropping it restores the terminal, as a panic does too.
struct RawMode;

impl Screen {
    pub fn open() -> Result<Self, CliError> {
        let is_capable = io::stdout().is_terminal() && variable("TERM")?.as_deref() != Some("dumb");
        let palette = match (is_capable, variable("NO_COLOR")?) {
            (false, _) => Palette::Bare,
            (true, Some(_)) => Palette::Monochrome,
            (true, None) => Palette::Colour,
        };
        let raw_mode =
            (is_capable && io::stdin().is_terminal()).then(RawMode::enter).transpose()?;
        let shown = Frame::default();
        let mut screen =
            Self { width: 0, height: 0, palette, raw_mode, shown, wants_clearing: false };
        screen.measure();
        Ok(screen)
    }

    pub fn is_interactive(&self) -> bool {
        self.raw_mode.is_some()
    }

    pub fn measure(&mut self) {
        (self.width, self.height) = match tcgetwinsize(io::stdout()) {
            Ok(size) if size.ws_col > 0 && size.ws_row > 0 => {
                (size.ws_col.into(), size.ws_row.into())
            }
            Ok(_) => (80, 24),
            Err(_) => (ENDLESS, ENDLESS),
        };
    }

    pub fn clear(&mut self) {
        self.wants_clearing = true;
    }

    /// Prints `settled` for good, and `frame` in the place of the last one.
    pub async fn draw(&mut self, settled: Vec<Line>, frame: Frame) -> Result<(), CliError> {
        let mut out = String::new();
        if !self.is_interactive() {
            settled.iter().for_each(|line| self.write(line, "\n", &mut out));
        } else if !settled.is_empty() || frame != self.shown || self.wants_clearing {
            out += BEGIN_FRAME;
            self.erase(&mut out);
            settled.iter().for_each(|line| self.write(line, "\r\n", &mut out));
            for (place, row) in (1..).zip(&frame.rows) {
                self.write(row, if place < frame.rows.len() { "\r\n" } else { "\r" }, &mut out);
            }
            move_by(frame.rows.len().saturating_sub(frame.cursor.0 + 1), 'A', &mut out);
            move_by(frame.cursor.1, 'C', &mut out);
            out += END_FRAME;
            self.shown = frame;
        }
        Stdout::write_aside(out).await
    }

    /// Hands the terminal to the shell, until the process is continued.
    pub async fn suspend(&mut self) -> Result<(), CliError> {
        // Without job control nothing stops, and the REPL simply goes on.
        self.lend(async { _ = kill_current_process_group(Signal::TSTP) }).await
    }

    /// Leaves the terminal as it was found, for as long as `work` takes.
    pub async fn lend<T>(&mut self, work: impl Future<Output = T>) -> Result<T, CliError> {
        self.draw(Vec::new(), Frame::default()).await?;
        self.raw_mode = None;
        let outcome = work.await;
        self.raw_mode = Some(RawMode::enter()?);
        self.measure();
        Ok(outcome)
    }

    fn write(&self, line: &Line, end: &str, out: &mut String) {
        line.write(self.palette, out);
        out.push_str(end);
    }

    fn erase(&mut self, out: &mut String) {
        if std::mem::take(&mut self.wants_clearing) {
            return out.push_str("\x1b[H\x1b[2J");
        }
        // A terminal that has narrowed has broken the old rows to fit.
        let (row, column) = self.shown.cursor;
        let above = self.shown.rows.iter().take(row).map(|row| row.rows(self.width).len());
        move_by(above.sum::<usize>() + column / self.width, 'A', out);
        // From the top left corner, some terminals would move what is erased to the scrollback.
        out.push_str("\r \x1b[J\r\x1b[K");
    }
}

impl RawMode {
    fn enter() -> Result<Self, CliError> {
        enable_raw_mode().map_err(|error| CliError::io("cannot set up the terminal", &error))?;
        let entered = Self;
        Stdout::write_now(PASTE_ON.as_bytes()).map(|()| entered)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // A terminal that is gone needs no restoring.
        let _ = (Stdout::write_now(PASTE_OFF.as_bytes()), disable_raw_mode());
    }
}

fn move_by(count: usize, direction: char, out: &mut String) {
    if count > 0 {
        let _ = write!(out, "\x1b[{count}{direction}");
    }
}
