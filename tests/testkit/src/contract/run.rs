//! Runs one check, and words its failure.

use std::fmt::{Debug, Display};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use turnkeep_ports::journal::StoreError;
use turnkeep_ports::terminal::TerminalError;
use turnkeep_ports::{InvalidId, ProviderError, SessionId};

/// How long a check waits for one thing. It is well above a lease's ten seconds.
pub(super) const PATIENCE: Duration = Duration::from_secs(45);

/// How a guarantee was broken.
#[derive(Debug)]
pub struct Broken(pub(super) String);

pub(super) type Checked<T = ()> = Result<T, Broken>;

/// Panics unless `check` passes.
#[track_caller]
#[expect(clippy::panic, reason = "it is an assertion")]
pub fn run(suite: &str, guarantee: &str, check: impl Future<Output = Checked>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.unwrap_or_else(|cause| panic!("cannot start a runtime: {cause}"));
    let result = runtime.block_on(async { tokio::time::timeout(2 * PATIENCE, check).await });
    runtime.shutdown_timeout(PATIENCE);
    let how = match result {
        Ok(Ok(())) => return,
        Ok(Err(Broken(how))) => how,
        Err(_) => "a call did not end by itself".to_owned(),
    };
    panic!("the {suite} contract is broken: \"{}\": {how}", guarantee.replace('_', " "));
}

pub(super) fn ensure(holds: bool, otherwise: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(Broken(otherwise.to_string())) }
}

pub(super) fn same<T: PartialEq<U> + Debug, U: Debug>(what: &str, found: T, wanted: U) -> Checked {
    if found == wanted {
        return Ok(());
    }
    let (found, wanted) = (format!("{found:?}"), format!("{wanted:?}"));
    let alike = found.chars().zip(wanted.chars()).take_while(|(a, b)| a == b).count();
    let skipped = alike.saturating_sub(100);
    let excerpt = |text: &str| {
        let shown: String = text.chars().skip(skipped).take(300).collect();
        format!("{}{shown}", if skipped > 0 { "…" } else { "" })
    };
    Err(Broken(format!("{what}: expected {}, found {}", excerpt(&wanted), excerpt(&found))))
}

pub(super) async fn within<T>(what: &str, wait: impl Future<Output = T>) -> Checked<T> {
    let waited = tokio::time::timeout(PATIENCE, wait).await;
    waited.map_err(|_| Broken(format!("waited {PATIENCE:?} for {what}")))
}

/// An id that no other test or run has, so that all can share one database.
pub(super) fn fresh_session() -> SessionId {
    let random = || u128::from(RandomState::new().hash_one(std::process::id()));
    SessionId::from_number(random() << 64 | random())
}

/// Pieces that no buffer holds whole, with characters of every width across any boundary.
pub(super) fn wide_text() -> Vec<String> {
    vec!["é".to_owned(), "añ語🦀 ".repeat(20_000), "\"\\\n\u{2028}終".to_owned()]
}

macro_rules! unexpected {
    ($($error:ty),+) => {$(
        impl From<$error> for Broken {
            fn from(error: $error) -> Self {
                Self(format!("a call failed: {error}"))
            }
        }
    )+};
}
unexpected!(StoreError, ProviderError, TerminalError, InvalidId, tokio::task::JoinError);
