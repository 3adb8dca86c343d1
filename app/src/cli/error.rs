//! Why a command failed, as the user is told.

use std::io;

use turnkeep_ports::model::TAKES_NO_TOOLS;

use crate::client::ClientError;
use crate::config::{ProviderKind, SettingsError};
use crate::{ApprovalId, Error, ErrorKind, Failure, FailureReason, SessionId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Exit {
    Success = 0,
    Failed = 1,
    Usage = 2,
    Unknown = 3,
    TryLater = 75,
    TimedOut = 124,
    Interrupted = 130,
}

#[derive(Debug, Clone)]
pub(super) struct CliError {
    /// The stable word.
    pub reason: &'static str,
    pub cause: Option<String>,
    pub hint: Option<String>,
    pub exit: Exit,
}

impl CliError {
    pub fn new(reason: &'static str, cause: impl Into<String>, exit: Exit) -> Self {
        Self { reason, cause: Some(cause.into()), hint: None, exit }
    }

    pub fn configuration(cause: impl Into<String>) -> Self {
        Self::new("configuration", cause, Exit::Usage)
    }

    /// For a host's refusal of its own settings.
    pub fn unusable(error: Error) -> Self {
        Self { hint: error.hint, ..Self::configuration(error.detail) }
    }

    pub fn usage(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidParams.as_str(), cause, Exit::Usage)
    }

    pub fn io(action: &str, error: &io::Error) -> Self {
        Self::new("io", format!("{action}: {error}"), Exit::Failed)
    }

    /// There is nobody to ask here. `is_kept` says whether the approval outlasts this process.
    pub fn approval_pending(
        session: &SessionId,
        id: &ApprovalId,
        subject: &str,
        is_kept: bool,
    ) -> Self {
        let hint = match is_kept {
            true => format!("answer it with `turnkeep approve {session} {id}`"),
            false => "an agent's approval ends with this process; to keep it, run \
                      `turnkeep serve --approve wait` and add --connect"
                .to_owned(),
        };
        Self::new("approval_pending", format!("{id} needs an answer: {subject}"), Exit::TryLater)
            .with_hint(hint)
    }

    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Fits the hint of a provider's failure to the provider that it came from.
    #[must_use]
    pub fn with_provider(self, provider: &str) -> Self {
        use FailureReason::{Auth, BadRequest, Network, Protocol, ProviderExited, Timeout};
        if self.is(Auth) && provider == ProviderKind::Anthropic.name() {
            return self.with_hint(
                "check the key in ANTHROPIC_API_KEY, or in the profile's `api_key_env`",
            );
        }
        let reasons = [Auth, BadRequest, Network, Protocol, ProviderExited, Timeout];
        // An agent that says too much has started well enough.
        let is_a_limit = self.cause.as_ref().is_some_and(|it| it.contains("over the limit of"));
        let reason = reasons.into_iter().find(|reason| self.is(*reason) && !is_a_limit);
        let Some(reason) =
            reason.filter(|_| ProviderKind::is_agent(provider) && self.exit != Exit::Unknown)
        else {
            return self;
        };
        self.with_hint(match (provider == ProviderKind::Codex.name(), reason) {
            (true, Auth) => "sign in with `codex login`, or check the key that Codex's configuration names",
            (true, BadRequest) => "check the model, CODEX_HOME and Codex's configuration",
            (true, Network) => "check the network, and the server that Codex's configuration names",
            (true, _) => {
                "`turnkeep doctor` checks that Codex runs; if it is missing, use \
                 `npm install -g @openai/codex` or --provider-command"
            }
            (false, Auth) => "run the agent by itself once, and sign in there",
            (false, BadRequest | Network) => "check the model and the agent's own configuration, or begin a new session",
            (false, _) => "check that --provider-command starts the agent in its ACP mode; `turnkeep doctor` tries it",
        })
    }

    pub fn is(&self, reason: FailureReason) -> bool {
        self.reason == reason.as_str()
    }

    pub fn headline(&self) -> String {
        match &self.cause {
            Some(cause) => format!("{}: {cause}", self.reason),
            None => self.reason.to_owned(),
        }
    }
}

