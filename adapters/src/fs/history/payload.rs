//! A payload is a row of segment files, so dropping its beginning rewrites nothing.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use camino::{Utf8Path, Utf8PathBuf};
use turnkeep_ports::history::{Chunk, Span, StoreError};

use super::layout::entries;
use crate::fs::disk::{self, During, failure};

const SEGMENT_BYTES: u64 = 1 << 20;

pub(super) fn read(record: &Utf8Path, span: &Span) -> Result<Vec<u8>, StoreError> {
    let mut bytes = Vec::new();
    for piece in pieces(span.range.clone()) {
        let path = piece.path(record, span.payload);
        let filled = bytes.len();
        bytes.resize(filled + piece.len, 0);
        File::open(&path)
            .and_then(|file| file.read_exact_at(&mut bytes[filled..], piece.at))
            .during("read the stored text in", &path)?;
    }
    Ok(bytes)
}

/// Writes `chunk`, of a payload that is kept from `kept_from` on. Says whether it began a segment.
pub(super) fn write(record: &Utf8Path, chunk: &Chunk, kept_from: u64) -> Result<bool, StoreError> {
    let mut rest = chunk.bytes.as_slice();
    let mut began_segment = false;
    for piece in pieces(chunk.offset..chunk.offset + rest.len() as u64) {
        let path = piece.path(record, chunk.payload);
        let file = disk::open_or_create(&path).during("open", &path)?;
        if piece.at == 0 || kept_from >= chunk.offset {
            began_segment = true;
        } else if file.metadata().during("inspect", &path)?.len() < piece.at {
            // Writing past the end would turn the missing bytes into zeros that read well.
            return Err(failure("append to", &path, "its earlier text is missing"));
        }
        let (bytes, later) = rest.split_at(piece.len);
        file.write_all_at(bytes, piece.at).during("write", &path)?;
        rest = later;
    }
    Ok(began_segment)
}

/// Removes every segment that holds no kept byte, including any that a crash left.
pub(super) fn prune(record: &Utf8Path, kept: &[Span]) -> Result<(), StoreError> {
    for entry in entries(record)? {
        let Some((payload, segment)) = parse_name(entry.file_name()) else { continue };
        let is_wanted = kept.iter().filter(|span| span.payload == payload).any(|span| {
            (span.range.start / SEGMENT_BYTES..span.range.end.div_ceil(SEGMENT_BYTES))
                .contains(&segment)
        });
        if !is_wanted {
            disk::remove_if_present(entry.path())?;
        }
    }
    Ok(())
}

/// The part of a range that lies in one segment.
struct Piece {
    segment: u64,
    at: u64,
    len: usize,
}

impl Piece {
    fn path(&self, record: &Utf8Path, payload: u64) -> Utf8PathBuf {
        record.join(format!("{payload}-{}.text", self.segment))
    }
}

fn parse_name(name: &str) -> Option<(u64, u64)> {
    let (payload, segment) = name.strip_suffix(".text")?.split_once('-')?;
    Some((payload.parse().ok()?, segment.parse().ok()?))
}

fn pieces(mut range: Range<u64>) -> impl Iterator<Item = Piece> {
    std::iter::from_fn(move || {
        let (segment, at) = (range.start / SEGMENT_BYTES, range.start % SEGMENT_BYTES);
        let len = range.end.saturating_sub(range.start).min(SEGMENT_BYTES - at);
        range.start += len;
        (len > 0).then_some(Piece { segment, at, len: len as usize })
    })
}
