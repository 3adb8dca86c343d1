//! A submitted line on its way: to the shell, to a command, or to the model.

use turnkeep_domain::machine::check_changes;
use turnkeep_domain::routing::{Routed, route};

use super::Repl;
use super::picker::{Pick, Subject};
use super::slash::{self, Command, Slash};
use super::text::DIM;
use crate::cli::client::fresh_input_id;
use crate::cli::plan::unlisted;
use crate::cli::problem::{Exit, Problem};
use crate::{Mode, NewTask, Prompt, SessionChanges, ShellRun};

const BANG_HINT: &str =
    "!COMMAND runs a shell command, whose output joins your next message. !!TEXT sends !TEXT.";

/// The end of a request that can take too long to wait for.
pub(super) enum Errand {
    Stopped(Result<(), Problem>),
    Models(Result<Vec<String>, Problem>),
}

/// What a line can start besides a turn.
#[derive(Clone, PartialEq)]
pub(super) enum Work {
    Shell(String),
    Task(NewTask),
}

/// Text on its way back to the editor.
pub(super) struct Returned {
    /// What to type to send it.
    pub typed: String,
    /// The same below another's text, where nothing needs escaping.
    plain: String,
}

impl Returned {
    pub fn message(text: String) -> Self {
        let typed = match slash::parse(&text) {
            Some(_) => format!("/queue {text}"),
            None if text.starts_with('!') => format!("!{text}"),
            None => text.clone(),
        };
        Self { typed, plain: text }
    }

    fn line(typed: String) -> Self {
        Self { plain: typed.clone(), typed }
    }
}

impl Repl {
    /// A line that cannot be acted on goes back to the editor.
    pub(super) async fn submit(&mut self, typed: String, mode: Mode) -> Result<(), Problem> {
        if self.plan.lacks_model() && is_for_the_model(&typed) {
            if self.outbox.held.is_empty() {
                self.list_models();
            }
            self.outbox.held.push((typed, mode));
            return Ok(());
        }
        let outcome = match (route(&typed), slash::parse(&typed)) {
            _ if typed.trim().is_empty() => Ok(()),
            (_, Some(Slash::Known(entry, arguments))) => self.run_command(entry, arguments).await,
            (_, Some(Slash::Mistyped { typed: name, nearest })) => {
                self.view.say(DIM, &format!("There is no command {name}. Did you mean {nearest}?"));
                // With its arguments, it is worth correcting.
                if typed.trim() != name {
                    self.outbox.returned.push(Returned::line(typed.clone()));
                }
                Ok(())
            }
            (Routed::BareBang, _) => {
                self.view.say(DIM, BANG_HINT);
                Ok(())
            }
            (Routed::Shell(command), _) => self.start(Work::Shell(command.to_owned())).await,
            (Routed::Prompt(text), _) => self.send(text, mode).await,
        };
        if outcome
            .as_ref()
            .is_err_and(|problem| problem.exit != Exit::Usage || is_for_the_model(&typed))
        {
            self.outbox.returned.push(Returned::line(typed));
        }
        outcome
    }

    pub(super) async fn send(&mut self, text: &str, mode: Mode) -> Result<(), Problem> {
        let earlier = self.outbox.unanswered.take_if(|(earlier, ..)| earlier == text);
        let fresh = || (text.to_owned(), mode, fresh_input_id());
        let (text, mode, id) = earlier.unwrap_or_else(fresh);
        let prompt = Prompt::new(text.as_str()).mode(mode).input_id(id.clone());
        prompt.check()?;
        let session = self.session_id().await?;
        self.outbox.sent.insert(id.clone());
        self.outbox.unanswered = Some((text, mode, id.clone()));
        self.plan.client.submit(&session, prompt).await?;
        self.outbox.unanswered = None;
        match self.state().is_some_and(|state| state.submissions.iter().any(|r| r.input_id == id)) {
            true => self.view.say(DIM, "That message had been stored, so it was not sent again."),
            false => self.expect_work(),
        }
        Ok(())
    }

