// Made from the gateway's table of methods by `cargo xtask schema`.

export type ApprovalRespondParams = { answers?: Record<string, Array<string>> | null; approval_id: string; choice?: "once" | "session" | "deny" | null; profile?: string | null; session_id: string; unattended?: boolean | null };
export type AttachmentReadParams = { digest: string; offset?: number | null; profile?: string | null; session_id: string };
export type AttachmentUploadParams = { data: string; digest: string; offset?: number | null; profile?: string | null; session_id: string; size: number };
export type AuthRenewParams = { profile?: string | null; token: string };
export type CommandListParams = { cwd?: string | null; profile?: string | null };
export type ExecutionChangesParams = { cursor: string; execution_ids: Array<string>; profile?: string | null; session_id: string };
export type ExecutionKillParams = { execution_id: string; profile?: string | null; session_id: string };
export type ExecutionListParams = { profile?: string | null; session_id: string };
export type ExecutionObserveParams = { items: Array<{ cursor?: string | null; execution_id: string; offset?: number | null; page_bytes?: number | null; source?: "output" | "screen" | "detection" | null }>; profile?: string | null; session_id: string };
export type ExecutionReadParams = { cursor?: string | null; execution_id: string; offset?: number | null; page_bytes?: number | null; profile?: string | null; session_id: string; source?: "output" | "screen" | "detection" | null };
export type GatewayInfoParams = { profile?: string | null };
export type McpListParams = { cwd?: string | null; profile?: string | null };
export type ModelListParams = { profile?: string | null };
export type PreviewRestartParams = { context?: string | null; cwd?: string | null; profile?: string | null; request_id?: string | null; session_id: string; url: string };
export type PromptBackgroundParams = { profile?: string | null; request_id?: string | null; session_id: string; text: string };
export type PromptBtwParams = { profile?: string | null; request_id?: string | null; session_id: string; text: string };
export type PromptCancelParams = { input_id: string; profile?: string | null; session_id: string };
export type PromptResolveParams = { action: "resend" | "dismiss"; input_id: string; profile?: string | null; session_id: string };
export type PromptRetryParams = { input_id: string; profile?: string | null; session_id: string };
export type PromptSubmitParams = { attachments?: Array<{ data?: string | null; digest?: string | null; media_type?: string | null; name?: string | null }> | null; fence?: number | null; input_id?: string | null; mode?: "steer" | "queue" | "interrupt" | null; profile?: string | null; schema?: unknown; session_id: string; text?: string | null };
export type SessionCompactParams = { profile?: string | null; session_id: string };
export type SessionContinueParams = { profile?: string | null; session_id: string; turn_id?: string | null };
export type SessionCreateParams = { client_tools?: Array<{ description?: string | null; name: string; parameters?: Record<string, unknown> | null }> | null; cwd?: string | null; history?: Array<{ role: "user" | "assistant"; text: string }> | null; instructions?: string | null; isolation?: "none" | "workspace" | "read-only" | null; metadata?: unknown; model?: string | null; owner?: string | null; params?: { effort?: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | null; max_output_tokens?: number | null; temperature?: number | null; top_p?: number | null } | null; profile?: string | null; project_context?: boolean | null; request_id?: string | null; source?: string | null; title?: string | null; toolsets?: Array<"terminal" | "files"> | null };
export type SessionDeleteParams = { profile?: string | null; session_id: string };
export type SessionDetachParams = { profile?: string | null; session_id: string };
/** The session must be idle, unless they are what it has. */
export type SessionEquipParams = { client_tools?: Array<{ description?: string | null; name: string; parameters?: Record<string, unknown> | null }> | null; mcp_servers?: Array<{ args?: Array<string>; command?: string | null; env?: Record<string, string>; headers?: Record<string, string>; name: string; url?: string | null }> | null; profile?: string | null; session_id: string };
/** With `profile`, the fork goes on under that one. */
export type SessionForkParams = { before_turn?: string | null; model?: string | null; profile?: string | null; request_id?: string | null; session_id: string };
export type SessionInterruptParams = { fence?: number | null; keep_queue?: boolean | null; profile?: string | null; session_id: string; turn_id?: string | null };
export type SessionListParams = { cwd?: string | null; limit?: number | null; needs_approval?: boolean | null; owner?: string | null; page?: string | null; profile?: string | null; search?: string | null; source?: string | null };
export type SessionMessagesParams = { limit?: number | null; page?: string | null; profile?: string | null; session_id: string };
export type SessionResumeParams = { cursor?: string | null; profile?: string | null; session_id: string; watch_only?: boolean | null };
export type SessionSnapshotParams = { profile?: string | null; session_id: string };
export type SessionTimelineParams = { profile?: string | null; session_id: string; turn_id: string };
export type SessionUpdateParams = { approve?: "ask" | "allow" | "deny" | "wait" | "auto" | null; default_model?: boolean | null; default_params?: boolean | null; isolation?: "none" | "workspace" | "read-only" | null; model?: string | null; params?: { effort?: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | null; max_output_tokens?: number | null; temperature?: number | null; top_p?: number | null } | null; profile?: string | null; session_id: string; title?: string | null };
export type ShellRunParams = { background?: boolean | null; command: string; profile?: string | null; pty?: boolean | null; request_id?: string | null; session_id: string };
export type TaskCancelParams = { profile?: string | null; session_id: string; task_id: string };
/** It has either `result` or `error`. */
export type ToolRespondParams = { call_key: string; error?: string | null; profile?: string | null; result?: unknown; session_id: string };
export type UsageGetParams = { from_ms?: number | null; owner?: string | null; profile?: string | null; to_ms?: number | null };
/** A right of a user's. */
export type AccessScope = "read" | "chat" | "approve" | "configure" | "shell" | "all";
/** What a running command seems to be doing. It is a guess from text, and never a proof. */
export type Activity = "busy" | "awaiting_input" | "unknown";
/** A slash command of the session's agent. To run it, send a message that begins `/NAME`. */
export type AgentCommand = { description: string; hint?: string | null; name: string };
/** Something that a provider may do only with a person's word, or a question that it asks. */
export type Approval = { approval_id: ApprovalId; automatic?: boolean; choices: Array<Choice>; cwd?: string | null; detail: string; expires_ms?: number | null; kind: ApprovalKind; questions?: Array<Question>; row_id?: RowId | null; sandboxed?: boolean; summary: string; task_id?: TaskId | null; tool?: string | null; waits?: boolean };
/** Names an approval or a question. */
export type ApprovalId = string;
/** What an approval is about. */
export type ApprovalKind = "command" | "file_change" | "tool" | "question";
/** How a host answers approvals. */
export type ApprovalPolicy = "ask" | "allow" | "deny" | "wait" | "auto";
/** An image, a PDF or a text file. */
export type Attachment = { digest: Digest; media_type: MediaType; name?: string | null; size: number };
export type AttachmentPage = { data: Data; media_type: MediaType; next_offset: number | null; size: number };
/** Names one tool call among all calls of all time. A call that is repeated keeps its key. */
export type CallKey = string;
/** What a provider can do. The default is nothing. */
export type Capabilities = { approvals: boolean; compact: boolean; echo: boolean; fork: boolean; history: boolean; stateless: boolean; steer: boolean };
/** The class of a rejection, for a client that decides what to do next. */
export type Category = "withdrawn" | "transport" | "start_failed" | "account" | "content" | "undelivered";
/** One short line that says why something failed, with secrets and quoted prompts removed. */
export type Cause = string;
/** What became of the watched commands since a change cursor. */
export type Changes = { cursor: string; missing_ids: Array<ExecutionId>; records: Array<Execution>; resync_required: boolean; sequence: number };
/** A yes or no. */
export type Choice = "once" | "session" | "deny";
export type CommandList = { commands: Array<AgentCommand> };
/** Some of a command's output, masked but with its escape sequences. */
export type CommandOutput = { execution_id: ExecutionId; offset: number; text: string };
export type CompactResult = { turn_id: TurnId };
/** How full a model's context is. */
export type ContextUse = { used_tokens: number; window_tokens: number };
/** An amount of money. */
export type Cost = { amount: number; currency: string };
/** An opaque place in a session's events, to resume from. */
export type Cursor = string;
/** Bytes in base64. */
export type Data = string;
/** Who settled an approval. */
export type Decider = "client" | "policy" | "closed";
/** The event that says that a subscription has ended without being asked to. */
export type Detached = { payload: Detachment; session_id: SessionId; type: "session.detached" };
export type Detachment = { detail: string; reason: string };
/** Names an attachment's bytes by their SHA-256, in hexadecimal. It is safe to use as a file name. */
export type Digest = string;
/** How hard a model reasons. No provider has every level. */
export type Effort = "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";
/** The stable word for a refused request. */
export type ErrorKind = "invalid_params" | "unknown_method" | "profile_mismatch" | "not_found" | "operation_conflict" | "stale_fence" | "session_busy" | "session_locked" | "queue_full" | "too_large" | "invalid_cursor" | "storage_unavailable" | "forbidden" | "rate_limited";
/** Something that happened in a session. It is stored before any client sees it. */
export type Event = ({ cursor?: Cursor | null; session_id: SessionId }) & ({ payload: Receipt; type: "input.queued" } | { payload: Receipt; type: "input.sent" } | { payload: Receipt; type: "input.accepted" } | { payload: Receipt; type: "input.rejected" } | { payload: Receipt; type: "input.unknown" } | { payload: { continues?: TurnId | null; turn_id: TurnId }; type: "turn.start" } | { payload: { text: string; turn_id: TurnId }; type: "turn.notice" } | { payload: { after: RowId | null; row: Row }; type: "row.put" } | { payload: { row_id: RowId; text: string }; type: "message.delta" } | { payload: { row_id: RowId; text: string }; type: "reasoning.delta" } | { payload: Approval; type: "approval.request" } | { payload: { answer: Settlement; approval_id: ApprovalId; automatic?: boolean; choices: Array<Choice>; cwd?: string | null; detail: string; expires_ms?: number | null; kind: ApprovalKind; questions?: Array<Question>; row_id?: RowId | null; sandboxed?: boolean; summary: string; task_id?: TaskId | null; tool?: string | null; waits?: boolean }; type: "approval.settled" } | { payload: RunningCommand; type: "execution.start" } | { payload: CommandOutput; type: "execution.output" } | { payload: { execution_id: ExecutionId; exit_code: number | null; status: string }; type: "execution.exit" } | { payload: Turn; type: "turn.complete" } | { payload: Task; type: "task.start" } | { payload: TaskResult; type: "background.complete" } | { payload: TaskResult; type: "btw.complete" } | { payload: TaskResult; type: "preview.restart.complete" } | { payload: SessionChanges; type: "session.updated" } | { payload: Record<string, unknown>; type: "session.deleted" } | { payload: { commands: Array<AgentCommand> }; type: "agent.commands" } | { payload: ToolRequest; type: "tool.request" } | { payload: { call_key: CallKey }; type: "tool.settled" });
/** What is known of one command. */
export type Execution = { activity: Activity; cwd: string; execution_id: ExecutionId; exit_code: number | null; incomplete: boolean; label: string; observed_at: number; retained_start: number; status: Status; total_bytes: number };
/** Names one run of a command, within its session. */
export type ExecutionId = string;
export type ExecutionList = { executions: Array<Execution> };
/** A refusal in words for a person. */
export type Explanation = { detail: string; hint: string | null; retry_after_ms?: number | null };
/** A failure that is safe to store, log and show. */
export type Failure = { cause?: Cause | null; failure_reason: FailureReason };
/** The stable word for a failure. */
export type FailureReason = "auth" | "billing_wall" | "rate_limited" | "overloaded" | "context_overflow" | "model_not_found" | "content_filter" | "bad_request" | "server_error" | "network" | "timeout" | "stream_cut" | "protocol" | "provider_exited" | "host_restarted" | "storage_unavailable" | "internal";
/** Why a request was refused. */
export type Fault = { code: number; data: Explanation; message: string };
/** The number of a session's ownership. It rises whenever another host takes the session. */
export type Fence = number;
export type GatewayInfo = { approve: ApprovalPolicy; base_url?: string | null; isolation: Isolation | null; model: string | null; on_restart: OnRestart | null; profile: string | null; profiles: Array<string>; provider: string; scopes: Array<AccessScope> | null; toolsets?: Array<Toolset> | null; user?: UserId | null; version: string };
/** Names a message for its whole life, and makes sending it idempotent. */
export type InputId = string;
export type InterruptResult = { outcome: StopOutcome };
/** What a model's commands can reach. The variants rise in strictness. */
export type Isolation = "none" | "workspace" | "read-only";
export type ItemError = { detail: string; hint: string | null };
export type ListedServer = { failure: Failure | null; name: string; tools: Array<string> };
export type ListedSession = { cwd: string; has_pending_approvals?: boolean; has_queued_work: boolean; matching_line?: string | null; metadata?: unknown; owner?: UserId | null; running?: boolean; session_id: SessionId; source: string; title: string | null; updated_ms: number };
export type McpServerList = { servers: Array<ListedServer> };
/** What kind of file an attachment is. */
export type MediaType = "image/png" | "image/jpeg" | "image/gif" | "image/webp" | "application/pdf" | "text/plain";
/** Some of a transcript's rows. */
export type MessagePage = { messages: Array<Row>; next_page: RowId | null };
/** How a message treats a running turn. */
export type Mode = "steer" | "queue" | "interrupt";
export type ModelList = { models: Array<string> };
/** Tokens that a provider counted. */
export type ModelUsage = { cached_input_tokens: number; input_tokens: number; model: string | null; output_tokens: number; owner: UserId | null; reasoning_tokens: number; uncounted_bytes: number };
export type Moment = { at_ms: number; event: Event };
/** An empty object. */
export type Nothing = Record<string, unknown>;
/** The answer to several items at once. */
export type Observation = { cursor: string; items: Array<ObservedItem>; sequence: number };
/** The answer to one item, with either its page or its own error. */
export type ObservedItem = ({ execution_id: ExecutionId; record: Execution | null; source: Source }) & ({ page: Page } | { error: { data: ItemError; message: ErrorKind } });
/** What becomes of the work that a host left unfinished. */
export type OnRestart = "reject" | "deliver" | "continue";
/** A piece of one text of a command. It begins and ends on a character boundary. */
export type Page = { gap: boolean; has_more: boolean; next_cursor: string; next_offset: number; resync_required: boolean; retained_start: number; source: Source; text: string };
/** How a model is to answer. Whatever is not set is left to the provider, and is not sent. */
export type Params = { effort?: Effort | null; max_output_tokens?: number | null; temperature?: Temperature | null; top_p?: TopP | null };
/** One thing that a provider wants to know. */
export type Question = { id: string; options: Array<string>; text: string };
/** Where a message stands. */
export type Receipt = ({ attachments?: Array<Attachment>; continues?: TurnId | null; dismissed?: boolean; input_id: InputId; mode: Mode; resent_as?: InputId | null; text: string }) & ({ state: "queued"; waiting_for: WaitingFor } | { state: "sent" } | { state: "accepted"; turn_id: TurnId } | { category: Category; cause?: Cause | null; failure_reason?: FailureReason; retry: Retry; state: "rejected" } | { cause?: Cause | null; failure_reason?: FailureReason; state: "unknown" });
export type Renewed = { expires_ms: number | null };
export type ResumeResult = { resumed: true } | ({ resumed: false } & Snapshot);
/** When sending the same text again, under a new id, can succeed. */
export type Retry = "now" | "later" | "after_change";
/** One item of the transcript. */
export type Row = { arguments?: Record<string, unknown>; attachments?: Array<Attachment>; call_id?: string | null; call_key?: CallKey | null; created_ms: number; diff?: string | null; execution_id?: ExecutionId | null; id: RowId; input_id?: InputId | null; kind: RowKind; name?: string; result?: string | null; status: RowStatus; text: string; turn_id: TurnId };
/** Names a transcript row. Rows are drawn in the order of their ids. */
export type RowId = string;
/** What a row shows. */
export type RowKind = "user" | "assistant" | "reasoning" | "tool" | "notice";
/** Whether a row is finished, and how. */
export type RowStatus = "streaming" | "complete" | "interrupted" | "error";
export type RunResult = { execution_id: ExecutionId };
/** A command that is running. Its output is in the execution history. */
export type RunningCommand = { background: boolean; command: string; cwd: string; execution_id: ExecutionId; row_id?: RowId | null; task_id?: TaskId | null };
/** New values for a session's settings. What is `None` stays as it is. */
export type SessionChanges = { approve?: ApprovalPolicy | null; default_model?: boolean; default_params?: boolean; isolation?: Isolation | null; model?: string | null; params?: Params | null; title?: string | null };
/** Names a session. It is safe to use as a file name. */
export type SessionId = string;
export type SessionPage = { next_page: string | null; sessions: Array<ListedSession> };
/** The answer that won. */
export type Settlement = ({ by: Decider; user?: UserId | null }) & ({ choice: Choice } | { answers: Record<string, Array<string>> });
/** A session at one moment. With the events after its cursor, it equals any later snapshot. */
export type Snapshot = { agent_commands?: Array<AgentCommand>; approvals: Array<Approval>; approve?: ApprovalPolicy | null; capabilities: Capabilities; cursor: Cursor; cwd: string; damage?: Array<string>; endpoint: string | null; executions: Array<RunningCommand>; fence: Fence; forked_from?: SessionId | null; isolation?: Isolation | null; last_failure: Failure | null; live_turn_id: TurnId | null; messages: Array<Row>; metadata?: unknown; model: string | null; next_page: RowId | null; owner?: UserId | null; params?: Params; profile: string | null; provider: string; running: boolean; session_id: SessionId; source: string; submissions: Array<Receipt>; tasks: Array<Task>; title: string | null; tool_requests?: Array<ToolRequest>; turns: Array<Turn> };
/** One of the texts of a command. */
export type Source = "output" | "screen" | "detection";
export type StartedTask = { task_id: TaskId };
/** Whether a command has ended. */
export type Status = "running" | "exited" | "unknown";
/** How a Stop ended. */
export type StopOutcome = "idle" | "ended" | "killed" | "kill_unconfirmed";
/** A side agent's work, and its outcome. */
export type Task = { cause?: Cause | null; failure_reason?: FailureReason; kind: TaskKind; prompt: string; status: TurnStatus; task_id: TaskId; text: string };
/** Names a side agent's task, within its session. */
export type TaskId = string;
/** The kind of a side agent. */
export type TaskKind = "background" | "btw" | "preview";
/** How a task ended. */
export type TaskResult = { cause?: Cause | null; failure_reason?: FailureReason; question?: string | null; status?: TurnStatus | null; task_id: TaskId; text: string };
/** A number from 0 to 2. */
export type Temperature = number;
export type Timeline = { moments: Array<Moment> };
/** What came of such a call. */
export type ToolAnswer = { result: string } | { error: string };
/** A call that waits for a client to run it, and to give its result. */
export type ToolRequest = { arguments: Record<string, unknown>; call_key: CallKey; expires_ms?: number | null; name: string; row_id: RowId };
/** A group of built-in tools that a model may be given. */
export type Toolset = "terminal" | "files";
/** A number from 0 to 1. */
export type TopP = number;
/** A turn and its outcome. */
export type Turn = { cause?: Cause | null; context?: ContextUse | null; continues?: TurnId | null; cost?: Cost | null; ended_ms?: number | null; failure_reason?: FailureReason; json?: string | null; started_ms?: number | null; status: TurnStatus; truncated?: boolean; turn_id: TurnId; usage?: Usage | null };
/** Names a turn. It spells the id of the message that opened the turn, where there is one. */
export type TurnId = string;
/** Whether a turn has ended, and how. */
export type TurnStatus = "running" | "complete" | "interrupted" | "error";
export type UploadResult = { attachment: Attachment | null };
/** Tokens that a provider counted. */
export type Usage = { cached_input_tokens: number; input_tokens: number; output_tokens: number; reasoning_tokens: number };
export type UsageReport = { usage: Array<ModelUsage> };
/** Names one of a gateway's users, as the `sub` of their token does. */
export type UserId = string;
/** What a queued message waits for. */
export type WaitingFor = "provider" | "turn_open" | "next_request" | "turn_end" | "compaction" | "stop";

