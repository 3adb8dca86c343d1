//! Turns settings into adapters. Nothing else in this crate knows a concrete one.

use std::sync::Arc;

use turnkeep_adapters::demo::DemoModel;
use turnkeep_adapters::fs::FileJournal;
use turnkeep_adapters::openai::{ChatModel, ConfigError, Endpoint};
use turnkeep_ports::journal::JournalStore;
use turnkeep_ports::model::Model;
use turnkeep_ports::provider::Provider;

use crate::cli::home::Home;
use crate::cli::problem::Problem;
use crate::cli::settings::{Backend, Server, Settings};
use crate::{AgentLoop, Archive, Host};

pub(crate) fn archive(home: &Home) -> Archive {
    Archive::new(store(home))
}

pub(crate) fn host(home: &Home, settings: &Settings) -> Result<Host, Problem> {
    let mut builder = Host::builder(provider(settings)?, store(home))
        .approvals(settings.approvals)
        .redactor(settings.redactor.clone());
    if let Backend::OpenAi(server) = &settings.backend {
        builder = builder.endpoint(&server.base_url);
    }
    if let Some(profile) = &settings.profile {
        builder = builder.profile(profile);
    }
    if let Some(instructions) = &settings.instructions {
        builder = builder.instructions(instructions);
    }
    Ok(builder.build())
}

fn store(home: &Home) -> Arc<dyn JournalStore> {
    Arc::new(FileJournal::new(&home.sessions))
}

fn provider(settings: &Settings) -> Result<Arc<dyn Provider>, Problem> {
    Ok(match &settings.backend {
        Backend::Demo => agent_loop(settings, DemoModel::new()),
        Backend::OpenAi(server) => {
            let endpoint = endpoint(server).map_err(|error| {
                Problem::configuration(error.to_string())
                    .with_hint("check the flags, the profile, OPENAI_BASE_URL and OPENAI_API_KEY")
            })?;
            agent_loop(settings, ChatModel::new(endpoint))
        }
    })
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
