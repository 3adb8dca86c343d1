//! A provider as the host meets it: started, spoken to through pipes, and ended.

mod agent;
mod model;
mod wire;

use turnkeep_domain::failure::{FailureReason, ProviderError};
use turnkeep_domain::ids::InputId;
use turnkeep_domain::machine::ProviderCall;
use turnkeep_domain::provider::{Answer, Report};

pub use self::model::user_texts;
use self::wire::{Pipe, Wire, error};
use crate::config::Kind;
use crate::coverage::{Fault, Situation};
use crate::env::Env;

/// The name that an agent gives its conversation.
pub const THREAD: &str = "thread";

/// The provider, across all of its processes.
#[derive(Default)]
pub struct Provider {
    /// The ground truth: what has entered the conversation, in order.
    pub conversation: Vec<InputId>,
    link: Link,
    process: Option<Process>,
}

/// What the host hears.
pub enum Heard {
    /// The provider is ready, on this thread and with these messages found in its history.
    Connected(Option<String>, Vec<InputId>),
    /// It could not be started.
    ConnectFailed(ProviderError),
    /// It said this. Several reports share one list of effects, as in the real host.
    Reports(Vec<Report>),
    /// It was told to end, and whether it surely has.
    Disconnected(bool),
}

#[derive(Default)]
enum Link {
    #[default]
    Down,
    Connecting {
        until: u64,
        unknown: Vec<InputId>,
    },
    Up,
    Ending {
        until: u64,
    },
}

struct Process {
    /// Gone once it has exited, while its last reports may still be on their way.
    mind: Option<Box<dyn Mind>>,
    commands: Pipe<(ProviderCall, Reply)>,
    reports: Pipe<Report>,
    delayed: Vec<(u64, Report)>,
}

/// Whether the answer to a command will reach the host.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reply {
    Arrives,
    Lost,
}

