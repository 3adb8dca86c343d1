//! Turns settings into adapters. Nothing else in this crate knows a concrete one.

use std::sync::Arc;

use turnkeep_adapters::acp::AcpProvider;
use turnkeep_adapters::codex::{CodexProvider, Program, Sandbox};
use turnkeep_adapters::demo::DemoModel;
use turnkeep_adapters::fs::{FileHistory, FileJournal};
use turnkeep_adapters::openai::{ChatModel, ConfigError, Endpoint, ResponsesModel};
use turnkeep_adapters::postgres::Postgres;
use turnkeep_adapters::terminal::LocalTerminal;
use turnkeep_ports::history::HistoryStore;
use turnkeep_ports::journal::JournalStore;
use turnkeep_ports::model::Model;
use turnkeep_ports::provider::Provider;

use crate::cli::config::SandboxMode;
use crate::cli::home::Home;
use crate::cli::problem::Problem;
use crate::cli::settings::{Agent, Backend, Server, Settings};
use crate::history::Limits;
use crate::{AgentLoop, Archive, History, Host, HostBuilder, Redactor};

pub(crate) const STORE_VARIABLE: &str = "TURNKEEP_STORE";

/// A database in the place of the home's files. Clones share its connections.
#[derive(Clone)]
pub(crate) struct Database(Postgres);

impl Database {
    pub fn at(url: &str) -> Result<Self, Problem> {
        Postgres::new(url.trim()).map(Self).map_err(|error| {
            Problem::configuration(format!("the store's URL is unusable: {error}"))
                .with_hint("it looks like postgres://USER:PASSWORD@HOST:5432/DATABASE")
        })
    }

    /// Which it is, without a user or a password.
    pub fn location(&self) -> String {
        self.0.location()
    }

    pub fn password(&self) -> Option<&str> {
        self.0.password()
    }

    /// Tells other hosts where this one's sessions can be reached.
    pub fn advertise(&self, address: &str) {
        self.0.advertise(address);
    }
}

pub(crate) fn archive(home: &Home) -> Archive {
    Archive::new(store(home)).with_history(history(home, &Limits::default()))
}

pub(crate) fn history(home: &Home, limits: &Limits) -> History {
    let store: Arc<dyn HistoryStore> = match &home.database {
        Some(Database(postgres)) => Arc::new(postgres.history()),
        None => Arc::new(FileHistory::new(&home.history)),
    };
    History::new(store).limits(limits.clone())
}

pub(crate) fn host(home: &Home, settings: &Settings) -> Result<Host, Problem> {
    host_builder(home, settings).map(HostBuilder::build)
}

pub(crate) fn host_builder(home: &Home, settings: &Settings) -> Result<HostBuilder, Problem> {
    // Masking a plain word wherever it stands would spoil other text, and give the word away.
    let is_distinctive = |password: &&str| !password.chars().all(char::is_alphabetic);
    let password = home.database.as_ref().and_then(Database::password);
    let password = password.filter(is_distinctive).map(str::to_owned);
    let mut builder = Host::builder(provider(settings)?, store(home))
        .approvals(settings.approvals)
        .redactor(password.into_iter().fold(settings.redactor.clone(), Redactor::with_secret))
        .terminal(Arc::new(LocalTerminal::new()))
        .history(history(home, &settings.history))
        .hide_variable(STORE_VARIABLE)
        .toolsets(settings.toolsets.clone())
        .mask_output(settings.masks_output);
    builder = settings.key_variables.iter().fold(builder, HostBuilder::hide_variable);
    if let Some(endpoint) = settings.backend.endpoint() {
        builder = builder.endpoint(endpoint);
    }
    if let Backend::OpenAi(server) | Backend::OpenAiResponses(server) = &settings.backend
        && let Some(origin) = &server.key_origin
    {
        builder = builder.key_origin(origin);
    }
    if let Some(profile) = &settings.profile {
        builder = builder.profile(profile);
    }
    if let Some(instructions) = &settings.instructions {
        builder = builder.instructions(instructions);
    }
    Ok(builder)
}

fn store(home: &Home) -> Arc<dyn JournalStore> {
    match &home.database {
        Some(Database(postgres)) => Arc::new(postgres.journal()),
        None => Arc::new(FileJournal::new(&home.sessions)),
    }
}

fn provider(settings: &Settings) -> Result<Arc<dyn Provider>, Problem> {
    let checked = |server: &Server| {
        endpoint(server).map_err(|error| {
            Problem::configuration(error.to_string())
                .with_hint("check the flags, the profile, OPENAI_BASE_URL and OPENAI_API_KEY")
        })
    };
    Ok(match &settings.backend {
        Backend::Demo => agent_loop(settings, DemoModel::new()),
        Backend::Codex(agent) => {
            Arc::new(settings.key_variables.iter().fold(codex(agent), CodexProvider::hide_variable))
        }
        Backend::Acp(agent) => Arc::new(AcpProvider::new(program(agent))),
        Backend::OpenAi(server) => agent_loop(settings, ChatModel::new(checked(server)?)),
        Backend::OpenAiResponses(server) => {
            agent_loop(settings, ResponsesModel::new(checked(server)?))
        }
    })
}

fn codex(agent: &Agent) -> CodexProvider {
    let sandbox = agent.sandbox.map(|mode| match mode {
        SandboxMode::ReadOnly => Sandbox::ReadOnly,
        SandboxMode::WorkspaceWrite => Sandbox::WorkspaceWrite,
        SandboxMode::DangerFullAccess => Sandbox::DangerFullAccess,
    });
    CodexProvider::new(program(agent)).sandbox(sandbox.unwrap_or_default())
}

/// An agent may need the user's keys, but has no business with turnkeep's own.
fn program(agent: &Agent) -> Program {
    Program::new(&agent.program).args(&agent.args).env(STORE_VARIABLE, "").env("TURNKEEP_TOKEN", "")
}

fn agent_loop(settings: &Settings, model: impl Model + 'static) -> Arc<dyn Provider> {
    let agent = AgentLoop::new(settings.backend.name(), model);
    Arc::new(match settings.context_window {
        Some(tokens) => agent.context_window(tokens),
        None => agent,
    })
}

fn endpoint(server: &Server) -> Result<Endpoint, ConfigError> {
    let mut endpoint = Endpoint::new(&server.base_url)?;
    if let Some(key) = &server.key {
        endpoint = endpoint.api_key(key)?;
    }
    if let Some(name) = &server.key_header {
        endpoint = endpoint.api_key_header(name)?;
    }
    if let Some(limit) = server.idle_timeout {
        endpoint = endpoint.idle_timeout(limit);
    }
    server.headers.iter().try_fold(endpoint, |endpoint, (name, value)| endpoint.header(name, value))
}
