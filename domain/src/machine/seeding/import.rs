//! A session from an export. A file can come from anybody, so it brings no permission along.

use super::{Draft, Seed};
use crate::client::{Choice, Decision, Error, ErrorKind};
use crate::failure::FailureReason;
use crate::ids::SessionId;
use crate::journal::{Entry, Record, Route};
use crate::machine::requests::{check_changes, check_client_tools, check_origin};
use crate::rejection::{Rejection, RejectionKind};

/// Far more than any session has, and far from where counting on would overflow.
const LAST_SEQ: u64 = 1 << 53;

impl Seed {
    pub fn of_export(id: SessionId, mut records: Vec<Record>, unix_ms: u64) -> Result<Self, Error> {
        let invalid = |detail: &str| Err(Error::new(ErrorKind::InvalidParams, detail));
        let is_first = |record: &Record| matches!(record.entry, Entry::Created { .. });
        if !records.first().is_some_and(is_first) || records.iter().skip(1).any(is_first) {
            return invalid("its records do not begin with the one that creates the session");
        } else if !records.is_sorted_by(|a, b| a.stamp.seq < b.stamp.seq && b.stamp.seq < LAST_SEQ)
            || records[0].stamp.seq != 1
        {
            return invalid("its records are out of order");
        }
        records.iter_mut().try_for_each(distrust)?;
        let mut draft = Draft::new(id, records, unix_ms);
        let machine = &mut draft.machine;
        let cause = "the session was exported first";
        let failure = machine.own_failure(FailureReason::HostRestarted, cause);
        let sent: Vec<_> = machine.state.submissions.sent().map(|it| it.id.clone()).collect();
        for input in sent {
            machine.record(Entry::Unknown { input, failure: Some(failure.clone()) });
        }
        machine.reject_queue(&Rejection::new(RejectionKind::Undelivered, failure));
        machine.lose_tasks(None);
        draft.close();
        Ok(draft.finish())
    }
}

fn distrust(record: &mut Record) -> Result<(), Error> {
    match &mut record.entry {
        Entry::Created { origin, route } => {
            check_origin(origin)?;
            distrust_route(route);
        }
        Entry::ClientTools(tools) => check_client_tools(tools)?,
        Entry::Rerouted(route) => distrust_route(route),
        Entry::Updated(changes) => {
            check_changes(changes)?;
            changes.approve = None;
        }
        Entry::Settled { answer, .. } if answer.decision == Decision::Choice(Choice::Session) => {
            answer.decision = Decision::Choice(Choice::Once);
        }
        _ => {}
    }
    Ok(())
}

/// A program or a server of the file's choice would get this machine's keys, or command its tools.
fn distrust_route(route: &mut Route) {
    (route.endpoint, route.key_origin) = (None, None);
}