/// How a kind of provider behaves.
trait Mind {
    fn hear(&mut self, command: ProviderCall, reply: Reply, wire: &mut Wire<'_>);

    /// Takes the next step of its turn.
    fn work(&mut self, wire: &mut Wire<'_>);

    /// When that is, unless it has no turn or waits for the host.
    fn due(&self) -> Option<u64>;

    fn has_turn(&self) -> bool;
}

impl Provider {
    /// Begins to start a process, which will look for `unknown` in its history.
    pub fn connect(&mut self, unknown: Vec<InputId>, env: &mut Env) {
        let until = env.within_unless(env.config.latency, Fault::SlowStart);
        self.link = Link::Connecting { until, unknown };
    }

    /// Writes `command` to the process, if the host is connected to one.
    pub fn send(&mut self, command: ProviderCall, env: &mut Env) {
        let (Link::Up, Some(process)) = (&self.link, &mut self.process) else { return };
        let mut reply = Reply::Arrives;
        if let ProviderCall::Start(message) | ProviderCall::Steer(_, message) = &command
            && env.strikes(Fault::LostAnswer)
        {
            // The adapter may give up before the provider has even read the command.
            let patience = env.one_of([0, 100, 30_000]);
            let lost = Answer::Lost(error(FailureReason::Timeout));
            let report = Report::Answered(message.input_id.clone(), lost);
            process.delayed.push((env.within(patience), report));
            if env.one_in(3) {
                return env.count(Situation::LostSendNotTaken);
            }
            reply = Reply::Lost;
        }
        process.commands.push((command, reply), env);
    }

    /// Begins to end the process. It works on, unheard, until that succeeds.
    pub fn end(&mut self, env: &mut Env) {
        if !matches!(self.link, Link::Ending { .. }) {
            self.link = Link::Ending { until: env.within(env.config.latency) };
        }
    }

    /// The host is gone. The process follows, but may first act on what it was sent.
    pub fn orphan(&mut self, env: &mut Env) {
        let now = env.now;
        for _ in 0..env.up_to(6) {
            env.now = self.due().map_or(env.now, |due| due.max(env.now));
            self.step(env);
        }
        env.now = now;
        (self.link, self.process) = (Link::Down, None);
    }

    /// Whether a process is running, heard or not.
    pub fn is_alive(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.mind.is_some())
    }

    /// Whether the host is connected to a process.
    pub fn is_up(&self) -> bool {
        matches!(self.link, Link::Up)
    }

    /// Whether the host has nothing more to hear, unless it asks for something.
    pub fn is_quiet(&self) -> bool {
        let has_turn = self.process.iter().flat_map(|it| &it.mind).any(|mind| mind.has_turn());
        self.due().is_none() && self.heard_due().is_none() && !(self.is_up() && has_turn)
    }

    /// When the process next does something.
    pub fn due(&self) -> Option<u64> {
        let process = self.process.as_ref()?;
        let work = process.mind.as_ref()?.due();
        let delayed = process.delayed.iter().map(|(at, _)| *at);
        delayed.chain(work).chain(process.commands.due()).min()
    }

    /// Lets the process do one thing that is due.
    pub fn step(&mut self, env: &mut Env) {
        let Some(Process { mind: slot, commands, reports, delayed }) = &mut self.process else {
            return;
        };
        let Some(mind) = slot else { return };
        let now = env.now;
        if env.strikes(Fault::Exit) {
            reports.cut(env);
            reports.push(Report::Exited(error(FailureReason::ProviderExited)), env);
            *slot = None;
            return;
        }
        let late = delayed.extract_if(.., |(at, _)| *at <= now).next();
        let wire = &mut Wire { env, reports, delayed, conversation: &mut self.conversation };
        let can_work = mind.due().is_some_and(|at| at <= now);
        if let Some((_, report)) = late {
            wire.report(report);
        } else if can_work && wire.env.one_in(2) {
            mind.work(wire);
        } else if let Some((command, reply)) = commands.pop(now) {
            mind.hear(command, reply, wire);
        } else if can_work {
            mind.work(wire);
        }
    }

    /// When the host next has something to hear.
    pub fn heard_due(&self) -> Option<u64> {
        match &self.link {
            Link::Down => None,
            Link::Connecting { until, .. } | Link::Ending { until } => Some(*until),
            Link::Up => self.process.as_ref()?.reports.due(),
        }
    }

    /// What there is to hear, once [`heard_due`](Self::heard_due) has come.
    pub fn hear(&mut self, env: &mut Env) -> Heard {
        match std::mem::take(&mut self.link) {
            Link::Connecting { unknown, .. } => self.start(unknown, env),
            Link::Up => Heard::Reports(self.read(env)),
            Link::Down | Link::Ending { .. } => {
                let survives = self.is_alive() && env.strikes(Fault::FailedKill);
                self.process.take_if(|_| !survives);
                Heard::Disconnected(!survives)
            }
        }
    }

    fn start(&mut self, mut unknown: Vec<InputId>, env: &mut Env) -> Heard {
        if env.strikes(Fault::FailedStart) {
            return Heard::ConnectFailed(error(FailureReason::ProviderExited));
        }
        let kind = env.config.kind;
        let mind: Box<dyn Mind> = match kind {
            Kind::Stateless => Box::new(model::Model::default()),
            _ => Box::new(agent::Agent::new(kind)),
        };
        let (commands, reports) = (Pipe::new(), Pipe::new());
        self.process = Some(Process { mind: Some(mind), commands, reports, delayed: Vec::new() });
        self.link = Link::Up;
        unknown.retain(|input| {
            kind.capabilities().history
                && self.conversation.contains(input)
                && !env.strikes(Fault::HistoryMiss)
        });
        env.count_if(!unknown.is_empty(), Situation::FoundInHistory);
        Heard::Connected((kind != Kind::Stateless).then(|| THREAD.to_owned()), unknown)
    }

    fn read(&mut self, env: &mut Env) -> Vec<Report> {
        let most = env.one_of([1, 2, usize::MAX]);
        let next = || self.process.as_mut()?.reports.pop(env.now);
        let batch: Vec<Report> = std::iter::from_fn(next).take(most).collect();
        match batch.last() {
            Some(Report::Exited(_)) => self.process = None,
            _ => self.link = Link::Up,
        }
        batch
    }
}
