//! Commands, and their history.

use serde::{Deserialize, Serialize};
use turnkeep_domain::history::check_items;

use super::{Answer, Call, Fault, Nothing, SessionParams};
use crate::history::{Changes, Execution, Item, Observation, Page, Scope, Source, mark_lost};
use crate::host::unix_ms;
use crate::{ExecutionId, History, RequestId, RunningCommand, SessionId, ShellRun};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct RunParams {
    session_id: SessionId,
    command: String,
    pty: Option<bool>,
    background: Option<bool>,
    request_id: Option<RequestId>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct RunResult {
    execution_id: ExecutionId,
}

pub(super) async fn run(call: &mut Call, params: RunParams) -> Answer<RunResult> {
    let mut run = ShellRun::new(params.command);
    run.pty = params.pty.unwrap_or_default();
    run.background = params.background.unwrap_or_default();
    run.request_id = params.request_id;
    Ok(RunResult { execution_id: call.host().run_shell(&params.session_id, run).await? })
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct KillParams {
    session_id: SessionId,
    execution_id: ExecutionId,
}

pub(super) async fn kill(call: &mut Call, params: KillParams) -> Answer<Nothing> {
    call.host().kill_execution(&params.session_id, &params.execution_id).await?;
    Ok(Nothing {})
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct ExecutionList {
    /// The oldest first.
    executions: Vec<Execution>,
}

pub(super) async fn list(call: &mut Call, params: SessionParams) -> Answer<ExecutionList> {
    let _turn = call.turn_to_read().await;
    let view = View::of(call, params.session_id).await?;
    let mut executions = view.history.list(&view.scope, view.now_ms).await?;
    view.mark_lost(&mut executions);
    Ok(ExecutionList { executions })
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ReadParams {
    session_id: SessionId,
    execution_id: ExecutionId,
    source: Option<Source>,
    cursor: Option<String>,
    offset: Option<u64>,
    page_bytes: Option<usize>,
}

pub(super) async fn read(call: &mut Call, params: ReadParams) -> Answer<Page> {
    let ReadParams { session_id, execution_id, source, cursor, offset, page_bytes } = params;
    let item = Item::from(ItemParams { execution_id, source, cursor, offset, page_bytes });
    check_items(std::slice::from_ref(&item))?;
    let _turn = call.turn_to_read().await;
    let view = View::of(call, session_id).await?;
    Ok(view.history.read(&view.scope, item, view.now_ms).await?)
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ObserveParams {
    session_id: SessionId,
    items: Vec<ItemParams>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct ItemParams {
    execution_id: ExecutionId,
    source: Option<Source>,
    cursor: Option<String>,
    offset: Option<u64>,
    page_bytes: Option<usize>,
}

pub(super) async fn observe(call: &mut Call, params: ObserveParams) -> Answer<Observation> {
    let items: Vec<Item> = params.items.into_iter().map(Item::from).collect();
    check_items(&items)?;
    let _turn = call.turn_to_read().await;
    let view = View::of(call, params.session_id).await?;
    let mut observation = view.history.observe(&view.scope, &items, view.now_ms).await?;
    view.mark_lost(observation.items.iter_mut().filter_map(|item| item.record.as_mut()));
    Ok(observation)
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ChangesParams {
    session_id: SessionId,
    cursor: String,
    execution_ids: Vec<ExecutionId>,
}

pub(super) async fn changes(call: &mut Call, params: ChangesParams) -> Answer<Changes> {
    let ChangesParams { session_id, cursor, execution_ids } = params;
    let _turn = call.turn_to_read().await;
    let view = View::of(call, session_id).await?;
    let mut changes =
        view.history.changes(&view.scope, &cursor, &execution_ids, view.now_ms).await?;
    view.mark_lost(&mut changes.records);
    Ok(changes)
}

/// A session's history, which is read without taking the session.
struct View<'a> {
    history: &'a History,
    scope: Scope,
    now_ms: u64,
    /// What really runs, if the session is not this host's and so may not have been recovered.
    running: Option<Vec<RunningCommand>>,
}

impl<'a> View<'a> {
    async fn of(call: &'a Call, session: SessionId) -> Answer<Self> {
        let (archive, now_ms) = (call.host().archive(), unix_ms());
        let history = archive.history();
        let history = history.ok_or_else(|| Fault::invalid_params("this host keeps no history"))?;
        let (cwd, running) = match call.host().folder_if_owned(&session).await {
            Some(cwd) => (cwd, None),
            None => archive.transcript(&session).await.map(|s| (s.cwd, Some(s.executions)))?,
        };
        Ok(Self { history, scope: Scope::new(session, cwd), now_ms, running })
    }

    fn mark_lost<'r>(&self, records: impl IntoIterator<Item = &'r mut Execution>) {
        if let Some(running) = &self.running {
            mark_lost(records, running, self.now_ms);
        }
    }
}

impl From<ItemParams> for Item {
    fn from(params: ItemParams) -> Self {
        let mut item = Self::new(params.execution_id).source(params.source.unwrap_or_default());
        item = params.cursor.into_iter().fold(item, Self::cursor);
        item = params.offset.into_iter().fold(item, Self::offset);
        params.page_bytes.into_iter().fold(item, Self::page_bytes)
    }
}
