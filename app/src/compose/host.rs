//! The host: a provider, a store, and what the settings say of each session.

use super::provider::provider;
use super::storage::Storage;
use super::tools::with_tools;
use crate::config::{Home, STORE_VARIABLE, Settings, SettingsError};
use crate::host::{Host, HostBuilder};

impl HostBuilder {
    /// The host that `settings` describe, with its sessions in `home`. Add to it, and then build it.
    ///
    /// A model belongs to a session, so give [`Settings::model`] to each new one.
    ///
    /// # Errors
    ///
    /// If the server or the store is unusable as it is written, or needs a cargo feature that is off.
    pub fn from_settings(home: &Home, settings: &Settings) -> Result<Self, SettingsError> {
        host_builder(&Storage::new(home.clone())?, settings)
    }
}

pub(crate) fn host(storage: &Storage, settings: &Settings) -> Result<Host, SettingsError> {
    host_builder(storage, settings).map(HostBuilder::build)
}

pub(crate) fn host_builder(
    storage: &Storage,
    settings: &Settings,
) -> Result<HostBuilder, SettingsError> {
    let mut redactor = settings.redactor.clone();
    // Masking a plain word wherever it stands would spoil other text, and give the word away.
    if let Some(password) = storage.password()
        && !password.chars().all(char::is_alphabetic)
    {
        redactor = redactor.with_secret(password.to_owned());
    }
    let provider = provider(settings)?;
    if let Err(why) = provider.support().check_params(&settings.params) {
        return Err(SettingsError::new(why.by(settings.backend.name()).detail));
    }
    let mut builder = Host::builder(provider, storage.journal())
        .params(settings.params)
        .approvals(settings.approvals)
        .on_restart(settings.on_restart)
        .redactor(redactor)
        .history(storage.history(&settings.history))
        .hide_variable(STORE_VARIABLE)
        .mask_output(settings.masks_output);
    builder = with_tools(builder, &storage.home, settings)?;
    builder = settings.key_variables.iter().fold(builder, HostBuilder::hide_variable);
    if let Some(finder) = storage.due_sessions() {
        builder = builder.due_sessions(finder);
    }
    if let Some(prices) = &settings.prices {
        builder = builder.prices(prices.clone());
    }
    if let Some(timeout) = settings.approval_timeout {
        builder = builder.approval_timeout(timeout);
    }
    if let Some(limit) = settings.continue_within {
        builder = builder.continue_within(limit);
    }
    if let Some(endpoint) = settings.backend.endpoint() {
        builder = builder.endpoint(endpoint);
    }
    if let Some(origin) = settings.backend.server().and_then(|server| server.key_origin.as_ref()) {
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
