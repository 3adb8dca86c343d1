//! One caller's requests. They run at once, but those that change a session reach it in order.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::caller::Caller;
use super::context::{Context, Handler};
use super::feeds::FeedChange;
use super::queue::SessionQueues;
use super::shared::Service;
use crate::protocol::MethodError;
use crate::protocol::methods::Handling;

/// How many costly requests of one connection run at once.
const COSTLY_REQUESTS: usize = 8;

/// One caller's line to a service. Clones share its order and its limits.
#[derive(Clone)]
pub struct ServiceConnection {
    service: Service,
    caller: Caller,
    queues: SessionQueues,
    costly: Arc<Semaphore>,
}

/// A method's result, and the subscription that it begins or ends.
pub struct Handled<T> {
    pub result: T,
    pub feed_change: Option<FeedChange>,
}

impl ServiceConnection {
    pub fn new(service: Service, caller: Caller) -> Self {
        let costly = Arc::new(Semaphore::new(COSTLY_REQUESTS));
        Self { service, caller, queues: SessionQueues::default(), costly }
    }

    pub fn service(&self) -> &Service {
        &self.service
    }

    /// Runs a method. An ordered one takes its place in its session's queue right here, so the order
    /// is that of these calls, however their futures are polled.
    pub fn call<M: Handler>(
        &self,
        params: M::Params,
    ) -> impl Future<Output = Result<Handled<M::Result>, MethodError>> + Send + use<M> {
        let (place, costly) = match M::HANDLING {
            Handling::Immediate => (None, None),
            Handling::Costly | Handling::Subscribes => (None, Some(Arc::clone(&self.costly))),
            Handling::Ordered | Handling::Stops => {
                (M::session(&params).map(|session| self.queues.join(session)), None)
            }
        };
        let (service, caller) = (self.service.clone(), self.caller.clone());
        let mut cx = Context { service, caller, place, feed_change: None };
        async move {
            cx.caller.authorize(M::SCOPE, M::session(&params))?;
            if let Some(place) = &cx.place {
                place.reach_front().await;
            }
            let _permit = match &costly {
                Some(costly) => costly.acquire().await.ok(),
                None => None,
            };
            let result = M::handle(&mut cx, params).await?;
            Ok(Handled { result, feed_change: cx.feed_change })
        }
    }
}
