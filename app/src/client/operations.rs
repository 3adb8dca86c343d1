//! Short forms of the common calls, which take the library's own types.

use camino::Utf8PathBuf;
use turnkeep_domain::history::{Execution, Page, Source};

use super::error::ClientError;
use super::feed::Feed;
use super::transport::Client;
use crate::protocol::params::{
    AttachmentParams, CancelParams, CancelTaskParams, CommandsParams, ContinueParams, CreateParams,
    ForkParams, InterruptParams, KillParams, NoParams, PreviewParams, ReadParams, ResolveParams,
    RespondParams, ResumeParams, RetryParams, RunParams, SessionParams, SubmitParams, TaskParams,
    UpdateParams, UploadParams,
};
use crate::protocol::results::ListedServer;
use crate::protocol::{Data, methods};
use crate::{
    AgentCommand, ApprovalId, Attachment, Choice, Decision, ErrorKind, ExecutionId, InputId,
    NewTask, Prompt, Receipt, Resolution, SessionChanges, SessionId, Settlement, ShellRun,
    Snapshot, TaskId, TaskKind, TurnId,
};

/// The most bytes of a command's output that one read gives.
pub const LARGEST_PAGE: usize = 65_536;

const UPLOAD_PIECE: usize = 1 << 20;

type Result<T> = std::result::Result<T, ClientError>;

/// A client names its own message, so that it knows it among the events.
pub fn fresh_input_id() -> InputId {
    InputId::from_number(fastrand::u64(..).into())
}

impl Client {
    pub async fn create(&self, params: CreateParams) -> Result<(Snapshot, Feed)> {
        let (snapshot, events) = self.subscribe::<methods::CreateSession>(params).await?;
        let feed = Feed::after(&snapshot, events, self.clone());
        Ok((snapshot, feed))
    }

    pub async fn fork(
        &self,
        original: &SessionId,
        before_turn: Option<TurnId>,
        model: Option<String>,
    ) -> Result<(Snapshot, Feed)> {
        let request_id = Some(fresh_input_id().into());
        let params = ForkParams { session_id: original.clone(), before_turn, model, request_id };
        let (snapshot, events) = self.subscribe::<methods::ForkSession>(params).await?;
        let feed = Feed::after(&snapshot, events, self.clone());
        Ok((snapshot, feed))
    }

    pub async fn open(&self, session: &SessionId) -> Result<(Snapshot, Feed)> {
        let params = ResumeParams { session_id: session.clone(), cursor: None, watch_only: None };
        let (result, events) = self.subscribe::<methods::ResumeSession>(params).await?;
        let snapshot = result.snapshot.ok_or(ClientError::NotUnderstood)?;
        let feed = Feed::after(&snapshot, events, self.clone());
        Ok((snapshot, feed))
    }

    pub async fn transcript(&self, session: &SessionId) -> Result<Snapshot> {
        self.call::<methods::GetSnapshot>(about(session)).await
    }

    pub async fn update(&self, session: &SessionId, changes: SessionChanges) -> Result<()> {
        let SessionChanges {
            title,
            model,
            default_model,
            params,
            default_params,
            approve,
            isolation,
            ..
        } = changes;
        let (session_id, default_model) = (session.clone(), Some(default_model));
        let (params, default_params) = (params.map(Into::into), default_params.then_some(true));
        let params = UpdateParams {
            session_id,
            title,
            model,
            default_model,
            params,
            default_params,
            approve,
            isolation,
        };
        self.call::<methods::UpdateSession>(params).await.map(drop)
    }

    pub async fn compact(&self, session: &SessionId) -> Result<()> {
        self.call::<methods::CompactSession>(about(session)).await.map(drop)
    }

    /// Goes on from the last turn.
    pub async fn continue_turn(&self, session: &SessionId) -> Result<Receipt> {
        let params = ContinueParams { session_id: session.clone(), turn_id: None };
        self.call::<methods::ContinueSession>(params).await
    }

