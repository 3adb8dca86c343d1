//! Which tools a session gets: its embedder's, and the built-in ones.

use std::sync::Arc;

use camino::Utf8Path;
use turnkeep_domain::journal::Origin;
use turnkeep_ports::mcp::McpServer;
use turnkeep_ports::terminal::Terminal;
use turnkeep_ports::tool::{Tool, ToolSource};

use super::client::ClientTool;
use super::confinement::SandboxSettings;
use super::executions::ExecutionsTool;
use super::handle::SessionHandle;
use super::terminal::{self, TerminalTool};
use crate::history::{History, Scope};
use crate::{ApprovalPolicy, Toolset};

/// Makes the source of a server's tools, for a session in the given folder. It starts nothing yet.
type McpClient = fn(McpServer, &Utf8Path) -> Arc<dyn ToolSource>;

/// Words the project context of a folder, given the shell's name.
type DescribeProject = fn(&Utf8Path, Option<String>, &dyn Fn(&str) -> String) -> String;

/// A host's choices about tools and commands.
pub(crate) struct ToolConfig {
    pub terminal: Option<Arc<dyn Terminal>>,
    /// For sessions that name none of their own.
    pub toolsets: Option<Vec<Toolset>>,
    /// Whether a session can have [`Toolset::Files`].
    pub has_files: bool,
    pub hidden_variables: Vec<String>,
    pub sandbox: SandboxSettings,
    pub mcp_servers: Vec<McpServer>,
    pub mcp_client: Option<McpClient>,
    pub describe_project: Option<DescribeProject>,
    /// The embedder's. Each takes the place of a built-in tool of its name.
    custom: Vec<Arc<dyn Tool>>,
}

/// What the built-in tools of one session work with.
#[derive(Clone)]
pub(crate) struct ToolContext {
    pub session: Arc<dyn SessionHandle>,
    pub history: Option<History>,
    pub scope: Scope,
}

impl Default for ToolConfig {
    fn default() -> Self {
        let hidden_variables =
            ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "TURNKEEP_JWT_SECRET", "TURNKEEP_TOKEN"]
                .map(str::to_owned)
                .into();
        Self {
            terminal: None,
            toolsets: None,
            has_files: false,
            hidden_variables,
            sandbox: SandboxSettings::default(),
            mcp_servers: Vec::new(),
            mcp_client: None,
            describe_project: None,
            custom: Vec::new(),
        }
    }
}

impl ToolConfig {
    /// Adds an embedder's tool, in the place of an earlier one of its name.
    pub fn add(&mut self, tool: Arc<dyn Tool>) {
        self.custom.retain(|earlier| earlier.spec().name != tool.spec().name);
        self.custom.push(terminal::shown_like_built_in(tool));
    }

    /// Whether a session that names these toolsets, or none, has `toolset` under `policy`.
    pub fn has(&self, toolset: Toolset, named: Option<&[Toolset]>, policy: ApprovalPolicy) -> bool {
        let is_usual = toolset == Toolset::Terminal || policy == ApprovalPolicy::Auto;
        let is_there = match toolset {
            Toolset::Files => self.has_files,
            _ => self.terminal.is_some(),
        };
        is_there && named.or(self.toolsets.as_deref()).map_or(is_usual, |it| it.contains(&toolset))
    }

    /// Whether such a session has a tool that reaches the machine.
    pub fn reaches_machine(&self, named: Option<&[Toolset]>, policy: ApprovalPolicy) -> bool {
        [Toolset::Terminal, Toolset::Files].into_iter().any(|it| self.has(it, named, policy))
    }

    /// Whether a tool of this host's has the name, or could come to have it.
    pub fn claims(&self, name: &str, named: Option<&[Toolset]>) -> bool {
        let has = |toolset| self.has(toolset, named, ApprovalPolicy::Auto);
        let server = name.split_once("__").map(|(server, _)| server);
        (has(Toolset::Terminal) && ["terminal", "executions"].contains(&name))
            || (has(Toolset::Files) && ["read", "search", "edit", "write"].contains(&name))
            || self.mcp_servers.iter().any(|it| Some(it.name.as_str()) == server)
            || self.custom.iter().any(|tool| tool.spec().name == name)
    }

    /// The tools that a session has for as long as its provider runs.
    pub fn for_session(&self, origin: &Origin, context: ToolContext) -> Vec<Arc<dyn Tool>> {
        let (mut tools, policy) = (self.custom.clone(), context.session.permissions().approvals);
        let has_terminal = self.has(Toolset::Terminal, origin.toolsets.as_deref(), policy);
        let built_in = if has_terminal { self.terminal_tools(context) } else { Vec::new() };
        let of_client = origin.client_tools.iter().map(|it| Arc::new(ClientTool(it.clone())) as _);
        for tool in built_in.into_iter().chain(of_client) {
            if !tools.iter().any(|own| own.spec().name == tool.spec().name) {
                tools.push(tool);
            }
        }
        tools
    }

    /// The file tools, which come and go with the session's permissions.
    #[cfg(feature = "files")]
    pub fn file_tools(
        &self,
        origin: &Origin,
        context: &ToolContext,
    ) -> Option<Arc<dyn ToolSource>> {
        let has = |policy| self.has(Toolset::Files, origin.toolsets.as_deref(), policy);
        let (session, sandbox) = (Arc::clone(&context.session), self.sandbox.clone());
        has(ApprovalPolicy::Auto).then(|| {
            Arc::new(super::files::FileTools::new(session, sandbox, !has(ApprovalPolicy::Ask))) as _
        })
    }

    /// `terminal` and `executions`, or the embedder's tools of those names, and no others.
    pub fn terminal_tools(&self, context: ToolContext) -> Vec<Arc<dyn Tool>> {
        let Some(terminal) = &self.terminal else { return Vec::new() };
        let ToolContext { session, history, scope } = context;
        let shell_name = terminal.shell_name();
        let terminal = TerminalTool {
            session: Arc::clone(&session),
            shell_name,
            has_network: self.sandbox.has_network,
        };
        let mut tools: Vec<Arc<dyn Tool>> = vec![Arc::new(terminal)];
        if let Some(history) = history {
            tools.push(Arc::new(ExecutionsTool { session, history, scope }));
        }
        let or_custom = |tool: Arc<dyn Tool>| {
            let own = self.custom.iter().find(|own| own.spec().name == tool.spec().name);
            own.cloned().unwrap_or(tool)
        };
        tools.into_iter().map(or_custom).collect()
    }
}
