//! A cursor is two numbers and a checksum, which also covers what the cursor was made for.

use super::{Item, Scope};
use crate::client::{Error, ErrorKind};

pub(super) fn page(scope: &Scope, item: &Item, generation: u64, offset: u64) -> String {
    seal(scope, Some(item), [generation, offset])
}

/// The generation and the offset.
pub(super) fn parse_page(scope: &Scope, item: &Item, text: &str) -> Result<[u64; 2], Error> {
    open(scope, Some(item), text).ok_or_else(|| {
        Error::new(ErrorKind::InvalidCursor, "this is no cursor for this source of this execution")
            .with_hint("pass the `next_cursor` of one of its pages unchanged, or no cursor")
    })
}

pub(super) fn change(scope: &Scope, sequence: u64) -> String {
    seal(scope, None, [sequence, 0])
}

pub(super) fn parse_change(scope: &Scope, text: &str) -> Result<u64, Error> {
    open(scope, None, text).map(|[sequence, _]| sequence).ok_or_else(|| {
        Error::new(ErrorKind::InvalidCursor, "this is no change cursor of this scope")
            .with_hint("pass the `cursor` of an observation, unchanged")
    })
}

fn seal(scope: &Scope, item: Option<&Item>, [first, second]: [u64; 2]) -> String {
    let numbers = format!("{first:x}.{second:x}");
    let (id, source) = item.map_or(("", 0), |item| (item.execution_id.as_str(), item.source as u8));
    let mut checksum = crc32fast::Hasher::new();
    for part in [scope.session.as_str(), &scope.workspace, id, &numbers] {
        checksum.update(part.as_bytes());
        checksum.update(&[0, source]);
    }
    format!("{numbers}.{:08x}", checksum.finalize())
}

fn open(scope: &Scope, item: Option<&Item>, text: &str) -> Option<[u64; 2]> {
    let mut parts = text.split('.').map(|part| u64::from_str_radix(part, 16).ok());
    let numbers = [parts.next()??, parts.next()??];
    (seal(scope, item, numbers) == text).then_some(numbers)
}
