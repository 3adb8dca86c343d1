//! Cursors of events, rows and execution history.
//!
//! A line that starts with `+` is appended to a command's output, and one with `=` replaces that.
//! Any other line is tried as every kind of cursor.

use std::slice::from_ref;
use std::sync::Arc;

use turnkeep::adapters::memory::MemoryHistory;
use turnkeep::history::{History, Item, Limits, Page, Scope, Source, Update};
use turnkeep::{Cursor, Error, ErrorKind, ExecutionId, RowId};

use crate::{Parser, paused_runtime, pieces};

pub const PARSER: Parser = Parser {
    name: "cursors",
    check,
    seeds: || {
        vec!["+oñ🦀k\n1.2a.19b.0\n+more\n=oñ🦀kmore!\nrow_7\n=other\n1.0.0badc0de\n".repeat(2)]
    },
    words: "\n+|\n=|row_|.|0.0.|ffffffffffffffff|18446744073709551615|+|é|🦀",
};

const KEPT_BYTES: u64 = 48;

fn check(input: &[u8]) {
    let mut limits = Limits::default();
    limits.output_bytes = KEPT_BYTES;
    let mut command = Command {
        history: History::new(Arc::new(MemoryHistory::new())).limits(limits),
        scope: Scope::new("a".parse().unwrap(), "/a".into()),
        id: "exec_1".parse().unwrap(),
        page_bytes: pieces::choices(input).usize(4..24),
        output: String::new(),
        cursors: Vec::new(),
    };
    paused_runtime().block_on(async {
        command.record(Update::start("make", "/a")).await;
        for line in String::from_utf8_lossy(input).lines().take(24) {
            match line.split_at_checked(1) {
                Some(("+", text)) => command.record(Update::Append(text.into())).await,
                Some(("=", text)) => command.record(Update::Replace(text.into())).await,
                _ => {
                    check_round_trips(line);
                    command.try_cursor(line).await;
                }
            }
        }
        command.check_cursors().await;
    });
}

fn check_round_trips(text: &str) {
    match text.parse::<Cursor>() {
        Ok(cursor) => assert_eq!(cursor.to_string().parse::<Cursor>().unwrap(), cursor),
        Err(error) => assert_eq!(error.kind, ErrorKind::InvalidCursor),
    }
    if let Ok(row) = RowId::try_from(text.to_owned()) {
        assert_eq!(RowId::try_from(row.to_string()), Ok(row));
    }
}

struct Command {
    history: History,
    scope: Scope,
    id: ExecutionId,
    page_bytes: usize,
    /// All of it, with what the history has dropped.
    output: String,
    /// Each with the output that came before it.
    cursors: Vec<(String, String)>,
}

impl Command {
    /// After each update, the pages add up to the tail of the output.
    async fn record(&mut self, update: Update) {
        match &update {
            Update::Append(text) => self.output.push_str(text),
            Update::Replace(text) => self.output.clone_from(text),
            _ => {}
        }
        self.history.record(&self.scope, &self.id, update, 0).await.unwrap();
        let mut page = self.read(self.item()).await.unwrap();
        let (start, mut text) = (page.retained_start as usize, page.text.clone());
        self.cursors.push((page.next_cursor.clone(), self.output[..start + text.len()].into()));
        while page.has_more {
            page = self.read(self.item().cursor(page.next_cursor)).await.unwrap();
            assert!((1..=self.page_bytes).contains(&page.text.len()) && !page.resync_required);
            text += &page.text;
        }
        assert_eq!(text, self.output[start..]);
        assert_eq!(
            start,
            self.output.ceil_char_boundary(self.output.len().saturating_sub(KEPT_BYTES as usize))
        );
    }

    /// The search can forge a checksum, so `text` may pass. Put into a good cursor, it spoils that.
    async fn try_cursor(&self, text: &str) {
        let page = self.read(self.item().cursor(text.into())).await;
        assert!(page.as_ref().map_or_else(is_invalid, |page| self.output.contains(&page.text)));
        let changes = self.history.changes(&self.scope, text, from_ref(&self.id), 0).await;
        assert!(changes.as_ref().err().is_none_or(is_invalid));

        let mut spoilt = self.cursors.last().unwrap().0.clone();
        spoilt.insert_str(pieces::choices(text.as_bytes()).usize(..=spoilt.len()), text);
        let refusal = self.read(self.item().cursor(spoilt)).await.err();
        assert_eq!(refusal.as_ref().is_some_and(is_invalid), !text.is_empty());
    }

    /// An old cursor goes on where it left off or asks to resync, and fits nothing else.
    async fn check_cursors(&self) {
        for (cursor, before) in &self.cursors {
            let item = self.item().cursor(cursor.clone());
            let page = self.read(item.clone()).await.unwrap();
            let goes_on = self.output.starts_with(&format!("{before}{}", page.text));
            assert!(if page.resync_required { page.text.is_empty() } else { goes_on });

            let elsewhere = Scope::new("a".parse().unwrap(), "/b".into());
            let other = Item::new("exec_2".parse().unwrap()).cursor(cursor.clone());
            let refusals = [
                self.history.read(&elsewhere, item.clone(), 0).await.err(),
                self.read(item.source(Source::Screen)).await.err(),
                self.read(other).await.err(),
                self.history.changes(&self.scope, cursor, from_ref(&self.id), 0).await.err(),
            ];
            assert!(refusals.iter().all(|it| it.as_ref().is_some_and(is_invalid)), "{refusals:?}");
        }
    }

    fn item(&self) -> Item {
        Item::new(self.id.clone()).page_bytes(self.page_bytes)
    }

    async fn read(&self, item: Item) -> Result<Page, Error> {
        self.history.read(&self.scope, item, 0).await
    }
}

fn is_invalid(error: &Error) -> bool {
    error.kind == ErrorKind::InvalidCursor
}
