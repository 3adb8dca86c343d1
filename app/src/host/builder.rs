//! How a host is set up.

use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;
use turnkeep_domain::journal::Route;
use turnkeep_domain::machine::Rules;
use turnkeep_ports::HostId;
use turnkeep_ports::journal::{DueSessions, JournalStore};
use turnkeep_ports::provider::Provider;
use turnkeep_ports::terminal::Terminal;
use turnkeep_ports::tool::Tool;

use super::api::Host;
use super::archive::Archive;
use super::params::random_id;
use super::profile::{Profile, Profiles, RoutePins};
use super::schedule::Schedule;
use super::schemas;
use super::shared::Shared;
use crate::history::History;
use crate::tools::ToolConfig;
use crate::{
    ApprovalPolicy, Isolation, OnRestart, Params, Prices, RedactionRule, Redactor, Toolset,
};

/// Adds a rule to the redactor, which may be given later than the rule.
type AddRule = Box<dyn FnOnce(Redactor) -> Redactor + Send + Sync>;

/// The choices for a [`Host`].
#[must_use]
pub struct HostBuilder {
    provider: Arc<dyn Provider>,
    store: Arc<dyn JournalStore>,
    due_sessions: Option<Arc<dyn DueSessions>>,
    rules: Rules,
    log_rules: Vec<AddRule>,
    output_rules: Vec<AddRule>,
    tools: ToolConfig,
    history: Option<History>,
    profile: Option<String>,
    pins: RoutePins,
    endpoint: Option<String>,
    key_origin: Option<String>,
    others: Vec<Self>,
}

impl Host {
    /// Begins a host. A provider and a journal store are all that it needs.
    pub fn builder(provider: Arc<dyn Provider>, store: Arc<dyn JournalStore>) -> HostBuilder {
        HostBuilder::new(provider, store)
    }
}

impl HostBuilder {
    fn new(provider: Arc<dyn Provider>, store: Arc<dyn JournalStore>) -> Self {
        Self {
            provider,
            store,
            due_sessions: None,
            rules: Rules::default(),
            log_rules: Vec::new(),
            output_rules: Vec::new(),
            tools: ToolConfig::default(),
            history: None,
            profile: None,
            pins: RoutePins::default(),
            endpoint: None,
            key_origin: None,
            others: Vec::new(),
        }
    }

    /// How approvals are answered. The default is to ask.
    pub fn approvals(mut self, policy: ApprovalPolicy) -> Self {
        self.rules.approvals = policy;
        self
    }

    /// Declines an approval that has had no answer for this long. By default there is no limit.
    pub fn approval_timeout(mut self, timeout: Duration) -> Self {
        self.rules.approval_timeout = Some(timeout);
        self
    }

    /// For how long after a cut [`OnRestart::Continue`] goes on with a turn. The default is an hour.
    pub fn continue_within(mut self, limit: Duration) -> Self {
        self.rules.continue_within = Some(limit);
        self
    }

    /// Where to look, after [`Host::recover_queued`], for work that other hosts of the store leave.
    pub fn due_sessions(mut self, finder: Arc<dyn DueSessions>) -> Self {
        self.due_sessions = Some(finder);
        self
    }

    /// What becomes of the turns and messages that a host left. The default is to end and reject them.
    pub fn on_restart(mut self, choice: OnRestart) -> Self {
        self.rules.on_restart = choice;
        self
    }

    /// The redactor for causes, and for the output of commands and tools. Give it the configured
    /// keys, and any rules of your own that are for both.
    pub fn redactor(mut self, redactor: Redactor) -> Self {
        self.rules.redactor = redactor;
        self
    }

    /// Also masks what `rule` finds in causes, and so in logs, but lets a model see it.
    pub fn log_rule(mut self, rule: impl RedactionRule + 'static) -> Self {
        self.log_rules.push(Box::new(|redactor| redactor.with_rule(rule)));
        self
    }

    /// Also masks what `rule` finds in the output of commands and tools, but not in causes.
    pub fn output_rule(mut self, rule: impl RedactionRule + 'static) -> Self {
        self.output_rules.push(Box::new(|redactor| redactor.with_rule(rule)));
        self
    }

    /// Runs a model's commands in the terminal's sandbox. The default is none.
    ///
    /// Only the local terminal has one, on Linux with bubblewrap. Where none can be made, no session
    /// is created and no command of a model's runs.
    pub fn isolation(mut self, isolation: Isolation) -> Self {
        self.rules.isolation = isolation;
        self
    }

    /// Keeps a file or a folder from the sandbox and the file tools, as the usual credentials
    /// already are. Name the folders of this host's stores. A missing one may be made, as a folder.
    pub fn hide_path(mut self, path: impl Into<Utf8PathBuf>) -> Self {
        self.tools.sandbox.hidden_paths.push(path.into());
        self
    }

    /// Lets sessions have [`Toolset::Files`], which works on this machine's files.
    #[cfg(feature = "files")]
    pub fn file_tools(mut self) -> Self {
        self.tools.has_files = true;
        self
    }

    /// What only a configuration can set.
    #[cfg(feature = "config")]
    pub(crate) fn parts(&mut self) -> (&mut Rules, &mut ToolConfig) {
        (&mut self.rules, &mut self.tools)
    }

    /// Lets clients and models run commands. A client's never have a sandbox, and a model's only
    /// under an [`isolation`](Self::isolation).
    pub fn terminal(mut self, terminal: Arc<dyn Terminal>) -> Self {
        self.tools.terminal = Some(terminal);
        self
    }

    /// Where the output of commands is kept. Without it, only the excerpts for a model are.
    pub fn history(mut self, history: History) -> Self {
        self.history = Some(history);
        self
    }

