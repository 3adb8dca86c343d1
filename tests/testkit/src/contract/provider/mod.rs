//! The contract of a [`Provider`].

#[doc(hidden)]
pub mod checks;
mod driver;
#[allow(missing_docs, reason = "a check is named after what it guarantees")]
mod optional;
mod tool;
#[allow(missing_docs, reason = "a check is named after what it guarantees")]
mod turns;

use std::any::Any;
use std::sync::Arc;

use camino::Utf8PathBuf;
use turnkeep_ports::provider::Provider;

/// Gives a provider a test for each guarantee. See [`contract`](crate::contract).
///
/// The list names the fields of its `Capabilities` that are true. One test fails if the two differ.
///
/// ```ignore
/// provider_contract!(my_agent, capabilities: [echo, approvals], async |script| {
///     Fixture::new(MyProvider::new(fake_agent(script)))
/// });
/// ```
#[macro_export]
macro_rules! provider_contract {
    ($(#[$($attribute:tt)*])* $name:ident, capabilities: [$($has:ident),* $(,)?], $fixture:expr $(,)?) => {
        $crate::provider_contract!(@tests [$(#[$($attribute)*])*] $name [$($has)*] $fixture);
    };
    (@tests $attributes:tt $name:ident [$($has:ident)*] $fixture:expr) => {
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            $crate::__contract_test! { $attributes it_has_the_declared_capabilities {
                let declared = &[$(stringify!($has)),*];
                $crate::check_guarantee!(provider::it_has_the_declared_capabilities, declared, $fixture)
            }}
            $crate::__contract_tests! { $attributes provider $fixture;
                a_message_opens_one_turn_which_completes
                a_reply_arrives_whole_and_in_order
                no_character_is_split
                one_turn_follows_another
                text_is_reported_before_the_turn_ends
                an_interrupt_ends_the_turn_and_the_next_one_opens
                a_failure_is_reported_as_one
                a_turn_that_breaks_off_does_not_complete
                a_new_connection_resumes_the_thread
                a_kill_ends_a_busy_agent
                dropping_the_connection_ends_the_agent
            }
            $crate::__contract_if_declared! { echo [$($has)*] "declares no echo" $attributes provider $fixture;
                a_message_is_echoed_exactly_once
            }
            $crate::__contract_if_declared! { steer [$($has)*] "declares no steer" $attributes provider $fixture;
                a_steer_joins_its_turn_and_no_other
            }
            $crate::__contract_if_declared! { approvals [$($has)*] "declares no approvals" $attributes provider $fixture;
                an_approval_reaches_the_agent
                a_denial_reaches_the_agent
                an_interrupt_ends_a_turn_that_waits_for_approval
            }
            $crate::__contract_if_declared! { compact [$($has)*] "declares no compact" $attributes provider $fixture;
                a_compaction_is_a_turn_of_its_own
            }
            $crate::__contract_if_declared! { history [$($has)*] "declares no history" $attributes provider $fixture;
                only_delivered_messages_are_found_in_history
            }
            $crate::__contract_if_declared! { fork [$($has)*] "declares no fork" $attributes provider $fixture;
                a_fork_is_a_thread_of_its_own
            }
        }
    };
}

/// The tool that the suite puts in each `Setup`. It takes no arguments, and needs approval.
pub const TOOL: &str = "guarded";

/// What the agent behind the provider must do with every message of one test.
///
/// A fixture must handle every kind, so the list is closed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Script {
    /// Stream these pieces, and complete the turn. They can be too long for a program's arguments.
    Reply(Vec<String>),
    /// Stream this text, then keep the turn open until it is interrupted. Take any steer.
    Stall(String),
    /// Fail the turn, in a way that no retry cures.
    Fail,
    /// Stream this text, then die or hang up.
    BreakOff(String),
    /// Ask for one approval, reply `allowed` or `denied`, and complete the turn.
    /// The model of a stateless provider calls [`TOOL`] instead.
    Ask,
}

/// A provider whose agent follows a [`Script`].
pub struct Fixture {
    provider: Arc<dyn Provider>,
    prompt: String,
    cwd: Utf8PathBuf,
    model: Option<String>,
    kept: Vec<Box<dyn Any>>,
}

impl Fixture {
    /// Its sessions work in the system's temporary folder.
    pub fn new(provider: impl Provider + 'static) -> Self {
        let cwd = std::env::temp_dir().try_into().unwrap_or_else(|_| "/".into());
        Self {
            provider: Arc::new(provider),
            prompt: "Hello".to_owned(),
            cwd,
            model: None,
            kept: Vec::new(),
        }
    }

    /// Sets the text of every message, for an agent that takes its script from there.
    #[must_use]
    pub fn prompt(self, text: impl Into<String>) -> Self {
        Self { prompt: text.into(), ..self }
    }

    /// Sets the model that its sessions name.
    #[must_use]
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Sets the folder that its sessions work in.
    #[must_use]
    pub fn cwd(self, folder: impl Into<Utf8PathBuf>) -> Self {
        Self { cwd: folder.into(), ..self }
    }

    /// Keeps `guard`, such as a server, until the test is over.
    #[must_use]
    pub fn keeping(mut self, guard: impl Any) -> Self {
        self.kept.push(Box::new(guard));
        self
    }
}

fn short_reply() -> Script {
    Script::Reply(["One, ", "two, ", "two, ", "three."].map(str::to_owned).into())
}

fn stall() -> Script {
    Script::Stall("Working".to_owned())
}
