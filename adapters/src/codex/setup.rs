//! Everything before the first message: the handshake, the thread, its history, the model list.

use std::collections::BTreeMap;
use std::time::Duration;

use camino::Utf8Path;
use serde_json::{Value, json};
use turnkeep_ports::mcp::{McpServer, McpTransport};
use turnkeep_ports::provider::{Isolation, Setup};
use turnkeep_ports::{FailureReason, InputId, ProviderError};

use super::errors::{self, NAME};
use super::items::echoed_id;
use super::options::{Options, Sandbox};
use super::thread::{Purpose, Thread};
use super::warnings::{self, Warnings};
use crate::shared::rpc::{CallError, Incoming, Peer, close, list};

/// The waits before a request is repeated. Together they outlast a Codex whose host was killed.
const RETRY_WAITS_MS: [u64; 6] = [50, 100, 200, 400, 800, 1600];

/// An unknown message is near the end, and one that never arrived must not cost a whole history.
const HISTORY_PAGES: usize = 20;
const TURNS_PER_PAGE: usize = 10;
const MODEL_PAGES: usize = 100;

pub(super) struct Handshake {
    peer: Peer<Purpose>,
    /// The latest token totals, which a resume announces.
    usage: Option<Value>,
    warnings: Warnings,
}

/// An answer, or Codex's refusal. The error around it means that Codex is of no more use.
type Answer = Result<Value, CallError>;

impl Handshake {
    pub async fn begin(options: &Options, cwd: &Utf8Path) -> Result<Self, ProviderError> {
        let peer = Peer::new(options.launcher.launch(cwd).await?, options.request_timeout);
        let mut handshake = Self { peer, usage: None, warnings: Warnings::default() };
        let client = json!({"name": "turnkeep", "version": env!("CARGO_PKG_VERSION")});
        // Ending leftover commands is experimental, and so is paged history in older versions.
        let hello = json!({"clientInfo": client, "capabilities": {"experimentalApi": true}});
        handshake.require("initialize", hello).await?;
        handshake.peer.notify("initialized", None);
        // Without this, a missing sign-in shows only after a turn's whole round of retries.
        let account = handshake.ask("account/read", json!({})).await?.unwrap_or_default();
        if account["requiresOpenaiAuth"] == true && account["account"].is_null() {
            return Err(ProviderError::new(FailureReason::Auth, "Codex is not signed in"));
        }
        Ok(handshake)
    }

    /// Resumes the session's thread, or starts one, and gives its id.
    pub async fn open_thread(
        &mut self,
        options: &Options,
        setup: &Setup,
    ) -> Result<String, ProviderError> {
        if let Some(thread) = &setup.thread {
            // A bare resume falls back to a read-only sandbox, so the settings go again.
            let mut params = settings(options, setup);
            (params["threadId"], params["excludeTurns"]) = (json!(thread), json!(true));
            match self.ask("thread/resume", params).await? {
                Ok(_) => return Ok(thread.clone()),
                // Codex saves a thread only with its first turn.
                Err(error) if errors::is_missing_thread(&error) && !setup.has_history => {}
                // A new thread would answer as if it remembered, and cut the tie to the old one.
                Err(error) if errors::is_missing_thread(&error) => {
                    let message = format!(
                        "Codex no longer has this session's thread {thread}; \
                         restore the CODEX_HOME that had it, or begin a new session"
                    );
                    return Err(ProviderError::new(FailureReason::BadRequest, message));
                }
                Err(error) => return Err(errors::of_call("thread/resume", &error)),
            }
        }
        let started = self.require("thread/start", settings(options, setup)).await?;
        let thread = started["thread"]["id"].as_str().map(str::to_owned);
        thread.ok_or_else(|| ProviderError::new(FailureReason::Protocol, "Codex named no thread"))
    }

    /// A copy of the thread that `setup` names. Any refusal only means that there is none.
    pub async fn fork_thread(
        &mut self,
        options: &Options,
        setup: &Setup,
    ) -> Result<Option<String>, ProviderError> {
        let Some(thread) = &setup.fork_of else { return Ok(None) };
        let mut params = settings(options, setup);
        (params["threadId"], params["excludeTurns"]) = (json!(thread), json!(true));
        if let Some(message) = &setup.fork_through {
            let found = self.find_in_history(thread, std::slice::from_ref(message)).await?;
            let Some((_, turn)) = found.into_iter().next() else { return Ok(None) };
            params["lastTurnId"] = turn;
        }
        let forked = self.ask("thread/fork", params).await?.unwrap_or_default();
        Ok(forked["thread"]["id"].as_str().map(str::to_owned))
    }

