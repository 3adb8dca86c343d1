//! What was typed before: one JSON string a line, in a file that only its owner can read.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};

use camino::Utf8PathBuf;

const KEPT: usize = 1000;
const ENTRY_BYTES: usize = 64 << 10;

pub(super) struct Recall {
    path: Utf8PathBuf,
    /// Oldest first. It is read only when it is first wanted, so that starting stays quick.
    entries: Option<Vec<String>>,
    /// The entry being shown, and the draft that it stands in for.
    browsing: Option<(usize, String)>,
}

impl Recall {
    pub fn new(path: Utf8PathBuf) -> Self {
        Self { path, entries: None, browsing: None }
    }

    pub fn add(&mut self, text: &str) {
        if let Some((_, draft)) = self.browsing.take() {
            self.add(&draft);
        }
        if text.trim().is_empty() || self.entries().last().is_some_and(|last| last == text) {
            return;
        }
        self.entries.get_or_insert_default().push(text.to_owned());
        if text.len() <= ENTRY_BYTES
            && let Err(error) = self.open().and_then(|file| write(&file, &[text.to_owned()]))
        {
            tracing::warn!(%error, "the input history could not be written");
        }
    }

    pub fn entries(&mut self) -> &[String] {
        if self.entries.is_none() {
            let unread = |error| tracing::warn!(%error, "the input history could not be read");
            self.entries = Some(self.load().map_err(unread).unwrap_or_default());
        }
        self.entries.as_deref().unwrap_or_default()
    }

    /// The entry before or after the one shown. After the latest comes `draft` again.
    pub fn step(&mut self, is_back: bool, draft: &str) -> Option<String> {
        let count = self.entries().len();
        let shown = self.browsing.as_ref().map_or(count, |(place, _)| *place);
        let place = if is_back { shown.checked_sub(1)? } else { shown + 1 };
        let Some(entry) = self.entries().get(place).cloned() else {
            return self.browsing.take().map(|(_, draft)| draft);
        };
        self.browsing.get_or_insert_with(|| (place, draft.to_owned())).0 = place;
        Some(entry)
    }

    fn load(&self) -> io::Result<Vec<String>> {
        let (mut file, mut bytes) = (self.open()?, Vec::new());
        file.read_to_end(&mut bytes)?;
        let lines = bytes.split(|byte| *byte == b'\n');
        let mut entries: Vec<String> =
            lines.filter_map(|l| serde_json::from_slice(l).ok()).collect();
        if entries.len() > 2 * KEPT {
            entries.drain(..entries.len() - KEPT);
            file.set_len(0).and_then(|()| write(&file, &entries))?;
        }
        Ok(entries)
    }

    /// Locked, since several REPLs share it.
    fn open(&self) -> io::Result<File> {
        let folder = self.path.parent().unwrap_or(&self.path);
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let file =
            OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(&self.path)?;
        file.lock().map(|()| file)
    }
}

fn write(mut file: &File, entries: &[String]) -> io::Result<()> {
    let lines = entries.iter().map(|entry| format!("{}\n", serde_json::json!(entry)));
    file.write_all(lines.collect::<String>().as_bytes())
}
