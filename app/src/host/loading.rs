//! Reading only as much of a session as is needed, from a store that can seek.
//!
//! Each function gives `None` if anything is amiss. Its caller then reads the whole journal, which
//! is the only truth, and which names any damage.

use tokio::task::coop;
use turnkeep_domain::journal::{Decoder, Record};
use turnkeep_domain::state::{Checkpoint, Depth, Mark, PageReader, Segment, SessionState, Sizes};
use turnkeep_ports::journal::{SeekableJournal, StoreError};

use crate::{MessagePage, SessionId};

/// A journal that fits in this much is read without asking for its checkpoint.
const SHORT_JOURNAL_BYTES: usize = 32 << 10;
const STRETCH_BYTES: usize = 128 << 10;

/// The head is the checkpoint's part 0, and the segments follow.
const HEAD: u64 = 0;

/// What a piece of work needs of a session's past.
#[derive(Clone)]
pub(crate) struct Need {
    depth: Depth,
    /// An id that it looks up, and that may be an old one.
    id: Option<String>,
    /// Whether a machine is to go on with what is under way.
    is_for_owner: bool,
}

impl Need {
    pub const RECENT: Self = Self { depth: Depth::Recent, id: None, is_for_owner: false };
    pub const CONTEXT: Self = Self { depth: Depth::Context, ..Self::RECENT };
    #[cfg(feature = "gateway")]
    pub const WHOLE: Self = Self { depth: Depth::Whole, ..Self::RECENT };

    pub fn and_id(self, id: Option<&impl ToString>) -> Self {
        Self { id: id.map(ToString::to_string), ..self }
    }

    pub(super) fn for_owner(self) -> Self {
        Self { is_for_owner: true, ..self }
    }

    pub(super) fn depth_in(&self, state: &SessionState) -> Depth {
        match state.depth_for_its_work() {
            _ if self.id.as_ref().is_some_and(|id| state.is_old(id)) => Depth::Whole,
            Depth::Context if !self.is_for_owner => self.depth,
            for_work => self.depth.max(for_work),
        }
    }
}

/// A session as it was loaded.
pub(super) struct Loaded {
    pub checkpoint: Checkpoint,
    /// The last record that the stored checkpoint covers, or 0 if none was used.
    pub stored_seq: u64,
    /// Whether it was folded from a long journal's start, and can be stored as it is.
    pub is_worth_storing: bool,
}

impl Loaded {
    pub fn new(checkpoint: Checkpoint, stored_seq: u64) -> Self {
        Self { checkpoint, stored_seq, is_worth_storing: false }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Loader<'a> {
    pub store: &'a dyn SeekableJournal,
    pub session: &'a SessionId,
}

/// How far a read from a position has got.
pub(super) struct Reading {
    next: Option<u64>,
    decoder: Decoder,
    /// Whether the last record would mean nothing to a read that began with it.
    ends_short: bool,
    until_seq: u64,
}

impl Reading {
    pub fn new(position: u64, until_seq: u64) -> Self {
        Self { next: Some(position), decoder: Decoder::default(), ends_short: false, until_seq }
    }

    pub fn is_done(&self) -> bool {
        self.next.is_none()
    }
}

impl Loader<'_> {
    /// From the checkpoint and the records after it, unless the journal is short.
    pub async fn load(self, need: &Need) -> Result<Option<Loaded>, StoreError> {
        let first = self.store.read_from(self.session, 0, SHORT_JOURNAL_BYTES).await?;
        let mut reading = Reading::new(0, u64::MAX);
        match first {
            Some(whole) if whole.next.is_none() => {
                let Some(records) = decode(whole.records, &mut reading) else { return Ok(None) };
                let mut checkpoint = Checkpoint::empty(self.session.clone());
                records.iter().for_each(|(at, record)| checkpoint.apply(record, *at, Sizes::USUAL));
                Ok(Some(Loaded::new(checkpoint, 0)))
            }
            Some(_) => {
                let Some(mut loaded) = self.resume(&mut reading).await? else { return Ok(None) };
                let depth = need.depth_in(&loaded.checkpoint.state);
                Ok(self.deepen(&mut loaded.checkpoint, depth).await.map(|()| loaded))
            }
            None => Ok(None),
        }
    }

    /// From every record, a stretch at a time.
    pub async fn fold(self) -> Result<Option<Loaded>, StoreError> {
        let mut reading = Reading::new(0, u64::MAX);
        let checkpoint = self.fold_with(&mut reading).await?;
        Ok(checkpoint
            .map(|it| Loaded { is_worth_storing: !reading.ends_short, ..Loaded::new(it, 0) }))
    }

    /// Brings the stored checkpoint up to the record `seq`, and gives its recent marks.
    pub async fn save(self, seq: u64, is_anew: bool) -> Result<Option<Vec<Mark>>, StoreError> {
        let mut reading = Reading::new(0, seq);
        let resumed = if is_anew { None } else { self.resume(&mut reading).await? };
        let checkpoint = match resumed {
            Some(loaded) => Some(loaded.checkpoint),
            None => {
                reading = Reading::new(0, seq);
                self.fold_with(&mut reading).await?
            }
        };
        let Some(checkpoint) = checkpoint.filter(|_| !reading.ends_short) else { return Ok(None) };
        self.store(checkpoint).await
    }

