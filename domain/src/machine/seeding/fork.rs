//! A fork: the records of a conversation up to one turn, and nothing that was owed or allowed.
//!
//! The records keep their numbers, so rows, calls and a model's replay data stay as they were.

use std::collections::{HashMap, HashSet};

use super::{Draft, Seed};
use crate::client::{Error, ErrorKind, RowKind, RowStatus, SessionChanges, ToolUse};
use crate::ids::{InputId, RowId, SessionId, TurnId};
use crate::journal::{Entry, Origin, Record, Route};
use crate::limits::TOOL_NAME_CHARS;
use crate::side_prompts;
use crate::state::{SessionState, neutral_call_id};

/// Takes the original's records in order, and keeps what a fork has of them.
pub struct ForkReader {
    before: Option<TurnId>,
    is_at_cut: bool,
    records: Vec<Record>,
    /// Where each row's record is, which takes in that row's deltas.
    rows: HashMap<RowId, usize>,
    accepted: HashSet<InputId>,
}

/// How a fork is set up.
pub struct ForkSettings {
    pub id: SessionId,
    pub origin: Origin,
    pub route: Route,
    /// From the model and the parameters that the original had at the cut.
    pub changes: SessionChanges,
}

impl ForkReader {
    pub fn new(before: Option<TurnId>) -> Self {
        let (records, rows, accepted) = Default::default();
        Self { before, is_at_cut: false, records, rows, accepted }
    }

    pub fn take(&mut self, mut record: Record) {
        match &mut record.entry {
            _ if self.is_at_cut => return,
            // Its opener has been sent by now, but is not yet accepted, and so is left out.
            Entry::TurnStarted { turn, .. } if Some(&*turn) == self.before.as_ref() => {
                return self.is_at_cut = true;
            }
            Entry::TurnStarted { continue_within_ms, carried, .. } => {
                (*continue_within_ms, *carried) = (None, None);
            }
            // The original has paid for its tokens.
            Entry::TurnEnded(turn) => (turn.usage, turn.cost, turn.context) = (None, None, None),
            Entry::Delta { row, text: more } => {
                let begun = self.rows.get(row).and_then(|place| self.records.get_mut(*place));
                if let Some(Record { entry: Entry::Row { text, .. }, .. }) = begun {
                    text.push_str(more);
                }
                return;
            }
            Entry::Row { .. } => _ = self.rows.insert(RowId(record.stamp.seq), self.records.len()),
            Entry::Accepted { input, .. } => _ = self.accepted.insert(input.clone()),
            Entry::Queued { resend_of, .. } => *resend_of = None,
            Entry::Updated(changes) => {
                (changes.title, changes.approve, changes.isolation) = (None, None, None)
            }
            Entry::CommandStarted { command, .. } if command.task_id.is_some() => return,
            Entry::Created { .. }
            | Entry::Rerouted(_)
            | Entry::Sent { .. }
            | Entry::Waiting { .. }
            | Entry::RowEnded { .. }
            | Entry::CallChanged { .. }
            | Entry::Attached { .. }
            | Entry::Changed { .. }
            | Entry::Pinned(_)
            | Entry::CallStarted { .. }
            | Entry::Summarized { .. }
            | Entry::Round { .. }
            | Entry::CommandStarted { .. }
            | Entry::CommandEnded { .. } => {}
            Entry::Thread(_)
            | Entry::ThreadForked(_)
            | Entry::ClientTools(_)
            | Entry::Inherited { .. }
            | Entry::Rejected { .. }
            | Entry::Unknown { .. }
            | Entry::Dismissed { .. }
            | Entry::Stopping
            | Entry::Paused
            | Entry::Continued { .. }
            | Entry::Used(_)
            | Entry::Spent { .. }
            | Entry::Notice { .. }
            | Entry::Asked(_)
            | Entry::Settled { .. }
            | Entry::TaskStarted { .. }
            | Entry::TaskEnded(_) => return,
        }
        self.records.push(record);
    }

