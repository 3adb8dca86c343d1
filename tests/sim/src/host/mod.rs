//! The host around the real machine. It does what the product's session task does, but runs one
//! effect per step, so that the provider can act, and the host can die, between any two.

mod effects;
mod requests;
mod terminal;

use std::collections::VecDeque;
use std::time::Duration;

use turnkeep_domain::ids::{Fence, TaskId};
use turnkeep_domain::machine::{Effect, Machine, Moment, Now, OnRestart, Outage, Rules};
use turnkeep_domain::state::{Extent, SessionState};

use self::requests::Reply;
use self::terminal::Terminal;
use crate::clients::Request;
use crate::coverage::{Fault, Situation};
use crate::oracle::{Invariant, Stopping, Verdict, ensure};
use crate::provider::{Heard, Provider};
use crate::store::session_id;
use crate::words;
use crate::world::World;

/// One run of the host program.
#[derive(Default)]
pub struct Host {
    /// Requests that it has yet to look at.
    pub inbox: VecDeque<Request>,
    /// The session, while it is owned.
    pub session: Option<Session>,
    fence: Fence,
    ready_at: u64,
    is_leaving: bool,
    /// What it knows of the write that cost it the session.
    outage: Option<Outage>,
}

/// An owned session.
pub struct Session {
    /// The machine under test.
    pub machine: Machine,
    /// The Stops that wait for their answers.
    pub stops: Vec<Stopping>,
    terminal: Terminal,
    effects: VecDeque<Effect>,
    /// The records since the last sync, on which nothing has acted yet.
    unsynced: Vec<Effect>,
    /// What a client is told once those effects have run.
    reply: Option<Reply>,
    has_served: bool,
    /// Whether the state has changed since it was last compared with the journal.
    needs_audit: bool,
}

/// Where an input comes from.
#[derive(Clone, Copy)]
enum Source {
    Clock,
    Provider,
    Terminal,
    Client,
}

impl Host {
    /// The host that comes after this one.
    pub fn successor(&self, ready_at: u64) -> Self {
        Self { fence: self.fence.next(), ready_at, ..Self::default() }
    }

    /// Whether it has no request and no effect to see to.
    pub fn is_idle(&self) -> bool {
        self.inbox.is_empty() && self.session.as_ref().is_none_or(|it| it.effects.is_empty())
    }
}

impl World {
    /// When the host next does something.
    pub fn host_due(&self) -> Option<u64> {
        let due = match self.host.is_idle() {
            true => self.sources().into_iter().filter_map(|(_, due)| due).min()?,
            false => 0,
        };
        Some(due.max(self.host.ready_at))
    }

    /// Runs one effect or, with none left, takes one input.
    pub fn step_host(&mut self) -> Verdict {
        if self.env.strikes(Fault::Crash) {
            return self.crash();
        }
        match self.host.session.as_mut().map(|session| session.effects.pop_front()) {
            None => self.take_session(),
            Some(Some(effect)) => self.run_effect(effect)?,
            Some(None) => self.take_input()?,
        }
        if self.has_run_effects() {
            self.reply()?;
            let is_watched = self.clients.is_watching;
            self.oracle.watched(is_watched);
            self.input(|machine| machine.set_watched(is_watched));
        }
        if self.has_run_effects() {
            self.audit()?;
            self.release_if_at_rest()?;
        }
        Ok(())
    }

    /// Gives the machine an input, and lines up its effects.
    fn input<T>(&mut self, give: impl FnOnce(&mut Machine) -> T) -> Option<T> {
        let now = self.now();
        let session = self.host.session.as_mut()?;
        session.machine.set_time(now);
        let result = give(&mut session.machine);
        session.effects.extend(session.machine.take_effects());
        Some(result)
    }

    fn has_run_effects(&self) -> bool {
        self.host.session.as_ref().is_some_and(|session| session.effects.is_empty())
    }

    fn now(&self) -> Now {
        let unix_ms = self.env.now;
        Now { moment: Moment::START.plus(Duration::from_millis(unix_ms)), unix_ms }
    }

    fn deadline(&self) -> Option<u64> {
        let deadline = self.host.session.as_ref()?.machine.next_deadline()?;
        deadline.since(Moment::START).as_millis().try_into().ok()
    }

    /// When each source but the clients next has an input.
    fn sources(&self) -> [(Source, Option<u64>); 3] {
        [
            (Source::Clock, self.deadline()),
            (Source::Provider, self.providers.heard_due()),
            (Source::Terminal, self.host.session.as_ref().and_then(|it| it.terminal.due())),
        ]
    }

    fn take_session(&mut self) {
        let (config, fence) = (self.env.config, self.host.fence);
        self.env.note("host", || format!("takes the session, with fence {fence}"));
        self.env.count_if(
            self.oracle.has_queue(),
            match config.on_restart {
                OnRestart::Deliver => Situation::QueueKeptAtRestart,
                _ => Situation::QueueRejectedAtRestart,
            },
        );
        let state = SessionState::fold(session_id(), self.store.records());
        let route = state.route.clone();
        let rules = Rules {
            approvals: config.approvals,
            approval_timeout: config.approval_timeout_ms.map(Duration::from_millis),
            on_restart: config.on_restart,
            continue_within: Some(Duration::from_millis(config.continue_within_ms)),
            ..Rules::default()
        };
        self.host.session = Some(Session {
            machine: Machine::open(
                state,
                route,
                rules,
                (fence, self.now()),
                self.host.outage.as_ref(),
            ),
            stops: Vec::new(),
            terminal: Terminal::default(),
            effects: VecDeque::new(),
            unsynced: Vec::new(),
            reply: None,
            has_served: false,
            needs_audit: true,
        });
        if self.host.outage.as_ref().is_some_and(|outage| outage.was_stopped) {
            self.oracle.stop_repeated();
        }
        self.input(|_| ());
    }

