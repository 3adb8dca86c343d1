//! What the `/` commands do.

use super::Repl;
use super::sending::Work;
use super::slash::{Command, Entry};
use super::text::DIM;
use crate::cli::problem::Problem;
use crate::cli::show::is_unresolved;
use crate::{Error, Mode, NewTask, Resolution, Snapshot};

impl Repl {
    pub(super) async fn run_command(
        &mut self,
        entry: &Entry,
        arguments: &str,
    ) -> Result<(), Problem> {
        let words: Vec<&str> = arguments.split_whitespace().collect();
        match (entry.command, words.as_slice()) {
            (Command::Help, []) => self.help(),
            (Command::Status, []) => self.describe_session(),
            (Command::Quit, []) => self.is_leaving = true,
            (Command::Clear, []) => self.clear().await?,
            (Command::Resume, []) => self.offer_sessions().await?,
            (Command::Resume, [id]) => self.resume((*id).to_owned()).await?,
            (Command::Model, []) => self.list_models(),
            (Command::Model, _) => self.choose_model(arguments.to_owned()).await?,
            (Command::Queue, [_, ..]) => self.send(arguments, Mode::Queue).await?,
            (Command::Background, [_, ..]) => {
                self.start(Work::Task(NewTask::background(arguments))).await?
            }
            (Command::Btw, [_, ..]) => self.start(Work::Task(NewTask::btw(arguments))).await?,
            (Command::Resend, []) => self.resolve(Resolution::Resend).await?,
            (Command::Dismiss, []) => self.resolve(Resolution::Dismiss).await?,
            (Command::Compact, []) => {
                self.plan.client.compact(&self.begun()?.session_id).await?;
                self.expect_work();
            }
            (Command::Tasks, []) => self.list_tasks(),
            (Command::Tasks, ["cancel", id]) => {
                let id = id.parse().map_err(Error::from)?;
                self.plan.client.cancel_task(&self.begun()?.session_id, &id).await?;
            }
            (Command::Jobs, []) => self.list_jobs().await?,
            (Command::Jobs, ["more"]) => {
                let nothing =
                    || Problem::usage("there is no more to page").with_hint("begin with /jobs ID");
                let (id, offset) = self.paging.clone().ok_or_else(nothing)?;
                self.page_job(id, offset).await?;
            }
            (Command::Jobs, ["kill", id]) => {
                let id = id.parse().map_err(Error::from)?;
                self.plan.client.kill(&self.begun()?.session_id, &id).await?;
                self.view.say(DIM, &format!("Ending {id}."));
            }
            (Command::Jobs, [id]) if *id != "kill" => {
                self.page_job(id.parse().map_err(Error::from)?, 0).await?
            }
            _ => {
                self.view.say(DIM, format!("Usage: {} {}", entry.name, entry.arguments).trim_end())
            }
        }
        Ok(())
    }

    pub(super) fn begun(&self) -> Result<&Snapshot, Problem> {
        self.state().ok_or_else(|| Problem::usage("this session has nothing in it yet"))
    }

    /// Acts on the oldest unknown message.
    async fn resolve(&mut self, action: Resolution) -> Result<(), Problem> {
        let session = self.begun()?;
        let unknown = session.submissions.iter().find(|receipt| is_unresolved(receipt));
        let unknown = unknown.ok_or_else(|| Problem::usage("no message is unknown"))?;
        let receipt =
            self.plan.client.resolve(&session.session_id, &unknown.input_id, action).await?;
        if let Some(resent) = receipt.resent_as {
            self.outbox.sent.insert(resent);
            self.expect_work();
        }
        Ok(())
    }
}
