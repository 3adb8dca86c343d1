//! Everything before the first message: the handshake, and a new or a loaded session.

use std::time::Duration;

use camino::Utf8Path;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use turnkeep_ports::process::Launcher;
use turnkeep_ports::provider::{AgentCommand, ApprovalPolicy, Report, Setup};
use turnkeep_ports::{FailureReason, MediaType, ProviderError};

use super::agents::Agent;
use super::errors::{self, NAME};
use super::instructions::Instructions;
use super::models::Models;
use super::modes::Modes;
use super::news::News;
use super::recap::{Recap, Replay};
use super::session::{Opened, Purpose, Session};
use super::sign_in::SignIn;
use super::{files, mcp};
use crate::shared::rpc::{CallError, Incoming, Peer, close, text};

const VERSION: u64 = 1;

/// Some agents answer a load first and replay afterwards. Only silence marks that replay's end.
const REPLAY_SILENCE: Duration = Duration::from_millis(250);

/// How long a session that is opened only to look at it waits for what an agent sends unasked.
const NEWS_WAIT: Duration = Duration::from_secs(6);

/// What the user has chosen, of the things that an agent offers.
#[derive(Clone, Default)]
pub(super) struct Preferences {
    pub mode: Option<String>,
    pub auth_method: Option<String>,
}

pub(super) struct Handshake {
    peer: Peer<Purpose>,
    patience: Duration,
    agent: &'static Agent,
    capabilities: Value,
    named_mode: Option<String>,
    sign_in: SignIn,
    instructions: Instructions,
    /// Kept only while there is something to look for in it.
    replay: Option<Replay>,
    news: News,
}

/// An answer, or the agent's refusal. The error around it means that the agent is of no more use.
type Answer = Result<Value, CallError>;

impl Handshake {
    pub async fn begin(
        launcher: &dyn Launcher,
        patience: Duration,
        preferences: &Preferences,
        cwd: &Utf8Path,
    ) -> Result<Self, ProviderError> {
        let mut handshake = Self {
            peer: Peer::new(launcher.launch(cwd).await?, patience).skipping_chatter(),
            patience,
            agent: Agent::of(&Value::Null),
            capabilities: Value::Null,
            named_mode: preferences.mode.clone(),
            sign_in: SignIn::new(&Value::Null, None),
            instructions: Instructions::default(),
            replay: None,
            news: News::default(),
        };
        let hello = json!({
            "protocolVersion": VERSION,
            "clientInfo": {"name": "turnkeep", "version": env!("CARGO_PKG_VERSION")},
            "clientCapabilities": {
                "fs": {"readTextFile": false, "writeTextFile": false},
                "terminal": false,
                "session": {"notices": {}},
                "_meta": {"terminal_output_delta": true},
            },
        });
        let hello = handshake.require("initialize", hello).await?;
        let spoken = match hello["protocolVersion"].as_u64() {
            Some(VERSION) => {
                return Ok(Self {
                    agent: Agent::of(&hello),
                    capabilities: hello["agentCapabilities"].clone(),
                    sign_in: SignIn::new(&hello, preferences.auth_method.clone()),
                    ..handshake
                });
            }
            Some(other) => format!("speaks version {other}"),
            None => "named no version".to_owned(),
        };
        let message = format!("{NAME} {spoken} of ACP, and turnkeep speaks version {VERSION}");
        Err(ProviderError::new(FailureReason::Protocol, message))
    }

    pub async fn open(mut self, setup: &Setup) -> Result<Session, ProviderError> {
        let mut params = session_in(&setup.cwd);
        let (servers, left_out) = mcp::passed_on(&setup.mcp_servers, &self.capabilities);
        params["mcpServers"] = servers;
        self.news.notices.extend(left_out.into_iter().map(Report::Remark));
        let mut instructions = setup.instructions.clone().filter(|text| !text.trim().is_empty());
        if let Some(text) = instructions.take_if(|_| self.offers("systemPrompt")) {
            let content = json!([{"type": "text", "text": text}]);
            params["systemPrompt"] = json!({"mode": "append", "content": content});
        }
        if let Some(flag) = self.agent.no_tools_flag.filter(|_| setup.read_only) {
            params["_meta"] = json!({flag: true});
        }
        self.instructions = Instructions::new(instructions);
        let (id, opened, recap) = self.load_or_create(setup, params).await?;
        let models = self.models_in(&opened)?;
        let modes = self.enter_mode(&id, &opened, setup).await?;
        let media_types = self.media_types();
        let Self { peer, agent, instructions, news, .. } = self;
        Ok(Session::new(
            peer,
            Opened { id, agent, models, modes, instructions, recap, news, media_types },
            setup,
        ))
    }

    /// An agent lists its models only for a session, so this makes an empty one. It also fails for
    /// whatever is sure to fail a first message.
    pub async fn list_models(mut self, cwd: &Utf8Path) -> Result<Vec<String>, ProviderError> {
        let tells_sign_in = self.capabilities["_meta"]["authStatus"].is_object();
        let opened = self.look(cwd, |news| !tells_sign_in || news.is_signed_in.is_some()).await?;
        if self.news.is_signed_in == Some(false) {
            return Err(errors::signed_out("it says that it is not signed in"));
        }
        if let Some(mode) = &self.named_mode {
            Modes::offered_in(&opened, self.agent).request("", mode)?;
        }
        Ok(self.models_in(&opened)?.names)
    }

