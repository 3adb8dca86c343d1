use std::ops::Range;
use std::sync::Arc;

use tokio::task::JoinSet;
use turnkeep_ports::history::{Change, Chunk, Commit, Put, Scope, Span};

use super::{Fixture, fresh_ledger, fresh_scope, json, put, whole};
use crate::contract::run::{Checked, ensure, fresh_session, same};

/// Payloads are numbered by the clock, so they outgrow 32 bits.
const PAYLOAD: u64 = 1 << 52;

pub async fn what_is_acknowledged_is_stored(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let (stores, scope) = (fixture().await, fresh_scope());
    for id in ["a", "b", "c", "d", "e"] {
        let ledger = stores.commit(&scope, put(id, id)?).await?;
        same("the ledger", stores.second.ledger(&scope).await?, Some(ledger))?;
        same("the metadata", stores.second.metadata(&scope, &id.parse()?).await?, Some(json(id)))?;
        same("the bytes", stores.read(&scope, id, whole(id)).await?, id.as_bytes())?;
    }
    same("the times that the scope is listed", stores.times_listed(&scope).await?, 1)
}

pub async fn a_commit_on_another_ledger_changes_nothing(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let (stores, scope) = (fixture().await, fresh_scope());
    let is_refused = async |expected: Option<String>| {
        for change in [put("a", "stale")?, Change::Retain(Vec::new())] {
            let commit = Commit::new(expected.clone(), fresh_ledger(), change);
            let was_applied = stores.second.commit(&scope, commit).await?;
            ensure(!was_applied, format!("a commit that expects {expected:?} was applied"))?;
        }
        Checked::Ok(())
    };
    is_refused(Some(fresh_ledger())).await?;
    let earlier = stores.commit(&scope, put("a", "first")?).await?;
    let current = stores.commit(&scope, put("b", "second")?).await?;
    is_refused(None).await?;
    is_refused(Some(earlier)).await?;
    same("the ledger", stores.second.ledger(&scope).await?, Some(current))?;
    same("the list", stores.sorted_list(&scope).await?, [json("first"), json("second")])?;
    same("the bytes", stores.read(&scope, "a", whole("first")).await?, b"first")
}

pub async fn of_racing_commits_exactly_one_is_applied(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let (stores, scope) = (fixture().await, fresh_scope());
    let mut expected = None;
    for round in 1..=3 {
        let mut racers = JoinSet::new();
        for (number, store) in [&stores.first, &stores.second].repeat(4).into_iter().enumerate() {
            let (store, scope, ledger) = (Arc::clone(store), scope.clone(), fresh_ledger());
            let change = put(&format!("{round}.{number}"), "text")?;
            let commit = Commit::new(expected.clone(), ledger.clone(), change);
            racers.spawn(async move { Ok(store.commit(&scope, commit).await?.then_some(ledger)) });
        }
        let results = racers.join_all().await.into_iter().collect::<Checked<Vec<_>>>()?;
        let mut winners: Vec<String> = results.into_iter().flatten().collect();
        same("the number of commits applied", winners.len(), 1)?;
        expected = winners.pop();
        same("the ledger", &stores.second.ledger(&scope).await?, &expected)?;
        same("the number of records", stores.second.list(&scope).await?.len(), round)?;
    }
    Ok(())
}

pub async fn looking_creates_nothing(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let (stores, scope) = (fixture().await, fresh_scope());
    same("the ledger", stores.second.ledger(&scope).await?, None)?;
    same("the metadata", stores.second.metadata(&scope, &"a".parse()?).await?, None)?;
    same("the number of records", stores.second.list(&scope).await?.len(), 0)?;
    ensure(stores.read(&scope, "a", whole("a")).await.is_err(), "a missing record has bytes")?;
    same("the times that the scope is listed", stores.times_listed(&scope).await?, 0)
}

pub async fn a_read_gives_exactly_the_bytes_of_its_span(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let (stores, scope) = (fixture().await, fresh_scope());
    for chunk in [0..1, 1..300, 300..1_200_000, 1_200_000..1_200_007] {
        stores.commit(&scope, append(chunk, 0)?).await?;
    }
    let (other, both) =
        (Chunk::new(1, 0, "other".into()), vec![span(0..1_200_007), whole("other")]);
    stores.commit(&scope, Change::Put(Put::new("a".parse()?, json(""), Some(other), both))).await?;
    for range in
        [0..1, 0..2, 7..9, 299..301, 1_048_570..1_048_580, 1_199_999..1_200_007, 0..1_200_007]
    {
        let found = stores.read(&scope, "a", span(range.clone())).await?;
        same(&format!("bytes {range:?}"), found, bytes(range))?;
    }
    same("another payload", stores.read(&scope, "a", whole("other")).await?, b"other")
}

pub async fn a_read_of_missing_bytes_fails(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let (stores, scope) = (fixture().await, fresh_scope());
    stores.commit(&scope, append(0..10, 0)?).await?;
    for (id, span) in
        [("a", span(0..11)), ("a", span(20..30)), ("a", whole("a")), ("b", span(0..1))]
    {
        let found = stores.read(&scope, id, span.clone()).await;
        ensure(found.is_err(), format!("{span:?} of {id} was never stored, and gave {found:?}"))?;
    }
    Ok(())
}

