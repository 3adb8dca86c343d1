//! Side agents.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::{Answer, Call, Nothing};
use crate::{NewTask, RequestId, SessionId, TaskId};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct TaskParams {
    session_id: SessionId,
    text: String,
    request_id: Option<RequestId>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct StartedTask {
    task_id: TaskId,
}

pub(super) async fn background(call: &mut Call, params: TaskParams) -> Answer<StartedTask> {
    start(call, &params.session_id, NewTask::background(params.text), params.request_id).await
}

pub(super) async fn btw(call: &mut Call, params: TaskParams) -> Answer<StartedTask> {
    start(call, &params.session_id, NewTask::btw(params.text), params.request_id).await
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct PreviewParams {
    session_id: SessionId,
    url: String,
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    cwd: Option<Utf8PathBuf>,
    context: Option<String>,
    request_id: Option<RequestId>,
}

pub(super) async fn preview(call: &mut Call, params: PreviewParams) -> Answer<StartedTask> {
    let mut task = NewTask::preview(params.url);
    (task.cwd, task.context) = (params.cwd, params.context);
    start(call, &params.session_id, task, params.request_id).await
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct CancelTaskParams {
    session_id: SessionId,
    task_id: TaskId,
}

pub(super) async fn cancel(call: &mut Call, params: CancelTaskParams) -> Answer<Nothing> {
    call.host().cancel_task(&params.session_id, &params.task_id).await?;
    Ok(Nothing {})
}

async fn start(
    call: &Call,
    session: &SessionId,
    mut task: NewTask,
    request_id: Option<RequestId>,
) -> Answer<StartedTask> {
    task.request_id = request_id;
    Ok(StartedTask { task_id: call.host().start_task(session, task).await? })
}
