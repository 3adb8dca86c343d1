//! The files that a flag or a typed line names.

use std::fs::File;
use std::io::Read;

use camino::Utf8Path;
use serde_json::Value;
use turnkeep_domain::limits::{ATTACHMENT_BYTES, INSTRUCTIONS_BYTES, SCHEMA_BYTES};
use turnkeep_ports::expand_home;

use super::error::{CliError, Exit};
use crate::config::text;
use crate::host::check_schema;
use crate::{Attachment, ErrorKind};

/// Room for UTF-16, and for indentation. The host has the exact limit.
const TEXT_ROOM: usize = 8;
const EXPORT_BYTES: usize = 1 << 30;

pub(super) fn attachment(path: &Utf8Path) -> Result<Attachment, CliError> {
    let file =
        Attachment::new(read(path, ATTACHMENT_BYTES)?).map_err(|why| why.about(path.as_str()))?;
    Ok(file.named(path.file_name().unwrap_or_default()))
}

pub(super) fn schema(path: &Utf8Path) -> Result<Value, CliError> {
    let schema = serde_json::from_str(&read_text(path, SCHEMA_BYTES)?);
    let schema = schema.map_err(|error| CliError::usage(format!("{path} is not JSON: {error}")))?;
    check_schema(&schema)?;
    Ok(schema)
}

/// The text of `--system`, which `@FILE` takes from a file.
pub(super) fn system_prompt(typed: &str) -> Result<String, CliError> {
    let text = match typed.strip_prefix('@') {
        Some(path) => read_text(path.into(), INSTRUCTIONS_BYTES)?.trim().to_owned(),
        None => typed.to_owned(),
    };
    match text.trim().is_empty() {
        true => Err(CliError::usage("the system prompt is blank")),
        false => Ok(text),
    }
}

/// A session that was exported, from a file or from stdin.
pub(super) fn export(path: &Utf8Path) -> Result<String, CliError> {
    let source = if path == "-" { "/dev/stdin".into() } else { path };
    let size = expand_home(source).metadata().map_or(0, |it| it.len());
    let bytes = (size <= EXPORT_BYTES as u64).then(|| read(source, EXPORT_BYTES)).transpose()?;
    let Some(bytes) = bytes.filter(|bytes| bytes.len() <= EXPORT_BYTES) else {
        let cause = format!("{path} is over the limit of {} MiB", EXPORT_BYTES >> 20);
        return Err(CliError::new(ErrorKind::TooLarge.as_str(), cause, Exit::Usage));
    };
    decode(path, &bytes)
}

fn read_text(path: &Utf8Path, limit: usize) -> Result<String, CliError> {
    let bytes = read(path, TEXT_ROOM * limit)?;
    if bytes.len() > TEXT_ROOM * limit {
        let cause = format!("{path} is over the limit of {} KiB", limit >> 10);
        return Err(CliError::new(ErrorKind::TooLarge.as_str(), cause, Exit::Usage));
    }
    decode(path, &bytes)
}

fn decode(path: &Utf8Path, bytes: &[u8]) -> Result<String, CliError> {
    text::decode(bytes).map_err(|error| CliError::usage(format!("{path} is not text: {error}")))
}

/// At most one byte past `limit`, so that an endless file ends too.
fn read(path: &Utf8Path, limit: usize) -> Result<Vec<u8>, CliError> {
    let mut bytes = Vec::new();
    let file = File::open(expand_home(path));
    match file.and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)) {
        Ok(_) => Ok(bytes),
        Err(error) => Err(CliError::usage(format!("cannot read {path}: {error}"))),
    }
}
