//! The stored events after a client's cursor, a batch at a time.

use turnkeep_domain::journal::Record;
use turnkeep_domain::state::{LacksPast, Mark, Replay};

use super::archive::Archive;
use super::journal::refusal;
use super::loading::Reading;
use crate::{Cursor, Error, Event, SessionId};

/// Where a subscription began, and the marks before that which the session's task has in memory.
pub(super) struct JoinPoint {
    pub cursor: Cursor,
    pub marks: Vec<Mark>,
}

pub(super) struct Replayer {
    archive: Archive,
    session: SessionId,
    /// That of the last event that was given out.
    cursor: Cursor,
    until_seq: u64,
    source: Source,
    replay: Replay,
}

/// Where the records come from. Each is tried if the one before it fails.
enum Source {
    /// The mark is there until its record has been seen.
    FromMark(Reading, Option<Mark>),
    FromStart(Reading),
    WholeJournal,
    Nothing,
}

impl Replayer {
    pub async fn new(
        archive: Archive,
        session: SessionId,
        cursor: Cursor,
        joined: JoinPoint,
    ) -> Self {
        let (seq, until_seq) = (Replay::seq_of(cursor), Replay::seq_of(joined.cursor));
        let mut mark = Mark::before(&joined.marks, seq);
        if let Some(loader) = archive.loader(&session).filter(|_| mark.is_none()) {
            mark = loader.mark_before(seq).await;
        }
        let source = match mark {
            _ if seq > until_seq => Source::Nothing,
            Some(mark) => Source::FromMark(Reading::new(mark.position, until_seq), Some(mark)),
            None => Source::FromStart(Reading::new(0, until_seq)),
        };
        let replay = Replay::new(session.clone(), mark.as_ref(), cursor);
        Self { archive, session, cursor, until_seq, source, replay }
    }

    /// Whether the journal has the cursor. That is known once there were events, or none are left.
    pub fn has_found_cursor(&self) -> bool {
        self.replay.has_found_cursor()
    }

    /// The next events, or none at the end.
    pub async fn next(&mut self) -> Result<Vec<Event>, Error> {
        let mut events = Vec::new();
        while events.is_empty() && !matches!(self.source, Source::Nothing) {
            let records = self.next_records().await?.ok_or(LacksPast);
            let taken = records.and_then(|records| {
                records.iter().try_for_each(|record| self.replay.take(record, &mut events))
            });
            if taken.is_err() {
                events.clear();
                self.start_over();
            } else if let Source::FromMark(reading, _) | Source::FromStart(reading) = &self.source
                && reading.is_done()
            {
                self.source = Source::Nothing;
            }
            tokio::task::yield_now().await;
        }
        self.cursor = events.last().and_then(|event| event.cursor).unwrap_or(self.cursor);
        Ok(events)
    }

    async fn next_records(&mut self) -> Result<Option<Vec<Record>>, Error> {
        let (reading, mark) = match &mut self.source {
            Source::FromMark(reading, mark) => (reading, mark.take()),
            Source::FromStart(reading) => (reading, None),
            Source::WholeJournal | Source::Nothing => {
                self.source = Source::Nothing;
                let mut records = Vec::new();
                let stored =
                    self.archive.read(&self.session, |record| records.push(record)).await?;
                // A session that was opened from its checkpoint may be damaged, and events would be missing.
                records.retain(|record| {
                    record.stamp.seq <= self.until_seq && stored.damage.is_empty()
                });
                return Ok(Some(records));
            }
        };
        let Some(loader) = self.archive.loader(&self.session) else { return Ok(None) };
        let records = loader.next(reading).await.map_err(|error| refusal(&self.session, error))?;
        let Some(records) = records else { return Ok(None) };
        let first = records.first().map(|(_, record)| record.stamp);
        let fits = mark.is_none_or(|mark| first == Some(mark.stamp));
        Ok(fits.then(|| records.into_iter().map(|(_, record)| record).collect()))
    }

    fn start_over(&mut self) {
        self.replay = Replay::new(self.session.clone(), None, self.cursor);
        self.source = match self.source {
            Source::FromMark(..) => Source::FromStart(Reading::new(0, self.until_seq)),
            _ => Source::WholeJournal,
        };
    }
}