    /// Those of `wanted` that the thread has, each with its turn's id. A history that cannot be
    /// read just proves nothing.
    pub async fn find_in_history(
        &mut self,
        thread: &str,
        wanted: &[InputId],
    ) -> Result<Vec<(InputId, Value)>, ProviderError> {
        let mut found = BTreeMap::new();
        let mut params = json!({"threadId": thread, "limit": TURNS_PER_PAGE, "itemsView": "full"});
        for _ in 0..HISTORY_PAGES {
            if wanted.iter().all(|id| found.contains_key(id)) {
                break;
            }
            let (turns, next) = match self.ask("thread/turns/list", params.clone()).await? {
                Ok(page) => (page["data"].clone(), page["nextCursor"].clone()),
                Err(_) => {
                    let whole = json!({"threadId": thread, "includeTurns": true});
                    let read = self.ask("thread/read", whole).await?.unwrap_or_default();
                    (read["thread"]["turns"].clone(), Value::Null)
                }
            };
            for turn in list(&turns) {
                let messages = list(&turn["items"]).filter_map(echoed_id);
                found.extend(messages.map(|id| (id, turn["id"].clone())));
            }
            if next.is_null() {
                break;
            }
            params["cursor"] = next;
        }
        Ok(wanted.iter().filter_map(|id| found.remove_entry(id)).collect())
    }

    pub async fn models(&mut self) -> Result<Vec<String>, ProviderError> {
        let (mut models, mut params) = (Vec::new(), json!({}));
        for _ in 0..MODEL_PAGES {
            let page = self.require("model/list", params).await?;
            let names =
                list(&page["data"]).filter_map(|m| m["model"].as_str().or(m["id"].as_str()));
            models.extend(names.map(str::to_owned));
            if page["nextCursor"].is_null() {
                break;
            }
            params = json!({"cursor": page["nextCursor"]});
        }
        Ok(models)
    }

    pub fn into_thread(self, id: String) -> Thread {
        Thread::new(self.peer, id, self.usage.as_ref(), self.warnings)
    }

    pub async fn end(mut self) {
        self.peer.hang_up();
        // One that survives still holds its thread, if it has one, which a resume finds out.
        let _ = close(&*self.peer.process).await;
    }

    async fn require(&mut self, method: &str, params: Value) -> Result<Value, ProviderError> {
        self.ask(method, params).await?.map_err(|error| errors::of_call(method, &error))
    }

    async fn ask(&mut self, method: &str, params: Value) -> Result<Answer, ProviderError> {
        let mut waits = RETRY_WAITS_MS.into_iter();
        loop {
            self.peer.call(Purpose::Setup, method, params.clone());
            match (self.answer().await?, waits.next()) {
                (Err(error @ CallError::Unanswered(_)), _) => {
                    return Err(errors::of_call(method, &error));
                }
                (Err(error), Some(wait))
                    if errors::is_overload(&error) || errors::has_other_writer(&error) =>
                {
                    tokio::time::sleep(Duration::from_millis(wait)).await;
                }
                (answer, _) => return Ok(answer),
            }
        }
    }

    async fn answer(&mut self) -> Result<Answer, ProviderError> {
        loop {
            match self.peer.next().await {
                Ok(Incoming::Answer(_, answer)) => return Ok(answer),
                Ok(Incoming::Request { id, .. }) => self.peer.refuse(&id),
                Ok(Incoming::Notification { method, params }) => match method.as_str() {
                    "thread/tokenUsage/updated" => self.usage = Some(params),
                    warnings::METHOD => self.warnings.add(&params),
                    _ => {}
                },
                Err(gone) => return Err(self.peer.part(NAME, gone).await),
            }
        }
    }
}

fn settings(options: &Options, setup: &Setup) -> Value {
    let sandbox = match options.sandbox {
        _ if setup.read_only || setup.isolation == Isolation::ReadOnly => "read-only",
        Sandbox::DangerFullAccess if setup.isolation != Isolation::None => "workspace-write",
        Sandbox::ReadOnly => "read-only",
        Sandbox::WorkspaceWrite => "workspace-write",
        Sandbox::DangerFullAccess => "danger-full-access",
    };
    // Codex always asks, and the host's policy answers, so that every approval is stored.
    let mut settings =
        json!({"cwd": setup.cwd, "sandbox": sandbox, "approvalPolicy": "on-request"});
    // Otherwise Codex may have a model of its own answer, and never ask the host.
    settings["approvalsReviewer"] = json!("user");
    if setup.ephemeral {
        settings["ephemeral"] = json!(true);
    }
    for (name, value) in [("model", &setup.model), ("developerInstructions", &setup.instructions)] {
        if let Some(value) = value {
            settings[name] = json!(value);
        }
    }
    // An `exclude` list would replace the user's own, where single `set` keys merge with it.
    for name in &options.hidden_variables {
        settings["config"][format!("shell_environment_policy.set.{name}")] = json!("");
    }
    for server in &setup.mcp_servers {
        settings["config"][format!("mcp_servers.{}", server.name)] = mcp_settings(server);
    }
    settings
}

fn mcp_settings(server: &McpServer) -> Value {
    let mut settings = match &server.transport {
        McpTransport::Stdio { command, args, env } => {
            json!({"command": command, "args": args, "env": env})
        }
        McpTransport::Http { url, headers } => json!({"url": url, "http_headers": headers}),
    };
    if let (Some(cwd), McpTransport::Stdio { .. }) = (&server.cwd, &server.transport) {
        settings["cwd"] = json!(cwd);
    }
    settings["disabled_tools"] = json!(server.exclude);
    settings["tool_timeout_sec"] = json!(server.timeout.as_secs());
    // Otherwise Codex goes by the server's own hints.
    settings["default_tools_approval_mode"] = json!("prompt");
    for tool in &server.allow {
        settings["tools"][tool] = json!({"approval_mode": "approve"});
    }
    settings
}
