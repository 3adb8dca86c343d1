//! Reads what a model passed to a built-in tool.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use turnkeep_ports::tool::{Arguments, ToolError};

/// How a mask begins. A model that writes one back would overwrite the secret that it stands for.
pub(super) const MASK: &str = "[redacted:";

pub(super) fn parse<T: DeserializeOwned>(arguments: &Arguments) -> Result<T, ToolError> {
    // Some models fill every optional field with null.
    let given = arguments.iter().filter(|(_, value)| !value.is_null());
    let given = Value::Object(given.map(|(name, value)| (name.clone(), value.clone())).collect());
    serde_path_to_error::deserialize(given)
        .map_err(|error| ToolError::new(format!("bad arguments: {error}")))
}

/// A model's wait or timeout, in seconds.
pub(super) fn seconds(given: f64) -> Result<Duration, ToolError> {
    const LONGEST: f64 = 86_400.0;
    if given > 0.0 && given <= LONGEST {
        return Ok(Duration::from_secs_f64(given));
    }
    Err(ToolError::new(format!("`timeout_seconds` must be above 0, and at most {LONGEST}")))
}
