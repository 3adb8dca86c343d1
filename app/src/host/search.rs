//! Finding the sessions that have some words. Each candidate is read, so an index only saves time.

use futures_util::future::join_all;
use turnkeep_domain::state::Query;
use turnkeep_ports::journal::{ListPlace, StoreError, Summary};

use super::archive::Archive;
use super::journal::unavailable;
use super::loading::Need;
use crate::Error;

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

    /// Those of `candidates` that have the words. One that is gone or damaged has none.
    pub(crate) async fn matching(
        &self,
        candidates: Vec<(ListPlace, Summary)>,
        query: &Query,
    ) -> Result<Vec<Found>, Error> {
        let look = |(place, summary)| {
            let (archive, query) = (self.clone(), query.clone());
            tokio::spawn(async move {
                match archive.matching_line(&place, &summary, &query).await {
                    Ok(line) => line.is_some().then_some(Ok(Found { place, summary, line })),
                    Err(outage @ StoreError::Unavailable(_)) => Some(Err(unavailable(outage))),
                    Err(_) => None,
                }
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
    ) -> Result<Option<String>, StoreError> {
        let state = self.fold_even_a_draft(&place.session, Some(&Need::WHOLE)).await?.0.state;
        if state.is_draft() {
            return Ok(None);
        }
        let index = self.store.indexed().and_then(|index| index.word_index());
        // The words of a session with work can change while its place does not.
        if let Some(index) = index.filter(|_| summary.due_ms.is_none())
            && let Err(error) = index.put_words(place, state.words()).await
        {
            tracing::warn!(session_id = %place.session, %error, "its words were not indexed");
        }
        Ok(state.matching_line(query))
    }
}
