//! One running server, or one session with a remote one, in whichever era it speaks.

use std::collections::BTreeMap;
use std::env;
use std::time::Duration;

use camino::Utf8Path;
use rmcp::model::{CallToolRequestParams, CallToolResult, ProtocolVersion, Tool};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{RoleClient, ServiceError};
use turnkeep_ports::mcp::{McpServer, McpTransport};
use turnkeep_ports::process::{Launched, Launcher, Process};
use turnkeep_ports::tool::CallContext;
use turnkeep_ports::{FailureReason, ProviderError};

use super::elicitation::Handler;
use super::{failure, http};
use crate::shared::program::Program;

/// Room for one attachment at its limit, as base64.
const MESSAGE_BYTES: usize = 32 << 20;
const LIST_PAGES: usize = 100;
/// How long a program whose pipe has closed gets to exit, so that its status can be told.
const EXIT_WAIT: Duration = Duration::from_secs(1);

/// All that a program gets of this process's environment.
const PASSED_ON: [&str; 10] =
    ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];

pub(super) struct Connection {
    service: RunningService<RoleClient, Handler>,
    process: Option<Box<dyn Process>>,
}

/// Why a call has no result.
pub(super) enum CallFailure {
    NotSent,
    /// The server said no, in these words.
    Refused(String),
    /// It may have run.
    Lost(String),
}

impl Connection {
    pub async fn open(server: &McpServer, cwd: &Utf8Path) -> Result<Self, ProviderError> {
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let legacy_version = Some(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let probing = ClientLifecycleMode::Auto { preferred_versions, legacy_version };
        match Self::open_by(probing, server, cwd).await {
            // An older server may meet the probe with a crash, or with an answer that fits nothing.
            Err(_) => Self::open_by(ClientLifecycleMode::Initialize, server, cwd).await,
            opened => opened,
        }
    }

    async fn open_by(
        mode: ClientLifecycleMode,
        server: &McpServer,
        cwd: &Utf8Path,
    ) -> Result<Self, ProviderError> {
        let handler = Handler::new(&server.name);
        let (served, process) = match &server.transport {
            McpTransport::Stdio { command, args, env } => {
                let Launched { stdin, stdout, process, .. } = program(command, args, env)
                    .launch(server.cwd.as_deref().unwrap_or(cwd))
                    .await?;
                let pipes =
                    AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(MESSAGE_BYTES);
                (handler.serve_with_lifecycle(pipes, mode).await, Some(process))
            }
            McpTransport::Http { url, headers } => {
                let transport = http::transport(url, headers, MESSAGE_BYTES)?;
                (handler.serve_with_lifecycle(transport, mode).await, None)
            }
        };
        match served {
            Ok(service) => Ok(Self { service, process }),
            Err(error) => Err(match (failure::of_start(&error), process) {
                ((FailureReason::Network, why), Some(process)) => {
                    ProviderError::new(FailureReason::ProviderExited, exit_or(&*process, why).await)
                }
                ((reason, why), _) => ProviderError::new(reason, why),
            }),
        }
    }

    pub async fn list(&self) -> Result<Vec<Tool>, ProviderError> {
        match self.service.list_all_tools_with_max_pages(LIST_PAGES).await {
            Ok(_) if self.service.is_transport_closed() => Err(ServiceError::TransportClosed),
            listed => listed.map(|listed| listed.items),
        }
        .map_err(|error| {
            let (reason, why) = failure::of_request(&error);
            ProviderError::new(reason, why).context("its tools cannot be listed")
        })
    }

    /// Sends the call once. Dropping the future tells the server to cancel it.
    pub async fn call(
        &self,
        params: CallToolRequestParams,
        context: &CallContext,
    ) -> Result<CallToolResult, CallFailure> {
        if self.service.is_transport_closed() {
            return Err(CallFailure::NotSent);
        }
        let _serving = self.service.service().serve_call(context);
        let error = match self.service.call_tool(params).await {
            Ok(result) => return Ok(result),
            Err(ServiceError::McpError(error)) => {
                return Err(CallFailure::Refused(error.message.into()));
            }
            Err(error) => error,
        };
        Err(CallFailure::Lost(match (failure::of_request(&error), &self.process) {
            ((FailureReason::Network, why), Some(process)) => exit_or(&**process, why).await,
            ((_, why), _) => why,
        }))
    }
}

fn program(command: &str, args: &[String], own: &BTreeMap<String, String>) -> Program {
    let passed =
        PASSED_ON.iter().filter_map(|name| Some(((*name).to_owned(), env::var(name).ok()?)));
    let program = Program::new(command).args(args).env_clear();
    passed.chain(own.clone()).fold(program, |program, (name, value)| program.env(name, value))
}

async fn exit_or(process: &dyn Process, otherwise: String) -> String {
    let exited = tokio::time::timeout(EXIT_WAIT, process.exited()).await;
    exited.map_or(otherwise, |exit| format!("it ended with {exit}"))
}
