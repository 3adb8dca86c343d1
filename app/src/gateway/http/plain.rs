//! `POST /rpc` and `GET /sessions/ID/events`.

use std::fmt::Write;

use axum::body::Body;
use axum::extract::{Path, RawQuery};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::sse::{self, BATCH_BYTES, COMMENT, Next, Watch, push_data};
use super::visit::{Refusal, Visit, detached, json_response};
use crate::gateway::rpc::dispatch::dispatch;
use crate::protocol::envelope::{self, RpcRequest};
use crate::protocol::methods::{DetachSession, Method, RenewToken, ResumeSession};
use crate::protocol::{Fault, MESSAGE_BYTES};
use crate::service::SharedEvent;
use crate::{Cursor, Error, SessionId};

/// These mean something only to a connection that lasts.
const LASTING: [&str; 3] = [ResumeSession::NAME, DetachSession::NAME, RenewToken::NAME];

pub(super) async fn call(visit: Visit, body: Body) -> Response {
    let RpcRequest { id, method, params } = match visit.read(body, MESSAGE_BYTES).await {
        Ok(bytes) => match RpcRequest::parse(&bytes) {
            Ok(request) => request,
            Err(refusal) => return json_response(refusal),
        },
        Err(fault) => return json_response(envelope::refusal(&Value::Null, &fault)),
    };
    let answer = detached(async move {
        if LASTING.contains(&method.as_str()) {
            let detail =
                "this method needs the WebSocket; `GET /sessions/ID/events` follows a session";
            return Err(Fault::invalid_request(detail));
        }
        Ok(dispatch(&visit.connection, &method, params)?.await?.result)
    });
    match (answer.await, id) {
        (_, None) => StatusCode::NO_CONTENT.into_response(),
        (Ok(result), Some(id)) => json_response(envelope::answer(&id, &result)),
        (Err(fault), Some(id)) => json_response(envelope::refusal(&id, &fault)),
    }
}

pub(super) async fn events(
    visit: Visit,
    Path(session): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let session: SessionId = session.parse().map_err(Error::from)?;
    // A browser that reconnects sends the header, and the same address as at first.
    let latest = headers.get("last-event-id").and_then(|id| id.to_str().ok());
    let first = || query.as_deref()?.split('&').find_map(|pair| pair.strip_prefix("cursor="));
    let cursor = latest.filter(|it| !it.is_empty()).or_else(first).filter(|it| !it.is_empty());
    let cursor = cursor.map(str::parse::<Cursor>).transpose()?;
    let (watch, snapshot) = detached(Watch::open(visit, session, cursor, true)).await?;
    let opening = snapshot.map_or(COMMENT.to_owned(), |it| {
        let event = json!({"type": "session.snapshot", "session_id": it.session_id, "cursor": it.cursor, "payload": it});
        format!("id: {}\ndata: {event}\n\n", it.cursor)
    });
    let rest = stream::unfold(Some(watch), |watch| async {
        let (mut watch, mut out) = (watch?, String::new());
        match watch.next().await {
            Next::Event(event) => push_event(&mut out, &event),
            Next::Silence => out += COMMENT,
            Next::End(end) => {
                push_data(&mut out, &json!(end).to_string());
                return Some((out, None));
            }
        }
        while out.len() < BATCH_BYTES
            && let Some(event) = watch.ready()
        {
            push_event(&mut out, &event);
        }
        Some((out, Some(watch)))
    });
    Ok(sse::respond(stream::iter([opening]).chain(rest)))
}

fn push_event(out: &mut String, event: &SharedEvent) {
    let json = envelope::bare_event(event.encoded(envelope::event));
    out.reserve(json.len() + 64);
    if let Some(cursor) = event.event().cursor {
        let _ = writeln!(out, "id: {cursor}");
    }
    push_data(out, json);
}
