//! The profiles that a gateway serves, and the host that is made of them.

use std::collections::HashSet;
use std::sync::OnceLock;

use turnkeep_domain::machine::check_changes;

use crate::cli::args::Options;
use crate::cli::error::CliError;
use crate::cli::startup::read_settings;
use crate::compose::{self, Storage};
use crate::config::{Config, Home, Overrides, Settings, current_folder};
use crate::gateway::{Gateway, GatewayBuilder};
use crate::host::{Host, HostBuilder};
use crate::service::DefaultModel;
use crate::{OnRestart, SessionChanges};

pub(super) struct Served {
    /// For sessions that name no profile.
    first: Settings,
    others: Vec<Settings>,
}

impl Served {
    /// The flags that name a provider or a model are for the first alone.
    pub fn read(home: &Home, options: &Options, names: &[String]) -> Result<Self, CliError> {
        let overrides = || {
            let mut overrides = options.overrides();
            overrides.fallbacks.on_restart = OnRestart::Deliver;
            overrides
        };
        let named = |name: &String| {
            let (profile, Overrides { toolsets, no_project_context, .. }) =
                (Some(name.clone()), overrides());
            let for_all = overrides().for_this_run_only();
            read_settings(
                home,
                &Overrides { profile, toolsets, no_project_context, ..for_all },
                None,
            )
        };
        let mut others = names.iter().map(named).collect::<Result<Vec<Settings>, CliError>>()?;
        let has_default = options.provider.is_some()
            || overrides().names_endpoint()
            || Config::load(&home.config)?.default_profile.is_some();
        let first = match read_settings(home, &overrides(), None) {
            Err(_) if !has_default && !others.is_empty() => others.remove(0),
            first => first?,
        };
        let mut seen = HashSet::from([first.profile.clone()]);
        others.retain(|other| seen.insert(other.profile.clone()));
        Ok(Self { first, others })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Settings> {
        std::iter::once(&self.first).chain(&self.others)
    }

    pub fn mask(&mut self, secret: &str) {
        for settings in std::iter::once(&mut self.first).chain(&mut self.others) {
            settings.redactor = settings.redactor.clone().with_secret(secret);
        }
    }

    pub fn build(&self, storage: &Storage) -> Result<(Host, GatewayBuilder), CliError> {
        let mut host = host_builder(storage, &self.first)?;
        for settings in &self.others {
            host = host.also_serve(host_builder(storage, settings)?);
        }
        let host = host.build();
        let mut gateway = Gateway::builder(host.clone()).cwd(current_folder()?);
        for Settings { profile, model, backend, .. } in self.iter() {
            if let Some(model) = model {
                check_changes(&SessionChanges::default().model(model))?;
            }
            *gateway.default_model(profile.as_deref()) = DefaultModel {
                name: model.clone().map(OnceLock::from).unwrap_or_default(),
                is_required: !backend.has_default_model(),
            };
        }
        Ok((host, gateway))
    }
}

fn host_builder(storage: &Storage, settings: &Settings) -> Result<HostBuilder, CliError> {
    let host = compose::host_builder(storage, settings)?.keep_to_profile();
    Ok(if settings.has_flagged_endpoint { host } else { host.keep_to_endpoint() })
}