    pub(super) async fn start(&mut self, work: Work) -> Result<(), Problem> {
        let session = self.session_id().await?;
        let earlier = self.outbox.unanswered_work.take().filter(|(earlier, _)| *earlier == work);
        let is_repeat = earlier.is_some();
        let id = earlier.map_or_else(|| fresh_input_id().into(), |(_, id)| id);
        self.outbox.unanswered_work = Some((work.clone(), id.clone()));
        let client = &self.plan.client;
        match work {
            Work::Shell(command) => {
                client.run_shell(&session, ShellRun::new(command).request_id(id)).await?;
            }
            Work::Task(task) => {
                let task = client.start_task(&session, task.request_id(id)).await?;
                self.outbox.begun.insert(task.into());
            }
        }
        self.outbox.unanswered_work = None;
        match is_repeat {
            true => self.view.say(DIM, "That line was entered before, and runs only once."),
            false => self.expect_work(),
        }
        Ok(())
    }

    pub(super) fn stop(&mut self) -> Result<(), Problem> {
        self.return_held();
        let Some(session) = self.state().map(|state| state.session_id.clone()) else {
            return Ok(());
        };
        if let Some(activity) = &mut self.activity {
            activity.notice = Some("stopping".to_owned());
        }
        let client = self.plan.client.clone();
        self.errands.spawn(async move { Errand::Stopped(client.interrupt(&session, None).await) });
        Ok(())
    }

    pub(super) fn list_models(&mut self) {
        let client = self.plan.client.clone();
        self.errands.spawn(async move { Errand::Models(client.models().await) });
    }

    pub(super) async fn finish_errand(&mut self, errand: Errand) -> Result<(), Problem> {
        let is_needed = !self.outbox.held.is_empty();
        let problem = match errand {
            Errand::Stopped(outcome) => return outcome,
            Errand::Models(Ok(mut models)) if is_needed && models.len() == 1 => {
                return self.name_model(models.remove(0)).await;
            }
            Errand::Models(Ok(models)) if !models.is_empty() => {
                self.offer(Subject::Model, models.into_iter().map(Pick::plain).collect());
                return Ok(());
            }
            Errand::Models(Ok(_)) => Problem::configuration("the provider lists no models")
                .with_hint("name one with /model NAME"),
            Errand::Models(Err(problem)) if is_needed => unlisted(problem),
            Errand::Models(Err(problem)) => problem,
        };
        self.return_held();
        Err(problem)
    }

    pub(super) async fn choose_model(&mut self, model: String) -> Result<(), Problem> {
        self.name_model(model.clone()).await?;
        self.view.say(DIM, &format!("The model is now {model}."));
        Ok(())
    }

    pub(super) fn return_held(&mut self) {
        self.outbox
            .returned
            .extend(self.outbox.held.drain(..).map(|(typed, _)| Returned::line(typed)));
    }

    pub(super) fn return_text(&mut self) {
        let mut returned = std::mem::take(&mut self.outbox.returned).into_iter();
        let Some(first) = returned.next() else { return };
        let text = returned.fold(first.typed, |text, more| text + "\n" + &more.plain);
        if !self.screen.is_interactive() {
            return self.view.say(DIM, &format!("not sent: {text}"));
        }
        // Below a message, a command would be sent as part of it.
        if !is_for_the_model(self.editor.text()) {
            self.recall.add(&self.editor.take());
        }
        self.editor.restore(&text);
    }

    pub(super) fn expect_work(&mut self) {
        if let Some(session) = &mut self.session {
            session.expects_work = true;
        }
    }

    async fn name_model(&mut self, model: String) -> Result<(), Problem> {
        let session = self.state().map(|state| state.session_id.clone());
        let changes = SessionChanges::default().model(&model);
        let named = match &session {
            Some(session) => self.plan.client.update(session, changes).await,
            None => check_changes(&changes).map_err(Problem::from),
        };
        named.inspect_err(|_| self.return_held())?;
        self.plan.blueprint.model = Some(model);
        for (typed, mode) in std::mem::take(&mut self.outbox.held) {
            if let Err(problem) = Box::pin(self.submit(typed, mode)).await {
                self.view.problem(&problem);
            }
        }
        Ok(())
    }
}

fn is_for_the_model(typed: &str) -> bool {
    match slash::parse(typed) {
        Some(Slash::Known(entry, arguments)) => {
            matches!(entry.command, Command::Queue | Command::Background | Command::Btw)
                && !arguments.is_empty()
        }
        Some(Slash::Mistyped { .. }) => false,
        None => matches!(route(typed), Routed::Prompt(text) if !text.trim().is_empty()),
    }
}
