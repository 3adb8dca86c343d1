//! Leases and fences.

use std::time::Duration;

use tokio::task::JoinSet;
use turnkeep_ports::journal::StoreError;
use turnkeep_ports::{Fence, HostId};

use super::{Fixture, batch, is_locked, records, release};
use crate::contract::run::{Broken, Checked, ensure, same, within};

/// A store announces nothing, so the end of a lease can only be polled for.
const POLL: Duration = Duration::from_millis(50);
/// Two of these fit in the time that a test has.
const LONGEST_TERM: Duration = Duration::from_secs(30);

pub async fn a_session_has_one_owner_at_a_time(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let stores = fixture().await;
    let (session, _lease) = stores.owned().await?;
    for store in [&stores.first, &stores.second] {
        for host in ["a", "b"] {
            let second = store.acquire(&session, &host.parse()?).await;
            ensure(is_locked(&second), format!("host {host} got {second:?} beside a's lease"))?;
        }
        ensure(store.read(&session).await?.owned, "`read` says that nobody owns it")?;
    }
    let other = stores.create().await?;
    stores.second.acquire(&other, &"b".parse()?).await?;
    Ok(())
}

pub async fn a_live_lease_is_not_lost(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let stores = fixture().await;
    let (session, lease) = stores.owned().await?;
    let work = async {
        let _refused = stores.second.acquire(&session, &"b".parse()?).await;
        Ok(stores.first.append(&session, lease.fence(), batch([1])).await?)
    };
    tokio::select! {
        biased;
        reason = lease.lost() => Err(Broken(format!("it says that it is lost: {reason}"))),
        done = work => done,
    }
}

pub async fn a_held_lease_is_renewed(
    term: Duration,
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    ensure(term <= LONGEST_TERM, format!("the suite takes a term of at most {LONGEST_TERM:?}"))?;
    let stores = fixture().await;
    let (session, lease) = stores.owned().await?;
    // The holder stays idle, so that no append can stand in for the renewal.
    if let Ok(reason) = tokio::time::timeout(2 * term, lease.lost()).await {
        return Err(Broken(format!("it says that it is lost: {reason}")));
    }
    let second = stores.second.acquire(&session, &"b".parse()?).await;
    ensure(is_locked(&second), format!("after two terms, another host got {second:?}"))?;
    Ok(stores.first.append(&session, lease.fence(), batch([1])).await?)
}

pub async fn of_racing_owners_exactly_one_wins(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let stores = fixture().await;
    let session = stores.create().await?;
    let racers = (0..8).map(|number| {
        let (store, session) = (stores.either(number), session.clone());
        async move { store.acquire(&session, &HostId::from_number(number.into())).await }
    });
    let results = racers.collect::<JoinSet<_>>().join_all().await;
    let leases = results.into_iter().filter(|result| !is_locked(result));
    same("the number of leases", leases.collect::<Result<Vec<_>, _>>()?.len(), 1)
}

pub async fn an_owned_session_cannot_be_deleted(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let stores = fixture().await;
    let (session, lease) = stores.owned().await?;
    for store in [&stores.first, &stores.second] {
        let deleted = store.delete(&session).await;
        ensure(is_locked(&deleted), format!("`delete` gave {deleted:?}"))?;
    }
    Ok(stores.first.append(&session, lease.fence(), batch([1])).await?)
}

pub async fn a_released_session_is_free_at_once(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let stores = fixture().await;
    let (session, lease) = stores.owned().await?;
    release(&*stores.first, &session, lease).await?;
    ensure(!stores.second.read(&session).await?.owned, "`read` says that it is still owned")?;
    let lease = stores.second.acquire(&session, &"b".parse()?).await?;
    Ok(stores.second.append(&session, lease.fence(), batch([1])).await?)
}

pub async fn a_dropped_lease_frees_the_session_eventually(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let stores = fixture().await;
    let (session, lease) = stores.owned().await?;
    drop(lease);
    let host = "b".parse()?;
    let next_lease = async {
        loop {
            match stores.second.acquire(&session, &host).await {
                Err(StoreError::Locked { .. }) => tokio::time::sleep(POLL).await,
                result => return result,
            }
        }
    };
    within("the session to be free", next_lease).await??;
    Ok(())
}

pub async fn a_late_release_leaves_the_next_owner_alone(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let stores = fixture().await;
    let (session, lease) = stores.owned().await?;
    let ended = release(&*stores.first, &session, lease).await?;
    let lease = stores.second.acquire(&session, &"b".parse()?).await?;
    stores.first.release(&session, ended).await?;
    ensure(stores.first.read(&session).await?.owned, "the next owner lost the session")?;
    Ok(stores.second.append(&session, lease.fence(), batch([1])).await?)
}

pub async fn the_fence_rises_only_for_another_host(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let stores = fixture().await;
    let session = stores.create().await?;
    let mut last = stores.second.read(&session).await?.fence;
    same("the fence before any owner", last, Fence::new(0))?;
    for (host, rises) in [("a", true), ("a", false), ("b", true), ("a", true), ("a", false)] {
        let store = if host == "a" { &stores.first } else { &stores.second };
        let lease = store.acquire(&session, &host.parse()?).await?;
        store.append(&session, lease.fence(), batch([1])).await?;
        let fence = release(&**store, &session, lease).await?;
        let (holds, whom) = match rises {
            true => (fence > last, "another host"),
            false => (fence == last, "the same host"),
        };
        ensure(holds, format!("it went from {last} to {fence} for {whom}"))?;
        same("the fence that `read` gives", stores.second.read(&session).await?.fence, fence)?;
        last = fence;
    }
    Ok(())
}

pub async fn only_the_live_lease_can_append(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let stores = fixture().await;
    let session = stores.create().await?;
    let is_fenced = async |what: &str, fence| {
        for store in [&stores.first, &stores.second] {
            same(what, store.append(&session, fence, batch([1])).await, Err(StoreError::Fenced))?;
        }
        Checked::Ok(())
    };
    is_fenced("an append before any lease", Fence::new(0)).await?;
    let lease = stores.first.acquire(&session, &"a".parse()?).await?;
    let ended = release(&*stores.first, &session, lease).await?;
    is_fenced("an append after the lease ended", ended).await?;
    let lease = stores.second.acquire(&session, &"b".parse()?).await?;
    is_fenced("an append by the last owner", ended).await?;
    is_fenced("an append under a fence that nobody has", lease.fence().next()).await?;
    same("the records", stores.second.read(&session).await?.records, records([0]))
}
