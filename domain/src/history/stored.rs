//! The versioned JSON that a store is given.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::client::{Error, ErrorKind};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    v: u64,
    data: T,
}

pub(super) fn encode(data: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(&Versioned { v: VERSION, data })
        .map_err(|cause| unavailable(format!("cannot encode execution history: {cause}")))
}

pub(super) fn decode<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    if let Ok(Versioned { v: VERSION, data }) = serde_json::from_str(text) {
        return Ok(data);
    }
    // The parser's own message could quote a command.
    Err(unavailable(match serde_json::from_str::<Versioned<IgnoredAny>>(text) {
        Ok(Versioned { v, .. }) if v > VERSION => format!(
            "the execution history has format version {v}, and this turnkeep reads up to {VERSION}"
        ),
        _ => "the metadata of the execution history is damaged".to_owned(),
    }))
}

fn unavailable(detail: String) -> Error {
    Error::new(ErrorKind::StorageUnavailable, detail)
}
