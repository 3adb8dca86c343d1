//! A part of a checkpoint as text: a line with its version and checksum, then JSON.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Raise the number whenever a fold or its fields change. Older checkpoints are then made anew.
const VERSION: &str = "turnkeep-checkpoint-5";

/// The text, and its checksum.
pub(super) fn seal(value: &impl Serialize) -> Result<(String, u32), serde_json::Error> {
    let json = serde_json::to_string(value)?;
    let checksum = crc32fast::hash(json.as_bytes());
    Ok((format!("{VERSION} {checksum}\n{json}"), checksum))
}

pub(super) fn open<T: DeserializeOwned>(text: &str) -> Option<(T, u32)> {
    let (checksum, json) = text.strip_prefix(VERSION)?.strip_prefix(' ')?.split_once('\n')?;
    let checksum = checksum.parse().ok().filter(|it| *it == crc32fast::hash(json.as_bytes()))?;
    Some((serde_json::from_str(json).ok()?, checksum))
}