pub async fn kept_bytes_keep_their_offsets(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let (stores, scope) = (fixture().await, fresh_scope());
    let far = 5 << 30;
    for (chunk, kept_from) in [(0..100, 0), (100..200, 50), (200..300, 200), (far..far + 100, far)]
    {
        let kept = kept_from..chunk.end;
        stores.commit(&scope, append(chunk, kept_from)?).await?;
        let found = stores.read(&scope, "a", span(kept.clone())).await?;
        same(&format!("bytes {kept:?}"), found, bytes(kept))?;
    }
    Ok(())
}

pub async fn a_list_has_the_latest_metadata_of_each_record(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let (stores, scope) = (fixture().await, fresh_scope());
    stores.commit(&scope, put("a", "text")?).await?;
    stores.commit(&scope, put("b", "b")?).await?;
    for metadata in [json(&"a".repeat(20_000)), json("a")] {
        let change = Put::new("a".parse()?, metadata.clone(), None, vec![whole("text")]);
        stores.commit(&scope, Change::Put(change)).await?;
        same("the list", stores.sorted_list(&scope).await?, [metadata, json("b")])?;
    }
    same("the bytes", stores.read(&scope, "a", whole("text")).await?, b"text")
}

pub async fn ids_and_scopes_are_any_text(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let (stores, session) = (fixture().await, fresh_session());
    let long_id = "語".repeat(170);
    let ids = ["a", "A", "a ", "..", "../a", "a/b", "%_'\"\\\n", &long_id];
    let deep: String = (0..120).map(|_| format!("/{}", fresh_session())).collect();
    let scopes =
        ["/a", "/A", "/a/..", "/ü '%\n", &deep].map(|it| Scope::new(session.clone(), it.into()));
    let text = |scope: usize, id: &str| format!("{scope} {id}");
    for (number, scope) in scopes.iter().enumerate() {
        for id in ids {
            stores.commit(scope, put(id, &text(number, id))?).await?;
        }
    }
    for (number, scope) in scopes.iter().enumerate() {
        same("the times that a scope is listed", stores.times_listed(scope).await?, 1)?;
        for id in ids {
            let text = text(number, id);
            same(
                "the metadata",
                stores.second.metadata(scope, &id.parse()?).await?,
                Some(json(&text)),
            )?;
            same("the bytes", stores.read(scope, id, whole(&text)).await?, text.as_bytes())?;
        }
    }
    Ok(())
}

pub async fn retaining_removes_every_other_record(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let (stores, scope) = (fixture().await, fresh_scope());
    for id in ["a", "b", "c"] {
        stores.commit(&scope, put(id, id)?).await?;
    }
    let ledger = stores.commit(&scope, Change::Retain(vec!["b".parse()?])).await?;
    same("the ledger", stores.second.ledger(&scope).await?, Some(ledger))?;
    same("the list", stores.sorted_list(&scope).await?, [json("b")])?;
    same("the kept bytes", stores.read(&scope, "b", whole("b")).await?, b"b")?;
    ensure(stores.read(&scope, "a", whole("a")).await.is_err(), "a removed record has bytes")
}

pub async fn retaining_nothing_removes_the_scope(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let (stores, scope) = (fixture().await, fresh_scope());
    stores.commit(&scope, put("a", "a")?).await?;
    stores.commit(&scope, Change::Retain(Vec::new())).await?;
    is_gone(&stores, &scope).await?;
    stores.commit(&scope, put("b", "b")?).await?;
    same("the list of the scope, used again", stores.sorted_list(&scope).await?, [json("b")])
}

pub async fn deleting_a_session_removes_its_scopes_and_no_others(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let (stores, scope, other) = (fixture().await, fresh_scope(), fresh_scope());
    let sibling = Scope::new(scope.session.clone(), "/elsewhere".into());
    for scope in [&scope, &sibling, &other] {
        stores.commit(scope, put("a", "a")?).await?;
    }
    for _ in 0..2 {
        stores.first.delete_session(&scope.session).await?;
        is_gone(&stores, &scope).await?;
        is_gone(&stores, &sibling).await?;
    }
    same("another session's bytes", stores.read(&other, "a", whole("a")).await?, b"a")
}

async fn is_gone(stores: &Fixture, scope: &Scope) -> Checked {
    same("the ledger", stores.second.ledger(scope).await?, None)?;
    same("the number of records", stores.second.list(scope).await?.len(), 0)?;
    ensure(stores.read(scope, "a", whole("a")).await.is_err(), "a removed record has bytes")?;
    same("the times that the scope is listed", stores.times_listed(scope).await?, 0)
}

fn append(range: Range<u64>, kept_from: u64) -> Checked<Change> {
    let kept = vec![span(kept_from..range.end)];
    let chunk = Chunk::new(PAYLOAD, range.start, bytes(range));
    Ok(Change::Put(Put::new("a".parse()?, json("a"), Some(chunk), kept)))
}

fn span(range: Range<u64>) -> Span {
    Span::new(PAYLOAD, range)
}

/// Not text, and with a period that is no power of two, so that a shifted read shows.
fn bytes(range: Range<u64>) -> Vec<u8> {
    range.map(|offset| (offset % 251) as u8).collect()
}
