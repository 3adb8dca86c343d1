//! Text as people's editors and shells save it.

use std::fs::File;
use std::io::{self, Read};

use camino::Utf8Path;
use encoding_rs::{Encoding, UTF_8};

use super::error::SettingsError;

const FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NotText {
    #[error("it is not UTF-8 at byte {0}")]
    Utf8(usize),
    #[error("it is broken UTF-16")]
    Utf16,
    #[error("it holds a NUL byte, so it is binary, or UTF-16 without a byte order mark")]
    Binary,
}

/// Text that may have had a few bytes of another encoding, as a diff can.
pub(crate) struct Lossy {
    pub text: String,
    /// Why it has U+FFFD in the place of some bytes, if it has.
    pub flaw: Option<NotText>,
}

/// UTF-8, or UTF-16 with a byte order mark. Marks are dropped, and CRLF becomes LF.
pub(crate) fn decode_lossy(bytes: &[u8]) -> Result<Lossy, NotText> {
    let (text, used, has_errors) = UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(NotText::Binary);
    }
    let flaw = has_errors.then(|| match used == UTF_8 {
        true => NotText::Utf8(Encoding::utf8_valid_up_to(bytes)),
        false => NotText::Utf16,
    });
    Ok(Lossy { text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n"), flaw })
}

/// The same for settings, where no byte may be guessed at.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let Lossy { text, flaw } = decode_lossy(bytes)?;
    flaw.map_or(Ok(text), Err)
}

/// A file of settings, unless there is none.
pub(super) fn read(path: &Utf8Path) -> Result<Option<String>, SettingsError> {
    let unreadable = |why: String| SettingsError::new(format!("cannot read {path}: {why}"));
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 <= FILE_BYTES => {}
        Ok(_) => {
            return Err(unreadable(format!("it is over the limit of {} MiB", FILE_BYTES >> 20)));
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(unreadable(error.to_string())),
    }
    decode(&bytes).map(Some).map_err(|error| unreadable(error.to_string()))
}

/// Whether a stream that begins so is marked as UTF-16.
pub(crate) fn is_utf16(start: &[u8]) -> bool {
    Encoding::for_bom(start).is_some_and(|(encoding, _)| encoding != UTF_8)
}
