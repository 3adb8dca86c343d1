//! Pages of sessions, each read from one range of one index.

use async_trait::async_trait;
use turnkeep_ports::journal::{
    IndexedJournal, ListFilter, ListPlace, StoreError, Summary, WordIndex,
};

use super::database::{Query, Values, bigint, column, values};
use super::journal::PostgresJournal;
use super::summary::{quoted, quoted_path};

const LISTING: &str = "list the sessions";

const ALL: Query = Query::read(
    LISTING,
    "SELECT id, updated_ms, summary FROM turnkeep_sessions
    WHERE (-updated_ms, id) > ($1, $2) ORDER BY -updated_ms, id LIMIT $3",
);

/// The key is bounded from both sides and sorted by, so that no other index can give the order.
/// For `=`, the planner may walk all sessions by time, in the belief that most have the key.
macro_rules! by_key {
    ($key:literal, $wanted:literal) => {
        Query::read(
            LISTING,
            concat!(
                "SELECT id, updated_ms, summary FROM turnkeep_sessions WHERE (",
                concat!($key, ", -updated_ms, id) > (", $wanted, ", $1, $2)"),
                concat!(" AND ", $key, " <= ", $wanted),
                concat!(" ORDER BY ", $key, ", -updated_ms, id LIMIT $3"),
            ),
        )
    };
}

const BY_CWD: Query = by_key!("cwd_key", "sha256($4)");
const BY_SOURCE: Query = by_key!("source_key", "sha256($4)");
const BY_BOTH: Query = by_key!("(cwd_key || source_key)", "(sha256($4) || sha256($5))");

/// One user has few sessions, and few sessions wait, so the host checks these two's other conditions.
const BY_OWNER: Query = by_key!("owner_key", "sha256($4)");
const ASKING: Query = Query::read(
    LISTING,
    "SELECT id, updated_ms, summary FROM turnkeep_sessions
    WHERE needs_approval AND (-updated_ms, id) > ($1, $2) ORDER BY -updated_ms, id LIMIT $3",
);

/// `OFFSET 0` makes it narrow by the id first. A tilde sorts after all that an id can have.
const BY_ID: Query = Query::read(
    LISTING,
    "SELECT id, updated_ms, summary FROM (
        SELECT * FROM turnkeep_sessions WHERE id >= $4 AND id < $4 || '~' OFFSET 0
    ) AS named
    WHERE (-updated_ms, id) > ($1, $2)
        AND ($5::bytea IS NULL OR cwd_key = sha256($5))
        AND ($6::bytea IS NULL OR source_key = sha256($6))
    ORDER BY -updated_ms, id LIMIT $3",
);

#[async_trait]
impl IndexedJournal for PostgresJournal {
    async fn list_page(
        &self,
        filter: &ListFilter,
        after: Option<ListPlace>,
        limit: usize,
    ) -> Result<Vec<(ListPlace, Option<Summary>)>, StoreError> {
        let (query, conditions) = query_for(filter);
        let (time, id) = after.map_or((i64::MIN, String::new()), |place| {
            (-bigint(place.updated_ms), place.session.to_string())
        });
        let mut all = values![time, id, bigint(limit as u64)];
        all.extend(conditions);
        let mut page = Vec::new();
        for row in self.database.run(query, all).await? {
            let updated_ms = column::<i64>(&row, "updated_ms")?.cast_unsigned();
            let summary = serde_json::from_slice(column(&row, "summary")?).ok();
            let session = column::<&str>(&row, "id")?.parse();
            page.extend(session.map(|id| (ListPlace::new(updated_ms, id), summary)));
        }
        Ok(page)
    }

    fn word_index(&self) -> Option<&dyn WordIndex> {
        Some(self)
    }
}

fn query_for(filter: &ListFilter) -> (Query, Values) {
    if !filter.words.is_empty() {
        return super::words::query_for(filter);
    } else if let Some(owner) = &filter.owner {
        return (BY_OWNER, values![quoted(owner.as_str())]);
    } else if filter.needs_approval == Some(true) {
        return (ASKING, values![]);
    }
    let (cwd, source) = (filter.cwd.as_deref(), filter.source.as_deref());
    match (&filter.id_prefix, cwd.map(quoted_path), source.map(quoted)) {
        (Some(start), cwd, source) => (BY_ID, values![start.to_string(), cwd, source]),
        (None, Some(cwd), Some(source)) => (BY_BOTH, values![cwd, source]),
        (None, Some(cwd), None) => (BY_CWD, values![cwd]),
        (None, None, Some(source)) => (BY_SOURCE, values![source]),
        (None, None, None) => (ALL, values![]),
    }
}
