//! Serving clients. An answer leaves only when the request's effects have run.

use turnkeep_domain::client::{Decision, Error, ErrorKind, Mode, Prompt, Receipt, Settlement};
use turnkeep_domain::ids::{ApprovalId, InputId, TurnId};
use turnkeep_domain::machine::{Machine, StopOutcome};
use turnkeep_domain::state::{Extent, events_after};

use crate::clients::Request;
use crate::coverage::{Fault, Situation};
use crate::oracle::{Invariant, Stopping, Verdict, Violation, ensure};
use crate::store::session_id;
use crate::words;
use crate::world::World;

pub(super) enum Reply {
    Sent(Receipt),
    Receipt(Receipt),
    Winner(ApprovalId, Settlement),
    /// With the Stop, if it found nothing to wait for.
    Stop(Option<Stopping>),
}

type Served = Result<Option<Reply>, Violation>;

impl World {
    pub(super) fn serve(&mut self, request: Request) -> Verdict {
        self.env.note("client", || words::request(&request));
        self.host.outage = None;
        self.oracle.request_came(&request);
        let reply = match request {
            Request::Submit(input, mode) => self.submit(input, mode)?,
            Request::Cancel(input) => {
                let receipt = self.ask(|machine| machine.cancel(&input));
                self.env.count_if(!self.has_run_effects(), Situation::Cancelled);
                receipt.map(Reply::Receipt)
            }
            Request::Resolve(input, resolution) => {
                self.ask(|machine| machine.resolve(&input, resolution)).map(Reply::Receipt)
            }
            Request::Retry(input) => self.ask(|it| it.retry(&input)).map(Reply::Receipt),
            Request::Continue(turn) => {
                self.ask(|machine| machine.continue_turn(turn.as_ref())).map(Reply::Receipt)
            }
            Request::Respond(id, choice) => self.respond(id, Decision::Choice(choice))?,
            Request::Shell(run) => {
                let is_known = self.ask(|it| it.run_shell(run)).is_some() && self.has_run_effects();
                self.env.count_if(is_known, Situation::RetryOfStoredCommand);
                None
            }
            Request::Kill(id) => {
                self.ask(|machine| machine.kill_command(&id));
                self.oracle.kill_came(id);
                None
            }
            Request::StartTask(task) => {
                let is_known =
                    self.ask(|it| it.start_task(task)).is_some() && self.has_run_effects();
                self.env.count_if(is_known, Situation::RetryOfStoredTask);
                None
            }
            Request::CancelTask(id) => {
                self.ask(|machine| machine.cancel_task(&id));
                self.oracle.cancel_came(id);
                None
            }
            Request::Stop(meant) => self.stop(meant.as_ref())?,
            Request::Compact => self.ask(Machine::compact).and(None),
            Request::Subscribe => self.subscribe().map(|()| None)?,
            Request::Unsubscribe => {
                self.clients.is_watching = false;
                None
            }
            Request::Drain => {
                let has_work = self.input(|machine| machine.has_work()) == Some(true);
                self.env.count_if(has_work, Situation::DrainDuringWork);
                self.host.is_leaving = true;
                self.input(Machine::drain).and(None)
            }
            Request::Shutdown => {
                let has_work = self.input(|machine| machine.has_work()) == Some(true);
                self.env.count_if(has_work, Situation::ShutdownDuringWork);
                self.host.is_leaving = true;
                self.oracle.shutdown_came();
                self.input(Machine::shut_down).and(None)
            }
        };
        if let Some(session) = &mut self.host.session {
            (session.reply, session.has_served) = (reply, true);
        }
        Ok(())
    }

    pub(super) fn reply(&mut self) -> Verdict {
        match self.host.session.as_mut().and_then(|session| session.reply.take()) {
            Some(Reply::Sent(receipt)) => {
                if !self.env.strikes(Fault::LostReply) {
                    self.clients.answered(&receipt.input_id);
                }
                self.oracle.shown(&receipt)
            }
            Some(Reply::Receipt(receipt)) => self.oracle.shown(&receipt),
            Some(Reply::Winner(approval, winner)) => self.oracle.answered(&approval, &winner),
            Some(Reply::Stop(Some(stop))) => self.oracle.stops_answered([stop], &mut self.env),
            Some(Reply::Stop(None)) | None => Ok(()),
        }
    }

