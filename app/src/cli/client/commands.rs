//! A session's commands, and their output.

use serde_json::json;

use super::Client;
use crate::cli::error::CliError;
use crate::history::{Execution, History, Item, Page, Scope, Source};
use crate::host::{Archive, Host, unix_ms};
use crate::{ExecutionId, SessionId, ShellRun, Snapshot};

pub(in crate::cli) const LARGEST_PAGE: usize = 65_536;

impl Client {
    pub async fn run_shell(&self, session: &SessionId, run: ShellRun) -> Result<(), CliError> {
        match self {
            Self::Local(host) => Ok(host.run_shell(session, run).await.map(drop)?),
            Self::Remote(gateway) => {
                let params = json!({"command": run.command, "request_id": run.request_id});
                gateway.tell("shell.run", session, params).await
            }
        }
    }

    pub async fn kill(&self, session: &SessionId, id: &ExecutionId) -> Result<(), CliError> {
        match self {
            Self::Local(host) => Ok(host.kill_execution(session, id).await?),
            Self::Remote(gateway) => {
                gateway.tell("execution.kill", session, json!({"execution_id": id})).await
            }
        }
    }

    pub async fn executions(&self, session: &Snapshot) -> Result<Vec<Execution>, CliError> {
        match self {
            Self::Local(host) => Ok(history(host)?.list(&scope(session), unix_ms()).await?),
            Self::Remote(gateway) => {
                let params = json!({"session_id": session.session_id});
                gateway.field("execution.list", params, "executions").await
            }
        }
    }

    /// At most `bytes` from `offset` on, or from the first byte that is still kept.
    pub async fn read(
        &self,
        session: &Snapshot,
        id: &ExecutionId,
        source: Source,
        offset: u64,
        bytes: usize,
    ) -> Result<Page, CliError> {
        let page_at = async |offset: u64| -> Result<Page, CliError> {
            match self {
                Self::Local(host) => {
                    let item =
                        Item::new(id.clone()).source(source).offset(offset).page_bytes(bytes);
                    Ok(history(host)?.read(&scope(session), item, unix_ms()).await?)
                }
                Self::Remote(gateway) => {
                    let params = json!({
                        "execution_id": id, "source": source,
                        "offset": offset, "page_bytes": bytes,
                    });
                    gateway.ask("execution.read", &session.session_id, params).await
                }
            }
        };
        match page_at(offset).await? {
            page if page.gap => page_at(page.retained_start).await,
            page => Ok(page),
        }
    }

    /// Removes expired output beside other work. What a short run leaves undone, the next one does.
    pub fn sweep_history(&self) {
        if let Self::Local(host) = self {
            tokio::spawn(sweep(host.archive().clone()));
        }
    }
}

/// Removes expired output.
pub(in crate::cli) async fn sweep(archive: Archive) {
    if let Some(history) = archive.history()
        && let Err(error) = history.sweep(unix_ms()).await
    {
        tracing::warn!(%error, "expired output could not be removed");
    }
}

pub(in crate::cli) fn scope(session: &Snapshot) -> Scope {
    Scope::new(session.session_id.clone(), session.cwd.clone())
}

fn history(host: &Host) -> Result<&History, CliError> {
    host.archive().history().ok_or_else(|| CliError::usage("the output of commands is not kept"))
}
