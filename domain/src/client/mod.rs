//! What a client sends and sees. These types serialize to the JSON that outside programs read.

mod agent_command;
mod approval;
mod conceal;
mod constructors;
mod cursor;
mod error;
mod event;
mod execution;
mod receipt;
mod reply;
mod snapshot;
mod task;
mod tool_request;
mod transcript;

pub use agent_command::AgentCommand;
pub use approval::{
    Approval, ApprovalKind, ApprovalPolicy, Choice, Decider, Decision, Question, Settlement,
};
pub use conceal::{Conceal, Concealment, concealed_event};
pub use cursor::Cursor;
pub use error::{Error, ErrorKind};
pub use event::{Event, EventKind, SessionChanges};
pub use execution::{CommandOutput, Isolation, RunningCommand, ShellRun, Toolset};
pub use receipt::{Delivery, Mode, Prompt, Receipt, Resolution, WaitingFor};
pub use reply::{Reply, ReplyError};
pub use snapshot::{MessagePage, Snapshot};
pub use task::{NewTask, Task, TaskKind, TaskResult};
pub use tool_request::{ToolAnswer, ToolRequest};
pub use transcript::{Row, RowKind, RowStatus, ToolUse, Turn, TurnStatus};
