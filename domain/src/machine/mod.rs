//! The delivery state machine: one for each owned session, the same for every provider.
//!
//! It decides everything and does nothing. It has no clock, file or socket, so the same inputs
//! always give the same effects, and the simulation can run it through any fault.
//!
//! # What goes in
//!
//! A machine begins with [`Machine::open`], on the fold of a session's journal. Each later input
//! is one method:
//!
//! - **From clients:** `submit`, `cancel`, `resolve`, `retry`, `continue_turn`, `update`, `stop`,
//!   `compact`, `respond`, `respond_as`, `answer_call`, `run_shell`, `kill_command`, `start_task`
//!   and `cancel_task`. One that returns an error has changed nothing.
//! - **From the provider:** `forked`, `takes_commands`, `connected`, `connect_failed`, `report` and
//!   `disconnected`. Those of a side agent's provider go through `with_task`.
//! - **From the host:** `advance` when a deadline has come, `set_watched`, `run_for_model`,
//!   `command_ended`, `drain` and `shut_down`.
//!
//! # What comes out
//!
//! Inputs add to one ordered list of [`Effect`]s: store this record, sync, publish this event, call
//! the provider, run this command. The order is the promise. A record is stored before its event
//! is published, and a handover is synced before the provider is called.
//!
//! # In what order
//!
//! 1. Tell the time with [`Machine::set_time`], and give one input or several.
//! 2. Run [`Machine::take_effects`] in order. If a store fails, drop the machine as in a crash.
//! 3. Only then give a client the result of its input.
//! 4. Wait for the next input, or for [`Machine::next_deadline`]. Let the session go once it
//!    [is at rest](Machine::is_at_rest).
//!
//! # Inside
//!
//! What must survive is in [`SessionState`], which changes only when `record` stores an entry. What
//! may be lost with the process is in `parts`, each of which owns its fields. The other files hold
//! the rules, a topic each. Every input that could matter ends in `run_pending`, which does whatever has become
//! possible and, in a debug build, checks the `invariants`.

mod agent_commands;
mod approvals;
mod calls;
mod client_tools;
mod commands;
mod compaction;
mod connection;
mod departure;
mod dispatch;
mod effect;
mod invariants;
mod output;
mod parts;
mod pause;
mod permissions;
mod recovery;
mod requests;
mod retry;
mod schemas;
mod seeding;
mod settlement;
mod side_agent;
mod stop;
mod tasks;
#[cfg(test)]
pub(crate) mod tests;
mod time;
mod turn;
mod usage;

pub use effect::{Effect, LinkAction, Observation, ProviderCall, TurnLog};
pub(crate) use output::is_shallow;
pub use permissions::Permissions;
pub use recovery::{OnRestart, Outage};
pub use requests::{check_changes, check_label, check_origin};
pub use seeding::{ForkReader, ForkSettings, References, Seed};
pub use stop::StopOutcome;
pub use time::{Moment, Now};

use std::time::Duration;

use self::departure::Departure;
use self::parts::{Backoff, CommandTracker, Expiries, InFlight, Link, Phase, Stop, TurnProgress};
use self::side_agent::SideAgent;
use crate::client::{AgentCommand, ApprovalPolicy, Isolation, Snapshot};
use crate::command_prefix::CommandPrefix;
use crate::expense::Prices;
use crate::failure::{Failure, FailureReason, ProviderError};
use crate::ids::Fence;
use crate::journal::{Entry, Origin, Record, Stamp, stamp_time};
use crate::notices::TOOLS_MISSING;
use crate::output::Capture;
use crate::params::Params;
use crate::provider::{Capabilities, Report};
use crate::provider_style::ProviderStyle;
use crate::redaction::Redactor;
use crate::schema::SchemaCheck;
use crate::state::{Extent, SessionState, TRUNCATED};
use crate::support::Support;

pub struct Machine {
    state: SessionState,
    rules: Rules,
    fence: Fence,
    now: Now,
    effects: Vec<Effect>,
    audience: Audience,
    has_only_onlookers: bool,
    departure: Departure,
    link: Link,
    phase: Phase,
    in_flight: InFlight,
    backoff: Backoff,
    progress: TurnProgress,
    stop: Option<Stop>,
    expiries: Expiries,
    commands: CommandTracker,
    side_agents: Vec<SideAgent>,
    /// Goes before a side agent's message, for want of the conversation itself.
    transcript_preface: Option<String>,
    /// The agent's slash commands, as far as it has listed them. Nothing, if it takes none.
    agent_commands: Option<Vec<AgentCommand>>,
}

