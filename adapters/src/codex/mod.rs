//! OpenAI's Codex, through `codex app-server`.

mod asks;
mod commands;
mod connection;
mod errors;
mod items;
mod options;
mod setup;
mod thread;
mod tools;
mod warnings;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use turnkeep_domain::limits::ATTACHMENT_BYTES;
use turnkeep_ports::process::Launcher;
use turnkeep_ports::provider::{Capabilities, Connected, Provider, Reporter, Setup};
use turnkeep_ports::{Effort, MediaType, ProviderError, Support};

use self::options::Options;
pub use self::options::Sandbox;
use self::setup::Handshake;
pub use crate::shared::program::Program;
use crate::shared::rpc::{LONGEST_PATIENCE, Relay};

const SUBCOMMAND: &str = "app-server";

/// Runs one Codex process for each session that has work.
#[must_use]
pub struct CodexProvider {
    options: Options,
}

impl CodexProvider {
    /// Runs `program`, with `app-server` added to its arguments unless that is among them.
    pub fn new(program: Program) -> Self {
        let is_missing = !program.args.iter().any(|arg| arg == SUBCOMMAND);
        Self::with_launcher(program.args(is_missing.then_some(SUBCOMMAND)))
    }

    /// Speaks to whatever `launcher` starts, such as a fake.
    pub fn with_launcher(launcher: impl Launcher + 'static) -> Self {
        let options = Options {
            launcher: Arc::new(launcher),
            sandbox: Sandbox::default(),
            hidden_variables: Vec::new(),
            request_timeout: Duration::from_secs(30),
        };
        Self { options }
    }

    /// Sets the sandbox, which takes the place of the one in Codex's own configuration.
    pub fn sandbox(self, sandbox: Sandbox) -> Self {
        Self { options: Options { sandbox, ..self.options } }
    }

    /// Blanks an environment variable for the commands that Codex runs. Codex itself keeps it.
    pub fn hide_variable(mut self, name: impl Into<String>) -> Self {
        self.options.hidden_variables.push(name.into());
        self
    }

    /// How long Codex may take to answer a request: 30 s by default, and a day at most.
    /// A turn has no limit.
    pub fn request_timeout(self, limit: Duration) -> Self {
        Self { options: Options { request_timeout: limit.min(LONGEST_PATIENCE), ..self.options } }
    }

    /// A running Codex, its thread, and whether that is a fork.
    async fn open(&self, setup: &Setup) -> Result<(Handshake, String, bool), ProviderError> {
        let mut handshake = Handshake::begin(&self.options, &setup.cwd).await?;
        if let Some(fork) = handshake.fork_thread(&self.options, setup).await? {
            return Ok((handshake, fork, true));
        }
        let thread = handshake.open_thread(&self.options, setup).await?;
        Ok((handshake, thread, false))
    }
}

impl fmt::Debug for CodexProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CodexProvider")
            .field("sandbox", &self.options.sandbox)
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl Provider for CodexProvider {
    fn name(&self) -> String {
        "codex".to_owned()
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.steer = true;
        capabilities.echo = true;
        capabilities.compact = true;
        capabilities.approvals = true;
        capabilities.history = true;
        capabilities.fork = true;
        capabilities
    }

    async fn connect(&self, setup: Setup, reporter: Reporter) -> Result<Connected, ProviderError> {
        let (mut handshake, mut thread, forked) = self.open(&setup).await?;
        let mut found = Vec::new();
        if setup.thread.as_ref() == Some(&thread) {
            match handshake.find_in_history(&thread, &setup.unknown).await {
                Ok(inputs) => found = inputs.into_iter().map(|(input, _)| input).collect(),
                // A history that is too slow or too large would fail every later start as well.
                Err(error) => {
                    tracing::warn!(failure_reason = %error.reason(), "Codex's history was not read");
                    handshake.end().await;
                    (handshake, thread, _) = self.open(&setup).await?;
                }
            }
        }
        let connection = Relay::run(handshake.into_thread(thread.clone()), reporter);
        let mut connected = Connected::new(connection);
        (connected.thread, connected.found, connected.forked) = (Some(thread), found, forked);
        Ok(connected)
    }

    async fn models(&self) -> Result<Vec<String>, ProviderError> {
        let mut handshake = Handshake::begin(&self.options, ".".into()).await?;
        let models = handshake.models().await;
        handshake.end().await;
        models
    }

    fn support(&self) -> Support {
        let mut support = Support::default();
        support.media_types =
            MediaType::ALL.iter().copied().filter(|it| *it != MediaType::Pdf).collect();
        // Codex echoes a message with its images, in one line that must stay under our limit.
        support.max_message_bytes = Some(ATTACHMENT_BYTES as u64);
        (support.efforts, support.schema) = (Effort::ALL.into(), true);
        support.isolates = true;
        support
    }
}
