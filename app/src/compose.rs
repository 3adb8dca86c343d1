//! Turns settings into adapters. Nothing else in this crate knows a concrete one.

use std::sync::Arc;

use turnkeep_adapters::codex::{CodexProvider, Program, Sandbox};
use turnkeep_adapters::demo::DemoModel;
use turnkeep_adapters::fs::{FileHistory, FileJournal};
use turnkeep_adapters::openai::{ChatModel, ConfigError, Endpoint, ResponsesModel};
use turnkeep_adapters::terminal::LocalTerminal;
use turnkeep_ports::journal::JournalStore;
use turnkeep_ports::model::Model;
use turnkeep_ports::provider::Provider;

use crate::cli::config::SandboxMode;
use crate::cli::home::Home;
use crate::cli::problem::Problem;
use crate::cli::settings::{Agent, Backend, Server, Settings};
use crate::history::Limits;
use crate::{AgentLoop, Archive, History, Host, HostBuilder};

pub(crate) fn archive(home: &Home) -> Archive {
    Archive::new(store(home)).with_history(history(home, &Limits::default()))
}

pub(crate) fn history(home: &Home, limits: &Limits) -> History {
    History::new(Arc::new(FileHistory::new(&home.history))).limits(limits.clone())
}

pub(crate) fn host(home: &Home, settings: &Settings) -> Result<Host, Problem> {
    host_builder(home, settings).map(HostBuilder::build)
}

pub(crate) fn host_builder(home: &Home, settings: &Settings) -> Result<HostBuilder, Problem> {
    let mut builder = Host::builder(provider(settings)?, store(home))
        .approvals(settings.approvals)
        .redactor(settings.redactor.clone())
        .terminal(Arc::new(LocalTerminal::new()))
        .history(history(home, &settings.history))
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
    Arc::new(FileJournal::new(&home.sessions))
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
    CodexProvider::new(Program::new(&agent.program).args(&agent.args))
        .sandbox(sandbox.unwrap_or_default())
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