    pub async fn delete(&self, session: &SessionId) -> Result<()> {
        self.call::<methods::DeleteSession>(about(session)).await.map(drop)
    }

    /// Stops `turn_id`, or whichever turn is running.
    pub async fn interrupt(&self, session: &SessionId, turn_id: Option<TurnId>) -> Result<()> {
        self.stop(session, turn_id, None).await
    }

    /// Stops `turn_id`, and leaves the messages that wait behind it.
    pub async fn interrupt_keeping_queue(
        &self,
        session: &SessionId,
        turn_id: TurnId,
    ) -> Result<()> {
        match self.stop(session, Some(turn_id.clone()), Some(true)).await {
            // An older gateway has only the whole Stop.
            Err(ClientError::Refused(error)) if error.kind == ErrorKind::InvalidParams => {
                self.interrupt(session, Some(turn_id)).await
            }
            outcome => outcome,
        }
    }

    async fn stop(
        &self,
        session: &SessionId,
        turn_id: Option<TurnId>,
        keep_queue: Option<bool>,
    ) -> Result<()> {
        let params =
            InterruptParams { session_id: session.clone(), turn_id, fence: None, keep_queue };
        self.call::<methods::InterruptSession>(params).await.map(drop)
    }

    pub async fn submit(&self, session: &SessionId, prompt: Prompt) -> Result<Receipt> {
        let Prompt { content, input_id, mode, fence, schema, .. } = prompt;
        let mut attachments = Vec::new();
        for attachment in content.attachments() {
            attachments.push(self.pass(session, attachment).await?);
        }
        let params = SubmitParams {
            session_id: session.clone(),
            text: Some(content.text().into_owned()),
            attachments: Some(attachments).filter(|all| !all.is_empty()),
            schema,
            input_id,
            mode: Some(mode),
            fence,
        };
        drop(content);
        self.call::<methods::SubmitPrompt>(params).await
    }

    /// How a message names `attachment`. A gateway is sent its bytes first.
    async fn pass(&self, session: &SessionId, attachment: &Attachment) -> Result<AttachmentParams> {
        if !self.is_remote() {
            return Ok(AttachmentParams { ready: Some(attachment.clone()), ..Default::default() });
        }
        let (bytes, digest) = (attachment.bytes().unwrap_or_default(), attachment.digest());
        for (number, piece) in bytes.chunks(UPLOAD_PIECE).enumerate() {
            let params = UploadParams {
                session_id: session.clone(),
                digest: digest.clone(),
                size: bytes.len(),
                offset: Some(number * UPLOAD_PIECE),
                data: Data(piece.to_vec()),
            };
            self.call::<methods::UploadAttachment>(params).await?;
        }
        let name = attachment.name().map(str::to_owned);
        Ok(AttachmentParams { digest: Some(digest.clone()), name, ..Default::default() })
    }

    pub async fn cancel(&self, session: &SessionId, input: &InputId) -> Result<Receipt> {
        let params = CancelParams { session_id: session.clone(), input_id: input.clone() };
        self.call::<methods::CancelPrompt>(params).await
    }

    pub async fn retry(&self, session: &SessionId, input: &InputId) -> Result<Receipt> {
        let params = RetryParams { session_id: session.clone(), input_id: input.clone() };
        self.call::<methods::RetryPrompt>(params).await
    }

    pub async fn resolve(
        &self,
        session: &SessionId,
        input: &InputId,
        action: Resolution,
    ) -> Result<Receipt> {
        let params = ResolveParams { session_id: session.clone(), input_id: input.clone(), action };
        self.call::<methods::ResolvePrompt>(params).await
    }

    pub async fn respond(
        &self,
        session: &SessionId,
        approval: &ApprovalId,
        decision: Decision,
    ) -> Result<Settlement> {
        let (choice, answers) = match decision {
            Decision::Choice(choice) => (Some(choice), None),
            Decision::Answers(answers) => (None, Some(answers)),
            _ => return Err(unsendable("decision")),
        };
        let (session_id, approval_id) = (session.clone(), approval.clone());
        let params = RespondParams { session_id, approval_id, choice, answers, unattended: None };
        self.call::<methods::AnswerApproval>(params).await
    }

