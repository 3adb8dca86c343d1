//! `turnkeep export` and `turnkeep import`.

mod jsonl;
mod markdown;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use camino::Utf8Path;
use turnkeep_domain::state::SessionState;
use turnkeep_ports::expand_home;

use super::args::ExportFormat;
use super::error::{CliError, Exit};
use super::files;
use super::target::find_session;
use super::terminal::{Stdout, print_stderr, push_inert};
use crate::compose::Storage;
use crate::host::Archive;
use crate::{Error, ErrorKind, SessionId};

/// Takes an export, a piece at a time.
type Sink<'a> = &'a mut dyn FnMut(&str) -> Result<(), CliError>;

pub(super) async fn print(
    storage: &Storage,
    typed: &str,
    format: ExportFormat,
) -> Result<Exit, CliError> {
    let archive = storage.archive();
    let session = find_session(&archive, typed).await?;
    write(&archive, &session, format, &mut |text| Stdout::write_now(text.as_bytes())).await?;
    Ok(Exit::Success)
}

/// Into a new file, as JSON Lines if its name ends so.
pub(super) async fn save(
    archive: &Archive,
    session: &SessionId,
    path: &Utf8Path,
) -> Result<(), CliError> {
    let format = match path.extension().map(str::to_lowercase).as_deref() {
        Some("jsonl" | "ndjson" | "json") => ExportFormat::Jsonl,
        _ => ExportFormat::Markdown,
    };
    let unwritable = |error| CliError::usage(format!("cannot write {path}: {error}"));
    let place = expand_home(path);
    let file = File::options().write(true).create_new(true).mode(0o600).open(&place);
    let mut file = file.map_err(unwritable)?;
    let sink = &mut |text: &str| file.write_all(text.as_bytes()).map_err(unwritable);
    write(archive, session, format, sink).await.inspect_err(|_| drop(fs::remove_file(&place)))
}

async fn write(
    archive: &Archive,
    session: &SessionId,
    format: ExportFormat,
    sink: Sink<'_>,
) -> Result<(), CliError> {
    match format {
        ExportFormat::Jsonl => jsonl::write(archive, session, sink).await,
        ExportFormat::Markdown => {
            let mut text = String::new();
            push_inert(&mut text, &markdown::of(&archive.transcript(session).await?), false);
            sink(&text)
        }
    }
}

/// The state that an import of `text` would store.
pub fn state_of(text: &str) -> Result<SessionState, Error> {
    Ok(jsonl::read(text)?.0.state)
}

pub(super) async fn import(storage: &Storage, path: &Utf8Path) -> Result<Exit, CliError> {
    let text = files::export(path)?;
    let (seed, belongings) = jsonl::read(&text).map_err(|mut error| {
        error.detail = format!("{path} cannot be imported: {}", error.detail);
        error
    })?;
    drop(text);
    let (id, cwd) = (seed.state.id.clone(), seed.state.origin.cwd.clone());
    let belongings = futures_util::stream::iter(belongings.into_iter().map(Ok));
    if !storage.archive().store_seed(seed, belongings).await? {
        let cause = format!("this store has session {id} already");
        return Err(CliError::new(ErrorKind::OperationConflict.as_str(), cause, Exit::Usage)
            .with_hint("delete it first, or copy it with `turnkeep fork`"));
    }
    Stdout::write_aside(format!("{id}\n")).await?;
    if !cwd.is_dir() {
        print_stderr(&format!(
            "note: its folder {cwd} is not on this machine, and its tools need that"
        ));
    }
    Ok(Exit::Success)
}
