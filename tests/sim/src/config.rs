//! What a seed decides before its run begins.

use fastrand::Rng;
use turnkeep_domain::client::ApprovalPolicy;
use turnkeep_domain::machine::OnRestart;
use turnkeep_domain::provider::Capabilities;

/// The settings of one run.
#[derive(Debug, Clone, Copy)]
pub struct Config {
    /// The provider.
    pub kind: Kind,
    /// What becomes of the work when a host ends.
    pub on_restart: OnRestart,
    /// For how long after a cut a turn is continued.
    pub continue_within_ms: u64,
    /// How long an approval waits.
    pub approval_timeout_ms: Option<u64>,
    /// How approvals are answered.
    pub approvals: ApprovalPolicy,
    /// How often clients act before the faults stop.
    pub actions: u32,
    /// Whether they try to compact as often as they send.
    pub is_compaction_heavy: bool,
    /// Whether they also run commands and start side agents.
    pub has_side_work: bool,
    /// The longest ordinary pause between two of their actions, in milliseconds.
    pub client_pace: u64,
    /// The longest ordinary time that a pipe takes.
    pub latency: u64,
    /// The longest ordinary pause between two things that a provider does.
    pub provider_pace: u64,
}

/// A kind of provider.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Codex 0.177.
    Codex177,
    /// Codex 0.157: a steer waits for the reply's end, and an interrupt can lose the opener.
    Codex157,
    /// Codex 0.147: like 0.157, and a compaction can swallow a message.
    Codex147,
    /// An agent that can neither steer nor echo.
    Plain,
    /// A model that is given the whole conversation with each request.
    Stateless,
}

impl Config {
    /// Draws the settings.
    pub fn draw(rng: &mut Rng) -> Self {
        use ApprovalPolicy::{Allow, Ask, Deny, Wait};
        use Kind::{Codex147, Codex157, Codex177, Plain, Stateless};
        use OnRestart::{Continue, Deliver, Reject};
        Self {
            kind: one_of(
                rng,
                [Codex177, Codex157, Codex147, Plain, Stateless, Stateless, Stateless],
            ),
            on_restart: one_of(rng, [Reject, Deliver, Continue, Continue]),
            continue_within_ms: one_of(rng, [1000, 3_600_000, 3_600_000]),
            approvals: one_of(rng, [Ask, Ask, Wait, Wait, Allow, Deny]),
            approval_timeout_ms: one_of(rng, [None, None, Some(300), Some(20_000)]),
            actions: rng.u32(5..=50),
            is_compaction_heavy: rng.u32(..5) == 0,
            has_side_work: rng.bool(),
            client_pace: one_of(rng, [10, 100, 1000, 5000]),
            latency: one_of(rng, [1, 20, 200]),
            provider_pace: one_of(rng, [1, 20, 200]),
        }
    }
}

impl Kind {
    /// What it declares.
    pub fn capabilities(self) -> Capabilities {
        let mut can = Capabilities::default();
        can.stateless = self == Self::Stateless;
        can.approvals = true;
        can.history = self.is_codex();
        can.steer = self != Self::Plain;
        can.echo = self != Self::Plain;
        can.compact = self != Self::Plain;
        can
    }

    /// Whether it is any version of Codex.
    pub fn is_codex(self) -> bool {
        matches!(self, Self::Codex177 | Self::Codex157 | Self::Codex147)
    }
}

/// Any of `choices`. The index is drawn as a `u32`, so a seed means the same on every machine.
pub fn one_of<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.u32(..N as u32) as usize]
}
