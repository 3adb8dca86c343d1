//! The `terminal` tool.

use std::sync::Arc;

use async_trait::async_trait;
use camino::Utf8PathBuf;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::oneshot;
use turnkeep_domain::command::{End, Launch};
use turnkeep_domain::limits::COMMAND_TIMEOUT;
use turnkeep_domain::machine::Permissions;
use turnkeep_ports::expand_home;
use turnkeep_ports::provider::{ApprovalKind, Ask};
use turnkeep_ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSpec};

use super::arguments::{MASK, parse, seconds};
use super::handle::{CommandWatcher, SessionHandle, session_closed};
use crate::{ApprovalPolicy, Isolation};

const NAME: &str = "terminal";
const COMMAND: &str = "command";

/// What programs say when they meet a limit of the sandbox.
const SANDBOX_SIGNS: [&str; 7] = [
    "read-only file system",
    "operation not permitted",
    "resource busy",
    "network is unreachable",
    "connection refused",
    "resolve host",
    "name resolution",
];

pub(super) struct TerminalTool {
    pub session: Arc<dyn SessionHandle>,
    /// Left untold, a model writes for bash.
    pub shell_name: Option<String>,
    /// Whether the sandbox has that.
    pub has_network: bool,
}

/// A misnamed folder or timeout must not be run with the default in its place.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    command: String,
    cwd: Option<Utf8PathBuf>,
    timeout_seconds: Option<f64>,
    #[serde(default)]
    background: bool,
    #[serde(default)]
    pty: bool,
    #[serde(default)]
    outside_sandbox: bool,
}

impl TerminalTool {
    fn describe_sandbox(&self, isolation: Isolation) -> String {
        let folder = match isolation {
            Isolation::None => return String::new(),
            Isolation::Workspace => "the working folder, less git's hooks and configuration, and ",
            _ => "",
        };
        let network = if self.has_network { "" } else { " and no network" };
        format!(
            " It runs in a sandbox with no credentials{network}, and can write only {folder}a /tmp \
             that is emptied after each command."
        )
    }
}

#[async_trait]
impl Tool for TerminalTool {
    fn spec(&self) -> ToolSpec {
        let mut properties = json!({
            "command": {"type": "string"},
            "cwd": {"type": "string", "description": "Default: the working folder"},
            "timeout_seconds": {"type": "number", "description": "Default: 120"},
            "background": {"type": "boolean", "description": "Return at once, as for a server"},
            "pty": {"type": "boolean", "description": "For a program that needs a terminal"},
        });
        let Permissions { approvals, isolation } = self.session.permissions();
        if approvals == ApprovalPolicy::Auto {
            let description =
                "Ask the user to run it with no sandbox. Only if it cannot work in one";
            properties["outside_sandbox"] = json!({"type": "boolean", "description": description});
        }
        let shell = self.shell_name.as_ref().map(|name| format!(" The shell is {name}."));
        let purpose = "Run a shell command. It gets no input, and `cd` does not last.";
        let mut spec = ToolSpec::new(
            NAME,
            purpose.to_owned() + &shell.unwrap_or_default() + &self.describe_sandbox(isolation),
            json!({"type": "object", "properties": properties, "required": ["command"]}),
        )
        .summarized_by(COMMAND);
        (spec.wait_signs, spec.varies) = (&["sleep "], true);
        spec
    }

    fn approval(
        &self,
        arguments: &Arguments,
        call: &CallContext,
    ) -> Result<Option<Ask>, ToolError> {
        let Permissions { approvals, isolation } = self.session.permissions();
        let launch = launch(arguments, call, isolation)?;
        let (is_auto, sandboxed) =
            (approvals == ApprovalPolicy::Auto, launch.isolation != Isolation::None);
        let place = match (sandboxed, isolation) {
            (true, _) if is_auto => return Ok(None),
            (true, _) => "in the sandbox",
            (false, Isolation::None) => "with no sandbox",
            (false, _) if is_auto => "outside the sandbox",
            // Under `allow`, nobody would be asked.
            (false, _) => {
                return Err(ToolError::new("not run: no command leaves the sandbox here"));
            }
        };
        let manner = if launch.timeout.is_none() { " in the background" } else { "" };
        let summary = format!("The model wants to run a command{manner}, {place}");
        let mut ask = Ask::new(ApprovalKind::Command, summary, launch.command);
        (ask.cwd, ask.sandboxed) = (Some(launch.cwd), sandboxed);
        Ok(Some(ask))
    }

