//! The provider's life: started on demand, retired when idle, and never two at once.

use crate::limits;
use crate::machine::effect::LinkAction;
use crate::machine::time::Moment;

#[derive(Debug, Default)]
pub struct Link(State);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Down,
    Connecting {
        since: Moment,
    },
    Up {
        retire_at: Option<Moment>,
    },
    Ending,
    /// The last provider may be alive. Another beside it could run the same conversation.
    Unconfirmed,
    EndingAgain,
}

/// What a session wants of a provider that it is not using this instant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// There is work for it.
    Now,
    /// It stays until the session says otherwise.
    Kept,
    /// Somebody watches, and may send more.
    Soon,
    None,
}

impl Link {
    pub fn is_up(&self) -> bool {
        matches!(self.0, State::Up { .. })
    }

    pub fn is_down(&self) -> bool {
        self.0 == State::Down
    }

    pub fn is_ending(&self) -> bool {
        self.0 == State::Ending
    }

    pub fn is_unconfirmed(&self) -> bool {
        self.0 == State::Unconfirmed
    }

    /// Whether the provider that could not be ended is being ended once more.
    pub fn is_ending_again(&self) -> bool {
        self.0 == State::EndingAgain
    }

    pub fn connecting_since(&self) -> Option<Moment> {
        match self.0 {
            State::Connecting { since } => Some(since),
            _ => None,
        }
    }

    pub fn deadline(&self) -> Option<Moment> {
        match self.0 {
            State::Up { retire_at } => retire_at,
            _ => None,
        }
    }

    /// The next step toward a provider that is up, unless one is under way.
    pub fn bring_up(&mut self, now: Moment) -> Option<LinkAction> {
        match self.0 {
            State::Down => {
                self.0 = State::Connecting { since: now };
                Some(LinkAction::Connect)
            }
            State::Unconfirmed => {
                self.0 = State::EndingAgain;
                Some(LinkAction::Kill)
            }
            State::Up { .. } | State::Connecting { .. } | State::Ending | State::EndingAgain => {
                None
            }
        }
    }

    pub fn kill(&mut self) -> LinkAction {
        self.0 = State::Ending;
        LinkAction::Kill
    }

    /// Retires the provider, or sets the time for that, as far as it is not needed.
    pub fn retire_if_idle(&mut self, need: Need, now: Moment) -> Option<LinkAction> {
        let retire_at = match (self.0, need) {
            (State::Up { .. }, Need::Now | Need::Kept) => None,
            (State::Up { retire_at }, Need::Soon) => {
                retire_at.or(Some(now.plus(limits::PROVIDER_IDLE)))
            }
            (State::Up { .. }, Need::None) => Some(now),
            (State::Connecting { .. }, Need::Kept | Need::Soon | Need::None) => Some(now),
            _ => return None,
        };
        let is_due = retire_at.is_some_and(|deadline| deadline <= now);
        self.0 = if is_due { State::Ending } else { State::Up { retire_at } };
        is_due.then_some(LinkAction::Retire)
    }

    pub fn on_connected(&mut self) {
        self.0 = State::Up { retire_at: None };
    }

    /// Unless `confirmed`, the provider may still be running.
    pub fn on_gone(&mut self, confirmed: bool) {
        self.0 = if confirmed { State::Down } else { State::Unconfirmed };
    }
}
