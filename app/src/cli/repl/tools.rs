//! `/approve` and `/mcp`.

use clap::ValueEnum;

use super::outgoing::BackgroundResult;
use super::state::Repl;
use super::text::{BOLD, DIM, YELLOW};
use crate::cli::args::Approve;
use crate::cli::error::CliError;
use crate::protocol::results::ListedServer;
use crate::{ApprovalPolicy, Isolation, SessionChanges};

impl Repl {
    pub(super) fn describe_policies(&mut self) {
        let values = Approve::value_variants().iter().filter_map(ValueEnum::to_possible_value);
        self.table(values.map(|it| {
            (it.get_name().to_owned(), it.get_help().map(ToString::to_string).unwrap_or_default())
        }));
        let now = name_of(self.target.policy());
        self.view
            .add(DIM, &format!("It is `{now}` now. /approve POLICY changes it for this session."));
    }

    pub(super) async fn choose_policy(&mut self, typed: &str) -> Result<(), CliError> {
        let unknown =
            |_| CliError::usage("there is no such policy").with_hint("/approve lists them");
        self.set_policy(Approve::from_str(typed, true).map_err(unknown)?.into()).await
    }

    /// An approval that is open stays so.
    pub(super) async fn set_policy(&mut self, policy: ApprovalPolicy) -> Result<(), CliError> {
        let session = self.session_id().await?;
        let mut changes = SessionChanges::default();
        changes.approve = Some(policy);
        self.target.client.update(&session, changes).await?;
        self.target.own_policy = Some(policy);
        let is_isolated = self.state().is_some_and(|it| it.isolation > Some(Isolation::None));
        self.view.say(
            DIM,
            &match policy {
                ApprovalPolicy::Auto => {
                    "Edits in this folder and commands in a sandbox now run unasked. \
                                     /approve ask goes back."
                        .to_owned()
                }
                _ if is_isolated => {
                    format!("The policy is now `{}`. The sandbox stays on.", name_of(policy))
                }
                _ => format!("The policy is now `{}`.", name_of(policy)),
            },
        );
        Ok(())
    }

    pub(super) fn list_mcp_servers(&mut self) {
        let cwd = self.state().map_or(&self.target.cwd, |state| &state.cwd).clone();
        let client = self.target.client.clone();
        self.background.spawn(async move {
            BackgroundResult::McpServers(client.mcp_servers(cwd).await.map_err(CliError::from))
        });
    }

    pub(super) fn show_mcp_servers(&mut self, servers: Vec<ListedServer>) {
        if servers.is_empty() {
            self.view.say(
                DIM,
                "There are no MCP servers. --mcp-config or a profile's `mcp_servers` adds some.",
            );
        }
        for ListedServer { name, tools, failure } in servers {
            self.view.say(BOLD, &format!("{name}: {} tools", tools.len()));
            self.view.add(DIM, &tools.join(", "));
            self.view.add(YELLOW, &failure.map(|it| it.to_string()).unwrap_or_default());
        }
    }
}

pub(super) fn name_of(policy: ApprovalPolicy) -> String {
    serde_json::json!(policy).as_str().unwrap_or_default().to_owned()
}
