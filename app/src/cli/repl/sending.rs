//! A submitted line on its way: to the shell, to a command, or to the model.

use turnkeep_domain::machine::check_changes;
use turnkeep_domain::routing::{Routed, route};

use super::agent_commands::Wanted;
use super::outgoing::{BackgroundResult, Returned, SideRequest};
use super::picker::{Pick, Subject};
use super::slash::{self, Slash, SlashCommand};
use super::state::Repl;
use super::text::DIM;
use crate::cli::error::{CliError, Exit};
use crate::cli::target::{can_chat, unlisted};
use crate::client::fresh_input_id;
use crate::{Mode, Prompt, SessionChanges, ShellRun};

const BANG_HINT: &str =
    "!COMMAND runs a shell command, whose output joins your next message. !!TEXT sends !TEXT.";

impl Repl {
    /// A line that cannot be acted on goes back to the editor.
    pub(super) async fn submit(&mut self, typed: String, mode: Mode) -> Result<(), CliError> {
        let is_only_files = typed.trim().is_empty() && !self.submitted.attachments.is_empty();
        if self.target.lacks_model() && (is_only_files || is_for_the_model(&typed)) {
            if self.submitted.awaiting_model.is_empty() {
                self.list_models();
            }
            self.submitted.awaiting_model.push((typed, mode));
            return Ok(());
        }
        let outcome = match (route(&typed), slash::parse(&typed)) {
            _ if is_only_files => self.send("", mode).await,
            _ if typed.trim().is_empty() => Ok(()),
            (_, Some(Slash::Known(entry, arguments))) => self.run_command(entry, arguments).await,
            (_, Some(Slash::Other)) => return self.with_agent_commands(Wanted::Line(typed)).await,
            (Routed::BareBang, _) => {
                self.view.say(DIM, BANG_HINT);
                Ok(())
            }
            (Routed::Shell(command), _) => self.start(SideRequest::Shell(command.to_owned())).await,
            (Routed::Prompt(text), _) => self.send(text, mode).await,
        };
        if outcome
            .as_ref()
            .is_err_and(|error| error.exit != Exit::Usage || is_for_the_model(&typed))
        {
            self.submitted.returned.push(Returned::line(typed));
        }
        outcome
    }

    pub(super) async fn send(&mut self, text: &str, mode: Mode) -> Result<(), CliError> {
        let earlier = self.submitted.unanswered.take_if(|(earlier, ..)| earlier == text);
        let fresh = || (text.to_owned(), mode, fresh_input_id());
        let (text, mode, id) = earlier.unwrap_or_else(fresh);
        let prompt = Prompt::new(text.as_str()).mode(mode).input_id(id.clone());
        let prompt = self.attachments_for(&text)?.into_iter().fold(prompt, Prompt::attach);
        prompt.check()?;
        let session = self.session_id().await?;
        self.submitted.sent.insert(id.clone());
        self.submitted.unanswered = Some((text, mode, id.clone()));
        let sent = self.target.client.submit(&session, prompt).await.map_err(CliError::from);
        // Files that the provider cannot take would have every later message refused too.
        if sent.as_ref().is_err_and(|error| error.exit == Exit::Usage)
            && !self.submitted.attachments.is_empty()
        {
            self.attach("")?;
        }
        sent?;
        self.submitted.unanswered = None;
        if !self.submitted.attachments.is_empty() {
            self.submitted.lent.insert(id.clone(), std::mem::take(&mut self.submitted.attachments));
        }
        match self.state().is_some_and(|state| state.submissions.iter().any(|r| r.input_id == id)) {
            true => self.view.say(DIM, "That message had been stored, so it was not sent again."),
            false => self.expect_work(),
        }
        Ok(())
    }

    pub(super) async fn start(&mut self, request: SideRequest) -> Result<(), CliError> {
        let session = self.session_id().await?;
        let earlier =
            self.submitted.unanswered_request.take().filter(|(earlier, _)| *earlier == request);
        let is_repeat = earlier.is_some();
        let id = earlier.map_or_else(|| fresh_input_id().into(), |(_, id)| id);
        self.submitted.unanswered_request = Some((request.clone(), id.clone()));
        let client = &self.target.client;
        match request {
            SideRequest::Shell(command) => {
                client.run_shell(&session, ShellRun::new(command).request_id(id)).await?;
            }
            SideRequest::Task(task) => {
                let task = client.start_task(&session, task.request_id(id)).await?;
                self.submitted.begun.insert(task.into());
            }
        }
        self.submitted.unanswered_request = None;
        match is_repeat {
            true => self.view.say(DIM, "That line was entered before, and runs only once."),
            false => self.expect_work(),
        }
        Ok(())
    }

