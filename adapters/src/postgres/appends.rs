//! Appends on their way to the database. Those that wait together share a statement and its sync.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Semaphore, oneshot};
use turnkeep_ports::journal::StoreError;
use turnkeep_ports::{Fence, SessionId};

use super::database::{Database, Query, column};

const STATEMENTS_AT_ONCE: usize = 4;

/// A statement takes no further append once it has this many, or this many bytes.
const GROUP_APPENDS: usize = 128;
const GROUP_BYTES: usize = 1 << 20;

/// The lease is checked under its row's lock, so a takeover comes wholly before or after.
/// Rows are locked in order, as a renewal locks them.
pub(super) const APPEND: Query = Query::repeatable(
    "write a session",
    "WITH locked AS (
        SELECT asked.*
        FROM unnest(
            $2::text[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[],
            $8::bytea[], $12::bigint[]
        ) AS asked (session, its_lease, its_fence, confirmed, number, added, new_summary, new_due_ms)
        JOIN turnkeep_sessions ON id = session AND holder = $1 AND lease = its_lease
        ORDER BY id FOR NO KEY UPDATE OF turnkeep_sessions
    ), owned AS (
        UPDATE turnkeep_sessions
        SET length = length + added, last_append = number, summary = coalesce(new_summary, summary),
            due_ms = CASE WHEN new_summary IS NULL THEN due_ms ELSE new_due_ms END
        FROM locked
        WHERE id = session AND fence = its_fence AND expires_at > clock_timestamp()
            AND last_append >= confirmed AND last_append < number
        RETURNING id, lease, length - added AS before
    ), stored AS (
        INSERT INTO turnkeep_records
        SELECT id, before + place, record
        FROM unnest($9::bigint[], $10::bigint[], $11::bytea[]) AS records (lease, place, record)
        JOIN owned USING (lease)
    )
    SELECT lease FROM owned",
);

pub(super) struct Appends {
    database: Arc<Database>,
    holder: Vec<u8>,
    waiting: Mutex<VecDeque<(Append, Reply)>>,
    turns: Semaphore,
}

pub(super) struct Append {
    pub session: SessionId,
    pub lease: i64,
    pub fence: Fence,
    pub progress: Progress,
    pub records: Vec<String>,
    pub summary: Option<Vec<u8>>,
    /// That of `summary`.
    pub due_ms: Option<i64>,
}

/// The numbers of a lease's appends, which rise from 1.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub latest: i64,
    /// A database that has not got this one went back in time, and must not be written to.
    pub confirmed: i64,
}

type Reply = oneshot::Sender<Result<bool, StoreError>>;

impl Appends {
    pub fn new(database: Arc<Database>, holder: Vec<u8>) -> Self {
        let turns = Semaphore::new(STATEMENTS_AT_ONCE);
        Self { database, holder, waiting: Mutex::default(), turns }
    }

    /// Says whether the last try stored it. A lease must wait for one append at a time.
    pub async fn write(self: &Arc<Self>, append: Append) -> Result<bool, StoreError> {
        let (reply, answer) = oneshot::channel();
        self.waiting().push_back((append, reply));
        // In a task, so that a caller who stops waiting takes no other append along.
        tokio::spawn(Arc::clone(self).write_next_group());
        match tokio::time::timeout(APPEND.limit, answer).await {
            Ok(Ok(stored)) => stored,
            _ => Err(self.database.failure(APPEND, &APPEND.silence())),
        }
    }

    async fn write_next_group(self: Arc<Self>) {
        let _turn = self.turns.acquire().await;
        let (group, replies): (Vec<Append>, Vec<Reply>) = self.next_group().into_iter().unzip();
        if group.is_empty() {
            return;
        }
        let stored = self.store(&group).await;
        for (append, reply) in group.iter().zip(replies) {
            let outcome = stored.as_ref().map(|leases| leases.contains(&append.lease));
            // The caller may have stopped waiting.
            let _ = reply.send(outcome.map_err(StoreError::clone));
        }
    }

    /// Leaves out what nobody waits for, so that no lease is in it twice.
    fn next_group(&self) -> Vec<(Append, Reply)> {
        let (mut waiting, mut group, mut bytes) = (self.waiting(), Vec::new(), 0);
        while group.len() < GROUP_APPENDS
            && bytes < GROUP_BYTES
            && let Some((append, reply)) = waiting.pop_front()
        {
            if !reply.is_closed() {
                bytes += append.records.iter().map(String::len).sum::<usize>();
                group.push((append, reply));
            }
        }
        group
    }

    /// Gives the leases whose appends were stored.
    async fn store(&self, group: &[Append]) -> Result<HashSet<i64>, StoreError> {
        let numbers = |of: fn(&Append) -> i64| group.iter().map(of).collect::<Vec<_>>();
        let sessions: Vec<_> = group.iter().map(|append| append.session.as_str()).collect();
        let summaries: Vec<_> = group.iter().map(|append| append.summary.as_deref()).collect();
        let due_ms: Vec<_> = group.iter().map(|append| append.due_ms).collect();
        let records = group.iter().flat_map(|append| {
            (1..).zip(&append.records).map(|(place, text)| (append.lease, place, text.as_bytes()))
        });
        let (owners, places, records): (Vec<i64>, Vec<i64>, Vec<&[u8]>) = records.collect();
        let rows = self
            .database
            .run(
                APPEND,
                &[
                    &self.holder,
                    &sessions,
                    &numbers(|append| append.lease),
                    &numbers(|append| append.fence.get().cast_signed()),
                    &numbers(|append| append.progress.confirmed),
                    &numbers(|append| append.progress.latest),
                    &numbers(|append| append.records.len() as i64),
                    &summaries,
                    &owners,
                    &places,
                    &records,
                    &due_ms,
                ],
            )
            .await?;
        rows.iter().map(|row| column(row, "lease")).collect()
    }

    fn waiting(&self) -> MutexGuard<'_, VecDeque<(Append, Reply)>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
