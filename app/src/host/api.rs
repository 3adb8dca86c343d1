//! What a client can ask of a host.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::oneshot;
use turnkeep_domain::machine::Machine;

use super::archive::Archive;
use super::loading::Need;
use super::metrics::StorageCall;
use super::params::{Interrupt, NewSession, Resumed, random_id};
use super::profile::Profile;
use super::registry::Stage;
use super::replaying::Replayer;
use super::request::{Request, Responder};
use super::session;
use super::shared::Shared;
use super::subscription::{Presence, Subscription};
use crate::{
    ApprovalId, Cursor, Decision, Error, ErrorKind, ExecutionId, Failure, InputId, NewTask, Prompt,
    Receipt, Reply, ReplyError, Resolution, SessionChanges, SessionId, Settlement, ShellRun,
    Snapshot, StopOutcome, TaskId, TaskKind, TurnId,
};

/// Owns sessions, stores all that happens in them, and drives their provider.
///
/// Clones share one host, whose methods need a Tokio runtime. It owns a session only while that
/// has work or a subscriber. End it with [`shutdown`](Self::shutdown): dropping the last clone
/// counts as a crash.
#[derive(Clone)]
pub struct Host(Arc<CrashOnDrop>);

struct CrashOnDrop(Arc<Shared>);

impl Host {
    pub(super) fn new(shared: Shared) -> Self {
        Self(Arc::new(CrashOnDrop(Arc::new(shared))))
    }

    /// The stored sessions, to list and read without owning them.
    pub fn archive(&self) -> &Archive {
        &self.shared().archive
    }

    /// Creates a session and subscribes to it. A known `request_id` gives its earlier session.
    pub async fn create_session(&self, new: NewSession) -> Result<(Snapshot, Subscription), Error> {
        self.subscribe(&self.store_session(&new).await?).await
    }

    pub(crate) async fn store_session(&self, new: &NewSession) -> Result<SessionId, Error> {
        let Shared { registry, profiles, health, metrics, .. } = &**self.shared();
        registry.check_open()?;
        let named = new.profile.as_deref().map(|name| profiles.named(name)).transpose()?;
        let _timer = metrics.time(StorageCall::Create);
        let profile @ Profile { route, rules, .. } = &**named.unwrap_or(&profiles.default);
        let params = new.own_params().or(rules.params);
        rules.support.check_params(&params).map_err(|why| why.by(&route.provider))?;
        let (id, mut origin) = new.to_parts(params)?;
        profile.equip(&mut origin, !new.has_no_project_context).await?;
        let created = self.archive().create(new, id, origin, route.clone()).await;
        health.note_write(&created);
        created
    }

    /// Gives a snapshot of a session, and the events after it.
    pub async fn subscribe(&self, session: &SessionId) -> Result<(Snapshot, Subscription), Error> {
        self.subscribe_as(session, Presence::Answerer).await
    }

    pub(crate) async fn subscribe_as(
        &self,
        session: &SessionId,
        presence: Presence,
    ) -> Result<(Snapshot, Subscription), Error> {
        self.request(session, |reply| Request::Subscribe(presence, reply)).await
    }

    /// Gives the events after `cursor`, or a snapshot if the journal cannot honour that cursor.
    pub async fn resume(&self, session: &SessionId, cursor: Cursor) -> Result<Resumed, Error> {
        self.resume_within(session, cursor, usize::MAX, Presence::Answerer).await
    }

    /// The same, with only about `ready` stored events in memory at a time.
    pub(crate) async fn resume_within(
        &self,
        session: &SessionId,
        cursor: Cursor,
        ready: usize,
        presence: Presence,
    ) -> Result<Resumed, Error> {
        let (joined, events) =
            self.request(session, |reply| Request::Join(presence, reply)).await?;
        if joined.cursor == cursor {
            return Ok(Resumed { snapshot: None, events });
        }
        // Read here and not in the session's task, where it would hold up the turn and a Stop.
        let mut replayer =
            Replayer::new(self.archive().clone(), session.clone(), cursor, joined).await;
        let mut replay = Vec::new();
        while let batch = replayer.next().await?
            && !batch.is_empty()
        {
            replay.extend(batch);
            if replay.len() >= ready {
                let events = events.after(replay).after_rest_of(replayer);
                return Ok(Resumed { snapshot: None, events });
            }
        }
        if replayer.has_found_cursor() {
            return Ok(Resumed { snapshot: None, events: events.after(replay) });
        }
        let (snapshot, events) = self.subscribe_as(session, presence).await?;
        Ok(Resumed { snapshot: Some(snapshot), events })
    }

    /// Stores a message for delivery. Once this returns a receipt, the message survives a crash.
    ///
    /// Attachments are checked and stored first, so a send that begins meanwhile can get ahead.
    pub async fn submit(&self, session: &SessionId, mut prompt: Prompt) -> Result<Receipt, Error> {
        let input = prompt.input_id.clone().unwrap_or_else(|| InputId::from_number(random_id()));
        if prompt.schema.is_some() || prompt.content.attachments().next().is_some() {
            Box::pin(self.admit(session, &input, &mut prompt)).await?;
        }
        let need = Need::CONTEXT.and_id(Some(&input));
        self.call(session, need, |machine| machine.submit(input, prompt)).await
    }