    /// Declines because there is no person to ask.
    pub async fn decline_unattended(
        &self,
        session: &SessionId,
        approval: &ApprovalId,
    ) -> Result<()> {
        let params = RespondParams {
            session_id: session.clone(),
            approval_id: approval.clone(),
            choice: Some(Choice::Deny),
            answers: None,
            unattended: Some(true),
        };
        self.call::<methods::AnswerApproval>(params).await.map(drop)
    }

    pub async fn start_task(&self, session: &SessionId, task: NewTask) -> Result<TaskId> {
        let NewTask { kind, prompt: text, cwd, context, request_id, .. } = task;
        let session_id = session.clone();
        let started = match kind {
            TaskKind::Background => {
                let params = TaskParams { session_id, text, request_id };
                self.call::<methods::StartBackground>(params).await
            }
            TaskKind::Btw => {
                self.call::<methods::StartBtw>(TaskParams { session_id, text, request_id }).await
            }
            TaskKind::Preview => {
                let params = PreviewParams { session_id, url: text, cwd, context, request_id };
                self.call::<methods::RestartPreview>(params).await
            }
            _ => Err(unsendable("task")),
        };
        Ok(started?.task_id)
    }

    pub async fn cancel_task(&self, session: &SessionId, task: &TaskId) -> Result<()> {
        let params = CancelTaskParams { session_id: session.clone(), task_id: task.clone() };
        self.call::<methods::CancelTask>(params).await.map(drop)
    }

    pub async fn run_shell(&self, session: &SessionId, run: ShellRun) -> Result<()> {
        let ShellRun { command, pty, background, request_id, .. } = run;
        let (session_id, pty, background) = (session.clone(), Some(pty), Some(background));
        let params = RunParams { session_id, command, pty, background, request_id };
        self.call::<methods::RunShell>(params).await.map(drop)
    }

    pub async fn kill(&self, session: &SessionId, id: &ExecutionId) -> Result<()> {
        let params = KillParams { session_id: session.clone(), execution_id: id.clone() };
        self.call::<methods::KillExecution>(params).await.map(drop)
    }

    pub async fn executions(&self, session: &SessionId) -> Result<Vec<Execution>> {
        Ok(self.call::<methods::ListExecutions>(about(session)).await?.executions)
    }

    /// At most `bytes` from `offset` on, or from the first byte that is still kept.
    pub async fn read(
        &self,
        session: &SessionId,
        id: &ExecutionId,
        source: Source,
        offset: u64,
        bytes: usize,
    ) -> Result<Page> {
        let page_at = |offset| {
            self.call::<methods::ReadExecution>(ReadParams {
                session_id: session.clone(),
                execution_id: id.clone(),
                source: Some(source),
                cursor: None,
                offset: Some(offset),
                page_bytes: Some(bytes),
            })
        };
        match page_at(offset).await? {
            page if page.gap => page_at(page.retained_start).await,
            page => Ok(page),
        }
    }

    pub async fn models(&self) -> Result<Vec<String>> {
        Ok(self.call::<methods::ListModels>(NoParams {}).await?.models)
    }

    pub async fn mcp_servers(&self, cwd: Utf8PathBuf) -> Result<Vec<ListedServer>> {
        Ok(self.call::<methods::ListMcpServers>(CommandsParams { cwd: Some(cwd) }).await?.servers)
    }

    pub async fn agent_commands(&self, cwd: Utf8PathBuf) -> Result<Vec<AgentCommand>> {
        Ok(self.call::<methods::ListCommands>(CommandsParams { cwd: Some(cwd) }).await?.commands)
    }
}

fn about(session: &SessionId) -> SessionParams {
    SessionParams { session_id: session.clone() }
}

fn unsendable(what: &str) -> ClientError {
    ClientError::Internal(format!("no method takes this kind of {what}"))
}
