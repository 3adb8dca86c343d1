//! Coming into a session, and leaving it.

use super::branching::last_inherited;
use super::outgoing::Returned;
use super::picker::{Pick, Subject};
use super::state::{OpenSession, Repl};
use super::text::{BOLD, CYAN, DIM, Line, PLAIN};
use crate::cli::args::{ListArgs, Options, SessionArgs};
use crate::cli::error::{CliError, Exit};
use crate::cli::sessions::{Listed, age, find};
use crate::cli::target::{ClientKind, SessionSelector, SessionTarget, find_session};
use crate::client::Feed;
use crate::config::{Overrides, ProviderKind};
use crate::{Delivery, SessionId, Snapshot, TurnStatus};

impl Repl {
    pub(super) fn state(&self) -> Option<&Snapshot> {
        self.session.as_ref().map(|session| &session.state)
    }

    /// The session, which is created now if need be, or opened again if it was lost.
    pub(super) async fn session_id(&mut self) -> Result<SessionId, CliError> {
        if let Some(state) = self.state() {
            return Ok(state.session_id.clone());
        }
        let opened = self.target.open().await?;
        let id = opened.0.session_id.clone();
        self.enter(opened);
        Ok(id)
    }

    pub(super) fn greet(&mut self) {
        if !self.screen.is_interactive() && !self.target.client.is_remote() && !self.is_demo() {
            return;
        }
        let model = self.target.new_session.model.as_deref().map(|model| format!(" · {model}"));
        let about = format!(" · {}{} · /help", self.target.provider, model.unwrap_or_default());
        self.view.part();
        self.view.add_line(&Line::new(BOLD, "turnkeep").and(DIM, &about), 2);
        if let Some(url) = self.target.client.gateway_url() {
            self.view.add(DIM, &format!("through the gateway at {url}"));
        }
        if self.is_demo() {
            self.view
                .add(PLAIN, "The demo model is an offline script. For a real one, set either:");
            let lines =
                ["  export OPENAI_API_KEY=…", "  export OPENAI_BASE_URL=http://localhost:8080/v1"];
            self.view.print(lines.map(|line| Line::new(CYAN, line)));
        }
    }

    pub(super) fn enter(&mut self, (state, events): (Snapshot, Feed)) {
        self.view.resume(&state, self.drawn_up_to.take());
        self.target.existing = Some(state.session_id.clone());
        let waiting = state.approvals.iter().find(|it| it.waits && !self.screen.is_interactive());
        self.left_waiting = waiting.map(|it| self.target.left_waiting(&state.session_id, it));
        self.session = Some(OpenSession { state, events, expects_work: false });
        self.update_activity();
    }

    pub(super) async fn clear(&mut self) -> Result<(), CliError> {
        self.step_out().await;
        self.target.existing = None;
        self.view.say(DIM, "This is a new session. /resume goes back.");
        Ok(())
    }

    /// With `words`, only the sessions that have them.
    pub(super) async fn offer_sessions(&mut self, words: &str) -> Result<(), CliError> {
        let here = &self.target.cwd;
        let search = words.split_whitespace().map(str::to_owned).collect();
        let mut sessions =
            find(&self.storage.archive(), &ListArgs { search, ..ListArgs::default() }).await?;
        let current = self.state().map(|state| &state.session_id);
        sessions.retain(|it| Some(&it.info.session_id) != current && !it.info.summary.never_began);
        sessions.sort_by_key(|it| it.info.summary.cwd != *here);
        let picks = sessions.into_iter().map(|Listed { info, matching_line }| {
            let summary = info.summary;
            let folder = summary.cwd.file_name().filter(|_| summary.cwd != *here);
            let folder = folder.map(|name| format!(" · {name}"));
            let title = summary.title.unwrap_or_else(|| "(no messages)".to_owned());
            Pick {
                label: match matching_line {
                    Some(line) if line != title => format!("{line} · {title}"),
                    _ => title,
                },
                remark: age(summary.updated_ms) + &folder.unwrap_or_default(),
                value: info.session_id.to_string(),
            }
        });
        match picks.collect::<Vec<Pick>>() {
            picks if !picks.is_empty() => self.offer(Subject::Session, picks),
            _ if words.is_empty() => self.view.say(DIM, "There is no other session."),
            _ => self.view.say(DIM, "No other session has that id, or those words."),
        }
        Ok(())
    }

    pub(super) async fn resume_or_search(&mut self, typed: &str) -> Result<(), CliError> {
        match find_session(&self.storage.archive(), typed).await {
            Ok(id) => self.go_to(&id, None).await,
            Err(error) if error.exit == Exit::Usage => self.offer_sessions(typed).await,
            Err(error) => Err(error),
        }
    }

