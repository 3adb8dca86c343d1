//! What is stored, and what comes back.

use tokio::task::JoinSet;
use turnkeep_ports::journal::{Batch, Durability, StoreError, Summary};

use super::{Fixture, batch, record, records, release};
use crate::contract::run::{Broken, Checked, ensure, fresh_session, same};

pub async fn what_is_acknowledged_is_stored(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let stores = fixture().await;
    let (session, lease) = stores.owned().await?;
    for (number, durability) in (1..=20).zip([Durability::Written, Durability::Synced].repeat(10)) {
        let batch = Batch::new(records([number]), durability);
        stores.first.append(&session, lease.fence(), batch).await?;
        let stored = stores.second.read(&session).await?.records;
        same("what another handle reads after an append", stored, records(0..=number))?;
    }
    Ok(())
}

pub async fn records_come_back_exactly_and_in_order(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let stores = fixture().await;
    let (session, lease) = stores.owned().await?;
    let unusual = vec![
        "{}".to_owned(),
        "{}".to_owned(),
        "{ \"b\" :\t1.0, \"a\": \"\\u0000\u{2028}'\" }".to_owned(),
        r#"{"crc":"00000000","owner":{"fence":9,"host":"x"}}"#.to_owned(),
        format!(r#"{{"long":"{}"}}"#, "語".repeat(1 << 19)),
    ];
    for batch in [batch(1..300), batch([]), Batch::new(unusual.clone(), Durability::Synced)] {
        stores.first.append(&session, lease.fence(), batch).await?;
    }
    let journal = stores.second.read(&session).await?;
    same("the records", journal.records, [records(0..300), unusual].concat())?;
    same("the damage", journal.damage, [])
}

pub async fn of_racing_creates_exactly_one_wins(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let (stores, session) = (fixture().await, fresh_session());
    let racers = (0..16).map(|number| {
        let (store, session) = (stores.either(number), session.clone());
        async move {
            let won = store.create(&session, record(number), &Summary::default()).await?;
            Ok((won.then_some(number), store.read(&session).await?.records))
        }
    });
    let results = racers.collect::<JoinSet<_>>().join_all().await;
    let results = results.into_iter().collect::<Checked<Vec<_>>>()?;
    let winners: Vec<u32> = results.iter().filter_map(|(winner, _)| *winner).collect();
    same("the number of calls that created", winners.len(), 1)?;
    let first = records(winners);
    results.iter().try_for_each(|(_, seen)| same("what a racer then reads", seen, &first))
}

pub async fn a_missing_session_is_not_found(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let (stores, session) = (fixture().await, fresh_session());
    let not_found = Some(StoreError::NotFound);
    same("`acquire`", &stores.first.acquire(&session, &"a".parse()?).await.err(), &not_found)?;
    same("`delete`", &stores.first.delete(&session).await.err(), &not_found)?;
    same("`read`", &stores.first.read(&session).await.err(), &not_found)
}

pub async fn a_reader_sees_a_leading_part_and_never_fails_the_owner(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let stores = fixture().await;
    let (session, lease) = stores.owned().await?;
    let all = records(0..=60);
    for number in (1..=60).step_by(2) {
        let append = stores.first.append(&session, lease.fence(), batch([number, number + 1]));
        let (_, journal) = tokio::try_join!(append, stores.second.read(&session))?;
        ensure(all.starts_with(&journal.records), "a reader saw a gap, or half a record")?;
        ensure(journal.records.len() >= number as usize, "a reader missed an earlier append")?;
        same("the damage", journal.damage, [])?;
    }
    Ok(())
}

pub async fn a_sync_may_run_beside_an_append(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let stores = fixture().await;
    let (session, lease) = stores.owned().await?;
    for number in 1..=5 {
        let append = stores.first.append(&session, lease.fence(), batch([number]));
        tokio::try_join!(stores.first.sync(&session, lease.fence()), append)?;
    }
    same("the records", stores.second.read(&session).await?.records, records(0..=5))
}

pub async fn a_list_has_the_latest_summary_of_each_session(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let stores = fixture().await;
    let (other, (session, lease)) = (stores.create().await?, stores.owned().await?);
    for (title, has_queued_work) in [("a long title\nwith \"quotes\", \0, 🦀", true), ("", false)]
    {
        let mut summary = Summary::default();
        (summary.title, summary.has_queued_work) = (Some(title.to_owned()), has_queued_work);
        (summary.cwd, summary.source) = ("/a folder/ü".into(), "contract".to_owned());
        summary.updated_ms = 1 << 42;
        let mut change = batch([1]);
        change.summary = Some(summary.clone());
        stores.first.append(&session, lease.fence(), change).await?;
        stores.first.append(&session, lease.fence(), batch([2])).await?;

        let listed = stores.second.list().await?;
        for (id, wanted) in [(&session, summary), (&other, Summary::default())] {
            let entries = listed.iter().filter(|entry| entry.session == *id);
            let found: Vec<_> = entries.map(|entry| entry.summary.clone()).collect();
            same("a session's entries", found, [Some(wanted)])?;
        }
    }
    Ok(())
}

pub async fn a_deleted_session_is_gone_and_its_id_is_free(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let stores = fixture().await;
    let (other, (session, lease)) = (stores.create().await?, stores.owned().await?);
    stores.first.append(&session, lease.fence(), batch([1])).await?;
    release(&*stores.first, &session, lease).await?;
    stores.second.delete(&session).await?;

    same("`read`", stores.first.read(&session).await.err(), Some(StoreError::NotFound))?;
    let listed = stores.first.list().await?;
    ensure(listed.iter().all(|entry| entry.session != session), "it is still listed")?;
    same("another session", stores.first.read(&other).await?.records, records([0]))?;
    if !stores.first.create(&session, record(7), &Summary::default()).await? {
        return Err(Broken("its id is still taken".to_owned()));
    }
    same("the new session", stores.second.read(&session).await?.records, records([7]))
}

pub async fn a_sound_session_needs_no_repair(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let stores = fixture().await;
    let session = stores.create().await?;
    same("`repair`", stores.first.repair(&session).await?, None)?;
    same("the records", stores.second.read(&session).await?.records, records([0]))
}
