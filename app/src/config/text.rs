//! Text as people's editors and shells save it.

use encoding_rs::{Encoding, UTF_8};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NotText {
    #[error("it is not UTF-8 at byte {0}")]
    Utf8(usize),
    #[error("it is broken UTF-16")]
    Utf16,
    #[error("it holds a NUL byte, so it is binary, or UTF-16 without a byte order mark")]
    Binary,
}

/// UTF-8, or UTF-16 with a byte order mark. Marks are dropped, and CRLF becomes LF.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, NotText> {
    match UTF_8.decode(bytes) {
        (text, _, false) if text.contains('\0') => Err(NotText::Binary),
        (text, _, false) => Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n")),
        (_, used, true) if used == UTF_8 => Err(NotText::Utf8(Encoding::utf8_valid_up_to(bytes))),
        (_, _, true) => Err(NotText::Utf16),
    }
}

/// Whether a stream that begins so is marked as UTF-16.
pub(crate) fn is_utf16(start: &[u8]) -> bool {
    Encoding::for_bom(start).is_some_and(|(encoding, _)| encoding != UTF_8)
}