    /// Any of the inputs that are ready may come first, as in a `select!`.
    fn take_input(&mut self) -> Verdict {
        let has_served = self.host.session.as_ref().is_some_and(|session| session.has_served);
        let has_come = |due: Option<u64>| has_served && due.is_some_and(|at| at <= self.env.now);
        let ready = self.sources().into_iter().filter(|(_, due)| has_come(*due)).map(|it| it.0);
        let request = self.host.inbox.front().map(|_| Source::Client);
        let ready: Vec<Source> = ready.chain(request).collect();
        match ready.get(self.env.up_to(ready.len().saturating_sub(1))) {
            Some(Source::Clock) => {
                self.env.note("host", || "reaches a deadline".to_owned());
                let now = self.now();
                self.input(|machine| machine.advance(now));
            }
            Some(Source::Provider) => self.hear(),
            Some(Source::Terminal) => self.finish_command(),
            Some(Source::Client) | None => {
                return self.host.inbox.pop_front().map_or(Ok(()), |request| self.serve(request));
            }
        }
        Ok(())
    }

    fn hear(&mut self) {
        let provider = self.providers.first_by(Provider::heard_due);
        let (task, heard) = (provider.task.clone(), provider.hear(&mut self.env));
        self.env.note("hears", || words::about(task.as_ref(), &words::heard(&heard)));
        match heard {
            Heard::Connected(thread, found) => self.tell(task, |it| it.connected(thread, &found)),
            Heard::ConnectFailed(error) => self.tell(task, |it| it.connect_failed(&error)),
            Heard::Reports(reports) => {
                reports.iter().for_each(|report| self.oracle.heard(task.as_ref(), report));
                self.tell(task, |it| reports.into_iter().for_each(|report| it.report(report)));
            }
            Heard::Launch(call, launch) => self.run_for_model(task, call, launch),
            Heard::Disconnected(confirmed) => self.tell(task, |it| it.disconnected(confirmed)),
        }
    }

    /// Gives an input to the machine of `task`, or to the session's own.
    fn tell(&mut self, task: Option<TaskId>, give: impl FnOnce(&mut Machine)) {
        self.input(|machine| match task {
            Some(task) => machine.with_task(&task, give),
            None => give(machine),
        });
    }

    /// The live state equals the journal's, and the subscriber's copy a fresh snapshot.
    fn audit(&mut self) -> Verdict {
        let Some(session) = self.host.session.as_mut().filter(|it| it.needs_audit) else {
            return Ok(());
        };
        session.needs_audit = false;
        ensure(session.machine.state() == self.store.replayed(), Invariant::Replay, || {
            "the live state is not the fold of the journal".to_owned()
        })?;
        let mut fresh = session.machine.snapshot(Extent::Whole);
        self.oracle.check_snapshot(&fresh)?;
        let Some(view) = self.clients.view.as_ref().filter(|_| self.clients.is_watching) else {
            return Ok(());
        };
        // No event tells of a new owner, and some records have no event to move the cursor.
        (fresh.fence, fresh.cursor) = (view.fence, view.cursor);
        ensure(*view == fresh, Invariant::Snapshot, || {
            format!("a snapshot plus the events is {view:#?}\nbut a fresh one is {fresh:#?}")
        })
    }

    fn release_if_at_rest(&mut self) -> Verdict {
        if self.host.session.take_if(|it| it.has_served && it.machine.is_at_rest()).is_none() {
            return Ok(());
        }
        self.oracle.released(self.host.is_leaving, &mut self.env)?;
        self.env.note("host", || "lets the session go".to_owned());
        self.env.count(Situation::SessionReleased);
        self.sync();
        self.drop_session();
        Ok(())
    }

    /// What follows from the session's end, however it came.
    fn drop_session(&mut self) {
        self.host.session = None;
        self.clients.is_watching = false;
        self.providers.orphan(&mut self.env);
        self.oracle.owner_gone();
        if self.host.is_leaving {
            self.host = self.host.successor(self.env.within(2000));
        }
    }

    fn crash(&mut self) -> Verdict {
        let is_midway = self.host.session.is_some() && !self.has_run_effects();
        self.env.count_if(is_midway, Situation::CrashBetweenEffects);
        self.store_part_of_batch()?;
        self.host.is_leaving = true;
        self.drop_session();
        if self.env.one_in(2) {
            self.oracle.inspect(&self.providers, &mut self.env)?;
            let lost = self.env.up_to(self.store.records().len() - self.store.synced());
            self.env.note("fault", || format!("the power fails, and takes {lost} records"));
            self.env.count_if(lost > 0, Situation::PowerLossTookRecords);
            self.clients.may_lack_cursor |= lost > 0;
            self.store.lose_power(lost);
            self.oracle.lost_power(self.store.records(), &mut self.env)?;
        }
        Ok(())
    }
}