/// What a host decides for all of its sessions.
#[derive(Clone, Default)]
pub struct Rules {
    pub approvals: ApprovalPolicy,
    pub approval_timeout: Option<Duration>,
    pub isolation: Isolation,
    /// Commands that begin so need nobody's approval.
    pub allowed_commands: Vec<CommandPrefix>,
    pub on_restart: OnRestart,
    /// In the place of `limits::CONTINUE_WITHIN`.
    pub continue_within: Option<Duration>,
    pub redactor: Redactor,
    /// In the place of `redactor`, for the output of commands and tools.
    pub output_redactor: Option<Redactor>,
    /// The system prompt, which a failure must not quote either.
    pub instructions: Option<String>,
    /// Stores and shows the output of commands and tools without masking it.
    pub keeps_secrets_in_output: bool,
    /// What the provider takes besides text.
    pub support: Support,
    /// For whatever a session has not set.
    pub params: Params,
    pub prices: Option<Prices>,
    pub check_schema: Option<SchemaCheck>,
}

impl Rules {
    /// Whether a turn can go on under another owner, which learns of a Stop only from the journal.
    pub fn lets_turns_outlive_their_host(&self) -> bool {
        self.on_restart == OnRestart::Continue || self.approvals.waits()
    }

    pub fn capture(&self, pty: bool) -> Capture {
        let redactor = self.output_redactor.as_ref().unwrap_or(&self.redactor);
        Capture::new((!self.keeps_secrets_in_output).then(|| redactor.stream_for_code()), pty)
    }

