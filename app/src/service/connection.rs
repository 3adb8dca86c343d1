//! One caller's requests. They run at once, but those that change a session reach it in order.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use turnkeep_domain::client::Conceal;

use super::auth::Action;
use super::caller::Caller;
use super::context::{Context, Handler, MethodResult};
use super::feeds::FeedChange;
use super::forwarding::{Search, not_understood};
use super::line::{Far, Line};
use super::queue::{QueuePlace, SessionQueues};
use super::shared::Service;
use crate::host::unix_ms;
use crate::protocol::methods::{About, Handling};
use crate::protocol::{AccessScope, MethodError};
use crate::{Error, ErrorKind, SessionId};

/// How many of its requests one session works on at once. Each answer can repeat a long message.
const UNANSWERED: usize = 16;

/// One caller's line to a service. Clones share its order and its limits.
#[derive(Clone)]
pub struct ServiceConnection {
    pub(super) line: Arc<Line>,
    queues: SessionQueues,
    unanswered: SessionQueues,
    /// A request that has to look for its session again waits here for all those before it.
    unfinished: SessionQueues,
}

/// A method's result, and the subscription that it begins or ends.
pub struct Handled<T> {
    pub result: T,
    pub feed_change: Option<FeedChange>,
}

impl ServiceConnection {
    /// For this process or its parent, which have every right.
    pub fn local(service: Service) -> Self {
        Self::on(Line::local(service))
    }

    /// Refuses a client if the gateway is full, or its user has all their connections.
    pub fn client(service: Service, caller: Caller) -> Result<Self, Error> {
        Line::admit(service, Far::Client, caller).map(Self::on)
    }

    /// For another gateway, which forwards a request of `caller`.
    pub fn peer(service: Service, caller: Caller) -> Result<Self, Error> {
        Line::admit(service, Far::Peer, caller).map(Self::on)
    }

    fn on(line: Line) -> Self {
        let [queues, unanswered, unfinished] = [1, UNANSWERED, 1].map(SessionQueues::new);
        Self { line: Arc::new(line), queues, unanswered, unfinished }
    }

    pub fn service(&self) -> &Service {
        &self.line.service
    }

    /// Whether the gateway is leaving, and has refused this client what another gateway would do.
    pub fn must_move(&self) -> bool {
        self.line.must_move()
    }

    /// Holds a user who sends too much back. A transport awaits this before it parses a message.
    pub async fn pace(&self, bytes: usize) {
        let wait = self.line.account.as_ref().map(|account| account.take_input(bytes));
        if let Some(wait) = wait.filter(|wait| !wait.is_zero()) {
            tokio::time::sleep(wait).await;
        }
    }

    /// Ends when the caller's latest token expires. A forwarding gateway sees to that itself.
    pub fn expired(&self) -> impl Future<Output = ()> + Send + use<> {
        let (mut caller, far) = (self.line.caller.subscribe(), self.line.far);
        async move {
            loop {
                let expires_ms = caller.borrow_and_update().user().and_then(|it| it.expires_ms);
                let Some(at) = expires_ms.filter(|_| far == Far::Client) else {
                    match caller.changed().await {
                        Ok(()) => continue,
                        Err(_) => return pending().await,
                    }
                };
                let left = Duration::from_millis(at.saturating_sub(unix_ms()));
                if !matches!(tokio::time::timeout(left, caller.changed()).await, Ok(Ok(()))) {
                    return;
                }
            }
        }
    }