export interface Methods {
  "approval.respond": { params: ApprovalRespondParams; result: Settlement };
  "attachment.read": { params: AttachmentReadParams; result: AttachmentPage };
  "attachment.upload": { params: AttachmentUploadParams; result: UploadResult };
  "auth.renew": { params: AuthRenewParams; result: Renewed };
  "command.list": { params: CommandListParams; result: CommandList };
  "execution.changes": { params: ExecutionChangesParams; result: Changes };
  "execution.kill": { params: ExecutionKillParams; result: Nothing };
  "execution.list": { params: ExecutionListParams; result: ExecutionList };
  "execution.observe": { params: ExecutionObserveParams; result: Observation };
  "execution.read": { params: ExecutionReadParams; result: Page };
  "gateway.info": { params: GatewayInfoParams; result: GatewayInfo };
  "mcp.list": { params: McpListParams; result: McpServerList };
  "model.list": { params: ModelListParams; result: ModelList };
  "preview.restart": { params: PreviewRestartParams; result: StartedTask };
  "prompt.background": { params: PromptBackgroundParams; result: StartedTask };
  "prompt.btw": { params: PromptBtwParams; result: StartedTask };
  "prompt.cancel": { params: PromptCancelParams; result: Receipt };
  "prompt.resolve": { params: PromptResolveParams; result: Receipt };
  "prompt.retry": { params: PromptRetryParams; result: Receipt };
  "prompt.submit": { params: PromptSubmitParams; result: Receipt };
  "session.compact": { params: SessionCompactParams; result: CompactResult };
  "session.continue": { params: SessionContinueParams; result: Receipt };
  "session.create": { params: SessionCreateParams; result: Snapshot };
  "session.delete": { params: SessionDeleteParams; result: Nothing };
  "session.detach": { params: SessionDetachParams; result: Nothing };
  "session.equip": { params: SessionEquipParams; result: Nothing };
  "session.fork": { params: SessionForkParams; result: Snapshot };
  "session.interrupt": { params: SessionInterruptParams; result: InterruptResult };
  "session.list": { params: SessionListParams; result: SessionPage };
  "session.messages": { params: SessionMessagesParams; result: MessagePage };
  "session.resume": { params: SessionResumeParams; result: ResumeResult };
  "session.snapshot": { params: SessionSnapshotParams; result: Snapshot };
  "session.timeline": { params: SessionTimelineParams; result: Timeline };
  "session.update": { params: SessionUpdateParams; result: Nothing };
  "shell.run": { params: ShellRunParams; result: RunResult };
  "task.cancel": { params: TaskCancelParams; result: Nothing };
  "tool.respond": { params: ToolRespondParams; result: ToolAnswer };
  "usage.get": { params: UsageGetParams; result: UsageReport };
}
