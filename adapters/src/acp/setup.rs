//! Everything before the first message: the handshake, and a new or a loaded session.

use std::time::Duration;

use camino::Utf8Path;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use turnkeep_ports::process::Launcher;
use turnkeep_ports::provider::Setup;
use turnkeep_ports::{FailureReason, ProviderError};

use super::errors::{self, NAME};
use super::instructions::Instructions;
use super::models::Models;
use super::options::read_only_mode;
use super::session::{Purpose, Session};
use crate::shared::rpc::{CallError, Incoming, Peer, close, text};

const VERSION: u64 = 1;

/// Some agents answer a load first and replay afterwards. Only silence marks that replay's end.
const REPLAY_SILENCE: Duration = Duration::from_millis(250);

pub(super) struct Handshake {
    peer: Peer<Purpose>,
    patience: Duration,
    capabilities: Value,
    instructions: Instructions,
}

/// An answer, or the agent's refusal. The error around it means that the agent is of no more use.
type Answer = Result<Value, CallError>;

impl Handshake {
    pub async fn begin(
        launcher: &dyn Launcher,
        patience: Duration,
        cwd: &Utf8Path,
    ) -> Result<Self, ProviderError> {
        let peer = Peer::new(launcher.launch(cwd).await?, patience).skipping_chatter();
        let instructions = Instructions::default();
        let mut handshake = Self { peer, patience, capabilities: Value::Null, instructions };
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
        let mut instructions = setup.instructions.clone().filter(|text| !text.trim().is_empty());
        if let Some(text) = instructions.take_if(|_| self.offers("systemPrompt")) {
            let content = json!([{"type": "text", "text": text}]);
            params["systemPrompt"] = json!({"mode": "append", "content": content});
        }
        self.instructions = Instructions::new(instructions);
        // A session without a message has nothing to lose, and many agents never saved it.
        let (id, opened) = match setup.thread.as_ref().filter(|_| setup.has_history) {
            Some(id) => (id.clone(), self.load(id, params).await?),
            None => {
                let opened = self.require("session/new", params).await?;
                let nameless = || {
                    ProviderError::new(FailureReason::Protocol, format!("{NAME} named no session"))
                };
                (opened["sessionId"].as_str().ok_or_else(nameless)?.to_owned(), opened)
            }
        };
        if setup.read_only
            && let Some((method, params)) = read_only_mode(&id, &opened)
        {
            self.require(method, params).await?;
        }
        Ok(Session::new(self.peer, id, Models::offered_in(&opened), self.instructions, setup))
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
        let can_replay = self.capabilities["loadSession"] == true;
        // Only a replay shows whether the session has its instructions.
        let replays = !self.offers("resume") || (can_replay && self.instructions.due().is_some());
        if replays && !can_replay {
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
        match &incoming {
            Incoming::Request { id, .. } => self.peer.refuse(id),
            Incoming::Notification { params, .. } => {
                self.instructions.look_in_replay(&params["update"]);
            }
            Incoming::Answer(..) => {}
        }
        Ok(incoming)
    }
}

fn is_history(params: &Value) -> bool {
    let kind = text(&params["update"]["sessionUpdate"]);
    kind.ends_with("_chunk") || kind.starts_with("tool_call") || kind == "plan"
}
