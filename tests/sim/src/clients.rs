//! The clients: they act on what they last saw, which may be long out of date.

use turnkeep_domain::client::{Choice, Delivery, Mode, NewTask, Resolution, ShellRun, Snapshot};
use turnkeep_domain::ids::{ApprovalId, ExecutionId, InputId, TaskId, TurnId};
use turnkeep_domain::limits;

use crate::coverage::Fault;
use crate::env::Env;

/// How often clients look in once they have nothing new to ask.
const CALM_PACE: u64 = 500;

/// What a client asks of the host.
#[derive(Debug, Clone)]
pub enum Request {
    /// Sends a message whose text is its id.
    Submit(InputId, Mode),
    Cancel(InputId),
    Resolve(InputId, Resolution),
    Retry(InputId),
    Continue(Option<TurnId>),
    Stop(Option<TurnId>),
    Compact,
    Respond(ApprovalId, Choice),
    Shell(ShellRun),
    Kill(ExecutionId),
    StartTask(NewTask),
    CancelTask(TaskId),
    Subscribe,
    Unsubscribe,
    Drain,
    Shutdown,
}

/// All clients of the session.
pub struct Clients {
    /// When one of them next acts.
    pub due: u64,
    /// The subscriber's copy of the session. It keeps it while it is away.
    pub view: Option<Snapshot>,
    /// Whether it gets events now.
    pub is_watching: bool,
    /// Whether a power loss may have taken the record that its cursor names.
    pub may_lack_cursor: bool,
    actions_left: u32,
    sent: Vec<(InputId, Mode)>,
    unanswered: Vec<(InputId, Mode)>,
    approvals_seen: Vec<ApprovalId>,
    /// The commands and tasks that they have asked for, each under a request id.
    side_work: Vec<Request>,
}

impl Clients {
    /// Clients that will act this many times.
    pub fn new(actions: u32) -> Self {
        Self {
            due: 0,
            view: None,
            is_watching: false,
            may_lack_cursor: false,
            actions_left: actions,
            sent: Vec::new(),
            unanswered: Vec::new(),
            approvals_seen: Vec::new(),
            side_work: Vec::new(),
        }
    }

    /// Whether they only tie up loose ends from now on.
    pub fn are_calm(&self) -> bool {
        self.actions_left == 0
    }

    /// Whether every send has had its answer.
    pub fn are_answered(&self) -> bool {
        self.unanswered.is_empty()
    }

    /// The send of `input` was answered.
    pub fn answered(&mut self, input: &InputId) {
        self.unanswered.retain(|(waiting, _)| waiting != input);
    }

    /// The next thing that one of them asks.
    pub fn act(&mut self, env: &mut Env) -> Option<Request> {
        if self.are_calm() {
            self.due = env.now + CALM_PACE;
            return self.tie_up(env);
        }
        self.actions_left -= 1;
        let pause = match env.up_to(99) {
            0 => 2 * limits::PROVIDER_IDLE.as_millis() as u64,
            1..=3 => 40_000,
            4..=25 if env.config.is_compaction_heavy => 40_000,
            4..=25 => 0,
            _ => env.config.client_pace,
        };
        self.due = env.within(pause);
        if env.strikes(Fault::Shutdown) {
            return Some(env.one_of([|| Request::Drain, || Request::Shutdown])());
        }
        let loose_end = env.one_in(3).then(|| self.tie_up(env)).flatten();
        loose_end
            .or_else(|| self.work_on_the_side(env))
            .or_else(|| self.meddle(env))
            .or_else(|| self.send(env))
    }

    fn tie_up(&mut self, env: &mut Env) -> Option<Request> {
        if !self.is_watching {
            return Some(Request::Subscribe);
        }
        if let Some(pending) = self.view.as_ref().and_then(|view| view.approvals.first()) {
            self.approvals_seen.push(pending.approval_id.clone());
            return Some(respond(&pending.approval_id, env));
        }
        env.recent(&self.unanswered).map(submit)
    }

    fn work_on_the_side(&mut self, env: &mut Env) -> Option<Request> {
        if !env.config.has_side_work {
            return None;
        }
        let name = format!("job{}", self.side_work.len() + 1);
        let id = name.parse().ok()?;
        let request = match env.up_to(23) {
            0 | 1 => Request::Shell(ShellRun::new(name).request_id(id)),
            2 => Request::Shell(ShellRun::new(name).request_id(id).background()),
            3 | 4 => Request::StartTask(NewTask::background(name).request_id(id)),
            5 => Request::StartTask(NewTask::btw(name).request_id(id)),
            6 => Request::StartTask(NewTask::preview(name).request_id(id)),
            7 => return env.recent(&self.side_work).cloned(),
            8 => {
                let command = env.recent(&self.view.as_ref()?.executions)?;
                return Some(Request::Kill(command.execution_id.clone()));
            }
            9 | 10 => {
                let task = env.recent(&self.view.as_ref()?.tasks)?;
                return Some(Request::CancelTask(task.task_id.clone()));
            }
            _ => return None,
        };
        self.side_work.push(request.clone());
        Some(request)
    }

    fn meddle(&self, env: &mut Env) -> Option<Request> {
        let can_compact = env.config.kind.capabilities().compact;
        Some(match env.up_to(19) {
            0 => Request::Stop(None),
            1 => Request::Stop(Some(env.recent(&self.view.as_ref()?.turns)?.turn_id.clone())),
            2 if env.one_in(2) => Request::Stop(Some(env.recent(&self.sent)?.0.clone().into())),
            2 => respond(env.recent(&self.approvals_seen)?, env),
            3 => Request::Cancel(env.recent(&self.sent)?.0.clone()),
            4 if can_compact => Request::Compact,
            5 | 6 => {
                let receipts = self.view.as_ref()?.submissions.iter();
                let unknown: Vec<_> =
                    receipts.filter(|it| matches!(it.state, Delivery::Unknown { .. })).collect();
                let resolution = env.one_of([Resolution::Resend, Resolution::Dismiss]);
                Request::Resolve(env.recent(&unknown)?.input_id.clone(), resolution)
            }
            7 => Request::Unsubscribe,
            8 => submit(env.recent(&self.unanswered)?),
            9..=13 if can_compact && env.config.is_compaction_heavy => Request::Compact,
            14 if env.one_in(2) => Request::Retry(env.recent(&self.sent)?.0.clone()),
            14 => Request::Continue(
                env.recent(&self.view.as_ref()?.turns).map(|it| it.turn_id.clone()),
            ),
            _ => return None,
        })
    }

    fn send(&mut self, env: &mut Env) -> Option<Request> {
        use Mode::{Interrupt, Queue, Steer};
        let input: InputId = format!("m{}", self.sent.len() + 1).parse().ok()?;
        let mode = env.one_of([Steer, Steer, Steer, Steer, Steer, Queue, Queue, Interrupt]);
        self.sent.push((input.clone(), mode));
        self.unanswered.push((input.clone(), mode));
        Some(Request::Submit(input, mode))
    }
}

fn submit((input, mode): &(InputId, Mode)) -> Request {
    Request::Submit(input.clone(), *mode)
}

fn respond(approval: &ApprovalId, env: &mut Env) -> Request {
    Request::Respond(approval.clone(), env.one_of([Choice::Once, Choice::Session, Choice::Deny]))
}
