//! The model, when none is named.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;

use camino::Utf8PathBuf;
use serde_json::json;
use turnkeep_domain::machine::check_label;

use crate::cli::error::CliError;
use crate::config::{Home, Settings};
use crate::{Digest, FailureReason};

const LISTED_NAMES: usize = 40;

/// Parts of the names of models that do something else. Few servers say what a model is for.
const NOT_FOR_CHAT: &str = "embed embedding embeddings bge rerank reranker whisper tts transcribe \
    realtime moderation dall image imagen sora veo babbage davinci";

/// The model that was last chosen in the REPL, for one provider, profile and endpoint.
#[derive(Clone)]
pub(super) struct ModelMemory(Utf8PathBuf);

impl ModelMemory {
    pub fn of(home: &Home, settings: &Settings) -> Self {
        let key = json!([settings.backend.name(), settings.profile, settings.backend.endpoint()]);
        Self(home.state.join("models").join(Digest::of(key.to_string().as_bytes()).as_str()))
    }

    pub fn read(&self) -> Option<String> {
        fs::read_to_string(&self.0).ok().filter(|name| check_label("model", Some(name)).is_ok())
    }

    pub fn write(&self, model: &str) {
        let folder = self.0.parent().unwrap_or(&self.0);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        if let Err(error) = made.and_then(|()| fs::write(&self.0, model)) {
            tracing::warn!(%error, "the chosen model could not be noted");
        }
    }
}

pub(in crate::cli) fn can_chat(model: &str) -> bool {
    let name = model.to_lowercase();
    let mut parts = name.split(|c: char| !c.is_alphabetic());
    !parts.any(|part| NOT_FOR_CHAT.split(' ').any(|word| word == part))
}

/// The server's only model.
pub(in crate::cli) fn choose_model(models: Vec<String>) -> Result<String, CliError> {
    let cause = match <[String; 1]>::try_from(models) {
        Ok([only]) => return Ok(only),
        Err(none) if none.is_empty() => "no model is named, and the server lists none".to_owned(),
        Err(several) => format!("no model is named, and the server offers {}", name_list(&several)),
    };
    Err(CliError::configuration(cause).with_hint("name one with --model, or in a profile"))
}

pub(in crate::cli) fn name_list(names: &[String]) -> String {
    match names.split_at_checked(LISTED_NAMES) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

pub(in crate::cli) fn unlisted(mut error: CliError) -> CliError {
    let has_no_list = error.is(FailureReason::Protocol) || error.is(FailureReason::BadRequest);
    let cause = error.cause.take().unwrap_or_default();
    error.cause = Some(format!("no model is named, and asking the server failed: {cause}"));
    match has_no_list {
        true => error.with_hint("name one with --model, and check that the base URL ends in /v1"),
        false => error,
    }
}
