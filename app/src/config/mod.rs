//! `config.toml`, its profiles, and the folders where turnkeep keeps its files.
//!
//! A program gets the host that the `turnkeep` command would run, and can add to it:
//!
//! ```no_run
//! use turnkeep::HostBuilder;
//! use turnkeep::config::{SettingsError, Home, Settings};
//!
//! # fn main() -> Result<(), SettingsError> {
//! let home = Home::find()?;
//! let settings = Settings::load(&home, Some("support"))?;
//! let host = HostBuilder::from_settings(&home, &settings)?.build();
//! # Ok(())
//! # }
//! ```
#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, unused_imports, reason = "some settings are for adapters that are left out")
)]

mod de;
mod error;
mod file;
mod home;
mod mcp;
mod overrides;
mod provider_kind;
mod settings;
pub(crate) mod text;

pub use self::error::SettingsError;
pub(crate) use self::file::{Config, SandboxMode};
pub use self::home::Home;
pub(crate) use self::home::{STORE_VARIABLE, current_folder, variable};
pub(crate) use self::overrides::{Fallbacks, Overrides};
pub(crate) use self::provider_kind::ProviderKind;
pub use self::settings::Settings;
pub(crate) use self::settings::{
    AgentSettings, Backend, JWT_SECRET_VARIABLE, ServerSettings, TOKEN_VARIABLE, redactor_for,
};