    /// The session brings its own provider, endpoint and model.
    pub(super) async fn go_to(
        &mut self,
        id: &SessionId,
        forked_ms: Option<u64>,
    ) -> Result<(), CliError> {
        if self.state().is_some_and(|state| state.session_id == *id) {
            self.view.say(DIM, "That is this session.");
            return Ok(());
        }
        let target = match self.visited.get(id) {
            Some(target) => target.clone(),
            None => self.resolve_target(Some(id), &self.options.for_any_session()).await?,
        };
        let opened = target.open().await?;
        self.aim_at(target).await;
        self.drawn_up_to = forked_ms.and_then(|ms| last_inherited(&opened.0, ms));
        self.enter(opened);
        Ok(())
    }

    /// The next input begins a session with these options.
    pub(super) async fn begin_with(&mut self, options: &Options) -> Result<(), CliError> {
        let target = self.resolve_target(None, options).await?;
        self.aim_at(target).await;
        Ok(())
    }

    async fn resolve_target(
        &self,
        id: Option<&SessionId>,
        options: &Options,
    ) -> Result<SessionTarget, CliError> {
        let session =
            &SessionArgs { session: id.map(SessionId::to_string), ..SessionArgs::default() };
        let selector =
            SessionSelector { client: ClientKind::Repl, session, input_id: None, retries: false };
        SessionTarget::resolve(&self.storage, &selector, options).await
    }

    async fn aim_at(&mut self, mut target: SessionTarget) {
        self.step_out().await;
        let Overrides { toolsets, no_project_context, .. } = self.options.overrides();
        target.new_session.toolsets = toolsets.or(target.new_session.toolsets);
        target.new_session.project_context = no_project_context.then_some(false);
        self.target = target;
        self.greet();
    }

    /// The next input opens the session again.
    pub(super) fn lose_session(&mut self) {
        self.view.leave_session();
        (self.session, self.asking, self.paging) = (None, None, None);
    }

    /// A signal is a shutdown, and no person's Stop.
    pub(super) async fn leave(&mut self, is_by_choice: bool) {
        self.is_leaving = true;
        let is_going_on = self.target.client.is_remote() && self.is_working();
        if is_by_choice && !is_going_on {
            self.stop_turn().await;
        }
        if is_by_choice && !self.target.client.is_remote() {
            self.cancel_tasks().await;
        }
        for target in self.visited.values().chain([&self.target]) {
            target.client.leave().await;
        }
        self.drain_events().await;
        self.lose_session();
        self.return_held();
        for Returned { typed, .. } in std::mem::take(&mut self.submitted.returned) {
            self.view.say(DIM, &format!("not sent: {typed}"));
        }
        self.recall.add(&self.editor.take());
        if is_going_on {
            self.view.say(DIM, "The work goes on in the gateway.");
        }
        if let Some(session) = &self.target.existing {
            let store = if self.options.store.is_some() { ", with the same --store" } else { "" };
            self.view.say(DIM, &format!("To resume{store}:"));
            self.view.print([Line::new(PLAIN, &format!("turnkeep --session {session}"))]);
        }
    }

    /// Nobody would see the turn of a session that this process has left, so that stops.
    /// Its commands run on.
    pub(super) async fn step_out(&mut self) {
        self.stop_turn().await;
        if let Some(session) =
            self.target.existing.as_ref().filter(|_| !self.target.client.is_remote())
        {
            self.visited.insert(session.clone(), self.target.clone());
        }
        (self.submitted.unanswered, self.submitted.unanswered_request) = (None, None);
        self.drawn_up_to = None;
        self.lose_session();
    }

    async fn stop_turn(&mut self) {
        let turn = self.state().and_then(|state| {
            let opener = state.submissions.iter().find(|receipt| receipt.state == Delivery::Sent);
            let turn = state
                .live_turn_id
                .clone()
                .or(opener.map(|receipt| receipt.input_id.clone().into()));
            Some((state.session_id.clone(), turn?))
        });
        let waits = self.state().is_some_and(|state| state.approvals.iter().any(|it| it.waits));
        match turn {
            Some(_) if waits => {
                self.view.say(DIM, "The approval waits. `turnkeep approvals` lists it.")
            }
            Some(_) if self.target.client.is_remote() => {
                self.view.say(DIM, "The turn goes on in the gateway.")
            }
            Some((session, turn)) => {
                if let Err(error) = self.target.client.interrupt(&session, Some(turn)).await {
                    self.view.error(&error.into());
                }
                self.drain_events().await;
            }
            None => {}
        }
    }

    /// Left to the host's shutdown, a side agent would read as cut off by a failure.
    async fn cancel_tasks(&mut self) {
        self.drain_events().await;
        let Some(state) = self.state() else { return };
        for task in state.tasks.iter().filter(|task| task.status == TurnStatus::Running) {
            // The shutdown that follows ends it in any case.
            let _ = self.target.client.cancel_task(&state.session_id, &task.task_id).await;
        }
    }

    fn is_demo(&self) -> bool {
        self.target.provider == ProviderKind::Demo.name()
    }
}
