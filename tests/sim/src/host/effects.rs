//! Running the machine's effects, on a store that fails.

use turnkeep_domain::client::{Event, EventKind};
use turnkeep_domain::journal::Record;
use turnkeep_domain::machine::{Effect, LinkAction, StopOutcome};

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
                self.append(&record)?;
            }
            Effect::Sync => self.sync(),
            Effect::Publish(event) => self.publish(&event)?,
            Effect::Provider(LinkAction::Connect) => self.connect()?,
            Effect::Provider(LinkAction::Call(command)) => {
                self.env.note("sends", || words::command(&command));
                self.oracle.commanded(&command, &session.stops, &mut self.env)?;
                self.provider.send(command, &mut self.env);
            }
            Effect::Provider(LinkAction::Retire) => {
                self.env.note("host", || "retires the provider".to_owned());
                self.env.count(Situation::ProviderRetired);
                self.provider.end(&mut self.env);
            }
            Effect::Provider(LinkAction::Kill) => {
                self.env.note("host", || "kills the provider".to_owned());
                if self.provider.is_up() {
                    self.oracle.ends_turn()?;
                }
                self.provider.end(&mut self.env);
            }
            Effect::Stopped(outcome) => {
                self.env.note("host", || format!("has stopped: {outcome:?}"));
                self.env.count(match outcome {
                    StopOutcome::Killed => Situation::StopKilled,
                    StopOutcome::KillUnconfirmed => Situation::StopKillUnconfirmed,
                    _ => Situation::StopEnded,
                });
                self.oracle.stops_answered(session.stops.drain(..))?;
            }
            // No client or provider here runs a command or a side agent.
            Effect::Log(_)
            | Effect::TaskProvider(..)
            | Effect::Execute { .. }
            | Effect::EndCommand(_)
            | Effect::Observe(..) => {}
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
        self.host.owes_stop |= was_stopping;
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
            _ => Ok(()),
        }
    }

    fn connect(&mut self) -> Verdict {
        let Some(session) = &self.host.session else { return Ok(()) };
        self.env.note("host", || "starts the provider".to_owned());
        ensure(!self.provider.is_alive(), Invariant::OneProvider, || {
            "a provider is started beside one that still runs".to_owned()
        })?;
        let state = session.machine.state();
        let resumes = state.thread.as_deref() == Some(THREAD)
            || self.provider.conversation.is_empty()
            || self.env.config.kind == Kind::Stateless;
        ensure(resumes, Invariant::NothingLost, || "the thread is forgotten".to_owned())?;
        self.provider.connect(state.unknown_inputs(), &mut self.env);
        Ok(())
    }
}
