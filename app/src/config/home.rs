//! Where turnkeep keeps its files, and the variables that it reads.

use std::env::{self, VarError};
use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};
use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;
use turnkeep_ports::expand_home;

use super::error::SettingsError;

pub(crate) const STORE_VARIABLE: &str = "TURNKEEP_STORE";

/// Where `config.toml`, the sessions and the output of commands are kept.
#[derive(Clone)]
pub struct Home {
    pub(crate) config: Utf8PathBuf,
    pub(crate) sessions: Utf8PathBuf,
    pub(crate) history: Utf8PathBuf,
    pub(crate) logs: Utf8PathBuf,
    /// The folder of the gateway's files.
    pub(crate) state: Utf8PathBuf,
    /// A database that takes the place of `sessions` and `history`. It may hold a password.
    pub(crate) store_url: Option<String>,
}

impl Home {
    /// The home of the `turnkeep` command: `TURNKEEP_HOME`, or else the XDG folders. If
    /// `TURNKEEP_STORE` is set, the sessions are in that database.
    ///
    /// # Errors
    ///
    /// If the user has no home folder, or a variable is not UTF-8.
    pub fn find() -> Result<Self, SettingsError> {
        let store_url = variable(STORE_VARIABLE)?;
        let home = match variable("TURNKEEP_HOME")? {
            Some(folder) => Self::at(expand_home(folder)),
            None => {
                let xdg = Xdg::new().map_err(|_| homeless("there is no home folder"))?;
                let state = xdg.state_dir().unwrap_or_else(|| xdg.data_dir());
                Self::spread(&ours(xdg.config_dir())?, &ours(xdg.data_dir())?, &ours(state)?)
            }
        };
        Ok(Self { store_url, ..home })
    }

    /// A home with everything in `folder`, whatever the environment says.
    pub fn at(folder: impl AsRef<Utf8Path>) -> Self {
        let folder = folder.as_ref();
        Self::spread(folder, folder, folder)
    }

    /// Keeps the sessions and the output of commands in the PostgreSQL database at `url`.
    #[must_use]
    pub fn store(self, url: impl Into<String>) -> Self {
        Self { store_url: Some(url.into()), ..self }
    }

    /// All that it has, which no model is to read or change.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Utf8Path> {
        // The file can be a link to another folder.
        let config = self
            .config
            .parent()
            .into_iter()
            .chain(Some(&*self.config).filter(|it| it.is_symlink()));
        config.chain([&*self.sessions, &self.history, &self.logs, &self.state])
    }

    fn spread(config: &Utf8Path, data: &Utf8Path, state: &Utf8Path) -> Self {
        Self {
            config: config.join("config.toml"),
            sessions: data.join("sessions"),
            history: data.join("history"),
            logs: state.join("logs"),
            state: state.to_owned(),
            store_url: None,
        }
    }
}

/// A variable's value, trimmed. A blank one counts as unset.
pub(crate) fn variable(name: &str) -> Result<Option<String>, SettingsError> {
    match env::var(name) {
        Ok(value) => Ok(Some(value.trim().to_owned()).filter(|value| !value.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(SettingsError::new(format!("{name} is not UTF-8"))),
    }
}

pub(crate) fn current_folder() -> Result<Utf8PathBuf, SettingsError> {
    let folder = Utf8PathBuf::from(".").canonicalize_utf8();
    folder.map_err(SettingsError::CurrentFolder)
}

fn ours(folder: PathBuf) -> Result<Utf8PathBuf, SettingsError> {
    let folder = Utf8PathBuf::try_from(folder.join("turnkeep"));
    folder.map_err(|_| homeless("the home folder's path is not UTF-8"))
}

fn homeless(cause: &str) -> SettingsError {
    SettingsError::new(cause).with_hint("set TURNKEEP_HOME to a folder for turnkeep's files")
}
