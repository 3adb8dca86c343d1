//! A fake `codex app-server` that speaks the real wire format, and that a test steps by hand.
//!
//! It answers housekeeping by itself: the handshake, the account, models, threads and their
//! history. A start, a steer, an interrupt or a compaction waits for the test, and so does all that
//! a turn does. It knows the methods and fields that turnkeep uses, and refuses all others.
//!
//! ```no_run
//! # async fn test(codex: turnkeep_testkit::codex::FakeCodex) {
//! // The host was given `codex.clone()` as its launcher, and a message with the id `a`.
//! codex.expect("turn/start").await.answer();
//! codex.open();
//! codex.echo("a");
//! codex.stream("Hello");
//! codex.complete();
//! assert_eq!(codex.conversation(), ["a"]);
//! # }
//! ```

mod bridge;
mod history;
mod items;
mod launcher;
mod request;
mod schema;
mod server;
mod steps;
mod thread;
mod turn;
mod wire;
mod world;

use std::fmt;
use std::time::Duration;

#[doc(hidden)]
pub use bridge::bridge;
pub use request::{Asked, Request};
use serde_json::Value;
use tokio::sync::{mpsc, watch};

use self::thread::Thread;
use self::turn::Stepped;
use self::wire::Output;
use self::world::World;

/// Longer than any of the host's waits for an answer, so that a paused clock reaches those first.
const PATIENCE: Duration = Duration::from_secs(120);

/// A Codex installation: its processes, and the threads that outlive them. Clones are the same one.
///
/// It is a [`Launcher`](turnkeep_ports::process::Launcher), and works on a paused clock.
///
/// # Panics
/// A step that makes no sense, such as an echo of what was never sent, panics. So does a wait of
/// more than two minutes.
#[derive(Clone)]
pub struct FakeCodex(watch::Sender<World>);

/// The release of Codex whose quirks the fake has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Version {
    /// As 0.157.1. It also answers a start during a turn with an id that never opens, drops one
    /// during a compaction, refuses a steer until the turn opens, and pages history only as an
    /// experiment.
    V0_147_0,
    /// A steer waits for the reply to end. An interrupt loses an unechoed opener, and gets no
    /// answer if its turn was interrupted before.
    V0_157_1,
    /// A steer cuts the reply, whose item never completes. An interrupt keeps the opener.
    V0_177_3,
}

impl Version {
    /// Every release that the fake knows, newest first.
    pub const ALL: &[Self] = &[Self::V0_177_3, Self::V0_157_1, Self::V0_147_0];

    /// Its number, as in `0.177.3`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::V0_147_0 => "0.147.0",
            Self::V0_157_1 => "0.157.1",
            Self::V0_177_3 => "0.177.3",
        }
    }
}

impl FakeCodex {
    /// An installation that is signed in and has no threads.
    pub fn new(version: Version) -> Self {
        Self(watch::Sender::new(World::new(version)))
    }

    /// Leaves the next request of a housekeeping `method` to [`expect`](Self::expect).
    pub fn intercept(&self, method: &str) {
        self.change(|world| world.intercepted.push(method.to_owned()));
    }

    /// Makes it need an account, and have none.
    pub fn sign_out(&self) {
        self.change(|world| world.is_signed_in = false);
    }

    /// Removes every thread, as emptying its home does.
    #[doc(hidden)]
    pub fn forget_threads(&self) {
        self.change(|world| world.threads.clear());
    }

    /// Makes its processes stay when their input ends.
    #[doc(hidden)]
    pub fn ignore_end_of_input(&self) {
        self.change(|world| world.ignores_end_of_input = true);
    }

    /// While `refuses`, a process survives the end of its input and, unless a program, any kill.
    #[doc(hidden)]
    pub fn refuse_to_die(&self, refuses: bool) {
        self.change(|world| world.refuses_to_die = refuses);
    }

    /// Waits for the next request that is left to the test, which must be of `method`.
    pub async fn expect(&self, method: &str) -> Request {
        let call = self.wait(method, |world| world.unread.pop_front()).await;
        assert_eq!(call.method, method, "the client made another request");
        Request::new(self.clone(), call)
    }

    /// Waits for the next request that is left to the test, whatever its method.
    pub async fn next_request(&self) -> Request {
        Request::new(self.clone(), self.wait("a request", |world| world.unread.pop_front()).await)
    }

    /// Waits until none of its processes is running.
    pub async fn gone(&self) {
        self.wait("the end of every process", |world| (world.running() == 0).then_some(())).await;
    }

    /// The methods of the requests that [`expect`](Self::expect) has not yet given.
    #[doc(hidden)]
    pub fn unread(&self) -> Vec<String> {
        self.0.borrow().unread.iter().map(|call| call.method.clone()).collect()
    }

    /// The params of every request of `method` so far, refused or not.
    pub fn received(&self, method: &str) -> Vec<Value> {
        let world = self.0.borrow();
        let calls = world.received.iter().filter(|call| call.method == method);
        calls.map(|call| call.params.clone()).collect()
    }

    /// What it refused by its own rules, malformed answers included, as `method: message`.
    pub fn refusals(&self) -> Vec<String> {
        self.0.borrow().refusals.clone()
    }

    /// The text of every message that entered a thread, thread by thread and in order.
    pub fn conversation(&self) -> Vec<String> {
        self.0.borrow().threads.iter().flat_map(history::user_texts).collect()
    }

    /// The settings in force on the current thread, named as in `thread/start`.
    #[doc(hidden)]
    pub fn settings(&self) -> Value {
        self.step(|thread| Ok(thread.settings.clone()))
    }

    /// The commands that have begun and not ended. An interrupt does not end them.
    #[doc(hidden)]
    pub fn running_commands(&self) -> Vec<String> {
        self.0.borrow().threads.iter().flat_map(Thread::running_commands).collect()
    }

    /// How many processes were ever started.
    #[doc(hidden)]
    pub fn launches(&self) -> usize {
        self.0.borrow().processes.len()
    }

    /// How many are running now.
    #[doc(hidden)]
    pub fn running(&self) -> usize {
        self.0.borrow().running()
    }

    fn start_process(&self) -> (usize, mpsc::UnboundedReceiver<Output>) {
        let (sender, output) = mpsc::unbounded_channel();
        (self.change(|world| world.launch(sender)), output)
    }

    fn change<T: Default>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let mut result = T::default();
        self.0.send_modify(|world| result = change(world));
        result
    }

    /// Acts on the current thread: the one that was last started, resumed or answered for.
    #[track_caller]
    fn step<T>(&self, step: impl FnOnce(&mut Thread) -> Stepped<T>) -> T {
        match self.change(|world| world.current_thread().map(step)) {
            Some(Ok(result)) => result,
            Some(Err(why)) => fail_test(why),
            None => fail_test("no thread is loaded"),
        }
    }

    async fn wait<T>(&self, what: &str, mut find: impl FnMut(&mut World) -> Option<T>) -> T {
        let mut changes = self.0.subscribe();
        loop {
            let mut found = None;
            self.0.send_if_modified(|world| {
                found = find(world);
                false
            });
            if let Some(found) = found {
                return found;
            }
            if tokio::time::timeout(PATIENCE, changes.changed()).await.is_err() {
                let refusals = self.refusals();
                fail_test(&format!("waited {PATIENCE:?} for {what}, and refused {refusals:?}"));
            }
        }
    }
}

impl fmt::Debug for FakeCodex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FakeCodex").finish_non_exhaustive()
    }
}

#[track_caller]
#[expect(clippy::panic, reason = "it is an assertion")]
fn fail_test(why: &str) -> ! {
    panic!("fake Codex: {why}")
}
