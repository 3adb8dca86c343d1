//! What the `/` commands do.

use super::agent_commands::Wanted;
use super::outgoing::SideRequest;
use super::slash::{SlashCommand, SlashEntry};
use super::state::Repl;
use super::text::DIM;
use crate::cli::error::CliError;
use crate::cli::show::is_unresolved;
use crate::{Error, Mode, NewTask, Resolution, SessionChanges, Snapshot};

impl Repl {
    pub(super) async fn run_command(
        &mut self,
        entry: &SlashEntry,
        arguments: &str,
    ) -> Result<(), CliError> {
        let words: Vec<&str> = arguments.split_whitespace().collect();
        match (entry.command, words.as_slice()) {
            (SlashCommand::Help, []) => {
                self.help();
                self.with_agent_commands(Wanted::Help).await?;
            }
            (SlashCommand::Status, []) => self.describe_session(),
            (SlashCommand::Quit, []) => self.is_leaving = true,
            (SlashCommand::Clear, []) => self.clear().await?,
            (SlashCommand::Resume, []) => self.offer_sessions("").await?,
            (SlashCommand::Resume, _) => self.resume_or_search(arguments).await?,
            (SlashCommand::Rewind, []) => self.offer_messages().await?,
            (SlashCommand::Rewind, [turn]) => self.rewind(turn).await?,
            (SlashCommand::Retry, []) => self.retry().await?,
            (SlashCommand::Fork, []) => self.fork().await?,
            (SlashCommand::Switch, [_, ..]) => self.switch(arguments).await?,
            (SlashCommand::Rename, [_, ..]) => {
                let session = self.session_id().await?;
                self.target
                    .client
                    .update(&session, SessionChanges::default().title(arguments))
                    .await?;
                self.view.say(DIM, &format!("The title is now {arguments}"));
            }
            (SlashCommand::Export, [_, ..]) => self.export(arguments).await?,
            (SlashCommand::Copy, []) => self.copy_reply().await?,
            (SlashCommand::Model, []) => self.list_models(),
            (SlashCommand::Model, _) => self.choose_model(arguments.to_owned()).await?,
            (SlashCommand::Approve, []) => self.describe_policies(),
            (SlashCommand::Approve, [name]) => self.choose_policy(name).await?,
            (SlashCommand::Mcp, []) => self.list_mcp_servers(),
            (SlashCommand::Attach, _) => self.attach(arguments)?,
            (SlashCommand::Queue, [_, ..]) => self.send(arguments, Mode::Queue).await?,
            (SlashCommand::Background, [_, ..]) => {
                self.start(SideRequest::Task(NewTask::background(arguments))).await?
            }
            (SlashCommand::Btw, [_, ..]) => {
                self.start(SideRequest::Task(NewTask::btw(arguments))).await?
            }
            (SlashCommand::Resend, []) => self.resolve(Resolution::Resend).await?,
            (SlashCommand::Dismiss, []) => self.resolve(Resolution::Dismiss).await?,
            (SlashCommand::Continue, []) => {
                self.target.client.continue_turn(&self.begun()?.session_id).await?;
                self.expect_work();
            }
            (SlashCommand::Compact, []) => {
                self.target.client.compact(&self.begun()?.session_id).await?;
                self.expect_work();
            }
            (SlashCommand::Tasks, []) => self.list_tasks(),
            (SlashCommand::Tasks, ["cancel", id]) => {
                let id = id.parse().map_err(Error::from)?;
                self.target.client.cancel_task(&self.begun()?.session_id, &id).await?;
            }
            (SlashCommand::Jobs, []) => self.list_jobs().await?,
            (SlashCommand::Jobs, ["more"]) => {
                let nothing =
                    || CliError::usage("there is no more to page").with_hint("begin with /jobs ID");
                let (id, offset) = self.paging.clone().ok_or_else(nothing)?;
                self.page_job(id, offset).await?;
            }
            (SlashCommand::Jobs, ["kill", id]) => {
                let id = id.parse().map_err(Error::from)?;
                self.target.client.kill(&self.begun()?.session_id, &id).await?;
                self.view.say(DIM, &format!("Ending {id}."));
            }
            (SlashCommand::Jobs, [id]) if *id != "kill" => {
                self.page_job(id.parse().map_err(Error::from)?, 0).await?
            }
            _ => {
                self.view.say(DIM, format!("Usage: {} {}", entry.name, entry.arguments).trim_end())
            }
        }
        Ok(())
    }

    pub(super) fn begun(&self) -> Result<&Snapshot, CliError> {
        self.state().ok_or_else(|| CliError::usage("this session has nothing in it yet"))
    }

    /// Acts on the oldest unknown message.
    async fn resolve(&mut self, action: Resolution) -> Result<(), CliError> {
        let session = self.begun()?;
        let unknown = session.submissions.iter().find(|receipt| is_unresolved(receipt));
        let unknown = unknown.ok_or_else(|| CliError::usage("no message is unknown"))?;
        let receipt =
            self.target.client.resolve(&session.session_id, &unknown.input_id, action).await?;
        if let Some(resent) = receipt.resent_as {
            self.submitted.sent.insert(resent);
            self.expect_work();
        }
        Ok(())
    }
}
