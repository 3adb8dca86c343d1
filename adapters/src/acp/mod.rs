//! Any agent that speaks version 1 of the Agent Client Protocol over its standard input and output.

mod agents;
mod asks;
mod call;
mod connection;
mod content;
mod errors;
mod files;
mod instructions;
mod items;
mod mcp;
mod meter;
mod models;
mod modes;
mod news;
mod options;
mod recap;
mod session;
mod setup;
mod sign_in;
mod terminal;
mod tool;
mod turn;

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use camino::Utf8Path;
use turnkeep_ports::process::Launcher;
use turnkeep_ports::provider::{
    AgentCommand, Capabilities, Connected, Isolation, Provider, Reporter, Setup,
};
use turnkeep_ports::{FailureReason, MediaType, ProviderError, Support};

use self::setup::{Handshake, Preferences};
pub use crate::shared::program::Program;
use crate::shared::rpc::{LONGEST_PATIENCE, Relay};

/// Runs one agent process for each session that has work.
///
/// The protocol has no steering and no echo. A message counts as delivered at the agent's first
/// output for it, or when its turn ends well.
#[must_use]
pub struct AcpProvider {
    launcher: Arc<dyn Launcher>,
    request_timeout: Duration,
    preferences: Preferences,
    /// Known once the agent has been started.
    media_types: OnceLock<Vec<MediaType>>,
}

impl AcpProvider {
    /// Runs `program`, whose arguments must make it speak the protocol.
    pub fn new(program: Program) -> Self {
        Self::with_launcher(program)
    }

    /// Speaks to whatever `launcher` starts, such as a fake.
    pub fn with_launcher(launcher: impl Launcher + 'static) -> Self {
        let (request_timeout, preferences) = (Duration::from_secs(60), Preferences::default());
        Self {
            launcher: Arc::new(launcher),
            request_timeout,
            preferences,
            media_types: OnceLock::new(),
        }
    }

    /// How long the agent may take to answer a request: 60 s by default, and a day at most.
    /// A turn has no limit.
    pub fn request_timeout(self, limit: Duration) -> Self {
        Self { request_timeout: limit.min(LONGEST_PATIENCE), ..self }
    }

    /// Puts each session in the agent's mode `id`. Without this, a session is put in a mode in
    /// which the agent asks first, unless the host allows everything.
    pub fn mode(mut self, id: impl Into<String>) -> Self {
        self.preferences.mode = Some(id.into());
        self
    }

    /// Signs in by the agent's method `id`, if the agent opens no session without that.
    pub fn auth_method(mut self, id: impl Into<String>) -> Self {
        self.preferences.auth_method = Some(id.into());
        self
    }

    async fn launch(&self, cwd: &Utf8Path) -> Result<Handshake, ProviderError> {
        let handshake =
            Handshake::begin(&*self.launcher, self.request_timeout, &self.preferences, cwd).await?;
        self.media_types.get_or_init(|| handshake.media_types());
        Ok(handshake)
    }
}

impl fmt::Debug for AcpProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AcpProvider").finish_non_exhaustive()
    }
}

#[async_trait]
impl Provider for AcpProvider {
    fn name(&self) -> String {
        "acp".to_owned()
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.approvals = true;
        capabilities
    }

    async fn connect(&self, setup: Setup, reporter: Reporter) -> Result<Connected, ProviderError> {
        if setup.isolation != Isolation::None {
            let message =
                "an ACP agent runs its own commands, which turnkeep cannot put in a sandbox";
            return Err(ProviderError::new(FailureReason::BadRequest, message));
        }
        let session = self.launch(&setup.cwd).await?.open(&setup).await?;
        let thread = session.id.clone();
        let mut connected = Connected::new(Relay::run(session, reporter));
        (connected.thread, connected.takes_commands) = (Some(thread), true);
        Ok(connected)
    }

    async fn models(&self) -> Result<Vec<String>, ProviderError> {
        let here = camino::absolute_utf8(".").map_err(|error| {
            let message = format!("cannot start the agent in the current folder: {error}");
            ProviderError::new(FailureReason::ProviderExited, message)
        })?;
        self.launch(&here).await?.list_models(&here).await
    }

    async fn commands(&self, cwd: &Utf8Path) -> Result<Vec<AgentCommand>, ProviderError> {
        self.launch(cwd).await?.list_commands(cwd).await
    }

    fn support(&self) -> Support {
        let mut support = Support::default();
        support.media_types = MediaType::ALL.into();
        support
    }

    async fn media_types(&self, cwd: &Utf8Path) -> Result<Vec<MediaType>, ProviderError> {
        if self.media_types.get().is_none() {
            self.launch(cwd).await?.end().await;
        }
        Ok(self.media_types.get().cloned().unwrap_or_default())
    }
}
