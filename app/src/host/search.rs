//! Finding the sessions that have some words. Each candidate is read, so an index only saves time.

use futures_util::future::join_all;
use turnkeep_domain::state::Query;
use turnkeep_ports::journal::{ListPlace, Summary};

use super::archive::Archive;
use super::loading::Need;

/// A session that a list shows.
pub(crate) struct Found {
    pub place: ListPlace,
    pub summary: Summary,
    /// The line that matches the search.
    pub line: Option<String>,
}

impl Archive {
    /// How many candidates to give [`matching`](Self::matching) at a time.
    pub(crate) const SEARCHED_AT_ONCE: usize = 8;

    /// Those of `candidates` that have the words. One that cannot be read has none.
    pub(crate) async fn matching(
        &self,
        candidates: Vec<(ListPlace, Summary)>,
        query: &Query,
    ) -> Vec<Found> {
        let look = |(place, summary)| {
            let (archive, query) = (self.clone(), query.clone());
            tokio::spawn(async move {
                let line = Some(archive.matching_line(&place, &summary, &query).await?);
                Some(Found { place, summary, line })
            })
        };
        let looks: Vec<_> = candidates.into_iter().map(look).collect();
        join_all(looks).await.into_iter().flatten().flatten().collect()
    }

    async fn matching_line(
        &self,
        place: &ListPlace,
        summary: &Summary,
        query: &Query,
    ) -> Option<String> {
        let state = self.fold(&place.session, Some(&Need::WHOLE)).await.ok()?.0.state;
        let index = self.store.indexed().and_then(|index| index.word_index());
        // The words of a session with work can change while its place does not.
        if let Some(index) = index.filter(|_| summary.due_ms.is_none())
            && let Err(error) = index.put_words(place, state.words()).await
        {
            tracing::warn!(session_id = %place.session, %error, "its words were not indexed");
        }
        state.matching_line(query)
    }
}