impl From<Error> for CliError {
    fn from(error: Error) -> Self {
        let exit = match error.kind {
            ErrorKind::SessionLocked
            | ErrorKind::SessionBusy
            | ErrorKind::QueueFull
            | ErrorKind::RateLimited => Exit::TryLater,
            ErrorKind::StorageUnavailable => Exit::Failed,
            _ => Exit::Usage,
        };
        Self { reason: error.kind.as_str(), cause: Some(error.detail), hint: error.hint, exit }
    }
}

impl From<SettingsError> for CliError {
    fn from(error: SettingsError) -> Self {
        match error {
            SettingsError::Invalid { cause, hint } => Self { hint, ..Self::configuration(cause) },
            SettingsError::CurrentFolder(_) => Self::new("io", error.to_string(), Exit::Failed),
        }
    }
}

impl From<Failure> for CliError {
    fn from(failure: Failure) -> Self {
        provider_failure(failure.reason, failure.cause.map(|cause| cause.to_string()))
    }
}

impl From<ClientError> for CliError {
    fn from(error: ClientError) -> Self {
        let cause = error.to_string();
        let unavailable =
            |hint| Self::new("gateway_unavailable", &cause, Exit::TryLater).with_hint(hint);
        let failed = |reason| Self::new(reason, &cause, Exit::Failed);
        match error {
            ClientError::Refused(error) => error.into(),
            ClientError::ProviderFailed { reason, cause } => provider_failure(reason, cause),
            ClientError::UnknownRefusal { hint, .. } => Self { hint, ..failed("protocol") },
            ClientError::NoGateway => {
                unavailable("start one with `turnkeep serve`, or leave out --connect")
            }
            ClientError::Unavailable(_) => {
                unavailable("try again once it is back; one input id is never delivered twice")
            }
            ClientError::NotUnderstood => failed("protocol")
                .with_hint("restart the gateway, so that both are the same version"),
            ClientError::Gap => failed(ErrorKind::InvalidCursor.as_str())
                .with_hint("`turnkeep show` has what was kept"),
            ClientError::Internal(_) => failed(FailureReason::Internal.as_str()),
        }
    }
}

fn provider_failure(reason: FailureReason, cause: Option<String>) -> CliError {
    let exit = if reason.is_passing() { Exit::TryLater } else { Exit::Failed };
    let hint = hint_for(reason, cause.as_deref().unwrap_or_default()).map(str::to_owned);
    CliError { reason: reason.as_str(), cause, hint, exit }
}

/// A reason with many causes gets a hint only where the cause shows that it fits.
fn hint_for(reason: FailureReason, cause: &str) -> Option<&'static str> {
    Some(match reason {
        FailureReason::Auth => "check the key in OPENAI_API_KEY, or in the profile's `api_key_env`",
        FailureReason::BillingWall => "add credit to the account, or raise its limit",
        FailureReason::RateLimited | FailureReason::Overloaded | FailureReason::ServerError => {
            "try again later"
        }
        FailureReason::ContextOverflow => {
            "shorten the prompt, or use a model with a larger context"
        }
        FailureReason::ModelNotFound => "choose another with --model; `turnkeep models` lists them",
        FailureReason::ContentFilter => "reword the prompt",
        FailureReason::BadRequest if cause.contains(TAKES_NO_TOOLS) => {
            "if the model takes no tools, add --no-tools, or `toolsets = []` to the profile"
        }
        FailureReason::BadRequest if cause.contains("SSL_CERT_FILE") => {
            "correct or unset SSL_CERT_FILE"
        }
        FailureReason::BadRequest | FailureReason::Network if cause.contains("the proxy in") => {
            "check that proxy, or list the server in NO_PROXY"
        }
        FailureReason::Network => "check the base URL, and that the server is running",
        FailureReason::Timeout => {
            "try again; a slow model may need a longer `idle_timeout_seconds`"
        }
        FailureReason::StreamCut => "what had arrived is kept; go on with `turnkeep run -c`",
        FailureReason::Protocol if cause.contains("base URL") => {
            "check the base URL, which usually ends in /v1"
        }
        FailureReason::BadRequest | FailureReason::Protocol | FailureReason::Internal => {
            return None;
        }
        FailureReason::HostRestarted => "send the text again, under a new input id if it had one",
        _ => "`turnkeep doctor` checks the setup",
    })
}