    async fn run(&self, arguments: &Arguments, call: &CallContext) -> Result<String, ToolError> {
        let Permissions { approvals, isolation } = self.session.permissions();
        let (item, launch) = (call.item.clone(), launch(arguments, call, isolation)?);
        let is_background = launch.timeout.is_none();
        let can_go_outside =
            launch.isolation != Isolation::None && approvals == ApprovalPolicy::Auto;
        let ((spawned, has_spawned), (finished, end)) = (oneshot::channel(), oneshot::channel());
        let watcher = CommandWatcher { spawned, finished };
        let id = self.session.start_command(item, launch, watcher).await?;
        if is_background && has_spawned.await.is_ok() {
            return Ok(format!("[{id}: started in the background]"));
        }
        let finished = end.await.map_err(|_| session_closed())?;
        let result = finished.tool_result(&id);
        match finished.end {
            End::Exited if finished.exit_code == Some(0) => Ok(result),
            End::TimedOut => {
                Err(ToolError::new(result + " Raise `timeout_seconds`, or use `background`."))
            }
            End::Exited if can_go_outside && has_met_sandbox(&result) => Err(ToolError::new(
                result + " If the sandbox is why, `outside_sandbox` asks the user.",
            )),
            _ => Err(ToolError::new(result)),
        }
    }
}

fn has_met_sandbox(output: &str) -> bool {
    let output = output.to_lowercase();
    SANDBOX_SIGNS.iter().any(|sign| output.contains(sign))
}

fn launch(
    arguments: &Arguments,
    call: &CallContext,
    isolation: Isolation,
) -> Result<Launch, ToolError> {
    let Params { command, cwd, timeout_seconds, background, pty, outside_sandbox } =
        parse(arguments)?;
    if command.trim().is_empty() {
        return Err(ToolError::new("`command` is blank"));
    }
    if command.contains(MASK) {
        return Err(ToolError::new(
            "not run: the command holds a `[redacted:…]` mask, which stands for a secret that you \
             were not shown, and would overwrite it. Change only the text around the secret.",
        ));
    }
    let asked = call.cwd.join(expand_home(cwd.unwrap_or_default()));
    // What is approved is the folder itself, not a path that could lead elsewhere later.
    let cwd = asked.canonicalize_utf8().ok().filter(|cwd| cwd.is_dir());
    let cwd = cwd.ok_or_else(|| ToolError::new(format!("not run: there is no folder {asked}")))?;
    let timeout = (!background).then(|| timeout_seconds.map_or(Ok(COMMAND_TIMEOUT), seconds));
    let isolation = if outside_sandbox { Isolation::None } else { isolation };
    Ok(Launch { command, cwd, pty, timeout: timeout.transpose()?, isolation })
}

/// Clients draw any call of `terminal` as a command line, so an embedder's tool of that name is
/// summarized by its command too, unless it says otherwise.
pub(super) fn shown_like_built_in(tool: Arc<dyn Tool>) -> Arc<dyn Tool> {
    let spec = tool.spec();
    if spec.name == NAME && spec.summary_argument.is_none() {
        Arc::new(CustomTerminal(tool))
    } else {
        tool
    }
}

struct CustomTerminal(Arc<dyn Tool>);

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl Tool for CustomTerminal {
    fn spec(&self) -> ToolSpec {
        self.0.spec().summarized_by(COMMAND)
    }

    fn approval(
        &self,
        arguments: &Arguments,
        call: &CallContext,
    ) -> Result<Option<Ask>, ToolError> {
        self.0.approval(arguments, call)
    }

    async fn ask(
        &self,
        arguments: &Arguments,
        call: &CallContext,
    ) -> Result<Option<Ask>, ToolError> {
        self.0.ask(arguments, call).await
    }

    async fn run(&self, arguments: &Arguments, call: &CallContext) -> Result<String, ToolError> {
        self.0.run(arguments, call).await
    }
}
