//! What a provider is given when it starts, for the session or for one of its side agents.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use tokio::sync::mpsc::WeakUnboundedSender;
use tokio::sync::oneshot;
use turnkeep_domain::command::{Finished, Launch};
use turnkeep_domain::machine::{Machine, Permissions};
use turnkeep_ports::mcp::McpServer;
use turnkeep_ports::provider::{Handle, Setup};
use turnkeep_ports::tool::ToolError;

use crate::history::History;
use crate::host::clock::unix_ms;
use crate::host::executions::history_scope;
use crate::host::loading::Need;
use crate::host::profile::Profile;
use crate::host::request::{Request, Responder};
use crate::tools::{CommandWatcher, SessionHandle, ToolContext, session_closed};
use crate::{ExecutionId, Isolation, TaskId, TaskKind};

/// A copy of the machine's, which tools can read without asking the session's task.
#[derive(Clone, Default)]
pub(super) struct SharedPermissions(Arc<Mutex<Permissions>>);

impl SharedPermissions {
    pub fn set(&self, permissions: Permissions) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = permissions;
    }
}

pub(super) fn provider_setup(
    profile: &Arc<Profile>,
    history: Option<&History>,
    machine: &Machine,
    (address, permissions): (&WeakUnboundedSender<Request>, &SharedPermissions),
    task: Option<&TaskId>,
    lent_servers: &[McpServer],
) -> Setup {
    let session = machine.state();
    let side = task.and_then(|task| machine.task_state(task));
    let (kind, state) = side.map_or((None, session), |(kind, state)| (Some(kind), state));
    let mut setup = Setup::new(session.id.clone(), state.origin.cwd.clone());
    setup.model = state.model.clone();
    (setup.owner, setup.metadata) = (state.origin.owner.clone(), state.origin.metadata.clone());
    let origin = &state.origin;
    let instructions = [&profile.rules.instructions, &origin.project_context, &origin.instructions];
    setup.instructions =
        instructions.into_iter().flatten().cloned().reduce(|first, more| first + "\n\n" + &more);
    Permissions { approvals: setup.approvals, isolation: setup.isolation } = machine.permissions();
    permissions.set(machine.permissions());
    setup.ephemeral = kind.is_some();
    let context = ToolContext {
        session: Arc::new(ToolHandle {
            address: address.clone(),
            task: task.cloned(),
            permissions: permissions.clone(),
            #[cfg(feature = "files")]
            profile: Arc::clone(profile),
        }),
        history: history.cloned(),
        scope: history_scope(session),
    };
    match kind {
        Some(TaskKind::Btw) => {
            let can_fork = profile.route.capabilities.fork && session.has_history();
            setup.fork_of = session.thread.clone().filter(|_| can_fork);
            setup.read_only = true;
        }
        Some(TaskKind::Preview) => setup.tools = profile.tools.terminal_tools(context),
        _ => {
            #[cfg(feature = "files")]
            setup.tool_sources.extend(profile.tools.file_tools(origin, &context));
            setup.tools = profile.tools.for_session(origin, context);
            let own = &profile.tools.mcp_servers;
            let lent = lent_servers.iter().filter(|it| own.iter().all(|own| own.name != it.name));
            let servers = own.iter().chain(lent);
            let servers = servers.map(|it| it.for_session(&session.id, origin.owner.as_ref()));
            // A server has no sandbox, and would load what the model has written in its folder.
            let away = (setup.isolation == Isolation::Workspace).then(|| "/".into());
            let servers = servers.map(|it| McpServer { cwd: it.cwd.or(away.clone()), ..it });
            match profile.tools.mcp_client.filter(|_| !profile.is_agent()) {
                Some(client) => {
                    setup.tool_sources.extend(servers.map(|it| client(it, &origin.cwd)))
                }
                None => setup.mcp_servers = servers.collect(),
            }
        }
    }
    if kind.is_none() {
        setup.thread = state.thread.clone();
        if let Some(untold) = state.untold().filter(|it| it.through.is_some()) {
            (setup.fork_of, setup.fork_through) = (untold.thread.clone(), untold.through.clone());
        }
        setup.has_history = state.has_history();
        setup.past = state.past();
        setup.unknown = state.unknown_inputs();
    }
    setup
}

/// A built-in tool's way to the session that it serves.
struct ToolHandle {
    address: WeakUnboundedSender<Request>,
    /// The side agent that calls the tool.
    task: Option<TaskId>,
    permissions: SharedPermissions,
    #[cfg(feature = "files")]
    profile: Arc<Profile>,
}

impl ToolHandle {
    async fn request<T>(
        &self,
        request: impl FnOnce(Responder<T>) -> Request,
    ) -> Result<T, ToolError> {
        let (reply, answer) = oneshot::channel();
        self.address
            .upgrade()
            .and_then(|session| session.send(request(reply)).ok())
            .ok_or_else(session_closed)?;
        answer.await.map_err(|_| session_closed())?.map_err(|error| ToolError::new(error.detail))
    }
}

#[async_trait]
impl SessionHandle for ToolHandle {
    async fn start_command(
        &self,
        item: Handle,
        launch: Launch,
        watcher: CommandWatcher,
    ) -> Result<ExecutionId, ToolError> {
        let task = self.task.clone();
        self.request(|reply| Request::RunForModel { task, item, launch, watcher, reply }).await
    }

    async fn watch_command(
        &self,
        id: ExecutionId,
    ) -> Result<oneshot::Receiver<Finished>, ToolError> {
        self.request(|reply| Request::AwaitCommand(id, reply)).await
    }

    async fn kill_command(&self, id: ExecutionId) -> Result<(), ToolError> {
        self.request(|reply| {
            Request::call(Need::RECENT, move |machine| machine.kill_command(&id), reply)
        })
        .await
    }

    #[cfg(feature = "files")]
    async fn approved_detail(&self, item: Handle) -> Result<Option<String>, ToolError> {
        let task = self.task.clone();
        let find = move |machine: &mut Machine| Ok(machine.approved_detail(task.as_ref(), &item));
        self.request(|reply| Request::call(Need::RECENT, find, reply)).await
    }

    #[cfg(feature = "files")]
    fn mask(&self, text: &str) -> String {
        self.profile.rules.mask(text)
    }

    fn permissions(&self) -> Permissions {
        *self.permissions.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn now_ms(&self) -> u64 {
        unix_ms()
    }
}
