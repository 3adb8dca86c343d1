//! A program's exit, described by its status and its last words.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr};

use crate::shared::guard::Guard;

/// How long stderr may stay open after the exit, held by a child that left the group.
const LAST_WORDS: Duration = Duration::from_millis(500);
const STDERR_LINE_BYTES: u64 = 4096;

/// Waits for the exit, ends what the program left in its group, and describes the exit.
pub(super) async fn watch_over(mut child: Child, stderr: ChildStderr, group: &Guard) -> String {
    let mut last_words = String::new();
    let status = {
        let mut reading = std::pin::pin!(find_last_words(stderr, &mut last_words));
        let (status, is_read) = tokio::select! {
            status = child.wait() => (status, false),
            () = &mut reading => (child.wait().await, true),
        };
        group.kill();
        if !is_read {
            let _ = tokio::time::timeout(LAST_WORDS, reading).await;
        }
        status
    };
    status.map_or_else(|error| error.to_string(), |status| describe(status, &last_words))
}

fn describe(status: ExitStatus, last_words: &str) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) if code != 0 && !last_words.is_empty() => {
            format!("exit status {code}: {last_words}")
        }
        (Some(code), _) => format!("exit status {code}"),
        (None, signal) => format!("signal {}", signal.unwrap_or_default()),
    }
}

/// Keeps the last line that mentions an error, or else the last line.
/// An overlong one is dropped whole, since a cut could leave half of a secret unrecognizable.
async fn find_last_words(stderr: ChildStderr, last_words: &mut String) {
    let mentions_error = |line: &str| line.to_lowercase().contains("error");
    let (mut stderr, mut line, mut is_overlong) = (BufReader::new(stderr), Vec::new(), false);
    while let Ok(1..) = (&mut stderr).take(STDERR_LINE_BYTES).read_until(b'\n', &mut line).await {
        let is_cut = line.len() as u64 == STDERR_LINE_BYTES && !line.ends_with(b"\n");
        if !std::mem::replace(&mut is_overlong, is_cut) && !is_cut {
            let text = without_colours(String::from_utf8_lossy(&line).trim());
            if !text.is_empty() && (mentions_error(&text) || !mentions_error(last_words)) {
                *last_words = text;
            }
        }
        line.clear();
    }
}

fn without_colours(text: &str) -> String {
    let mut pieces = text.split("\u{1b}[");
    let first = pieces.next();
    first
        .into_iter()
        .chain(pieces.map(|piece| piece.split_once('m').map_or(piece, |(_, rest)| rest)))
        .collect()
}