    pub fn finish(
        self,
        original: &SessionState,
        ForkSettings { id, mut origin, route, changes }: ForkSettings,
        unix_ms: u64,
    ) -> Result<Seed, Error> {
        let Self { before, is_at_cut, mut records, accepted, .. } = self;
        let latest = original.submissions.all().last().filter(|_| before.is_none());
        let lacks_latest = latest.is_some_and(|it| !accepted.contains(&it.id));
        if let Some(turn) = before.filter(|_| !is_at_cut) {
            let detail = format!("session {} has no turn `{turn}`", original.id);
            return Err(Error::new(ErrorKind::NotFound, detail)
                .with_hint("a turn's id is that of the message which opened it"));
        }
        records.retain(|record| record.entry.message().is_none_or(|it| accepted.contains(it)));
        if accepted.is_empty() {
            origin.title.clone_from(&original.origin.title);
        }
        let Some(Record { entry: Entry::Created { origin: first, .. }, .. }) = records.first_mut()
        else {
            return Err(Error::new(
                ErrorKind::StorageUnavailable,
                "the session's first record is lost",
            ));
        };
        *first = Origin { model: first.model.take(), params: first.params, ..origin };
        if route.capabilities.stateless && !original.route.capabilities.stateless {
            records.iter_mut().for_each(name_call);
        }
        let mut draft = Draft::new(id, records, unix_ms);
        // An agent's thread has all of a turn that was still running, or will have.
        let is_forkable = route.capabilities.fork
            && route.provider == original.route.provider
            && draft.machine.state.transcript.live.is_none();
        draft.close();
        let machine = &mut draft.machine;
        if machine.state.route != route {
            machine.record(Entry::Rerouted(route));
        }
        machine.record(Entry::Updated(changes));
        let thread = original.untold().map_or(&original.thread, |it| &it.thread);
        let thread = thread.clone().filter(|_| is_forkable);
        let last = machine.state.transcript.rows.values().next_back();
        if let Some(turn) = last.map(|row| row.turn_id.clone()) {
            if let Some(text) = notice(original, &machine.state, thread.is_some(), lacks_latest) {
                machine.draw(turn, RowKind::Notice, RowStatus::Complete, text);
            }
            let through = machine.state.transcript.messages().next();
            let through = through.and_then(|row| row.input_id.clone());
            machine.record(Entry::Inherited { thread, through });
        }
        Ok(draft.finish())
    }
}

/// Gives an agent's call what a model's has: an id, and a name that every server takes.
fn name_call(record: &mut Record) {
    let name = match &mut record.entry {
        Entry::Row { tool: Some(ToolUse { name, call_id, .. }), .. } => {
            call_id.get_or_insert_with(|| neutral_call_id(RowId(record.stamp.seq)));
            name
        }
        Entry::CallChanged { name, .. } => name,
        _ => return,
    };
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    *name = name.chars().map(plain).take(TOOL_NAME_CHARS).collect();
    if name.is_empty() {
        name.push_str("tool");
    }
}

/// Says what the fork's provider is not given, unless that is the same one with the same context.
fn notice(
    original: &SessionState,
    fork: &SessionState,
    has_thread: bool,
    lacks_latest: bool,
) -> Option<String> {
    let (from, to) = (&original.route, &fork.route);
    if has_thread || (to.is_like(from) && to.capabilities.stateless) {
        return None;
    }
    let rows = || fork.transcript.rows.values();
    let is_agent = !to.capabilities.stateless;
    let briefing = is_agent.then(|| side_prompts::briefing(&fork.messages())).flatten();
    let has_files = rows().any(|row| !row.attachments.is_empty());
    let lost = [
        lacks_latest.then_some("the last message, which was not delivered"),
        rows().any(|row| row.kind == RowKind::Reasoning).then_some("earlier reasoning"),
        (is_agent && has_files).then_some("attachments, which are only named"),
        briefing.and_then(|it| it.loss),
        (original.origin.client_tools != fork.origin.client_tools).then_some("the client's tools"),
        (!from.capabilities.stateless)
            .then_some("what the earlier agent knew beyond the transcript"),
        (!to.is_like(from) && !original.params.is_empty()).then_some("the model's parameters"),
    ];
    let name = to.profile.as_ref().unwrap_or(&to.provider);
    let how = if is_agent { ", which is given the transcript as text" } else { "" };
    Some(match lost.into_iter().flatten().collect::<Vec<&str>>() {
        lost if lost.is_empty() => format!("The conversation goes on with `{name}`{how}"),
        lost => format!(
            "The conversation goes on with `{name}`{how}. Not carried over: {}",
            lost.join("; ")
        ),
    })
}
