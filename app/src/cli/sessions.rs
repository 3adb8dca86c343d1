//! `turnkeep sessions`, and finding the session that a user means.

use serde_json::json;

use super::client::Remote;
use super::home::Home;
use super::plan::{check_store, is_served};
use super::problem::{Exit, Problem};
use super::terminal::{Stdout, note};
use crate::host::unix_ms;
use crate::{Archive, ErrorKind, SessionId, compose};

pub(super) async fn list(home: &Home, json: bool) -> Result<Exit, Problem> {
    let sessions = compose::archive(home).list().await?;
    let mut stdout = Stdout::new();
    if json {
        stdout.json_line(&sessions)?;
    } else if sessions.is_empty() {
        note("There are no sessions yet. `turnkeep run \"Hello\"` begins one.");
    } else {
        let width = sessions.iter().map(|info| info.session_id.as_str().len()).max().unwrap_or(0);
        for info in &sessions {
            let (id, summary) = (&info.session_id, &info.summary);
            stdout.line(&if summary.updated_ms == 0 {
                format!("{id:width$}  unreadable; see `turnkeep doctor`")
            } else {
                let title = summary.title.as_deref().unwrap_or("(no messages)");
                format!("{id:width$}  {:>10}  {title}  [{}]", age(summary.updated_ms), summary.cwd)
            });
        }
    }
    stdout.flush().await.map(|()| Exit::Success)
}

pub(super) async fn delete(home: &Home, typed: &str, connect: bool) -> Result<Exit, Problem> {
    if connect {
        check_store(home, true)?;
    }
    let archive = compose::archive(home);
    let id = find(&archive, typed).await?;
    match connect || is_served(home, &archive, &id).await? {
        true => Remote::connect(home).await?.tell("session.delete", &id, json!({})).await?,
        false => archive.delete(&id).await?,
    }
    note(&format!("Deleted session {id}."));
    Ok(Exit::Success)
}

/// The session whose id is `typed`, or the only one whose id begins so.
pub(super) async fn find(archive: &Archive, typed: &str) -> Result<SessionId, Problem> {
    const SHORTEST_PREFIX: usize = 4;
    let start = typed.trim().to_lowercase();
    let ids = archive.list().await?.into_iter().map(|info| info.session_id);
    let mut matches: Vec<SessionId> = ids.filter(|id| id.as_str().starts_with(&start)).collect();
    matches.sort();
    let problem = match matches.as_slice() {
        [first, ..] if first.as_str() == start => return Ok(first.clone()),
        [only] if start.len() >= SHORTEST_PREFIX => return Ok(only.clone()),
        [] => Problem::new(
            ErrorKind::NotFound.as_str(),
            format!("there is no session `{typed}`"),
            Exit::Usage,
        ),
        _ => Problem::usage(format!("`{typed}` is too short to name one session")),
    };
    Err(problem.with_hint("`turnkeep sessions` lists them"))
}

pub(super) fn age(then_ms: u64) -> String {
    match unix_ms().saturating_sub(then_ms) / 60_000 {
        0 => "just now".to_owned(),
        minutes @ 1..60 => format!("{minutes} min ago"),
        minutes @ 60..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} d ago", minutes / 1440),
    }
}
