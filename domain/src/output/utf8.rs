//! Decodes UTF-8 that arrives in pieces.

use crate::escapes::whole_chars_len;

/// Gives, piece by piece, what [`String::from_utf8_lossy`] gives for the whole.
#[derive(Default)]
pub(super) struct Decoder {
    /// The start of a character.
    unfinished: Vec<u8>,
}

impl Decoder {
    pub fn push(&mut self, mut bytes: Vec<u8>) -> String {
        bytes.splice(..0, self.unfinished.drain(..));
        self.unfinished.extend(bytes.drain(whole_chars_len(&bytes)..));
        String::from_utf8(bytes)
            .unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned())
    }

    pub fn finish(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.unfinished)).into_owned()
    }
}
