//! The host and its client API. Each owned session has one task, which runs its state machine.
//!
//! A call on [`Host`] (`api`) becomes a `request`, which the `registry` passes to the session's task
//! (`session`). That task gives it to the machine, and runs the effects: on the `journal` first,
//! then on the provider (`link`), on commands (`executions`) and on clients (`subscription`).

mod admission;
mod api;
mod archive;
mod attachments;
mod builder;
mod clock;
mod decoding;
mod equipping;
mod executions;
mod forking;
mod health;
mod journal;
mod link;
mod listing;
mod loading;
mod metrics;
mod params;
mod profile;
mod registry;
mod replaying;
mod request;
mod schedule;
mod schemas;
#[cfg(feature = "gateway")]
mod search;
mod seeding;
#[cfg(feature = "gateway")]
mod serving;
mod session;
mod shared;
mod shared_event;
mod subscription;
mod turn_log;
mod turn_spans;
#[cfg(feature = "gateway")]
mod uploads;
mod usage;
mod workload;

pub use api::Host;
pub use archive::Archive;
#[cfg(feature = "gateway")]
pub(crate) use attachments::examine;
pub use builder::HostBuilder;
#[cfg(feature = "gateway")]
pub(crate) use clock::unix_ms;
pub use forking::NewFork;
#[cfg(feature = "cli")]
pub(crate) use journal::RUN_SOURCE;
pub use listing::SessionInfo;
#[cfg(feature = "gateway")]
pub(crate) use loading::Need;
#[cfg(any(feature = "ai-sdk", feature = "ag-ui"))]
pub(crate) use params::new_id;
#[cfg(feature = "gateway")]
pub(crate) use params::random_id;
pub use params::{Interrupt, NewSession, Resumed};
#[cfg(feature = "gateway")]
pub(crate) use profile::{Profile, Standing};
#[cfg(feature = "cli")]
pub(crate) use schemas::check_usable as check_schema;
#[cfg(feature = "gateway")]
pub(crate) use search::Found;
#[cfg(feature = "cli")]
pub(crate) use seeding::Belonging;
#[cfg(feature = "gateway")]
pub(crate) use serving::no_session;
#[cfg(feature = "gateway")]
pub use shared_event::SharedEvent;
#[cfg(feature = "gateway")]
pub(crate) use subscription::Presence;
pub use subscription::{Subscription, SubscriptionEnd};
#[cfg(feature = "gateway")]
pub(crate) use uploads::Upload;
#[cfg(feature = "cli")]
pub(crate) use usage::is_kept_usage;
