//! `turnkeep sessions`.

use serde::Serialize;
use turnkeep_domain::state::Query;
use turnkeep_ports::expand_home;
use turnkeep_ports::journal::ListFilter;

use super::args::ListArgs;
use super::error::{CliError, Exit};
use super::target::{check_store, find_session, is_served};
use super::terminal::{Stdout, print_stderr};
use crate::client::Client;
use crate::compose::Storage;
use crate::config::current_folder;
use crate::host::{Archive, Found, SessionInfo, unix_ms};

/// A session of a list.
#[derive(Serialize)]
pub(super) struct Listed {
    #[serde(flatten)]
    pub info: SessionInfo,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matching_line: Option<String>,
}

/// The sessions that `args` admit, the latest first.
pub(super) async fn find(archive: &Archive, args: &ListArgs) -> Result<Vec<Listed>, CliError> {
    let mut filter = ListFilter::default();
    filter.source = args.source.as_ref().map(|name| name.trim().to_owned());
    if let Some(typed) = args.cwd.clone().map(expand_home) {
        // Sessions store the real path. A folder that is gone can still be named as it was.
        filter.cwd = Some(typed.canonicalize_utf8().unwrap_or(current_folder()?.join(typed)));
    }
    if args.search.is_empty() {
        let all = archive.list().await?.into_iter();
        let admitted = all.filter(|info| filter.admits(&info.session_id, &info.summary));
        return Ok(admitted.map(|info| Listed { info, matching_line: None }).collect());
    }
    let query = Query::parse(&args.search.join(" "))?;
    filter.words = query.words().to_vec();
    let (mut walk, mut sessions) = (archive.walk_after(&filter, None), Vec::new());
    while let few = walk.next_few(Archive::SEARCHED_AT_ONCE).await?
        && !few.is_empty()
    {
        for Found { place, mut summary, line } in archive.matching(few, &query).await? {
            (summary.inputs, summary.spending) = (None, None);
            let info = SessionInfo { session_id: place.session, summary };
            sessions.push(Listed { info, matching_line: line });
        }
    }
    Ok(sessions)
}

pub(super) async fn list(storage: &Storage, args: ListArgs) -> Result<Exit, CliError> {
    let mut sessions = find(&storage.archive(), &args).await?;
    let left_out = sessions.extract_if(.., |it| !args.json && it.info.summary.never_began).count();
    let mut stdout = Stdout::new();
    if args.json {
        stdout.json_line(&sessions)?;
    } else if sessions.is_empty() && args != ListArgs::default() {
        print_stderr("No session matches.");
    } else if sessions.is_empty() {
        print_stderr("There are no sessions yet. `turnkeep run \"Hello\"` begins one.");
    } else {
        let width = sessions.iter().map(|it| it.info.session_id.as_str().len()).max().unwrap_or(0);
        for Listed { info, matching_line } in &sessions {
            let (id, summary) = (&info.session_id, &info.summary);
            stdout.line(&if summary.updated_ms == 0 {
                format!("{id:width$}  unreadable; see `turnkeep doctor`")
            } else {
                let title = summary.title.as_deref().unwrap_or("(no messages)");
                format!("{id:width$}  {:>10}  {title}  [{}]", age(summary.updated_ms), summary.cwd)
            });
            matching_line.iter().for_each(|line| stdout.line(&format!("    {line}")));
        }
    }
    stdout.flush().await?;
    if left_out > 0 {
        print_stderr(&format!(
            "note: {left_out} more had every message refused, and so never began; --json lists them"
        ));
    }
    Ok(Exit::Success)
}

pub(super) async fn delete(
    storage: &Storage,
    typed: &str,
    connect: bool,
) -> Result<Exit, CliError> {
    if connect {
        check_store(storage, true)?;
    }
    let archive = storage.archive();
    let id = find_session(&archive, typed).await?;
    match connect || is_served(storage, &archive, &id).await? {
        true => Client::connect(&storage.home.state).await?.delete(&id).await?,
        false => archive.delete(&id).await?,
    }
    print_stderr(&format!("Deleted session {id}."));
    Ok(Exit::Success)
}

pub(super) fn age(then_ms: u64) -> String {
    match unix_ms().saturating_sub(then_ms) / 60_000 {
        0 => "just now".to_owned(),
        minutes @ 1..60 => format!("{minutes} min ago"),
        minutes @ 60..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} d ago", minutes / 1440),
    }
}
