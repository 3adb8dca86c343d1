//! Everything before the first message: the handshake, and a new or a loaded session.

use std::time::Duration;

use camino::Utf8Path;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use turnkeep_ports::provider::Setup;
use turnkeep_ports::{FailureReason, ProviderError};

use super::AcpProvider;
use super::errors::{self, NAME};
use super::models::Models;
use super::session::{Purpose, Session};
use crate::rpc::{CallError, Incoming, Peer, close, list, text};

const VERSION: u64 = 1;

/// Some agents answer a load first and replay afterwards. Only silence marks that replay's end.
const REPLAY_SILENCE: Duration = Duration::from_millis(250);

/// The ids that agents give to a mode in which they change nothing, strictest first.
const READ_ONLY_MODES: [&str; 3] = ["read-only", "chat", "plan"];

pub(super) struct Handshake {
    peer: Peer<Purpose>,
    patience: Duration,
    capabilities: Value,
}

/// An answer, or the agent's refusal. The error around it means that the agent is of no more use.
type Answer = Result<Value, CallError>;

impl Handshake {
    pub async fn begin(provider: &AcpProvider, cwd: &Utf8Path) -> Result<Self, ProviderError> {
        let patience = provider.request_timeout;
        let peer = Peer::new(provider.launcher.launch(cwd).await?, patience).skipping_chatter();
        let mut handshake = Self { peer, patience, capabilities: Value::Null };
        let hello = json!({
            "protocolVersion": VERSION,
            "clientInfo": {"name": "turnkeep", "version": env!("CARGO_PKG_VERSION")},
            "clientCapabilities": {
                "fs": {"readTextFile": false, "writeTextFile": false},
                "terminal": false,
            },
        });
        let agent = handshake.require("initialize", hello).await?;
        let spoken = match agent["protocolVersion"].as_u64() {
            Some(VERSION) => {
                return Ok(Self { capabilities: agent["agentCapabilities"].clone(), ..handshake });
            }
            Some(other) => format!("speaks version {other}"),
            None => "named no version".to_owned(),
        };
        let message = format!("{NAME} {spoken} of ACP, and turnkeep speaks version {VERSION}");
        Err(ProviderError::new(FailureReason::Protocol, message))
    }

    pub async fn open(mut self, setup: &Setup) -> Result<Session, ProviderError> {
        let mut params = json!({"cwd": setup.cwd, "mcpServers": []});
        let mut instructions = setup.instructions.clone();
        if let Some(text) = instructions.take_if(|_| self.offers("systemPrompt")) {
            let content = json!([{"type": "text", "text": text}]);
            params["systemPrompt"] = json!({"mode": "append", "content": content});
        }
        // A session without a message has nothing to lose, and many agents never saved it.
        let (id, opened) = match setup.thread.as_ref().filter(|_| setup.has_history) {
            Some(id) => {
                instructions = None;
                (id.clone(), self.load(id, params).await?)
            }
            None => {
                let opened = self.require("session/new", params).await?;
                let nameless = || {
                    ProviderError::new(FailureReason::Protocol, format!("{NAME} named no session"))
                };
                (opened["sessionId"].as_str().ok_or_else(nameless)?.to_owned(), opened)
            }
        };
        if setup.read_only {
            self.forbid_changes(&id, &opened).await?;
        }
        Ok(Session::new(self.peer, id, Models::offered_in(&opened), instructions, setup))
    }

    /// An agent lists its models only for a session, so this makes an empty one.
    pub async fn list_models(mut self, cwd: &Utf8Path) -> Result<Vec<String>, ProviderError> {
        let opened = self.require("session/new", json!({"cwd": cwd, "mcpServers": []})).await;
        self.peer.hang_up();
        // One that survives holds no conversation.
        let _ = close(&*self.peer.process).await;
        Ok(Models::offered_in(&opened?).names)
    }

    /// Never falls back to a new session, which would answer as if it remembered.
    async fn load(&mut self, id: &str, mut params: Value) -> Result<Value, ProviderError> {
        params["sessionId"] = json!(id);
        let replays = !self.offers("resume");
        if replays && self.capabilities["loadSession"] != true {
            let message = format!(
                "{NAME} cannot load a session, so this conversation ended with its process; \
                 begin a new session"
            );
            return Err(ProviderError::new(FailureReason::BadRequest, message));
        }
        let method = if replays { "session/load" } else { "session/resume" };
        let loaded = self.ask(method, params).await?;
        let loaded = loaded.map_err(|error| errors::of_load(method, &error))?;
        if replays {
            self.outwait_replay().await?;
        }
        Ok(loaded)
    }

    async fn outwait_replay(&mut self) -> Result<(), ProviderError> {
        let (limit, mut quiet_at) =
            (Instant::now() + self.patience, Instant::now() + REPLAY_SILENCE);
        while let Ok(incoming) = timeout_at(quiet_at, self.next()).await {
            if !matches!(incoming?, Incoming::Notification { params, .. } if is_history(&params)) {
                continue;
            }
            if Instant::now() > limit {
                let message = format!("{NAME} did not finish replaying the session");
                return Err(ProviderError::new(FailureReason::Timeout, message));
            }
            quiet_at = Instant::now() + REPLAY_SILENCE;
        }
        Ok(())
    }

    async fn forbid_changes(&mut self, id: &str, opened: &Value) -> Result<(), ProviderError> {
        let is_offered =
            |mode: &&str| list(&opened["modes"]["availableModes"]).any(|m| m["id"] == *mode);
        if let Some(mode) = READ_ONLY_MODES.into_iter().find(is_offered) {
            self.require("session/set_mode", json!({"sessionId": id, "modeId": mode})).await?;
        }
        Ok(())
    }

    fn offers(&self, capability: &str) -> bool {
        self.capabilities["sessionCapabilities"][capability].is_object()
    }

    async fn require(&mut self, method: &str, params: Value) -> Result<Value, ProviderError> {
        self.ask(method, params).await?.map_err(|error| errors::of_call(method, &error))
    }

    async fn ask(&mut self, method: &str, params: Value) -> Result<Answer, ProviderError> {
        self.peer.call(Purpose::Setup, method, params);
        loop {
            if let Incoming::Answer(_, answer) = self.next().await? {
                return Ok(answer);
            }
        }
    }

    /// What the agent says next. A request is refused, as there is no turn for it to belong to.
    async fn next(&mut self) -> Result<Incoming<Purpose>, ProviderError> {
        let incoming = match self.peer.next().await {
            Ok(incoming) => incoming,
            Err(gone) => return Err(self.peer.part(NAME, gone).await),
        };
        if let Incoming::Request { id, .. } = &incoming {
            self.peer.refuse(id);
        }
        Ok(incoming)
    }
}

fn is_history(params: &Value) -> bool {
    let kind = text(&params["update"]["sessionUpdate"]);
    kind.ends_with("_chunk") || kind.starts_with("tool_call") || kind == "plan"
}
