//! Narrowing a search with PostgreSQL's text search.
//!
//! The host finds the words, so that a search means the same in every store.

use async_trait::async_trait;
use turnkeep_ports::journal::{ListFilter, ListPlace, StoreError, WordIndex};

use super::database::{Query, Values, bigint, values};
use super::journal::PostgresJournal;
use super::lanes::Lane;
use super::summary::quoted;

/// A `tsvector` holds a mebibyte. A session with more words is always read.
const VECTOR_BYTES: usize = 900_000;

const PUT: Query = Query::repeatable(
    "index a session",
    "INSERT INTO turnkeep_words
    SELECT id, $2, array_to_tsvector($3::text[]) FROM turnkeep_sessions WHERE id = $1
    ON CONFLICT (session) DO UPDATE SET as_of_ms = excluded.as_of_ms, words = excluded.words
    WHERE turnkeep_words.as_of_ms <> excluded.as_of_ms",
);

/// It leaves out only the sessions at rest that are known to lack a word.
macro_rules! search {
    ($range:literal, $order:literal) => {
        Query::read(
            "search the sessions",
            concat!(
                "SELECT id, updated_ms, summary FROM turnkeep_sessions WHERE ",
                $range,
                " AND (due_ms IS NOT NULL OR coalesce((
                    SELECT words @@ $4::text::tsquery FROM turnkeep_words
                    WHERE session = id AND as_of_ms = updated_ms
                ), true)) ORDER BY ",
                $order,
                " LIMIT $3",
            ),
        )
        .in_lane(Lane::Scan)
        .within_seconds(30)
    };
}

const ALL: Query = search!("(-updated_ms, id) > ($1, $2)", "-updated_ms, id");
const BY_OWNER: Query = search!(
    "(owner_key, -updated_ms, id) > (sha256($5), $1, $2) AND owner_key <= sha256($5)",
    "owner_key, -updated_ms, id"
);

pub(super) fn query_for(filter: &ListFilter) -> (Query, Values) {
    let terms: Vec<String> = filter.words.iter().map(|it| format!("'{}':*", lexeme(it))).collect();
    match &filter.owner {
        Some(owner) => (BY_OWNER, values![terms.join(" & "), quoted(owner.as_str())]),
        None => (ALL, values![terms.join(" & ")]),
    }
}

#[async_trait]
impl WordIndex for PostgresJournal {
    async fn put_words(&self, place: &ListPlace, words: Vec<String>) -> Result<(), StoreError> {
        let lexemes: Vec<String> = words.iter().map(|word| lexeme(word)).collect();
        if lexemes.iter().map(|it| it.len() + 8).sum::<usize>() > VECTOR_BYTES {
            return Ok(());
        }
        let values = values![place.session.to_string(), bigint(place.updated_ms), lexemes];
        self.database.run(PUT, values).await.map(drop)
    }
}

/// In ASCII, which every database's encoding has. The start of a word stays the start of its lexeme.
fn lexeme(word: &str) -> String {
    let plain = |c: char| match c.is_ascii_alphanumeric() {
        true => c.to_string(),
        false => format!("_{:x}_", u32::from(c)),
    };
    word.chars().map(plain).collect()
}
