//! Running the machine's effects, on a store that fails.

use turnkeep_domain::client::{Event, EventKind};
use turnkeep_domain::ids::TaskId;
use turnkeep_domain::journal::Record;
use turnkeep_domain::machine::{Effect, LinkAction, Observation, StopOutcome};

use super::requests::Reply;
use crate::config::Kind;
use crate::coverage::{Fault, Situation};
use crate::oracle::{Invariant, Verdict, ensure};
use crate::provider::THREAD;
use crate::words;
use crate::world::World;

impl World {
    pub(super) fn run_effect(&mut self, effect: Effect) -> Verdict {
        let Some(session) = &mut self.host.session else { return Ok(()) };
        match effect {
            Effect::Store(_) if self.env.strikes(Fault::FailedAppend) => {
                session.effects.push_front(effect);
                self.lose_storage()?;
            }
            Effect::Sync if self.env.strikes(Fault::FailedSync) => self.lose_storage()?,
            Effect::Store(record) => {
                session.needs_audit = true;
                session.unsynced.push(Effect::Store(record.clone()));
                self.append(&record)?;
            }
            Effect::Sync => {
                session.unsynced.clear();
                self.sync();
            }
            Effect::Publish(event) => self.publish(&event)?,
            Effect::Provider(action) => self.act_on_provider(None, action)?,
            Effect::TaskProvider(task, action) => self.act_on_provider(Some(&task), action)?,
            Effect::Execute { id, .. } => {
                self.env.note("terminal", || format!("runs {id}"));
                self.oracle.command_began(&id)?;
                session.terminal.execute(id, &mut self.env);
            }
            Effect::EndCommand(id) => {
                self.env.note("terminal", || format!("tells {id} to end"));
                self.oracle.command_told_to_end(&id, &mut self.env)?;
                session.terminal.end(&id, &mut self.env);
            }
            Effect::Observe(id, Observation::Began(_)) => self.oracle.command_began(&id)?,
            Effect::Observe(id, seen) => session.terminal.observe(id, &seen, &mut self.env),
            Effect::Stopped(outcome) => {
                self.env.note("host", || format!("has stopped: {outcome:?}"));
                self.env.count(match outcome {
                    StopOutcome::Killed => Situation::StopKilled,
                    StopOutcome::KillUnconfirmed => Situation::StopKillUnconfirmed,
                    _ => Situation::StopEnded,
                });
                // A shutdown's own Stop may leave the turn for the next owner.
                if !(self.host.is_leaving && session.stops.is_empty()) {
                    self.oracle.stops_answered(session.stops.drain(..), &mut self.env)?;
                }
            }
            Effect::Log(_) => {}
        }
        Ok(())
    }

    pub(super) fn sync(&mut self) {
        self.env.note("store", || "sync".to_owned());
        self.store.sync();
        self.oracle.synced(self.store.synced());
        self.host.ready_at = self.env.within(3);
    }

    /// The real host writes an input's records together, so any number of them may have got through.
    pub(super) fn store_part_of_batch(&mut self) -> Verdict {
        let effects = self.host.session.iter_mut().flat_map(|session| session.effects.drain(..));
        let records = effects.filter_map(|effect| match effect {
            Effect::Store(record) => Some(record),
            _ => None,
        });
        let records: Vec<Record> = records.collect();
        let stored = self.env.up_to(records.len());
        records.iter().take(stored).try_for_each(|record| self.append(record))
    }

    fn append(&mut self, record: &Record) -> Verdict {
        self.env.note("store", || words::record(record));
        self.store.append(record)?;
        self.oracle.stored(record, &mut self.env)
    }

    /// The provider is ended, and the same host recovers as after a crash when it is next asked.
    fn lose_storage(&mut self) -> Verdict {
        let reply = self.host.session.as_ref().and_then(|session| session.reply.as_ref());
        let was_stopping = matches!(reply, Some(Reply::Stop(_)));
        self.env.count_if(was_stopping, Situation::StopWithoutStorage);
        let outage = self.host.outage.get_or_insert_default();
        outage.was_stopped |= was_stopping;
        if let Some(session) = &mut self.host.session {
            outage.note_failed(&session.unsynced);
            outage.note_failed(session.effects.make_contiguous());
        }
        self.store_part_of_batch()?;
        self.drop_session();
        Ok(())
    }

    fn publish(&mut self, event: &Event) -> Verdict {
        let Some(view) = self.clients.view.as_mut().filter(|_| self.clients.is_watching) else {
            return Ok(());
        };
        view.apply(event);
        match &event.kind {
            EventKind::InputQueued(receipt)
            | EventKind::InputSent(receipt)
            | EventKind::InputAccepted(receipt)
            | EventKind::InputRejected(receipt)
            | EventKind::InputUnknown(receipt) => self.oracle.shown(receipt),
            EventKind::TurnComplete(_) => self.oracle.shown_turn_end(),
            EventKind::ApprovalSettled { approval, answer, .. } => {
                self.oracle.answered(&approval.approval_id, answer)
            }
            other => other.task_result().map_or(Ok(()), |it| self.oracle.result_shown(it)),
        }
    }

    fn act_on_provider(&mut self, task: Option<&TaskId>, action: LinkAction) -> Verdict {
        let Some(session) = &self.host.session else { return Ok(()) };
        let provider = self.providers.of(task);
        match action {
            LinkAction::Connect => self.connect(task)?,
            LinkAction::Call(call) => {
                self.env.note("sends", || words::about(task, &words::provider_call(&call)));
                match task {
                    Some(task) => self.oracle.task_called(task, &call, &mut self.env)?,
                    None => self.oracle.called(&call, &session.stops, &mut self.env)?,
                }
                provider.send(call, &mut self.env);
            }
            LinkAction::Retire => {
                self.env.note("host", || words::about(task, "retires the provider"));
                self.env.count_if(task.is_none(), Situation::ProviderRetired);
                provider.end(&mut self.env);
            }
            LinkAction::Kill => {
                self.env.note("host", || words::about(task, "kills the provider"));
                if task.is_none() && provider.is_up() {
                    self.oracle.ends_turn()?;
                    self.oracle.check_no_call_must_finish(&self.env)?;
                }
                provider.end(&mut self.env);
            }
        }
        Ok(())
    }

    fn connect(&mut self, task: Option<&TaskId>) -> Verdict {
        let Some(session) = &self.host.session else { return Ok(()) };
        self.env.note("host", || words::about(task, "starts the provider"));
        let provider = self.providers.of(task);
        ensure(!provider.is_alive(), Invariant::OneProvider, || {
            "a provider is started beside one that still runs".to_owned()
        })?;
        if let Some(task) = task {
            provider.connect(Vec::new(), &mut self.env);
            return self.oracle.task_works(task);
        }
        self.oracle.provider_started();
        let state = session.machine.state();
        let resumes = state.thread.as_deref() == Some(THREAD)
            || provider.truth.conversation.is_empty()
            || self.env.config.kind == Kind::Stateless;
        ensure(resumes, Invariant::NothingLost, || "the thread is forgotten".to_owned())?;
        provider.connect(state.unknown_inputs(), &mut self.env);
        Ok(())
    }
}