    pub(super) fn stop(&mut self) -> Result<(), CliError> {
        self.return_held();
        let Some(session) = self.state().map(|state| state.session_id.clone()) else {
            return Ok(());
        };
        if let Some(activity) = &mut self.activity {
            activity.notice = Some("stopping".to_owned());
        }
        let client = self.target.client.clone();
        self.background.spawn(async move {
            BackgroundResult::Stopped(
                client.interrupt(&session, None).await.map_err(CliError::from),
            )
        });
        Ok(())
    }

    pub(super) fn list_models(&mut self) {
        let client = self.target.client.clone();
        self.background.spawn(async move {
            BackgroundResult::Models(client.models().await.map_err(CliError::from))
        });
    }

    pub(super) async fn on_background_result(
        &mut self,
        result: BackgroundResult,
    ) -> Result<(), CliError> {
        let is_needed = !self.submitted.awaiting_model.is_empty();
        let error = match result {
            BackgroundResult::Stopped(outcome) => return outcome,
            BackgroundResult::McpServers(servers) => {
                return servers.map(|it| self.show_mcp_servers(it));
            }
            BackgroundResult::AgentCommands(listed, wanted) => {
                return self.on_agent_commands(listed, wanted).await;
            }
            BackgroundResult::Models(Ok(mut models)) if !models.is_empty() => {
                if models.iter().any(|model| can_chat(model)) {
                    models.retain(|model| can_chat(model));
                }
                if is_needed && models.len() == 1 {
                    return self.name_model(models.remove(0)).await;
                }
                self.offer(Subject::Model, models.into_iter().map(Pick::plain).collect());
                return Ok(());
            }
            BackgroundResult::Models(Ok(_)) => {
                CliError::configuration("the provider lists no models")
                    .with_hint("name one with /model NAME")
            }
            BackgroundResult::Models(Err(error)) if is_needed => unlisted(error),
            BackgroundResult::Models(Err(error)) => error,
        };
        self.return_held();
        Err(error)
    }

    pub(super) async fn choose_model(&mut self, model: String) -> Result<(), CliError> {
        self.name_model(model.clone()).await?;
        self.target.remember_model();
        self.view.say(DIM, &format!("The model is now {model}."));
        Ok(())
    }

    pub(super) fn return_held(&mut self) {
        self.submitted.returned.extend(
            self.submitted.awaiting_model.drain(..).map(|(typed, _)| Returned::line(typed)),
        );
    }

    pub(super) fn return_text(&mut self) {
        let mut returned = std::mem::take(&mut self.submitted.returned).into_iter();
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

    async fn name_model(&mut self, model: String) -> Result<(), CliError> {
        let session = self.state().map(|state| state.session_id.clone());
        let changes = SessionChanges::default().model(&model);
        let named = match &session {
            Some(session) => {
                self.target.client.update(session, changes).await.map_err(CliError::from)
            }
            None => check_changes(&changes).map_err(CliError::from),
        };
        named.inspect_err(|_| self.return_held())?;
        self.target.new_session.model = Some(model);
        for (typed, mode) in std::mem::take(&mut self.submitted.awaiting_model) {
            if let Err(error) = Box::pin(self.submit(typed, mode)).await {
                self.view.error(&error);
            }
        }
        Ok(())
    }
}

fn is_for_the_model(typed: &str) -> bool {
    match slash::parse(typed) {
        Some(Slash::Known(entry, arguments)) => {
            matches!(
                entry.command,
                SlashCommand::Queue | SlashCommand::Background | SlashCommand::Btw
            ) && !arguments.is_empty()
        }
        Some(Slash::Other) => false,
        None => matches!(route(typed), Routed::Prompt(text) if !text.trim().is_empty()),
    }
}