    /// Runs a method. An ordered one takes its place in its session's queue right here, so the order
    /// is that of these calls, however their futures are polled.
    ///
    /// A future that has begun must be polled on or dropped, since it can hold what others need.
    pub fn call<M: Handler>(
        &self,
        profile: Option<String>,
        params: M::Params,
    ) -> impl Future<Output = Result<Handled<M::Result>, MethodError>> + Send + use<M> {
        let is_urgent = M::HANDLING == Handling::Stops || M::SCOPE.is_none();
        let counted = self.line.account.as_ref().map_or(Ok(()), |it| it.take_request(is_urgent));
        let is_ordered = matches!(M::HANDLING, Handling::Ordered | Handling::Stops);
        let session = M::session(&params).filter(|_| is_ordered);
        let unanswered = session.map(|it| self.unanswered.join(it));
        let unfinished =
            session.filter(|_| self.line.peers().is_some()).map(|it| self.unfinished.join(it));
        let mut cx = Context {
            line: Arc::clone(&self.line),
            caller: self.line.caller(),
            method: M::NAME,
            profile,
            standing: None,
            place: session.map(|it| self.queues.join(it)),
            feed_change: None,
            admitted: Default::default(),
        };
        async move {
            counted?;
            let mut result = run::<M>(&mut cx, params, unanswered, unfinished).await;
            if let Some(concealment) = cx.service().concealment(&cx.caller) {
                match &mut result {
                    Ok(result) => result.conceal(concealment),
                    Err(error) => error.conceal(concealment),
                }
            }
            Ok(Handled { result: result?, feed_change: cx.feed_change })
        }
    }
}

async fn run<M: Handler>(
    cx: &mut Context,
    params: M::Params,
    unanswered: Option<QueuePlace>,
    unfinished: Option<QueuePlace>,
) -> MethodResult<M> {
    let line = Arc::clone(&cx.line);
    for place in cx.place.iter().chain(&unanswered) {
        place.reach_front().await;
    }
    let _permits = match M::HANDLING == Handling::Costly && M::SCOPE == Some(AccessScope::Read) {
        true => Some((line.reads.acquire().await, line.service.reads.acquire().await)),
        false => None,
    };
    authorize::<M>(cx, &params).await?;
    match unfinished.zip(M::session(&params).cloned()) {
        // Boxed, so that a request that stays here has no room for it.
        Some((place, session)) => Box::pin(run_at_holder::<M>(cx, &session, params, place)).await,
        None => M::handle(cx, params).await,
    }
}

/// Every request passes here before its handler runs, with what the table says of its method.
async fn authorize<M: Handler>(cx: &mut Context, params: &M::Params) -> Result<(), Error> {
    let (service, drives) = (cx.line.service.clone(), M::ABOUT == About::Drives);
    let mut scopes: Vec<AccessScope> = M::SCOPE.into_iter().chain(M::scopes(params)).collect();
    let is_in_doubt = cx.caller.user().is_some() || (drives && service.policy.has_no_shell);
    let Some(session) = M::session(params).filter(|_| is_in_doubt) else {
        return service.authorize(&cx.caller, Action::new(M::NAME, &scopes)).await;
    };
    let standing = service.host.standing(session, drives).await?;
    scopes.extend((drives && standing.has_shell).then_some(AccessScope::Shell));
    let action = Action {
        session: Some(session),
        owner: standing.owner.as_ref(),
        metadata: standing.metadata.as_ref(),
        profile: drives.then(|| standing.profile.as_deref().unwrap_or("")),
        ..Action::new(M::NAME, &scopes)
    };
    service.authorize_owned(&cx.caller, action).await?;
    cx.standing = Some(standing);
    Ok(())
}

/// Runs a change here or at another gateway, wherever its session turns out to be.
async fn run_at_holder<M: Handler>(
    cx: &mut Context,
    session: &SessionId,
    mut params: M::Params,
    unfinished: QueuePlace,
) -> MethodResult<M> {
    let line = Arc::clone(&cx.line);
    M::make_idempotent(&mut params);
    // It may take several tries, so no later request can be let go ahead.
    let _place = cx.place.take_if(|_| !line.service.host.holds(session));
    let mut search = Search::new(&line, session);
    loop {
        // The client sends an earlier request again elsewhere, and this one must not overtake it.
        if line.must_move() {
            return Err(Error::new(ErrorKind::SessionLocked, "the host is shutting down").into());
        }
        if let Some((result, _)) = search.forward(M::NAME, &params).await? {
            return Ok(M::forwarded(result).ok_or_else(not_understood)?);
        }
        match M::handle(cx, params.clone()).await {
            Err(MethodError::Refused(error)) => search.wait(error).await?,
            done => return done,
        }
        cx.admitted = Default::default();
        unfinished.reach_front().await;
    }
}
