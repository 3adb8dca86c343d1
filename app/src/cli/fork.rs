//! `turnkeep fork`, and the same for the REPL's `/switch`.

use super::args::{Options, SessionArgs};
use super::error::{CliError, Exit};
use super::target::{ClientKind, SessionSelector, SessionTarget, find_session};
use super::terminal::{Stdout, print_stderr};
use crate::compose::Storage;
use crate::host::{Archive, Need, NewFork, unix_ms};
use crate::{ApprovalPolicy, RowKind, SessionId, Snapshot, TurnId};

pub(super) async fn print(
    storage: &Storage,
    typed: &str,
    before: Option<TurnId>,
    options: &Options,
) -> Result<Exit, CliError> {
    if options.max_rounds.is_some()
        || options.on_restart.is_some()
        || !options.mcp_config.is_empty()
    {
        return Err(CliError::usage(
            "no session stores --max-rounds, --on-restart or --mcp-config",
        )
        .with_hint("give it to the command that goes on with the fork"));
    }
    let (archive, began_ms) = (storage.archive(), unix_ms());
    let original = find_session(&archive, typed).await?;
    let before = match before {
        Some(typed) => Some(find_turn(&archive, &original, typed).await?),
        None => None,
    };
    let id = fork(storage, &original, before, options, options.overrides().approve).await?;
    Stdout::write_aside(format!("{id}\n")).await?;
    let made = archive.snapshot(&id, Some(&Need::RECENT)).await?;
    if let Some(notice) =
        made.messages.last().filter(|row| row.kind == RowKind::Notice && row.created_ms >= began_ms)
    {
        print_stderr(&format!("note: {}", notice.text));
    }
    Ok(Exit::Success)
}

/// With no option that says where the provider is, the fork keeps the original's, and needs none set up.
pub(super) async fn fork(
    storage: &Storage,
    original: &SessionId,
    before: Option<TurnId>,
    options: &Options,
    approve: Option<ApprovalPolicy>,
) -> Result<SessionId, CliError> {
    let (archive, overrides) = (storage.archive(), options.overrides());
    let Snapshot { provider, .. } = archive.snapshot(original, Some(&Need::RECENT)).await?;
    let mut fork = NewFork::new();
    (fork.before, fork.toolsets) = (before, overrides.toolsets.clone());
    fork.has_no_project_context = overrides.no_project_context;
    (fork.settings.model, fork.settings.isolation) = (overrides.model.clone(), overrides.isolation);
    fork.settings.params = Some(overrides.params).filter(|params| !params.is_empty());
    (fork.settings.default_params, fork.settings.approve) = (options.default_params, approve);
    let is_switch =
        options.profile.is_some() || options.provider.is_some_and(|kind| kind.name() != provider);
    if !is_switch && !overrides.names_endpoint() {
        return Ok(archive.fork(original, fork, None).await?);
    }
    let session = (!is_switch).then(|| original.to_string());
    let session = &SessionArgs { session, ..SessionArgs::default() };
    let selector =
        SessionSelector { client: ClientKind::Run, session, input_id: None, retries: false };
    let mut target = SessionTarget::resolve(storage, &selector, options).await?;
    let forked = target.adopt(original, fork, options.profile.as_deref()).await;
    target.client.leave().await;
    forked
}

/// A number that is no turn's id counts the turns.
async fn find_turn(
    archive: &Archive,
    session: &SessionId,
    typed: TurnId,
) -> Result<TurnId, CliError> {
    let Ok(number) = typed.as_str().parse::<usize>() else { return Ok(typed) };
    let turns = archive.snapshot(session, Some(&Need::WHOLE)).await?.turns;
    let named = turns.iter().find(|turn| turn.turn_id == typed);
    let found = named.or_else(|| turns.get(number.checked_sub(1)?)).map(|it| it.turn_id.clone());
    found.ok_or_else(|| {
        CliError::usage(format!("there is no turn {number} among the session's {}", turns.len()))
    })
}
