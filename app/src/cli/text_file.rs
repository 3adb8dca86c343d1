//! Text as people's editors and shells save it.

/// More than any prompt within the limit takes, in any encoding.
pub(super) const PROMPT_BYTES: u64 = 8 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum NotText {
    #[error("it is not UTF-8 at byte {0}")]
    Utf8(usize),
    #[error("it is broken UTF-16")]
    Utf16,
    #[error("it holds a NUL byte, so it is binary, or UTF-16 without a byte order mark")]
    Binary,
}

/// UTF-8, or UTF-16 with a byte order mark. The mark is dropped, and CRLF becomes LF.
pub(super) fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => str::from_utf8(bytes).map_err(|error| NotText::Utf8(error.valid_up_to()))?.to_owned(),
    };
    if text.contains('\0') {
        return Err(NotText::Binary);
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, NotText> {
    let (pairs, []) = bytes.as_chunks() else { return Err(NotText::Utf16) };
    let chars = char::decode_utf16(pairs.iter().copied().map(unit));
    chars.collect::<Result<String, _>>().map_err(|_| NotText::Utf16)
}