    pub async fn list_commands(
        mut self,
        cwd: &Utf8Path,
    ) -> Result<Vec<AgentCommand>, ProviderError> {
        let opened = self.look(cwd, News::has_commands).await?;
        Ok(self.news.commands(&Modes::offered_in(&opened, self.agent)))
    }

    /// Opens an empty session, listens until `is_enough` or for a short while, and ends the agent.
    async fn look(
        &mut self,
        cwd: &Utf8Path,
        is_enough: impl Fn(&News) -> bool,
    ) -> Result<Value, ProviderError> {
        let created = self.create(session_in(cwd)).await;
        let limit = Instant::now() + NEWS_WAIT.min(self.patience);
        while created.is_ok()
            && !is_enough(&self.news)
            && Instant::now() < limit
            && let Ok(Ok(_)) = timeout_at(limit, self.next()).await
        {}
        self.end().await;
        Ok(created?.1)
    }

    pub async fn end(&mut self) {
        self.peer.hang_up();
        // One that survives holds no conversation.
        let _ = close(&*self.peer.process).await;
    }

    pub fn media_types(&self) -> Vec<MediaType> {
        files::media_types(&self.capabilities)
    }

    /// The session's id, the answer that opened it, and what it lacks of the conversation.
    async fn load_or_create(
        &mut self,
        setup: &Setup,
        params: Value,
    ) -> Result<(String, Value, Recap), ProviderError> {
        let mut recap = Recap::default();
        // A session without a message has nothing to lose, and many agents never saved it.
        if let Some(id) = setup.thread.as_ref().filter(|_| setup.has_history) {
            self.replay = (!setup.past.unfinished.is_empty()).then(Replay::default);
            let loaded = self.load(id, params.clone()).await;
            let replay = self.replay.take().unwrap_or_default();
            match (loaded, &setup.past.unsaved) {
                (Ok(opened), _) => {
                    let lost = setup.past.unfinished.iter().filter(|turn| replay.lacks(turn));
                    lost.for_each(|turn| recap.add(turn));
                    self.news.notices.extend(recap.due().map(|_| Recap::remark_on_turn()));
                    return Ok((id.clone(), opened, recap));
                }
                (Err(error), Some(transcript)) if error.reason() == FailureReason::BadRequest => {
                    recap = Recap::of_all(transcript);
                    self.news.notices.extend(recap.due().map(|_| Recap::remark_on_session()));
                }
                // A new session would answer as if it remembered all that the old one knew.
                (Err(error), _) => return Err(error),
            }
        }
        let (id, opened) = self.create(params).await?;
        Ok((id, opened, recap))
    }

    async fn create(&mut self, params: Value) -> Result<(String, Value), ProviderError> {
        let opened = self.ask_signed_in("session/new", params).await?;
        let opened = opened.map_err(|error| errors::of_call("session/new", &error))?;
        let nameless =
            || ProviderError::new(FailureReason::Protocol, format!("{NAME} named no session"));
        Ok((opened["sessionId"].as_str().ok_or_else(nameless)?.to_owned(), opened))
    }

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
        let earlier_notices = self.news.notices.len();
        let loaded = self.ask_signed_in(method, params).await?;
        let loaded = loaded.map_err(|error| errors::of_load(method, &error))?;
        if replays {
            self.outwait_replay().await?;
            // They may be history, like the rest of the replay.
            self.news.notices.truncate(earlier_notices);
        }
        Ok(loaded)
    }

    fn models_in(&self, opened: &Value) -> Result<Models, ProviderError> {
        let models = Models::offered_in(opened);
        if self.agent.needs_models && models.names.is_empty() {
            return Err(errors::signed_out("it offers no model"));
        }
        Ok(models)
    }

    async fn enter_mode(
        &mut self,
        session: &str,
        opened: &Value,
        setup: &Setup,
    ) -> Result<Modes, ProviderError> {
        let mut modes = Modes::offered_in(opened, self.agent);
        let first = modes.first(setup, self.named_mode.as_deref())?;
        if let Some(mode) = first.as_ref().filter(|mode| !modes.is_in(mode)) {
            let (method, params) = modes.request(session, mode)?;
            let answer = self.require(method, params).await?;
            modes.confirm(mode, &answer)?;
        }
        if first.is_some() && setup.approvals == ApprovalPolicy::Deny {
            modes.pin();
        }
        self.news.notices.splice(..0, modes.warning(setup, self.named_mode.is_some()));
        Ok(modes)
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

    /// Signs in and asks again, if the agent wants that.
    async fn ask_signed_in(
        &mut self,
        method: &str,
        params: Value,
    ) -> Result<Answer, ProviderError> {
        loop {
            match self.ask(method, params.clone()).await? {
                Err(error) if errors::wants_sign_in(&error) => {
                    let way = self.sign_in.method_after(errors::of_call(method, &error))?;
                    self.require("authenticate", json!({"methodId": way})).await?;
                }
                answer => return Ok(answer),
            }
        }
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
            Incoming::Notification { method, params } => {
                let update = &params["update"];
                self.instructions.look_in_replay(update);
                if let Some(replay) = &mut self.replay {
                    replay.take_in(update);
                }
                self.news.take_in(update);
                self.news.take_in_sign_in(method, params);
            }
            Incoming::Answer(..) => {}
        }
        Ok(incoming)
    }
}

fn session_in(cwd: &Utf8Path) -> Value {
    json!({"cwd": cwd, "mcpServers": []})
}

fn is_history(params: &Value) -> bool {
    let kind = text(&params["update"]["sessionUpdate"]);
    kind.ends_with("_chunk") || kind.starts_with("tool_call") || kind == "plan"
}
