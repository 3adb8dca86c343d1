//! What the person has submitted, on its way out or back.

use std::collections::{HashMap, HashSet};

use super::agent_commands::Wanted;
use super::slash;
use crate::cli::error::CliError;
use crate::client::ClientError;
use crate::{AgentCommand, Attachment, InputId, Mode, NewTask, RequestId, TurnId};

/// What was submitted here, on its way out or back.
#[derive(Default)]
pub(super) struct Submitted {
    /// Waits for a model to be named.
    pub awaiting_model: Vec<(String, Mode)>,
    /// From `/attach`, for the next message.
    pub attachments: Vec<Attachment>,
    /// Those that went with a message, and wait again if that comes back.
    pub lent: HashMap<InputId, Vec<Attachment>>,
    /// Not yet settled.
    pub sent: HashSet<InputId>,
    /// The turns and tasks that it went into.
    pub begun: HashSet<TurnId>,
    /// A send that got no receipt. The same text goes under the same id, and so at most once.
    pub unanswered: Option<(String, Mode, InputId)>,
    /// The same for a shell command or a side task.
    pub unanswered_request: Option<(SideRequest, RequestId)>,
    /// Goes back to the editor with the next frame.
    pub returned: Vec<Returned>,
}

/// The end of a request that can take too long to wait for.
pub(super) enum BackgroundResult {
    Stopped(Result<(), CliError>),
    McpServers(Result<Vec<crate::protocol::results::ListedServer>, CliError>),
    Models(Result<Vec<String>, CliError>),
    AgentCommands(Result<Vec<AgentCommand>, ClientError>, Wanted),
}

/// What a line can start besides a turn.
#[derive(Clone, PartialEq)]
pub(super) enum SideRequest {
    Shell(String),
    Task(NewTask),
}

/// Text on its way back to the editor.
pub(super) struct Returned {
    /// What to type to send it.
    pub typed: String,
    /// The same below another's text, where nothing needs escaping.
    pub plain: String,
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

    pub fn line(typed: String) -> Self {
        Self { plain: typed.clone(), typed }
    }
}