    /// `text` as the output of a tool is masked.
    pub fn mask(&self, text: &str) -> String {
        let mut capture = self.capture(false);
        capture.push(text.as_bytes()) + &capture.finish()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Audience {
    Watching,
    Nobody,
    /// This is a side agent. Its session answers its approvals, and says when it ends.
    Parent,
}

impl Machine {
    pub fn state(&self) -> &SessionState {
        &self.state
    }

    pub fn fence(&self) -> Fence {
        self.fence
    }

    pub fn snapshot(&self, extent: Extent) -> Snapshot {
        let agent_commands = self.agent_commands.clone().unwrap_or_default();
        Snapshot { agent_commands, ..self.state.snapshot(self.fence, extent) }
    }

    /// Puts the same session in the place of its state, with more or less of its past in memory.
    /// It is refused unless it was folded from just the records that this machine has made.
    #[must_use]
    pub fn swap_state(&mut self, state: SessionState) -> bool {
        let is_same = state.latest == self.state.latest;
        if is_same {
            self.state = state;
        }
        is_same
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.relay_side_agents();
        self.finish_drain();
        std::mem::take(&mut self.effects)
    }

    /// When [`advance`](Self::advance) next has something to do.
    pub fn next_deadline(&self) -> Option<Moment> {
        let stop = self.stop.as_ref().and_then(Stop::deadline);
        [stop, self.compaction_deadline(), self.backoff.deadline(), self.link.deadline()]
            .into_iter()
            .flatten()
            .chain(self.expiries.deadline())
            .chain(self.side_agents.iter().filter_map(|agent| agent.machine().next_deadline()))
            .min()
    }

    /// Sets the time of the next input.
    pub fn set_time(&mut self, now: Now) {
        self.now = now;
        self.side_agents.iter_mut().for_each(|agent| agent.machine_mut().set_time(now));
    }

    /// Sets the time, and acts on the deadlines that it has reached.
    pub fn advance(&mut self, now: Now) {
        self.now = now;
        self.side_agents.iter_mut().for_each(|agent| agent.machine_mut().advance(now));
        if self.next_deadline().is_some_and(|deadline| self.has_come(deadline)) {
            self.backoff.expire(now.moment);
            self.expire_compaction();
            self.expire_approvals();
            self.run_pending();
        }
    }

    /// Says whether the session has a subscriber, who could answer an approval.
    pub fn set_watched(&mut self, watched: bool) {
        let audience = if watched { Audience::Watching } else { Audience::Nobody };
        if self.audience != audience {
            self.audience = audience;
            self.run_pending();
        }
    }

    /// Says whether all of the subscribers only watch, and so could answer nothing.
    pub fn set_only_onlookers(&mut self, has_only_onlookers: bool) {
        self.has_only_onlookers = has_only_onlookers;
    }

    /// Whether a turn, a send, a Stop or a message needs this owner. A turn that waits does not.
    pub fn has_work(&self) -> bool {
        self.stop.is_some()
            || match self.phase {
                Phase::Idle => {
                    (!self.is_leaving() && !self.in_flight.is_empty())
                        || (self.is_staying() && self.state.has_queued_work())
                }
                Phase::Paused => self.can_resume(),
                _ => true,
            }
    }

    /// Whether the session can be given up: no work, command, side agent, subscriber or provider.
    pub fn is_at_rest(&self) -> bool {
        !self.has_work()
            && self.state.commands.running.is_empty()
            && self.side_agents.is_empty()
            && match self.audience {
                _ if self.is_leaving() => self.link.is_down() || self.link.is_unconfirmed(),
                Audience::Watching | Audience::Parent => false,
                Audience::Nobody => self.link.is_down(),
            }
    }

    pub fn report(&mut self, report: Report) {
        if !self.link.is_up() {
            return;
        }
        let is_delta = matches!(report, Report::Delta(..));
        let had_in_flight = !self.in_flight.is_empty();
        match report {
            Report::Answered(input, answer) => self.on_answer(&input, answer),
            Report::Opened(turn) => self.on_opened(turn),
            Report::FailedBeforeOpening(error) => self.on_failed_before_opening(&error),
            Report::Echoed(input) => self.on_echo(&input),
            Report::Delta(item, kind, text) => self.on_delta(item, kind, text),
            Report::Text(item, kind, text) => self.on_whole_text(item, kind, text),
            Report::ToolStarted(item, call) => self.on_tool_started(item, call),
            Report::ToolEnded(item, status, result) => self.on_tool_ended(&item, status, &result),
            Report::ToolAttached(item, attachments) => self.on_tool_attached(&item, &attachments),
            Report::ToolChanged(item, diff) => self.on_tool_changed(&item, &diff),
            Report::ForClient(item) => self.on_call_for_client(item),
            Report::ToolsMissing(error) => {
                self.on_remark(format!("{TOOLS_MISSING} ({})", self.redact(&error)));
            }
            Report::Pinned(preamble) => self.record(Entry::Pinned(preamble)),
            Report::ContextUsed(context) => self.progress.context = Some(context),
            Report::Charged(cost) => self.progress.add_cost(cost),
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
            Report::Truncated => self.on_remark(TRUNCATED.to_owned()),
            Report::Commands(commands) => self.on_agent_commands(commands),
            Report::Used(usage) => self.on_used(usage),
            Report::Compacted(summary) => self.on_compacted(summary),
            Report::InterruptFailed(turn) => self.on_interrupt_failed(&turn),
            Report::Ended(turn, outcome) => self.on_ended(&turn, outcome),
            Report::Exited(error) => self.on_exit(&error),
        }
        // Deltas are most of all inputs, and a plain one changes nothing that the queue waits for.
        if !is_delta || had_in_flight || self.stop.is_some() {
            self.run_pending();
        } else if cfg!(debug_assertions) {
            self.check_invariants();
        }
    }

    fn idle(state: SessionState, rules: Rules, fence: Fence, now: Now) -> Self {
        Self {
            state,
            rules,
            fence,
            now,
            effects: Vec::new(),
            audience: Audience::Nobody,
            has_only_onlookers: false,
            departure: Departure::Staying,
            link: Link::default(),
            phase: Phase::Idle,
            in_flight: InFlight::default(),
            backoff: Backoff::default(),
            progress: TurnProgress::starting_at(now.moment),
            stop: None,
            expiries: Expiries::default(),
            commands: CommandTracker::default(),
            side_agents: Vec::new(),
            transcript_preface: None,
            agent_commands: None,
        }
    }

    /// Does whatever the last input made possible.
    fn run_pending(&mut self) {
        self.pause_for_approval();
        self.leave_nothing_behind();
        self.pursue_stop();
        self.name_turn_after_opener();
        self.dispatch();
        self.refresh_waits();
        self.retire_if_idle();
        if cfg!(debug_assertions) {
            self.check_invariants();
        }
    }

    /// Stores `entry`, and only then shows it.
    fn record(&mut self, entry: Entry) {
        let at_ms = stamp_time(&entry, self.state.latest, self.fence, self.now.unix_ms);
        let stamp = Stamp { seq: self.next_seq(), fence: self.fence, at_ms };
        let record = Record { stamp, entry };
        let events = self.state.announce(&record);
        let sync = record.entry.needs_sync().then_some(Effect::Sync);
        self.effects.push(Effect::Store(record));
        self.effects.extend(sync.into_iter().chain(events.into_iter().map(Effect::Publish)));
    }

    fn call_provider(&mut self, call: ProviderCall) {
        self.effects.push(Effect::Provider(LinkAction::Call(call)));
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

    fn params(&self) -> Params {
        self.state.params.or(self.rules.params)
    }

    fn provider(&self) -> ProviderStyle {
        ProviderStyle::of(self.capabilities())
    }

    fn redact(&self, error: &ProviderError) -> Failure {
        let conversation = self.state.texts().chain(self.rules.instructions.as_deref());
        let Origin { instructions, project_context, .. } = &self.state.origin;
        let conversation =
            conversation.chain(instructions.as_deref()).chain(project_context.as_deref());
        error.redact(&self.rules.redactor, conversation)
    }

    /// A failure in the host's own words, which need no search for quotes.
    fn own_failure(&self, reason: FailureReason, message: &str) -> Failure {
        ProviderError::new(reason, message).redact(&self.rules.redactor, [])
    }
}
