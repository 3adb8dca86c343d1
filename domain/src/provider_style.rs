//! Every way in which the two kinds of provider are treated differently.

use crate::provider::Capabilities;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ProviderStyle {
    /// It keeps its own conversation, so it is sent each message once.
    Agent,
    /// It keeps nothing. The journal is its conversation, and goes with each request.
    Model,
}

impl ProviderStyle {
    pub fn of(capabilities: Capabilities) -> Self {
        if capabilities.stateless { Self::Model } else { Self::Agent }
    }

    /// Whether each request carries the whole conversation. A steer then waits for the next
    /// request, and the host makes one for each round of tool results.
    pub fn is_sent_the_conversation(self) -> bool {
        self == Self::Model
    }

    /// Whether it says if it took a message. A model's request is made as soon as it is asked for.
    pub fn answers_handovers(self) -> bool {
        self == Self::Agent
    }

    /// Whether it may hold, and act on, a message that it never confirmed. Such a message is
    /// `unknown` and has a turn. One to a model is neither, since it leaves no trace there.
    pub fn may_keep_unconfirmed(self) -> bool {
        self == Self::Agent
    }

    /// Whether its calls have ids of their own, under which it wants them back.
    pub fn names_its_calls(self) -> bool {
        self == Self::Model
    }
}
