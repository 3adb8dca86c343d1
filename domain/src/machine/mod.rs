//! The delivery state machine: one per owned session, the same for every provider.
//!
//! The caller tells it the time with [`Machine::set_time`], calls a method for each input, and then
//! runs [`Machine::take_effects`] in order. A method's result may reach a client only after that.

mod approvals;
mod commands;
mod compaction;
mod dispatch;
mod effect;
mod flight;
mod link;
mod output;
mod recovery;
mod relay;
mod requests;
mod side;
mod stop;
mod tasks;
#[cfg(test)]
mod tests;
mod time;
mod turn;

pub use effect::{Effect, LinkAction, Observation, ProviderCall, TurnLog};
pub use recovery::OnRestart;
pub use requests::{check_changes, check_label};
pub use stop::StopOutcome;
pub use time::{Moment, Now};

use self::commands::Jobs;
use self::dispatch::Backoff;
use self::flight::Flight;
use self::link::Link;
use self::side::Side;
use self::stop::Stop;
use self::turn::Work;
use crate::client::{ApprovalPolicy, Snapshot};
use crate::failure::{Failure, FailureReason, ProviderError};
use crate::ids::Fence;
use crate::journal::{Entry, Record, Stamp};
use crate::output::Capture;
use crate::provider::{Capabilities, Handle, Report};
use crate::redaction::Redactor;
use crate::state::{Extent, SessionState};

pub struct Machine {
    state: SessionState,
    rules: Rules,
    fence: Fence,
    now: Now,
    effects: Vec<Effect>,
    link: Link,
    phase: Phase,
    /// The `sent` messages, in the order handed over.
    flights: Vec<Flight>,
    /// The host gave up on a start or a compaction that this provider may yet act on.
    has_stray_start: bool,
    work: Work,
    jobs: Jobs,
    stop: Option<Stop>,
    backoff: Backoff,
    audience: Audience,
    sides: Vec<Side>,
    /// Goes before a side agent's message, for want of the conversation itself.
    briefing: Option<String>,
}

/// What a host decides for all of its sessions.
#[derive(Clone, Default)]
pub struct Rules {
    pub approvals: ApprovalPolicy,
    pub on_restart: OnRestart,
    pub redactor: Redactor,
    /// The system prompt, which a failure must not quote either.
    pub instructions: Option<String>,
    /// Stores and shows the output of commands and tools without masking it.
    pub keeps_secrets_in_output: bool,
}

impl Rules {
    pub fn capture(&self, pty: bool) -> Capture {
        Capture::new((!self.keeps_secrets_in_output).then(|| self.redactor.stream_for_code()), pty)
    }
}

/// What the provider is doing, as far as it has said.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Phase {
    Idle,
    /// A compaction waits for the provider to start.
    CompactionDue {
        open_by: Moment,
    },
    CompactionOpening {
        open_by: Moment,
    },
    /// A message was handed over to open a turn. This has no deadline.
    Opening,
    Running(Handle),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Audience {
    Watching,
    Nobody,
    /// This is a side agent. Its session answers its approvals, and says when it ends.
    Parent,
    /// The host is shutting down, so nothing new begins.
    Leaving,
}

impl Machine {
    pub fn state(&self) -> &SessionState {
        &self.state
    }

    pub fn fence(&self) -> Fence {
        self.fence
    }

    pub fn snapshot(&self, extent: Extent) -> Snapshot {
        self.state.snapshot(self.fence, extent)
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.relay_sides();
        std::mem::take(&mut self.effects)
    }

    /// When [`advance`](Self::advance) next has something to do.
    pub fn next_deadline(&self) -> Option<Moment> {
        let stop = self.stop.as_ref().and_then(Stop::deadline);
        [stop, self.compaction_deadline(), self.backoff.until, self.link.retire_at()]
            .into_iter()
            .flatten()
            .chain(self.sides.iter().filter_map(|side| side.machine.next_deadline()))
            .min()
    }

    /// Sets the time of the next input.
    pub fn set_time(&mut self, now: Now) {
        self.now = now;
        self.sides.iter_mut().for_each(|side| side.machine.set_time(now));
    }

    /// Sets the time, and acts on the deadlines that it has reached.
    pub fn advance(&mut self, now: Now) {
        self.now = now;
        self.sides.iter_mut().for_each(|side| side.machine.advance(now));
        if self.next_deadline().is_some_and(|deadline| self.has_come(deadline)) {
            self.backoff.until.take_if(|until| *until <= now.moment);
            self.expire_compaction();
            self.proceed();
        }
    }

    /// Says whether the session has a subscriber, who could answer an approval.
    pub fn set_watched(&mut self, watched: bool) {
        let audience = if watched { Audience::Watching } else { Audience::Nobody };
        if self.audience != Audience::Leaving && self.audience != audience {
            self.audience = audience;
            self.proceed();
        }
    }

