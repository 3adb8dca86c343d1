//! `turnkeep history`.

use turnkeep_domain::output::clean;

use super::client::{LARGEST_PAGE, scope};
use super::config::Config;
use super::home::Home;
use super::problem::{Exit, Problem};
use super::sessions::find;
use super::terminal::{Stdout, note};
use crate::history::{Execution, Item, Scope, Status};
use crate::host::unix_ms;
use crate::{ExecutionId, History, Snapshot, compose};

pub(super) async fn history(
    home: &Home,
    typed: &str,
    id: Option<ExecutionId>,
    json: bool,
) -> Result<Exit, Problem> {
    let archive = compose::archive(home);
    let session = archive.transcript(&find(&archive, typed).await?).await?;
    let history = compose::history(home, &Config::load(&home.config)?.history);
    let scope = scope(&session);
    let mut stdout = Stdout::new();
    match id {
        Some(id) => print_output(&history, &scope, id, json, &mut stdout).await?,
        None => list(history.list(&scope, unix_ms()).await?, &session, json, &mut stdout)?,
    }
    stdout.flush().await.map(|()| Exit::Success)
}

fn list(
    mut records: Vec<Execution>,
    session: &Snapshot,
    json: bool,
    stdout: &mut Stdout,
) -> Result<(), Problem> {
    // Only an owner writes, so a dead one's commands are still stored as running.
    for record in records.iter_mut().filter(|record| record.status == Status::Running) {
        if !session.executions.iter().any(|running| running.execution_id == record.execution_id) {
            record.status = Status::Unknown;
        }
    }
    if json {
        return stdout.json_line(&records);
    }
    if records.is_empty() {
        note("This session has no commands, or they have expired.");
    }
    for record in &records {
        let command = record.label.replace('\n', " ⏎ ");
        stdout.line(&format!("{:10} {:16} {command}", record.execution_id, record.outcome()));
    }
    Ok(())
}

async fn print_output(
    history: &History,
    scope: &Scope,
    id: ExecutionId,
    json: bool,
    stdout: &mut Stdout,
) -> Result<(), Problem> {
    let (mut item, mut text) = (Item::new(id.clone()).offset(0), String::new());
    let mut retained_start = 0;
    loop {
        let page = history.read(scope, item.page_bytes(LARGEST_PAGE), unix_ms()).await?;
        if page.resync_required {
            (text, retained_start) = (String::new(), page.retained_start);
        }
        text.push_str(&page.text);
        if !page.has_more && !page.resync_required {
            break;
        }
        item = Item::new(id.clone()).cursor(page.next_cursor);
    }
    if history.get(scope, &id, unix_ms()).await?.incomplete {
        note("note: the end of this output could not be stored");
    }
    if json {
        let output =
            serde_json::json!({"execution_id": id, "retained_start": retained_start, "text": text});
        return stdout.json_line(&output);
    }
    if retained_start > 0 {
        note(&format!("note: the first {retained_start} bytes are no longer kept"));
    }
    stdout.text(&clean(&text));
    Ok(())
}
