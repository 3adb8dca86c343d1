//! Creating, following, changing and stopping a session.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::{Answer, Call, FeedChange, Nothing, SessionParams, served};
use crate::{
    Fence, Interrupt, NewSession, RequestId, Resumed, SessionChanges, SessionId, Snapshot,
    StopOutcome, Toolset, TurnId,
};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct CreateParams {
    request_id: Option<RequestId>,
    source: Option<String>,
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    cwd: Option<Utf8PathBuf>,
    model: Option<String>,
    toolsets: Option<Vec<Toolset>>,
    title: Option<String>,
}

pub(super) async fn create(call: &mut Call, params: CreateParams) -> Answer<Snapshot> {
    let turn = call.turn_to_read().await;
    let model = if params.model.is_none() { served::default_model(call).await? } else { None };
    let mut new = NewSession::new().defaults(call.gateway.0.cwd.clone(), model);
    new = params.request_id.into_iter().fold(new, NewSession::request_id);
    new = params.source.into_iter().fold(new, NewSession::source);
    new = params.toolsets.into_iter().fold(new, NewSession::toolsets);
    new = params.title.into_iter().fold(new, NewSession::title);
    new = params.cwd.into_iter().fold(new, NewSession::cwd);
    new = params.model.into_iter().fold(new, NewSession::model);
    let (snapshot, events) = call.host().create_session(new).await?;
    drop(turn);
    call.feed_change = Some(FeedChange::Attach(snapshot.session_id.clone(), events));
    Ok(snapshot)
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ResumeParams {
    session_id: SessionId,
    cursor: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct ResumeResult {
    /// Whether the events go on from the cursor. If not, this object is also a snapshot.
    resumed: bool,
    #[serde(flatten)]
    snapshot: Option<Snapshot>,
}

pub(super) async fn resume(call: &mut Call, params: ResumeParams) -> Answer<ResumeResult> {
    let turn = call.turn_to_read().await;
    let Resumed { snapshot, events } = match params.cursor {
        Some(cursor) => call.host().resume(&params.session_id, cursor.parse()?).await?,
        None => {
            let (snapshot, events) = call.host().subscribe(&params.session_id).await?;
            Resumed { snapshot: Some(snapshot), events }
        }
    };
    drop(turn);
    call.feed_change = Some(FeedChange::Attach(params.session_id, events));
    Ok(ResumeResult { resumed: snapshot.is_none(), snapshot })
}

pub(super) async fn snapshot(call: &mut Call, params: SessionParams) -> Answer<Snapshot> {
    let _turn = call.turn_to_read().await;
    Ok(call.host().archive().transcript(&params.session_id).await?)
}

pub(super) async fn detach(call: &mut Call, params: SessionParams) -> Answer<Nothing> {
    call.feed_change = Some(FeedChange::Detach(params.session_id));
    Ok(Nothing {})
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct UpdateParams {
    session_id: SessionId,
    title: Option<String>,
    model: Option<String>,
    default_model: Option<bool>,
}

pub(super) async fn update(call: &mut Call, params: UpdateParams) -> Answer<Nothing> {
    let mut changes = SessionChanges::default();
    (changes.title, changes.model) = (params.title, params.model);
    changes.default_model = params.default_model.unwrap_or_default();
    call.host().update(&params.session_id, changes).await?;
    Ok(Nothing {})
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct CompactResult {
    turn_id: TurnId,
}

pub(super) async fn compact(call: &mut Call, params: SessionParams) -> Answer<CompactResult> {
    Ok(CompactResult { turn_id: call.host().compact(&params.session_id).await? })
}

pub(super) async fn delete(call: &mut Call, params: SessionParams) -> Answer<Nothing> {
    call.host().delete(&params.session_id).await?;
    Ok(Nothing {})
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct InterruptParams {
    session_id: SessionId,
    turn_id: Option<TurnId>,
    fence: Option<Fence>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct InterruptResult {
    outcome: StopOutcome,
}

pub(super) async fn interrupt(call: &mut Call, params: InterruptParams) -> Answer<InterruptResult> {
    let interrupt = params.turn_id.into_iter().fold(Interrupt::new(), Interrupt::turn);
    let interrupt = params.fence.into_iter().fold(interrupt, Interrupt::fence);
    Ok(InterruptResult { outcome: call.host().interrupt(&params.session_id, interrupt).await? })
}
