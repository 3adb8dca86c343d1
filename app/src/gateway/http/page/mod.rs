//! The web page: its files, its own way to the client API, and the two things that it asks for beside that.

mod markdown;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::StatusCode;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
    X_FRAME_OPTIONS,
};
use axum::middleware::map_response;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use serde_json::Value;
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;

use super::visit::{Refusal, json_response, read_body};
use crate::gateway::websocket::{Shared, upgrade};
use crate::protocol::Fault;

const CODE_LIFE: Duration = Duration::from_secs(120);

const MARKDOWN_BYTES: usize = 2 << 20;
const MOST_TEXTS: usize = 1000;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! web {
    ($($path:literal)*) => {
        [$(($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/web/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = &web! {
    "page/index.html" "page/style.css" "page/icon.svg" "page/main.js" "page/dom.js" "page/words.js"
    "page/sign-in.js" "page/sessions.js" "page/conversation.js" "page/rows.js" "page/composer.js"
    "page/waiting.js" "page/approval.js" "page/inbox.js" "page/timeline.js" "page/markdown.js"
    "page/new-chat.js" "page/unsent.js"
    "client/src/index.js" "client/src/connection.js" "client/src/session.js" "client/src/snapshot.js"
    "client/src/files.js" "client/src/output.js"
};

pub fn router(code: Option<String>) -> Router<Shared> {
    let (code, made) = (Arc::new(Mutex::new(code)), Instant::now());
    let sign_in = async move |State(gateway): State<Shared>, offered: Bytes| {
        let is_it = |code: &mut String| {
            made.elapsed() < CODE_LIFE && code.as_bytes().ct_eq(&offered).into()
        };
        match code.lock().unwrap_or_else(PoisonError::into_inner).take_if(is_it) {
            Some(_) => (StatusCode::OK, gateway.access.token.clone()),
            None => {
                (StatusCode::UNAUTHORIZED, "this link was used already, or is too old\n".to_owned())
            }
        }
    };
    Router::new()
        .route("/ui", get(async || Html(FILES[0].1)))
        .route("/ui/", get(async || Redirect::temporary("../ui")))
        .route("/ui/{*path}", get(file))
        .route("/ui/api/", get(upgrade))
        .route("/ui/api/rpc", post(super::plain::call))
        .route("/ui/markdown", post(render).layer(Extension(Arc::new(Semaphore::new(1)))))
        .route("/ui/sign-in", post(sign_in).layer(DefaultBodyLimit::max(256)))
        .layer(map_response(protect))
}

async fn file(Path(path): Path<String>) -> Result<Response, StatusCode> {
    let (_, text) = FILES.iter().find(|(name, _)| *name == path).ok_or(StatusCode::NOT_FOUND)?;
    let media_type = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => return Err(StatusCode::NOT_FOUND),
    };
    Ok(([(CONTENT_TYPE, media_type)], *text).into_response())
}

/// A reply that streams asks often, so this is no part of a user's share. It has one thread at most instead.
async fn render(
    State(gateway): State<Shared>,
    Extension(turns): Extension<Arc<Semaphore>>,
    request: Request,
) -> Result<Response, Response> {
    gateway
        .access
        .identify(&gateway.service, request.headers())
        .await
        .map_err(IntoResponse::into_response)?;
    let body = read_body(request.into_body(), MARKDOWN_BYTES).await;
    let body = body.map_err(|fault| Refusal(fault).into_response())?;
    let turn = turns.acquire_owned().await;
    let rendered = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let texts: Vec<String> =
            serde_json::from_slice(&body).ok().filter(|it: &Vec<String>| it.len() <= MOST_TEXTS)?;
        Some(texts.iter().map(|text| markdown::render(text)).collect::<Value>().to_string())
    });
    let refusal = || {
        Refusal(Fault::invalid_params("the body must be a JSON array of up to 1,000 texts"))
            .into_response()
    };
    rendered.await.ok().flatten().map(json_response).ok_or_else(refusal)
}

async fn protect(response: Response) -> impl IntoResponse {
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_FRAME_OPTIONS, "DENY"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-store"),
    ];
    (headers, response)
}
