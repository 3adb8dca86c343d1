//! The routes that the AI SDK's `useChat` calls.

mod chunks;
mod heard;
mod post;
mod stored;

use axum::body::Body;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Extension, Router};
use serde_json::Value;

use self::chunks::Chunks;
use self::heard::{Heard, Hearing};
use self::post::{Held, Post};
use super::chat::{self, Reply};
use super::visit::{Refusal, Visit, detached, json_response};
use crate::gateway::websocket::Shared;
use crate::protocol::methods::GetSnapshot;
use crate::protocol::params::SessionParams;
use crate::{Delivery, ErrorKind, Snapshot};

const PROTOCOL: &str = "ai-sdk";

/// A resume has no cursor. So a reply that ended while its client was away is given for this long.
const MISSED_FOR_MS: u64 = 3_600_000;

pub(super) fn router() -> Router<Shared> {
    Router::new()
        .route("/ai-sdk/chat", post(send))
        .route("/ai-sdk/chat/{id}", delete(remove))
        .route("/ai-sdk/chat/{id}/stream", get(resume))
        .route("/ai-sdk/chat/{id}/stop", post(stop))
        .route("/ai-sdk/chat/{id}/messages", get(messages))
        .layer(Extension(Heard::default()))
}

async fn send(
    mut visit: Visit,
    Extension(heard): Extension<Heard>,
    body: Body,
) -> Result<Response, Refusal> {
    let (request, held) = chat::parse::<Post>(&mut visit, body).await?.read()?;
    Ok(stream(detached(chat::act(visit, request)).await?, held, heard))
}

async fn resume(
    visit: Visit,
    Extension(heard): Extension<Heard>,
    Path(name): Path<String>,
) -> Result<Response, Refusal> {
    let chat = visit.connection.find_chat(PROTOCOL, &name).await?;
    let tools = chat.tool_names();
    let reply = match chat.session {
        Some(session) => match detached(Reply::open(visit, session, None, tools)).await {
            Err(fault) if fault.message == ErrorKind::NotFound.as_str() => None,
            opened => Some(opened?),
        },
        None => None,
    };
    let is_owed = |Reply { snapshot, receipt, .. }: &Reply| {
        let ended_ms = snapshot.turns.last().and_then(|turn| turn.ended_ms);
        let is_recent =
            ended_ms.is_some_and(|ms| crate::service::unix_ms().saturating_sub(ms) < MISSED_FOR_MS);
        let is_missed = heard.take_missed(&(snapshot.session_id.clone(), receipt.input_id.clone()));
        snapshot.running
            || matches!(receipt.state, Delivery::Queued { .. } | Delivery::Sent)
            || (is_recent && is_missed)
    };
    Ok(match reply.filter(is_owed) {
        Some(reply) => stream(reply, Held::default(), heard),
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

async fn remove(visit: Visit, Path(name): Path<String>) -> Result<StatusCode, Refusal> {
    chat::remove(visit, PROTOCOL, name).await
}

async fn stop(visit: Visit, Path(name): Path<String>) -> Result<StatusCode, Refusal> {
    chat::stop(visit, PROTOCOL, name).await
}

async fn messages(
    visit: Visit,
    Extension(heard): Extension<Heard>,
    Path(name): Path<String>,
) -> Result<Response, Refusal> {
    let listed = detached(async move {
        let chat = visit.connection.find_chat(PROTOCOL, &name).await?;
        let Some(session_id) = chat.session.clone() else { return Ok(Vec::new()) };
        let snapshot = visit.call::<GetSnapshot>(SessionParams { session_id }).await?.result;
        let Snapshot { running, session_id, submissions, .. } = &snapshot;
        if let Some(last) = submissions.last() {
            let hearing = if *running { Hearing::Part } else { Hearing::Whole };
            heard.note(&(session_id.clone(), last.input_id.clone()), hearing);
        }
        Ok(stored::messages(&visit, &snapshot, &chat.tool_names()).await)
    });
    Ok(json_response(Value::from(listed.await?).to_string()))
}

fn stream(reply: Reply, held: Held, heard: Heard) -> Response {
    let chunks = Chunks::new(&reply, held, heard);
    ([("x-vercel-ai-ui-message-stream", "v1")], reply.stream(chunks)).into_response()
}

/// The same whenever it is asked for, so that a replay replaces what the client had.
fn reply_id(input: &str) -> String {
    format!("reply-{input}")
}