    /// Clients act on old news, so a refusal is no fault of the host.
    pub(super) fn ask<T>(
        &mut self,
        call: impl FnOnce(&mut Machine) -> Result<T, Error>,
    ) -> Option<T> {
        let result = self.input(call)?;
        result.inspect_err(|error| self.env.note("host", || format!("refuses: {error}"))).ok()
    }

    fn submit(&mut self, input: InputId, mode: Mode) -> Served {
        self.env.count_if(self.oracle.knows(&input), Situation::RetryOfStoredSend);
        let prompt = Prompt::new(input.as_str()).mode(mode);
        match self.input(|machine| machine.submit(input, prompt)).transpose() {
            Ok(receipt) => Ok(receipt.map(Reply::Sent)),
            Err(error) if error.kind == ErrorKind::SessionLocked && self.host.is_leaving => {
                Ok(None)
            }
            Err(error) => Err(Invariant::Settles.broken(format!("a send is refused: {error}"))),
        }
    }

    fn respond(&mut self, id: ApprovalId, decision: Decision) -> Served {
        let is_first = !self.oracle.is_settled(&id);
        let Some(winner) = self.ask(|machine| machine.respond(&id, decision.clone())) else {
            return Ok(None);
        };
        let has_won = winner.decision == decision;
        self.env.count_if(!has_won, Situation::ApprovalAnsweredAgain);
        ensure(has_won || !is_first, Invariant::Approval, || {
            format!("the first answer to {id} loses")
        })?;
        Ok(Some(Reply::Winner(id, winner)))
    }

    fn stop(&mut self, meant: Option<&TurnId>) -> Served {
        let outcome = self.ask(|machine| machine.stop(meant, None)).flatten();
        if meant.is_some_and(|meant| !self.oracle.is_current(meant)) {
            self.env.count(Situation::StopOfEarlierTurn);
            let did_nothing = outcome == Some(StopOutcome::Idle) && self.has_run_effects();
            ensure(did_nothing, Invariant::Stop, || "a Stop acts on another turn".to_owned())?;
            return Ok(None);
        }
        self.env.count_if(meant.is_some(), Situation::StopOfNamedTurn);
        let mut stop = Some(self.oracle.stop_came(meant.is_some(), &mut self.env));
        if let Some(session) = self.host.session.as_mut().filter(|_| outcome.is_none()) {
            session.stops.extend(stop.take());
        }
        Ok(Some(Reply::Stop(stop)))
    }

    fn subscribe(&mut self) -> Verdict {
        let Some(session) = &mut self.host.session else { return Ok(()) };
        let fresh = session.machine.snapshot(Extent::Whole);
        fresh.submissions.iter().try_for_each(|receipt| self.oracle.shown(receipt))?;
        let may_lack_cursor = std::mem::take(&mut self.clients.may_lack_cursor);
        let view = self.clients.view.get_or_insert_with(|| fresh.clone());
        match events_after(session_id(), self.store.records(), view.cursor) {
            Some(events) => {
                self.env.count_if(!events.is_empty(), Situation::ResumedFromCursor);
                events.iter().for_each(|event| view.apply(event));
                for result in events.iter().filter_map(|event| event.kind.task_result()) {
                    self.env.count(Situation::TaskResultCaughtUp);
                    self.oracle.result_shown(result)?;
                }
            }
            None => {
                self.env.count(Situation::ResumedFromSnapshot);
                ensure(may_lack_cursor, Invariant::NothingLost, || {
                    "an event that a client saw is gone, with no power loss".to_owned()
                })?;
                *view = fresh;
            }
        }
        (self.clients.is_watching, session.needs_audit) = (true, true);
        Ok(())
    }
}