    /// Sends a message, waits until its turn has ended, and gives the whole reply.
    ///
    /// Repeated under the same input id, it sends nothing and gives the same reply. The caller does
    /// not count as somebody who could answer an approval.
    ///
    /// ```
    /// # async fn greet(host: turnkeep::Host) -> Result<(), Box<dyn std::error::Error>> {
    /// use turnkeep::{NewSession, Prompt};
    ///
    /// let (session, _) = host.create_session(NewSession::new()).await?;
    /// let reply = host.reply(&session.session_id, Prompt::new("Hello")).await?;
    /// println!("{}", reply.text);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn reply(&self, session: &SessionId, prompt: Prompt) -> Result<Reply, ReplyError> {
        let input = self.submit(session, prompt).await?.input_id;
        self.request(session, |reply| Request::AwaitReply(input, reply)).await?
    }

    /// Withdraws a queued message. The receipt shows whether that came in time.
    pub async fn cancel(&self, session: &SessionId, input: &InputId) -> Result<Receipt, Error> {
        let (need, input) = (Need::RECENT.and_id(Some(input)), input.clone());
        self.call(session, need, move |machine| machine.cancel(&input)).await
    }

    /// Resends or dismisses an unknown message, once. It stays unknown.
    pub async fn resolve(
        &self,
        session: &SessionId,
        input: &InputId,
        resolution: Resolution,
    ) -> Result<Receipt, Error> {
        let (need, input) = (Need::CONTEXT.and_id(Some(input)), input.clone());
        self.call(session, need, move |machine| machine.resolve(&input, resolution)).await
    }

    /// Goes on from a turn that ended as interrupted or in error, in a new turn that names it.
    ///
    /// The default is the last turn. This gives the receipt of the host's message that opens the
    /// new turn, and the same one if it is asked again for the same turn.
    pub async fn continue_turn(
        &self,
        session: &SessionId,
        turn: Option<&TurnId>,
    ) -> Result<Receipt, Error> {
        let (need, turn) = (Need::CONTEXT.and_id(turn), turn.cloned());
        self.call(session, need, move |machine| machine.continue_turn(turn.as_ref())).await
    }

    /// Does whatever a message still needs for a complete reply, and gives the receipt to follow.
    ///
    /// A rejected message is sent again, and a turn that was cut or failed is continued. An unknown
    /// message is never sent again: its turn goes on only if the agent turns out to have it.
    pub async fn retry(&self, session: &SessionId, input: &InputId) -> Result<Receipt, Error> {
        let (need, input) = (Need::CONTEXT.and_id(Some(input)), input.clone());
        self.call(session, need, move |machine| machine.retry(&input)).await
    }

    /// Stop: withdraws everything queued and ends the running turn. It works without storage, but
    /// then fails where a restart could undo it: if the turn could be continued, an approval waits, or
    /// a message would go to a model again.
    pub async fn interrupt(
        &self,
        session: &SessionId,
        interrupt: Interrupt,
    ) -> Result<StopOutcome, Error> {
        self.request(session, |reply| Request::Stop(interrupt, reply)).await
    }

    /// Begins a turn that compacts an idle session's context.
    pub async fn compact(&self, session: &SessionId) -> Result<TurnId, Error> {
        self.call(session, Need::CONTEXT, Machine::compact).await
    }

    /// Answers an approval or a question, and gives the answer that won: the first.
    pub async fn respond(
        &self,
        session: &SessionId,
        approval: &ApprovalId,
        decision: Decision,
    ) -> Result<Settlement, Error> {
        let (need, approval) = (Need::RECENT.and_id(Some(approval)), approval.clone());
        self.call(session, need, move |machine| machine.respond(&approval, decision)).await
    }

    /// Runs a client's own command, without approval. Its outcome joins the session's next message.
    pub async fn run_shell(
        &self,
        session: &SessionId,
        run: ShellRun,
    ) -> Result<ExecutionId, Error> {
        let need = Need::RECENT.and_id(run.request_id.as_ref());
        let profiles = self.shared().profiles.clone();
        self.call(session, need, move |machine| match profiles.of(machine.state()).tools.terminal {
            Some(_) => machine.run_shell(run),
            None => Err(no_terminal()),
        })
        .await
    }

    /// Begins to end a running command. An `execution.exit` event follows.
    pub async fn kill_execution(&self, session: &SessionId, id: &ExecutionId) -> Result<(), Error> {
        let id = id.clone();
        self.call(session, Need::RECENT, move |machine| machine.kill_command(&id)).await
    }

    /// Starts a side agent, at any time. Its result comes later, as an event of the session.
    pub async fn start_task(
        &self,
        session: &SessionId,
        mut task: NewTask,
    ) -> Result<TaskId, Error> {
        task.cwd = task.cwd.map(turnkeep_ports::expand_home);
        let profiles = self.shared().profiles.clone();
        self.call(session, Need::CONTEXT.and_id(task.request_id.as_ref()), move |machine| {
            let profile = profiles.of(machine.state());
            let has_shell = profile.tools.terminal.is_some() || profile.is_agent();
            if task.kind == TaskKind::Preview && !has_shell {
                return Err(no_terminal());
            }
            let is_repeat = task.request_id.iter().any(|id| machine.state().has_task_request(id));
            match task.cwd.as_ref().map(|cwd| machine.state().origin.cwd.join(cwd)) {
                Some(cwd) if !is_repeat && !cwd.is_dir() => {
                    Err(Error::new(ErrorKind::InvalidParams, "`cwd` is not a folder"))
                }
                _ => machine.start_task(task),
            }
        })
        .await
    }

    /// Begins to end a task. Its completion event follows, unless it had already ended.
    pub async fn cancel_task(&self, session: &SessionId, task: &TaskId) -> Result<(), Error> {
        let (need, task) = (Need::RECENT.and_id(Some(task)), task.clone());
        self.call(session, need, move |machine| machine.cancel_task(&task)).await
    }

    /// Changes a session's title, model, parameters, policy or isolation.
    pub async fn update(&self, session: &SessionId, changes: SessionChanges) -> Result<(), Error> {
        if changes.approve.is_some() || changes.isolation.is_some() {
            let profiles = self.shared().profiles.clone();
            let found = self.call(session, Need::RECENT, move |machine| {
                let state = machine.state();
                Ok((Arc::clone(profiles.of(state)), state.origin.clone()))
            });
            let (profile, origin) = found.await?;
            let wanted = profile.rules.permissions(changes.approve, changes.isolation);
            profile.check_isolation(wanted, &origin).await?;
        }
        self.call(session, Need::RECENT, |machine| machine.update(changes)).await
    }

    /// Removes a session that has no work, and no running command or task.
    pub async fn delete(&self, session: &SessionId) -> Result<(), Error> {
        self.request(session, Request::Delete).await
    }

    /// The models that the provider offers. With several profiles, that is the first one's.
    pub async fn models(&self) -> Result<Vec<String>, Failure> {
        self.shared().profiles.default.models().await
    }

    /// Opens every session that was left with queued messages or a cut turn, so that the choice made
    /// with [`on_restart`](crate::HostBuilder::on_restart) applies to them now. From then on the host
    /// also opens a session when the approval that it waits for runs out, or when its
    /// [`due_sessions`](crate::HostBuilder::due_sessions) names it.
    ///
    /// A session that cannot be opened is passed over, and keeps its work. A locked one is tried
    /// again for 25 s after this returns, since a dead owner's lease may have yet to run out.
    pub async fn recover_queued(&self) -> Result<(), Error> {
        session::pick_up_all(self.shared()).await
    }

    /// Whether clients should be sent here: the host is not shutting down, and its storage works.
    pub async fn is_ready(&self) -> bool {
        let Shared { registry, health, archive, .. } = &**self.shared();
        registry.check_open().is_ok() && health.is_up(&*archive.store).await
    }

    /// Starts no new work, gives running replies and calls up to `wait` to finish, and shuts down.
    ///
    /// Each session is unlocked as soon as it is done. Until then it can still be watched, answered
    /// and stopped. Unless restarts reject them, its messages are queued for the next owner.
    pub async fn drain(&self, wait: Duration) {
        let finished = join_all(self.shared().registry.close(Stage::Draining));
        // What has not finished by then is the shutdown's to end.
        let _ = tokio::time::timeout(wait, finished).await;
        self.shutdown().await;
    }

    /// Interrupts every turn, syncs, ends the providers and commands, and unlocks. Later requests are refused.
    ///
    /// A call that must finish is waited for. A turn that can go on is left for the next owner.
    pub async fn shutdown(&self) {
        // Each sender is dropped, never used, once its session is released.
        join_all(self.shared().registry.close(Stage::Closed)).await;
    }

    pub(super) async fn call<T: Send + 'static>(
        &self,
        session: &SessionId,
        need: Need,
        method: impl FnOnce(&mut Machine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.request(session, |reply| Request::call(need, method, reply)).await
    }

    pub(super) async fn request<T>(
        &self,
        session: &SessionId,
        request: impl FnOnce(Responder<T>) -> Request,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        session::send(self.shared(), session, request(reply))?;
        answer.await.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::StorageUnavailable, "the session's store panicked"))
        })
    }

    pub(super) fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }
}

fn no_terminal() -> Error {
    Error::new(ErrorKind::InvalidParams, "this host has no terminal")
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("id", &self.shared().id).finish_non_exhaustive()
    }
}

impl Drop for CrashOnDrop {
    fn drop(&mut self) {
        self.0.registry.crash();
    }
}
