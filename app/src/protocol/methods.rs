//! The table of methods. The schema, the gateway's dispatch and the client all come from it.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use turnkeep_domain::client::{Conceal, ToolAnswer};
use turnkeep_domain::history::{Changes, Observation, Page};

use super::params::*;
use super::results::*;
use super::scope::AccessScope;
use crate::{MessagePage, Receipt, SessionId, Settlement, Snapshot};

/// Passes the table to the macro `$then`. Each row declares a type that is a [`Method`].
macro_rules! with_methods {
    ($then:ident) => {
        $then! {
            // Name             Type              Params           Result          About   Scope     Handling
            "session.create"    CreateSession     CreateParams     Snapshot        Host    Chat      Subscribes;
            "session.fork"      ForkSession       ForkParams       Snapshot        Reads   Chat      Subscribes;
            "session.resume"    ResumeSession     ResumeParams     ResumeResult    Reads   Read      Subscribes;
            "session.snapshot"  GetSnapshot       SessionParams    Snapshot        Reads   Read      Costly;
            "session.list"      ListSessions      ListParams       SessionPage     Host    Read      Costly;
            "session.messages"  ListMessages      MessagesParams   MessagePage     Reads   Read      Costly;
            "session.timeline"  GetTimeline       TimelineParams   Timeline        Reads   Read      Costly;
            "session.update"    UpdateSession     UpdateParams     Nothing         Changes Chat      Ordered;
            "session.equip"     EquipSession      EquipParams      Nothing         Drives  Chat      Ordered;
            "session.detach"    DetachSession     SessionParams    Nothing         Reads   Read      Immediate;
            "session.compact"   CompactSession    SessionParams    CompactResult   Drives  Chat      Ordered;
            "session.continue"  ContinueSession   ContinueParams   Receipt         Drives  Chat      Ordered;
            "session.delete"    DeleteSession     SessionParams    Nothing         Changes Chat      Ordered;
            "session.interrupt" InterruptSession  InterruptParams  InterruptResult Changes Chat      Stops;
            "prompt.submit"     SubmitPrompt      SubmitParams     Receipt         Drives  Chat      Ordered;
            "prompt.cancel"     CancelPrompt      CancelParams     Receipt         Changes Chat      Stops;
            "prompt.resolve"    ResolvePrompt     ResolveParams    Receipt         Drives  Chat      Ordered;
            "prompt.retry"      RetryPrompt       RetryParams      Receipt         Drives  Chat      Ordered;
            "attachment.upload" UploadAttachment  UploadParams     UploadResult    Changes Chat      Ordered;
            "attachment.read"   ReadAttachment    AttachmentRead   AttachmentPage  Reads   Read      Costly;
            "prompt.background" StartBackground   TaskParams       StartedTask     Drives  Chat      Ordered;
            "prompt.btw"        StartBtw          TaskParams       StartedTask     Drives  Chat      Ordered;
            "preview.restart"   RestartPreview    PreviewParams    StartedTask     Drives  Shell     Ordered;
            "task.cancel"       CancelTask        CancelTaskParams Nothing         Changes Chat      Stops;
            "approval.respond"  AnswerApproval    RespondParams    Settlement      Drives  Approve   Ordered;
            "tool.respond"      AnswerToolCall    ToolParams       ToolAnswer      Drives  Chat      Ordered;
            "shell.run"         RunShell          RunParams        RunResult       Drives  Shell     Ordered;
            "execution.list"    ListExecutions    SessionParams    ExecutionList   Reads   Read      Costly;
            "execution.read"    ReadExecution     ReadParams       Page            Reads   Read      Costly;
            "execution.observe" ObserveExecutions ObserveParams    Observation     Reads   Read      Costly;
            "execution.changes" ListChanges       ChangesParams    Changes         Reads   Read      Costly;
            "execution.kill"    KillExecution     KillParams       Nothing         Changes Shell     Stops;
            "model.list"        ListModels        NoParams         ModelList       Host    Configure Costly;
            "command.list"      ListCommands      CommandsParams   CommandList     Host    Shell     Costly;
            "mcp.list"          ListMcpServers    CommandsParams   McpServerList   Host    Shell     Costly;
            "usage.get"         GetUsage          UsageParams      UsageReport     Host    Read      Costly;
            "gateway.info"      GetInfo           NoParams         GatewayInfo     Host    Read      Immediate;
            "auth.renew"        RenewToken        RenewParams      Renewed         Host    None      Immediate;
        }
    };
}
pub(crate) use with_methods;

/// One row of the table.
pub trait Method: 'static {
    /// Its name on the wire.
    const NAME: &'static str;
    const ABOUT: About;
    /// What a caller needs for it at least. Some parameters and some sessions need more.
    const SCOPE: Option<AccessScope>;
    const HANDLING: Handling;
    type Params: Clone + Serialize + DeserializeOwned + Send + Sync;
    type Result: Conceal + Serialize + Send;

    /// The session that a request is about, unless it is about the whole host.
    fn session(params: &Self::Params) -> Option<&SessionId>;

    /// Reads another gateway's answer to a change.
    fn forwarded(_result: Value) -> Option<Self::Result> {
        None
    }
}

/// What a method does to the session that its `session_id` names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum About {
    /// It names none.
    Host,
    Reads,
    /// It ends work or changes a setting, and so goes to the gateway that holds the session.
    Changes,
    /// It goes there too, and can make the session's model or tools act.
    Drives,
}

/// How a request is run beside the others of its connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Handling {
    /// It waits for nothing.
    Immediate,
    /// It can hold a whole journal or start a provider, so only a few run at once.
    Costly,
    /// It is costly, and the session's events follow its answer.
    Subscribes,
    /// It changes a session, which it reaches in the order sent.
    Ordered,
    /// It is ordered and ends work, so it gets through a connection that is otherwise full.
    Stops,
}

macro_rules! declare {
    ($($name:literal $method:ident $params:ident $result:ident $about:ident $scope:ident $handling:ident;)*) => {
        $(
            pub enum $method {}

            impl Method for $method {
                const NAME: &'static str = $name;
                const ABOUT: About = About::$about;
                const SCOPE: Option<AccessScope> = declare!(@scope $scope);
                const HANDLING: Handling = Handling::$handling;
                type Params = $params;
                type Result = $result;

                declare!(@session $about $handling);
            }
        )*

        /// Every method's name and handling, in the order of the table.
        pub const ALL: &[(&str, Handling)] = &[$(($method::NAME, $method::HANDLING)),*];
    };
    (@scope None) => { None };
    (@scope $scope:ident) => { Some(AccessScope::$scope) };
    (@session Host $handling:ident) => {
        fn session(_: &Self::Params) -> Option<&SessionId> {
            const {
                let is_ordered = matches!(Handling::$handling, Handling::Ordered | Handling::Stops);
                assert!(!is_ordered, "only a method about a session has a queue to be ordered in");
            }
            None
        }
    };
    (@session Reads $handling:ident) => {
        fn session(params: &Self::Params) -> Option<&SessionId> {
            Some(&params.session_id)
        }
    };
    (@session $changes:ident $handling:ident) => {
        declare!(@session Reads $handling);

        fn forwarded(result: Value) -> Option<Self::Result> {
            serde_json::from_value(result).ok()
        }
    };
}

with_methods!(declare);
