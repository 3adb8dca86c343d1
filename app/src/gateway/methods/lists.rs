//! Pages of sessions and of rows. A page names the item that it follows, so insertions shift nothing.

use std::cmp::Reverse;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use turnkeep_ports::journal::Summary;

use super::{Answer, Call, Fault};
use crate::{Error, ErrorKind, MessagePage, RowId, SessionId, SessionInfo};

const SESSIONS: usize = 50;
const ROWS: usize = 200;
const LARGEST_PAGE: usize = 1000;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ListParams {
    limit: Option<usize>,
    page: Option<String>,
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    cwd: Option<Utf8PathBuf>,
    source: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct SessionPage {
    /// The latest changed first.
    sessions: Vec<ListedSession>,
    /// The `page` that goes on from here, if there are more.
    next_page: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ListedSession {
    session_id: SessionId,
    title: Option<String>,
    cwd: String,
    source: String,
    /// When it last changed, in milliseconds since the Unix epoch.
    updated_ms: u64,
    has_queued_work: bool,
}

pub(super) async fn sessions(call: &mut Call, params: ListParams) -> Answer<SessionPage> {
    let limit = page_size(params.limit, SESSIONS)?;
    let after = params.page.map(|page| parse_place(&page).ok_or_else(no_page)).transpose()?;
    // Sessions store the real path. A folder that is gone can still be named as it was.
    let cwd = params.cwd.map(|cwd| {
        let cwd = call.gateway.0.cwd.as_ref().map_or(cwd.clone(), |base| base.join(&cwd));
        cwd.canonicalize_utf8().unwrap_or(cwd)
    });
    let is_wanted = |SessionInfo { session_id, summary }: &SessionInfo| {
        after.as_ref().is_none_or(|(ms, id)| (Reverse(summary.updated_ms), session_id) > (*ms, id))
            && cwd.as_ref().is_none_or(|cwd| *cwd == summary.cwd)
            && params.source.as_ref().is_none_or(|source| *source == summary.source)
    };
    let _turn = call.turn_to_read().await;
    let mut wanted = call.host().archive().list().await?.into_iter().filter(is_wanted);
    let sessions: Vec<SessionInfo> = wanted.by_ref().take(limit).collect();
    let next_page = wanted.next().and(sessions.last()).map(place);
    Ok(SessionPage { sessions: sessions.into_iter().map(listed).collect(), next_page })
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct MessagesParams {
    session_id: SessionId,
    limit: Option<usize>,
    page: Option<String>,
}

pub(super) async fn messages(call: &mut Call, params: MessagesParams) -> Answer<MessagePage> {
    let limit = page_size(params.limit, ROWS)?;
    let page = params.page.map(RowId::try_from).transpose().map_err(|_| no_page())?;
    let _turn = call.turn_to_read().await;
    Ok(call.host().archive().messages(&params.session_id, page, limit).await?)
}

fn page_size(limit: Option<usize>, default: usize) -> Answer<usize> {
    match limit.unwrap_or(default) {
        0 => Err(Fault::invalid_params("`limit` must be at least 1")),
        limit => Ok(limit.min(LARGEST_PAGE)),
    }
}

fn listed(SessionInfo { session_id, summary }: SessionInfo) -> ListedSession {
    let Summary { title, cwd, source, updated_ms, has_queued_work, .. } = summary;
    ListedSession { session_id, title, cwd: cwd.into(), source, updated_ms, has_queued_work }
}

fn place(info: &SessionInfo) -> String {
    format!("{:x}.{}", info.summary.updated_ms, info.session_id)
}

fn parse_place(page: &str) -> Option<(Reverse<u64>, SessionId)> {
    let (updated_ms, session) = page.split_once('.')?;
    Some((Reverse(u64::from_str_radix(updated_ms, 16).ok()?), session.parse().ok()?))
}

fn no_page() -> Error {
    Error::new(ErrorKind::InvalidCursor, "`page` is no page of this list")
        .with_hint("pass a `next_page` unchanged")
}
