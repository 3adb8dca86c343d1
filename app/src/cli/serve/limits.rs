//! How much this process can take on.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::memory::{self, MemoryGauge};
use crate::cli::args::{ServeArgs, ShareArgs};
use crate::compose::Storage;
use crate::host::Host;
use crate::service::{DescriptorLimit, Limits, MemoryLimit, Shares};

/// Commands inherit the limit, and some are slow under a huge one. macOS allows only the second.
const DESCRIPTORS: [u64; 2] = [65_536, 10_240];

/// A session's lock and its journal.
const SESSION_FILES: usize = 2;
const MODEL_DESCRIPTORS: usize = 1;
/// The pipes to an agent's process and its guard, and the handles that their exits are seen by.
const AGENT_DESCRIPTORS: usize = 6;

/// Also starts to give freed memory back, without which a full gateway would stay full.
pub(super) fn watch(args: &ServeArgs, storage: &Storage, host: &Host) -> Limits {
    let files = if storage.database().is_some() { 0 } else { SESSION_FILES };
    let is_model = host.profiles().iter().all(|profile| !profile.is_agent());
    let per_session = files + if is_model { MODEL_DESCRIPTORS } else { AGENT_DESCRIPTORS };
    let total = getrlimit(Resource::Nofile).current.and_then(|total| total.try_into().ok());
    // The last fifth is for the turns that are running to finish in.
    let by_default = || memory::available_bytes().map(|bytes| bytes / 5 * 4);
    let bytes = args.max_memory.map(|mib| u64::from(mib.get()) << 20).or_else(by_default);
    let memory = MemoryGauge::open().zip(bytes).map(|(gauge, bytes)| {
        tokio::spawn(memory::return_freed(host.clone(), gauge.clone(), bytes));
        MemoryLimit { bytes, in_use: Box::new(move || gauge.bytes()) }
    });
    let descriptors = total.map(|total| DescriptorLimit { total, per_session });
    Limits { descriptors, memory, turns: Some(args.max_turns.get()) }
}

pub(super) fn shares(args: &ShareArgs) -> Shares {
    Shares {
        turns: args.max_user_turns.get(),
        connections: args.max_user_connections.get(),
        subscriptions: args.max_user_subscriptions.get(),
        requests_per_minute: args.max_user_requests_per_minute.get(),
    }
}

/// Each live session holds a few descriptors, and the usual limit is 1,024 or 256.
pub(super) fn raise_descriptor_limit() {
    let Rlimit { current: Some(current), maximum } = getrlimit(Resource::Nofile) else { return };
    let is_raised = DESCRIPTORS.into_iter().any(|wanted| {
        let current = Some(wanted.min(maximum.unwrap_or(wanted)).max(current));
        setrlimit(Resource::Nofile, Rlimit { current, maximum }).is_ok()
    });
    if !is_raised {
        tracing::warn!(limit = current, "the limit on open files could not be raised");
    }
}