    /// Whether a turn, a send, a Stop or a message that will be sent is outstanding.
    pub fn has_work(&self) -> bool {
        self.phase != Phase::Idle
            || self.stop.is_some()
            || (self.audience != Audience::Leaving
                && (!self.flights.is_empty() || self.state.has_queued_work()))
    }

    /// Whether the session can be given up: no work, command, side agent, subscriber or provider.
    pub fn is_at_rest(&self) -> bool {
        !self.has_work()
            && self.state.commands.running.is_empty()
            && self.sides.is_empty()
            && match self.audience {
                Audience::Watching | Audience::Parent => false,
                Audience::Nobody => self.link == Link::Down,
                Audience::Leaving => matches!(self.link, Link::Down | Link::Unconfirmed),
            }
    }

    pub fn report(&mut self, report: Report) {
        if !matches!(self.link, Link::Up { .. }) {
            return;
        }
        let is_delta = matches!(report, Report::Delta(..));
        let had_flights = !self.flights.is_empty();
        match report {
            Report::Answered(input, answer) => self.on_answer(&input, answer),
            Report::Opened(turn) => self.on_opened(turn),
            Report::FailedBeforeOpening(error) => self.on_failed_before_opening(&error),
            Report::Echoed(input) => self.on_echo(&input),
            Report::Delta(item, kind, text) => self.on_delta(item, kind, text),
            Report::Text(item, kind, text) => self.on_whole_text(item, kind, text),
            Report::ToolStarted(item, call) => self.on_tool_started(item, call),
            Report::ToolEnded(item, status, result) => self.on_tool_ended(&item, status, &result),
            Report::Replied(item, replay) => self.on_replied(item.as_ref(), replay),
            Report::AboutToRun(item) => self.on_about_to_run(item),
            Report::CommandBegan(item, command, cwd) => self.on_command_began(item, command, cwd),
            Report::CommandPrinted(item, text) => self.observe(&item, Observation::Output(text)),
            Report::CommandExited(item, exit_code, whole) => {
                self.observe(&item, Observation::Exited { exit_code, whole });
            }
            Report::ItemEnded(item, status) => self.end_item(&item, status, None),
            Report::Asked(request, ask) => self.on_ask(request, ask),
            Report::AskWithdrawn(request) => self.on_ask_withdrawn(&request),
            Report::Notice(text, error) => self.on_notice(text, error.as_ref()),
            Report::Remark(text) => self.on_remark(text),
            Report::Used(usage) => self.work.add_usage(usage),
            Report::Compacted(summary) => self.on_compacted(summary),
            Report::InterruptFailed(turn) => self.on_interrupt_failed(&turn),
            Report::Ended(turn, outcome) => self.on_ended(&turn, outcome),
            Report::Exited(error) => self.on_exit(&error),
        }
        // Deltas are most of all inputs, and a plain one changes nothing that the queue waits for.
        if !is_delta || had_flights || self.stop.is_some() {
            self.proceed();
        }
    }

    /// Does whatever the last input made possible.
    fn proceed(&mut self) {
        self.reject_queue_if_leaving();
        self.pursue_stop();
        self.name_turn_after_opener();
        self.dispatch();
        self.refresh_waits();
        self.retire_if_idle();
    }

    /// Stores `entry`, and only then shows it.
    fn record(&mut self, entry: Entry) {
        let stamp = Stamp { seq: self.next_seq(), fence: self.fence, at_ms: self.now.unix_ms };
        let record = Record { stamp, entry };
        let events = self.state.announce(&record);
        let sync = record.entry.needs_sync().then_some(Effect::Sync);
        self.effects.push(Effect::Store(record));
        self.effects.extend(sync.into_iter().chain(events.into_iter().map(Effect::Publish)));
    }

    fn command(&mut self, command: ProviderCall) {
        self.effects.push(Effect::Provider(LinkAction::Call(command)));
    }

    fn order(&mut self, order: LinkAction) {
        self.effects.push(Effect::Provider(order));
    }

    fn next_seq(&self) -> u64 {
        self.state.latest.seq.saturating_add(1)
    }

    fn has_come(&self, deadline: Moment) -> bool {
        deadline <= self.now.moment
    }

    fn capabilities(&self) -> Capabilities {
        self.state.route.capabilities
    }

    fn redact(&self, error: &ProviderError) -> Failure {
        let conversation = self.state.texts().chain(self.rules.instructions.as_deref());
        error.redact(&self.rules.redactor, conversation)
    }

    /// A failure in the host's own words, which need no search for quotes.
    fn own_failure(&self, reason: FailureReason, message: &str) -> Failure {
        ProviderError::new(reason, message).redact(&self.rules.redactor, [])
    }
}
