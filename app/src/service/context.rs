//! What a handler is, and what it is given.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::poll_immediate;

use super::auth::Action;
use super::caller::Caller;
use super::capacity::Demand;
use super::feeds::FeedChange;
use super::line::Line;
use super::queue::QueuePlace;
use super::seat::Seat;
use super::shared::Service;
use super::shares::{Account, Start};
use super::watching::{Guard, watch};
use crate::host::{Host, Presence, Profile, Standing};
use crate::protocol::methods::Method;
use crate::protocol::{AccessScope, MethodError};
use crate::{Cursor, Error, SessionId, Snapshot};

pub type MethodResult<M> = Result<<M as Method>::Result, MethodError>;

/// What a method does. The gateway does not compile until every row of the table has this.
pub trait Handler: Method {
    fn handle(
        cx: &mut Context,
        params: Self::Params,
    ) -> impl Future<Output = MethodResult<Self>> + Send;

    /// What these parameters need, beyond the method's own scope.
    fn scopes(_: &Self::Params) -> impl IntoIterator<Item = AccessScope> {
        None
    }

    /// Gives a request that has no id one, so that forwarding it twice does no harm.
    fn make_idempotent(_: &mut Self::Params) {}
}

/// What one request may use, and what it leaves for its connection to do.
pub struct Context {
    pub(super) line: Arc<Line>,
    /// As of the request's arrival.
    pub(super) caller: Caller,
    pub(super) method: &'static str,
    /// The one that the request names.
    pub(super) profile: Option<String>,
    /// That of the request's session, if it had to be looked at.
    pub(super) standing: Option<Arc<Standing>>,
    /// While an ordered request has this, the connection's later ones to its session wait.
    pub(super) place: Option<QueuePlace>,
    pub(super) feed_change: Option<FeedChange>,
    pub(super) admitted: (Vec<Seat>, Option<Arc<Start>>),
}

/// What a profile is wanted for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Describe,
    /// An agent's program is started for this, and so it takes the scope `shell`.
    Run,
}

impl Context {
    pub(super) fn service(&self) -> &Service {
        &self.line.service
    }

    pub(super) fn host(&self) -> &Host {
        &self.service().host
    }

    /// Whether the caller has this scope, for the request's method.
    pub(super) async fn has(&self, scope: AccessScope) -> bool {
        self.service().authorize(&self.caller, Action::new(self.method, &[scope])).await.is_ok()
    }

    /// The profile that the request names, or else the first that the caller may use.
    pub(super) async fn profile(&self, purpose: Use) -> Result<Arc<Profile>, Error> {
        let (profiles, user) = (self.host().profiles(), self.caller.user());
        let is_allowed =
            |it: &&Arc<Profile>| user.is_none_or(|user| user.may_use(it.name().unwrap_or("")));
        let profile = match &self.profile {
            Some(name) => profiles.named(name)?,
            None => profiles.iter().find(is_allowed).unwrap_or(&profiles.default),
        };
        let scopes = (purpose == Use::Run && profile.is_agent()).then_some(AccessScope::Shell);
        let action = Action::new(self.method, scopes.as_slice());
        let action = Action { profile: profile.name().or(Some("")), ..action };
        self.service().authorize(&self.caller, action).await.map(|()| Arc::clone(profile))
    }

    /// Refuses new work if the service is full, or its owner has had their share. What answers,
    /// ends or reads work never asks.
    pub(super) fn admit(&mut self, demand: Demand<'_>) -> Result<(), Error> {
        let (service, standing) = (self.service(), self.standing.as_deref());
        let owner = self.caller.user().and(standing).and_then(|standing| standing.owner.as_ref());
        let start = match (owner, demand) {
            (Some(owner), Demand::Turn(id)) => Some((owner, Some(id))),
            (Some(owner), Demand::SideAgent(_)) => Some((owner, None)),
            _ => None,
        };
        let start =
            start.map(|(owner, turn)| service.accounts.of(owner).start(&service.host, turn));
        let start = start.transpose()?;
        self.admitted = (service.capacity.admit(&service.host, demand)?, start);
        Ok(())
    }

    /// A place among the caller's subscriptions, for [`watch`](Self::watch).
    pub(super) fn admit_subscription(&self) -> Result<Option<Seat>, Error> {
        self.line.account.as_deref().map(Account::take_subscription).transpose()
    }

    /// Makes the session's events follow the answer. Gives a snapshot, unless they go on from `cursor`.
    pub(super) async fn watch(
        &mut self,
        session: SessionId,
        cursor: Option<Cursor>,
        presence: Presence,
        seat: Option<Seat>,
    ) -> Result<Option<Snapshot>, Error> {
        let (snapshot, mut events) = watch(&self.line, &session, cursor, presence).await?;
        if self.caller.user().is_some() {
            let standing = match self.standing.take() {
                Some(standing) => standing,
                None => self.host().standing(&session, false).await?,
            };
            events =
                Guard::new(Arc::clone(&self.line), session.clone(), standing, seat).over(events);
        }
        self.feed_change = Some(FeedChange::Attach(session, events));
        Ok(snapshot)
    }

    /// Makes one request of the host, and lets the next in the queue go without waiting for the
    /// answer. So sends can share a sync, and a slow Stop holds up nothing.
    ///
    /// `request` must be a single method of [`Host`], which puts it in the session's mailbox as soon
    /// as it is started. A handler that does not use this keeps its place until it returns.
    pub(super) async fn hand_over<'a, F: Future>(
        &'a mut self,
        request: impl FnOnce(&'a Host) -> F,
    ) -> F::Output {
        let mut answer = pin!(request(&self.line.service.host));
        let early_answer = poll_immediate(&mut answer).await;
        self.place = None;
        match early_answer {
            Some(answer) => answer,
            None => answer.await,
        }
    }
}