    /// Adds a tool for the agent loop. It takes the place of an earlier or built-in one of its name.
    ///
    /// ```
    /// use serde_json::json;
    /// use turnkeep::ports::async_trait;
    /// use turnkeep::ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSpec};
    ///
    /// struct Clock;
    ///
    /// #[async_trait]
    /// impl Tool for Clock {
    ///     fn spec(&self) -> ToolSpec {
    ///         ToolSpec::new("clock", "The time now.", json!({"type": "object"}))
    ///     }
    ///
    ///     async fn run(&self, _: &Arguments, _: &CallContext) -> Result<String, ToolError> {
    ///         Ok(format!("{:?}", std::time::SystemTime::now()))
    ///     }
    /// }
    ///
    /// fn with_clock(builder: turnkeep::HostBuilder) -> turnkeep::Host {
    ///     builder.tool(Clock).build()
    /// }
    /// ```
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.add(Arc::new(tool));
        self
    }

    /// The built-in tools of sessions that name none. The default is [`Toolset::Terminal`], and
    /// under [`ApprovalPolicy::Auto`] also [`Toolset::Files`].
    pub fn toolsets(mut self, toolsets: impl Into<Vec<Toolset>>) -> Self {
        self.tools.toolsets = Some(toolsets.into());
        self
    }

    /// Keeps an environment variable from a model's commands, as `OPENAI_API_KEY` and
    /// `ANTHROPIC_API_KEY` already are.
    pub fn hide_variable(mut self, name: impl Into<String>) -> Self {
        self.tools.hidden_variables.push(name.into());
        self
    }

    /// Whether secrets in the output of commands and tools are masked. The default is yes.
    pub fn mask_output(mut self, masks: bool) -> Self {
        self.rules.keeps_secrets_in_output = !masks;
        self
    }

    /// The system prompt.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.rules.instructions = Some(instructions.into());
        self
    }

    /// How the model is to answer, wherever a session does not say. A new session remembers them.
    pub fn params(mut self, params: Params) -> Self {
        self.rules.params = params;
        self
    }

    /// What tokens cost, so that a turn has a [`cost`](crate::Turn::cost). An agent's own word wins.
    pub fn prices(mut self, prices: Prices) -> Self {
        self.rules.prices = Some(prices);
        self
    }

    /// The name of the settings that the provider was made from, for sessions to remember.
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.profile = Some(name.into());
        self
    }

    /// Refuses to drive a session that remembers another profile. By default it moves to this one.
    pub fn keep_to_profile(mut self) -> Self {
        self.pins.profile = true;
        self
    }

    /// Refuses to drive a session that remembers another endpoint. By default it moves to this one.
    pub fn keep_to_endpoint(mut self) -> Self {
        self.pins.endpoint = true;
        self
    }

    /// Where the provider is, for sessions to remember. Secrets in it are masked.
    pub fn endpoint(mut self, endpoint: impl Into<String>) -> Self {
        self.endpoint = Some(endpoint.into());
        self
    }

    /// The server that the provider's key was configured for, for sessions to remember.
    /// A client can then tell that today's key is not one for a session's endpoint.
    #[doc(hidden)]
    pub fn key_origin(mut self, origin: impl Into<String>) -> Self {
        self.key_origin = Some(origin.into());
        self
    }

    /// Also serves the sessions that name the [`profile`](Self::profile) of `other`, with its
    /// provider, rules and tools. They share this builder's stores, and those of `other` go unused.
    ///
    /// Every profile hides the variables that any of them hides. Of two with one name, the first counts.
    pub fn also_serve(mut self, mut other: Self) -> Self {
        let further = std::mem::take(&mut other.others);
        self.others.extend(std::iter::once(other).chain(further));
        self
    }

    /// Makes the host. This does no I/O.
    pub fn build(mut self) -> Host {
        let mut archive = Archive::new(Arc::clone(&self.store));
        if let Some(history) = self.history.take() {
            archive = archive.with_history(history);
        }
        let (due_sessions, others) = (self.due_sessions.take(), std::mem::take(&mut self.others));
        let all = std::iter::once(&self).chain(&others);
        let hidden: Vec<String> = all.flat_map(|it| it.tools.hidden_variables.clone()).collect();
        let others = others.into_iter().map(|other| other.into_profile(&hidden)).collect();
        Host::new(Shared {
            id: HostId::from_number(random_id()),
            profiles: Profiles { default: self.into_profile(&hidden), others },
            archive,
            registry: Default::default(),
            decoding: Default::default(),
            checkpoint_places: tokio::sync::Semaphore::new(2),
            schedule: Schedule::new(due_sessions),
            health: Default::default(),
            metrics: Default::default(),
        })
    }

    fn into_profile(self, hidden_variables: &[String]) -> Arc<Profile> {
        let Self { provider, mut rules, mut tools, profile, pins, endpoint, key_origin, .. } = self;
        let with = |added: Vec<AddRule>| {
            added.into_iter().fold(rules.redactor.clone(), |redactor, add| add(redactor))
        };
        (rules.redactor, rules.output_redactor) =
            (with(self.log_rules), Some(with(self.output_rules)));
        tools.hidden_variables = hidden_variables.to_vec();
        (rules.support, rules.check_schema) = (provider.support(), schemas::CHECK);
        let route = Route {
            provider: provider.name(),
            profile,
            endpoint: endpoint.map(|endpoint| rules.redactor.mask(&endpoint).into_owned()),
            key_origin,
            capabilities: provider.capabilities(),
        };
        Arc::new(Profile { provider, route, pins, rules, tools })
    }
}
