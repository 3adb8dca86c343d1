//! Lists of stored sessions, from a store's index if it has one.

use serde::Serialize;
#[cfg(feature = "gateway")]
use turnkeep_ports::journal::{ListFilter, ListPlace};
use turnkeep_ports::journal::{Listed, Summary};

use super::archive::Archive;
use super::clock::unix_ms;
use super::journal::{summary_of, unavailable};
use super::loading::Need;
use super::usage::is_kept_usage;
use crate::{Approval, Error, SessionId};

/// One session of a list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SessionInfo {
    /// The session.
    pub session_id: SessionId,
    /// What is known of it. This is empty if the session cannot be read.
    #[serde(flatten)]
    pub summary: Summary,
}

/// Sessions one by one, the latest changed first.
#[cfg(feature = "gateway")]
pub(crate) struct Walk<'a> {
    archive: &'a Archive,
    filter: &'a ListFilter,
    is_wanted: fn(&SessionId, &Summary) -> bool,
    since_ms: u64,
    page: std::vec::IntoIter<(ListPlace, Summary)>,
    /// Where the next page begins, if there is one.
    rest: Option<Option<ListPlace>>,
}

#[cfg(feature = "gateway")]
impl Walk<'_> {
    pub async fn next(&mut self) -> Result<Option<(SessionId, Summary)>, Error> {
        if self.page.len() == 0
            && let Some(after) = self.rest.take()
        {
            // Without an index, each page would cost the whole list.
            let limit = if self.archive.store.indexed().is_some() { 1000 } else { usize::MAX };
            let page = self.archive.find_among(self.is_wanted, self.filter, after, limit).await?;
            self.rest = page.last().filter(|_| page.len() == limit).map(|it| Some(it.0.clone()));
            self.page = page.into_iter();
        }
        let next = self.page.next().filter(|(place, _)| place.updated_ms >= self.since_ms);
        Ok(next.map(|(place, summary)| (place.session, summary)))
    }

    /// The next few, and none at the end.
    pub async fn next_few(&mut self, most: usize) -> Result<Vec<(ListPlace, Summary)>, Error> {
        let mut few = Vec::new();
        while few.len() < most
            && let Some((id, summary)) = self.next().await?
        {
            few.push((ListPlace::new(summary.updated_ms, id), summary));
        }
        Ok(few)
    }
}

impl Archive {
    /// Every session, the latest changed first.
    pub async fn list(&self) -> Result<Vec<SessionInfo>, Error> {
        let mut sessions = self.sorted_list().await?;
        sessions.retain(|info| is_listed(&info.session_id, &info.summary));
        for SessionInfo { summary, .. } in &mut sessions {
            (summary.inputs, summary.spending) = (None, None);
        }
        Ok(sessions)
    }

    /// The first `limit` sessions after `after` that `filter` admits, each with its place. Their
    /// summaries keep their filters of input ids.
    #[cfg(feature = "gateway")]
    pub(crate) async fn find(
        &self,
        filter: &ListFilter,
        after: Option<ListPlace>,
        limit: usize,
    ) -> Result<Vec<(ListPlace, Summary)>, Error> {
        self.find_among(is_listed, filter, after, limit).await
    }

    /// Everything that `filter` admits and that has changed since then, drafts and kept token counts included.
    #[cfg(feature = "gateway")]
    pub(crate) fn walk<'a>(&'a self, filter: &'a ListFilter, since_ms: u64) -> Walk<'a> {
        Walk { since_ms, is_wanted: |_, _| true, ..self.walk_after(filter, None) }
    }

