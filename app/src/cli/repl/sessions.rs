//! Coming into a session, and leaving it.

use super::picker::{Pick, Subject};
use super::sending::Returned;
use super::text::{BOLD, CYAN, DIM, Line, PLAIN};
use super::{Repl, Session};
use crate::cli::args::{Options, ProviderKind, SessionArgs};
use crate::cli::client::{Client, Feed};
use crate::cli::plan::{Plan, Source, Wish};
use crate::cli::problem::Problem;
use crate::cli::sessions::{age, find};
use crate::{Delivery, SessionId, Snapshot, compose};

impl Repl {
    pub(super) fn state(&self) -> Option<&Snapshot> {
        self.session.as_ref().map(|session| &session.state)
    }

    /// The session, which is created now if need be, or opened again if it was lost.
    pub(super) async fn session_id(&mut self) -> Result<SessionId, Problem> {
        if let Some(state) = self.state() {
            return Ok(state.session_id.clone());
        }
        let opened = self.plan.open().await?;
        let id = opened.0.session_id.clone();
        self.enter(opened);
        Ok(id)
    }

    pub(super) fn greet(&mut self) {
        if !self.screen.is_interactive() && !self.plan.client.is_remote() && !self.is_demo() {
            return;
        }
        let model = self.plan.blueprint.model.as_deref().map(|model| format!(" · {model}"));
        let about = format!(" · {}{} · /help", self.plan.provider, model.unwrap_or_default());
        self.view.part();
        self.view.add_line(&Line::new(BOLD, "turnkeep").and(DIM, &about), 2);
        if let Client::Remote(gateway) = &self.plan.client {
            self.view.add(DIM, &format!("through the gateway at {}", gateway.url));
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
        self.plan.existing = Some(state.session_id.clone());
        self.session = Some(Session { state, events, expects_work: false });
        self.note_activity();
    }

    pub(super) async fn clear(&mut self) -> Result<(), Problem> {
        self.step_out().await;
        self.plan.existing = None;
        self.view.say(DIM, "This is a new session. /resume goes back.");
        Ok(())
    }

    pub(super) async fn offer_sessions(&mut self) -> Result<(), Problem> {
        let here = &self.plan.blueprint.cwd;
        let mut sessions = compose::archive(&self.home).list().await?;
        sessions
            .retain(|info| Some(&info.session_id) != self.state().map(|state| &state.session_id));
        sessions.sort_by_key(|info| info.summary.cwd != *here);
        let picks = sessions.into_iter().map(|info| {
            let summary = info.summary;
            let folder = summary
                .cwd
                .file_name()
                .filter(|_| summary.cwd != *here)
                .map(|name| format!(" · {name}"));
            Pick {
                label: summary.title.unwrap_or_else(|| "(no messages)".to_owned()),
                remark: age(summary.updated_ms) + &folder.unwrap_or_default(),
                value: info.session_id.to_string(),
            }
        });
        match picks.collect::<Vec<Pick>>() {
            none if none.is_empty() => self.view.say(DIM, "There is no other session."),
            picks => self.offer(Subject::Session, picks),
        }
        Ok(())
    }

    /// The session brings its own provider, endpoint and model.
    pub(super) async fn resume(&mut self, typed: String) -> Result<(), Problem> {
        let id = find(&compose::archive(&self.home), &typed).await?;
        if self.state().is_some_and(|state| state.session_id == id) {
            self.view.say(DIM, "That is this session.");
            return Ok(());
        }
        let mut plan = match self.visited.get(&id) {
            Some(plan) => plan.clone(),
            None => {
                let session = SessionArgs { continue_latest: false, session: Some(id.to_string()) };
                let wish = Wish { source: Source::Repl, session: &session, input_id: None };
                let Options { approve, connect, .. } = self.options;
                let options = Options { approve, connect, ..Options::default() };
                Plan::make(&self.home, &wish, &options).await?
            }
        };
        let opened = plan.open().await?;
        self.step_out().await;
        plan.blueprint.has_no_tools = self.options.no_tools;
        self.plan = plan;
        self.greet();
        self.enter(opened);
        Ok(())
    }

    /// The next input opens the session again.
    pub(super) fn lose_session(&mut self) {
        self.view.leave_session();
        (self.session, self.asking, self.paging) = (None, None, None);
    }

    pub(super) async fn leave(&mut self) {
        let is_going_on = self.plan.client.is_remote() && self.is_working();
        if !is_going_on {
            self.stop_turn().await;
        }
        for plan in self.visited.values().chain([&self.plan]) {
            plan.client.leave().await;
        }
        self.hear_the_rest().await;
        self.lose_session();
        self.return_held();
        for Returned { typed, .. } in std::mem::take(&mut self.outbox.returned) {
            self.view.say(DIM, &format!("not sent: {typed}"));
        }
        self.recall.add(&self.editor.take());
        if is_going_on {
            self.view.say(DIM, "The work goes on in the gateway.");
        }
        if let Some(session) = &self.plan.existing {
            let store = if self.options.store.is_some() { ", with the same --store" } else { "" };
            self.view.say(DIM, &format!("To resume{store}:"));
            self.view.print([Line::new(PLAIN, &format!("turnkeep --session {session}"))]);
        }
    }

    /// Nobody would see the turn of a session that this process has left, so that stops.
    /// Its commands run on.
    async fn step_out(&mut self) {
        self.stop_turn().await;
        if let Some(session) = self.plan.existing.as_ref().filter(|_| !self.plan.client.is_remote())
        {
            self.visited.insert(session.clone(), self.plan.clone());
        }
        (self.outbox.unanswered, self.outbox.unanswered_work) = (None, None);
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
        match turn {
            Some(_) if self.plan.client.is_remote() => {
                self.view.say(DIM, "The turn goes on in the gateway.")
            }
            Some((session, turn)) => {
                if let Err(problem) = self.plan.client.interrupt(&session, Some(turn)).await {
                    self.view.problem(&problem);
                }
                self.hear_the_rest().await;
            }
            None => {}
        }
    }

    fn is_demo(&self) -> bool {
        self.plan.provider == ProviderKind::Demo.name()
    }
}
