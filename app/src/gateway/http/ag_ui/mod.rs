//! `POST /ag-ui`: a run of AG-UI 1.0.

mod events;
mod input;

use axum::body::Body;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::Response;

use super::chat;
use super::visit::{Refusal, Visit, detached};

const PROTOCOL: &str = "ag-ui";

pub(super) async fn run(mut visit: Visit, body: Body) -> Result<Response, Refusal> {
    let (request, events) = chat::parse::<input::RunInput>(&mut visit, body).await?.read()?;
    Ok(detached(chat::act(visit, request)).await?.stream(events))
}

pub(super) async fn stop(visit: Visit, Path(thread): Path<String>) -> Result<StatusCode, Refusal> {
    chat::stop(visit, PROTOCOL, thread).await
}

pub(super) async fn remove(
    visit: Visit,
    Path(thread): Path<String>,
) -> Result<StatusCode, Refusal> {
    chat::remove(visit, PROTOCOL, thread).await
}