    /// Stores `checkpoint`, and gives its recent marks.
    pub async fn store(self, checkpoint: Checkpoint) -> Result<Option<Vec<Mark>>, StoreError> {
        let marks = checkpoint.marks.iter().rev().take(Sizes::USUAL.rows).rev().copied().collect();
        let Ok((segments, head)) = checkpoint.encode(Sizes::USUAL) else { return Ok(None) };
        let segments = segments.into_iter().map(|segment| (part_of(segment.number), segment.text));
        for (part, text) in segments.chain([(HEAD, head)]) {
            self.store.put_checkpoint(self.session, part, text).await?;
        }
        Ok(Some(marks))
    }

    pub async fn page(self, checkpoint: &Checkpoint, mut page: PageReader) -> Option<MessagePage> {
        while let Some(number) = page.wanted() {
            page.add(self.segment(checkpoint, number).await?);
        }
        Some(page.finish())
    }

    /// The latest stored mark at or before the record `seq`.
    pub async fn mark_before(self, seq: u64) -> Option<Mark> {
        let head = self.head().await?;
        let (mut found, mut segments) =
            (Mark::before(&head.marks, seq), head.segments_with_marks_before(seq));
        while found.is_none() {
            found = Mark::before(&self.segment(&head, segments.next_back()?).await?.marks, seq);
        }
        found
    }

    /// The next records of `reading`, each with its position.
    pub async fn next(
        self,
        reading: &mut Reading,
    ) -> Result<Option<Vec<(u64, Record)>>, StoreError> {
        self.next_bytes(reading, STRETCH_BYTES).await
    }

    /// What the session was created with.
    #[cfg(feature = "gateway")]
    pub async fn origin(self) -> Result<Option<turnkeep_domain::journal::Origin>, StoreError> {
        use turnkeep_domain::journal::Entry;
        let first = self.next_bytes(&mut Reading::new(0, u64::MAX), 1).await?;
        Ok(match first.and_then(|records| records.into_iter().next()) {
            Some((_, Record { entry: Entry::Created { origin, .. }, .. })) => Some(origin),
            _ => None,
        })
    }

    async fn next_bytes(
        self,
        reading: &mut Reading,
        bytes: usize,
    ) -> Result<Option<Vec<(u64, Record)>>, StoreError> {
        let Some(position) = reading.next else { return Ok(Some(Vec::new())) };
        // A store may answer at once, and a long journal must not hold up the other sessions.
        coop::consume_budget().await;
        let stretch = self.store.read_from(self.session, position, bytes).await?;
        Ok(stretch.and_then(|stretch| {
            reading.next = stretch.next;
            decode(stretch.records, reading)
        }))
    }

    async fn resume(self, reading: &mut Reading) -> Result<Option<Loaded>, StoreError> {
        let Some(mut checkpoint) = self.head().await else { return Ok(None) };
        let last = checkpoint.state.latest;
        reading.next = Some(checkpoint.position);
        let mut records = self.next(reading).await?.unwrap_or_default().into_iter();
        // After a power loss, a restore or a repair, the journal may have gone another way.
        if records.next().is_none_or(|(_, first)| first.stamp != last) {
            return Ok(None);
        }
        let applied = self.apply_all(&mut checkpoint, records.collect(), reading).await?;
        Ok(applied.map(|()| Loaded::new(checkpoint, last.seq)))
    }

    async fn fold_with(self, reading: &mut Reading) -> Result<Option<Checkpoint>, StoreError> {
        let mut checkpoint = Checkpoint::empty(self.session.clone());
        Ok(self.apply_all(&mut checkpoint, Vec::new(), reading).await?.map(|()| checkpoint))
    }

    /// Applies `records`, and the rest of `reading`.
    async fn apply_all(
        self,
        checkpoint: &mut Checkpoint,
        mut records: Vec<(u64, Record)>,
        reading: &mut Reading,
    ) -> Result<Option<()>, StoreError> {
        loop {
            for (position, record) in records {
                if checkpoint.lacks_past_of(&record.entry)
                    && self.deepen(checkpoint, Depth::Whole).await.is_none()
                {
                    return Ok(None);
                }
                checkpoint.apply(&record, position, Sizes::USUAL);
            }
            if reading.is_done() {
                return Ok(Some(()));
            }
            tokio::task::yield_now().await;
            let Some(more) = self.next(reading).await? else { return Ok(None) };
            records = more;
        }
    }

    async fn deepen(self, checkpoint: &mut Checkpoint, depth: Depth) -> Option<()> {
        for number in checkpoint.missing(depth).rev() {
            checkpoint.put_back(self.segment(checkpoint, number).await?);
        }
        Some(())
    }

    async fn head(self) -> Option<Checkpoint> {
        let head = Checkpoint::decode(&self.store.checkpoint(self.session, HEAD).await.ok()??)?;
        // A session's folder may have been copied under another name.
        (head.state.id == *self.session).then_some(head)
    }

    async fn segment(self, checkpoint: &Checkpoint, number: usize) -> Option<Segment> {
        coop::consume_budget().await;
        checkpoint
            .segment(number, &self.store.checkpoint(self.session, part_of(number)).await.ok()??)
    }
}

fn part_of(segment: usize) -> u64 {
    HEAD + 1 + segment as u64
}

fn decode(texts: Vec<(u64, String)>, reading: &mut Reading) -> Option<Vec<(u64, Record)>> {
    let mut records = Vec::with_capacity(texts.len());
    for (position, text) in texts {
        let record = reading.decoder.decode(&text).ok()?;
        if record.stamp.seq > reading.until_seq {
            reading.next = None;
            break;
        }
        reading.ends_short = Decoder::is_short(&text);
        records.push((position, record));
    }
    Some(records)
}
