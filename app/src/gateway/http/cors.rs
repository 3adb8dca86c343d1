//! Tells browsers that pages of the allowed origins may call these routes, and read the answers.

use axum::extract::{Request, State};
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE,
    ACCESS_CONTROL_REQUEST_HEADERS, ORIGIN, VARY,
};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::gateway::access::Denial;
use crate::gateway::websocket::Shared;

pub(super) async fn allow(State(gateway): State<Shared>, request: Request, next: Next) -> Response {
    let origin = request.headers().get(ORIGIN).filter(|it| gateway.access.lists(it)).cloned();
    let response = match *request.method() {
        Method::OPTIONS if origin.is_none() => Denial::Origin.into_response(),
        Method::OPTIONS => {
            let asked = request.headers().get(ACCESS_CONTROL_REQUEST_HEADERS).cloned();
            let usual = [
                (ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"),
                (ACCESS_CONTROL_MAX_AGE, "3600"),
            ];
            let asked = asked.map(|names| [(ACCESS_CONTROL_ALLOW_HEADERS, names)]);
            (StatusCode::NO_CONTENT, usual, asked, ()).into_response()
        }
        _ => next.run(request).await,
    };
    let exposed = "retry-after, turnkeep-session, x-vercel-ai-ui-message-stream";
    let rights =
        [(ACCESS_CONTROL_ALLOW_CREDENTIALS, "true"), (ACCESS_CONTROL_EXPOSE_HEADERS, exposed)];
    let allowed = origin.map(|origin| ([(ACCESS_CONTROL_ALLOW_ORIGIN, origin)], rights));
    (allowed, [(VARY, "origin")], response).into_response()
}
