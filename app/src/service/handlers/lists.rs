//! Pages of sessions and of rows. A page names the item that it follows, so insertions shift nothing.

use turnkeep_domain::state::Query;
use turnkeep_ports::journal::{ListFilter, ListPlace, Summary};

use crate::host::{Archive, Found};
use crate::protocol::params::{ListParams, MessagesParams, TimelineParams};
use crate::protocol::results::{ListedSession, Moment, SessionPage, Timeline};
use crate::protocol::{AccessScope, MethodError, methods};
use crate::service::auth::Action;
use crate::service::context::{Context, Handler, MethodResult};
use crate::service::rights::Owners;
use crate::{Error, ErrorKind, RowId};

const SESSIONS: usize = 50;
const ROWS: usize = 200;
const LARGEST_PAGE: usize = 1000;

impl Handler for methods::ListSessions {
    async fn handle(cx: &mut Context, params: ListParams) -> MethodResult<Self> {
        let limit = page_size(params.limit, SESSIONS)?;
        let after = params.page.map(|page| parse_place(&page).ok_or_else(no_page)).transpose()?;
        let query = params.search.as_deref().map(Query::parse).transpose()?;
        let mut filter = ListFilter::default();
        (filter.source, filter.needs_approval) = (params.source, params.needs_approval);
        filter.owner = match cx.service().owners(&cx.caller, cx.method, params.owner).await {
            Owners::Nobody => return Ok(SessionPage { sessions: Vec::new(), next_page: None }),
            Owners::One(owner) => Some(owner),
            Owners::Everybody => None,
        };
        // Sessions store the real path. A folder that is gone can still be named as it was.
        filter.cwd = params.cwd.map(|cwd| {
            let cwd =
                cx.service().defaults.cwd.as_ref().map_or(cwd.clone(), |base| base.join(&cwd));
            cwd.canonicalize_utf8().unwrap_or(cwd)
        });
        let mut sessions = match &query {
            Some(query) => search(cx, filter, query, after, limit + 1).await?,
            None => find_allowed(cx, &filter, after, limit + 1).await?,
        };
        let has_more = sessions.len() > limit;
        sessions.truncate(limit);
        let next_page = sessions.last().filter(|_| has_more).map(|it| page_after(&it.place));
        Ok(SessionPage { sessions: sessions.into_iter().map(listed).collect(), next_page })
    }

    /// The filter would tell which folders there are.
    fn scopes(params: &ListParams) -> impl IntoIterator<Item = AccessScope> {
        params.cwd.as_ref().map(|_| AccessScope::Shell)
    }
}

/// At least `limit` of the sessions that the caller may read, if there are as many.
async fn find_allowed(
    cx: &Context,
    filter: &ListFilter,
    mut after: Option<ListPlace>,
    limit: usize,
) -> Result<Vec<Found>, Error> {
    let mut allowed = Vec::new();
    loop {
        let found = cx.host().archive().find(filter, after, limit).await?;
        after = found.last().filter(|_| found.len() == limit).map(|(place, _)| place.clone());
        let readable = readable(cx, found).await.into_iter();
        allowed.extend(readable.map(|(place, summary)| Found { place, summary, line: None }));
        if after.is_none() || allowed.len() >= limit {
            return Ok(allowed);
        }
    }
}

/// The same, of those that have the words.
async fn search(
    cx: &Context,
    mut filter: ListFilter,
    query: &Query,
    after: Option<ListPlace>,
    limit: usize,
) -> Result<Vec<Found>, Error> {
    filter.words = query.words().to_vec();
    let (archive, mut found) = (cx.host().archive(), Vec::new());
    let mut walk = archive.walk_after(&filter, after);
    while found.len() < limit
        && let few = walk.next_few(Archive::SEARCHED_AT_ONCE).await?
        && !few.is_empty()
    {
        found.extend(archive.matching(readable(cx, few).await, query).await?);
    }
    Ok(found)
}

async fn readable(cx: &Context, found: Vec<(ListPlace, Summary)>) -> Vec<(ListPlace, Summary)> {
    let mut allowed = Vec::new();
    for (place, summary) in found {
        let action = Action {
            session: Some(&place.session),
            owner: summary.owner.as_ref(),
            metadata: summary.metadata.as_ref(),
            ..Action::new(cx.method, &[AccessScope::Read])
        };
        if cx.service().authorize_owned(&cx.caller, action).await.is_ok() {
            allowed.push((place, summary));
        }
    }
    allowed
}

impl Handler for methods::ListMessages {
    async fn handle(cx: &mut Context, params: MessagesParams) -> MethodResult<Self> {
        let limit = page_size(params.limit, ROWS)?;
        let page = params.page.map(RowId::try_from).transpose().map_err(|_| no_page())?;
        let in_memory =
            cx.host().peek(&params.session_id, move |state| state.whole_page(page, limit));
        match in_memory.await {
            Some(Some(found)) => Ok(found),
            _ => Ok(cx.host().archive().messages(&params.session_id, page, limit).await?),
        }
    }
}

impl Handler for methods::GetTimeline {
    async fn handle(cx: &mut Context, params: TimelineParams) -> MethodResult<Self> {
        let moments = cx.host().timeline(&params.session_id, params.turn_id).await?;
        if moments.is_empty() {
            return Err(Error::new(ErrorKind::NotFound, "the session has no such turn").into());
        }
        Ok(Timeline {
            moments: moments.into_iter().map(|(at_ms, event)| Moment { at_ms, event }).collect(),
        })
    }
}

fn page_size(limit: Option<usize>, default: usize) -> Result<usize, MethodError> {
    match limit.unwrap_or(default) {
        0 => Err(MethodError::invalid_params("`limit` must be at least 1")),
        limit => Ok(limit.min(LARGEST_PAGE)),
    }
}

fn listed(Found { place, summary, line }: Found) -> ListedSession {
    ListedSession {
        session_id: place.session,
        title: summary.title,
        cwd: summary.cwd,
        source: summary.source,
        owner: summary.owner,
        metadata: summary.metadata,
        updated_ms: summary.updated_ms,
        has_queued_work: summary.has_queued_work,
        running: summary.due_ms == Some(0) && !summary.has_pending_approvals,
        has_pending_approvals: summary.has_pending_approvals,
        matching_line: line,
    }
}

fn page_after(place: &ListPlace) -> String {
    format!("{:x}.{}", place.updated_ms, place.session)
}

fn parse_place(page: &str) -> Option<ListPlace> {
    let (updated_ms, session) = page.split_once('.')?;
    Some(ListPlace::new(u64::from_str_radix(updated_ms, 16).ok()?, session.parse().ok()?))
}

fn no_page() -> Error {
    Error::new(ErrorKind::InvalidCursor, "`page` is no page of this list")
        .with_hint("pass a `next_page` unchanged")
}