    /// What [`find`](Self::find) would give, for a caller who cannot say how many it needs.
    #[cfg(feature = "gateway")]
    pub(crate) fn walk_after<'a>(
        &'a self,
        filter: &'a ListFilter,
        after: Option<ListPlace>,
    ) -> Walk<'a> {
        let (page, rest) = (Vec::new().into_iter(), Some(after));
        Walk { archive: self, filter, is_wanted: is_listed, since_ms: 0, page, rest }
    }

    #[cfg(feature = "gateway")]
    async fn find_among(
        &self,
        is_wanted: fn(&SessionId, &Summary) -> bool,
        filter: &ListFilter,
        mut after: Option<ListPlace>,
        limit: usize,
    ) -> Result<Vec<(ListPlace, Summary)>, Error> {
        let admits = |id: &SessionId, summary: &Summary| {
            is_wanted(id, summary) && filter.admits(id, summary)
        };
        let Some(index) = self.store.indexed() else {
            let all = self.sorted_list().await?.into_iter();
            let placed = all
                .filter(|info| admits(&info.session_id, &info.summary))
                .map(|it| (ListPlace::new(it.summary.updated_ms, it.session_id), it.summary));
            return Ok(placed.filter(|(at, _)| Some(at) > after.as_ref()).take(limit).collect());
        };
        // An index may not know every condition, and then gives more than is wanted.
        let mut found = Vec::new();
        while found.len() < limit {
            let page = index.list_page(filter, after.take(), limit).await.map_err(unavailable)?;
            after = page.last().filter(|_| page.len() >= limit).map(|(place, _)| place.clone());
            for (place, summary) in page {
                let summary = match summary {
                    Some(summary) if !summary.is_draft => summary,
                    stored => self
                        .summary_from_journal(&place.session)
                        .await
                        .or(stored)
                        .unwrap_or_default(),
                };
                if found.len() < limit && admits(&place.session, &summary) {
                    found.push((place, summary));
                }
            }
            if after.is_none() {
                break;
            }
        }
        Ok(found)
    }

    /// Whether a store with no index shows that it has the session, without listing all others.
    #[cfg(feature = "cli")]
    pub(crate) async fn surely_has(&self, session: &SessionId) -> bool {
        match self.store.seekable() {
            Some(store) if self.store.indexed().is_none() => store.ownership(session).await.is_ok(),
            _ => false,
        }
    }

    /// Every approval and question that can be answered now, with its session, the oldest session first.
    pub async fn approvals(&self) -> Result<Vec<(SessionId, Approval)>, Error> {
        let mut found = Vec::new();
        let sessions = self.list().await?.into_iter().rev();
        // A crash can come between an approval and the summary that tells of it.
        let may_ask = |it: &Summary| it.has_pending_approvals || it.due_ms.is_some();
        for info in sessions.filter(|info| may_ask(&info.summary)) {
            let pending = match self.snapshot(&info.session_id, Some(&Need::RECENT)).await {
                Ok(snapshot) => snapshot.approvals,
                // One session that cannot be read must not hide the others.
                Err(error) => {
                    tracing::warn!(session_id = %info.session_id, %error, "its approvals are not listed");
                    continue;
                }
            };
            let is_open = |it: &Approval| it.expires_ms.is_none_or(|at| at > unix_ms());
            found.extend(
                pending.into_iter().filter(is_open).map(|it| (info.session_id.clone(), it)),
            );
        }
        Ok(found)
    }

    async fn sorted_list(&self) -> Result<Vec<SessionInfo>, Error> {
        let mut listed = self.store.list().await.map_err(unavailable)?;
        let is_unsure = |entry: &&mut Listed| entry.summary.as_ref().is_none_or(|it| it.is_draft);
        for entry in listed.iter_mut().filter(is_unsure) {
            entry.summary =
                self.summary_from_journal(&entry.session).await.or(entry.summary.take());
        }
        // Converted and sorted in place, since the allocator keeps what a long list once needed.
        let info = |Listed { session, summary, .. }| SessionInfo {
            session_id: session,
            summary: summary.unwrap_or_default(),
        };
        let mut sessions: Vec<SessionInfo> = listed.into_iter().map(info).collect();
        sessions.sort_unstable_by(|a, b| {
            let by_time = b.summary.updated_ms.cmp(&a.summary.updated_ms);
            by_time.then_with(|| a.session_id.cmp(&b.session_id))
        });
        Ok(sessions)
    }

    async fn summary_from_journal(&self, session: &SessionId) -> Option<Summary> {
        let (view, _) = self.view(session, Some(&Need::RECENT)).await.ok()?;
        Some(summary_of(&view.state))
    }
}

fn is_listed(id: &SessionId, summary: &Summary) -> bool {
    !is_kept_usage(id) && !summary.is_draft
}
