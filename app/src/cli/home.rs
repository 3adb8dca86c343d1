//! Where turnkeep keeps its files, and the variables that it reads.

use std::env::{self, VarError};
use std::path::PathBuf;

use camino::Utf8PathBuf;
use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;

use super::problem::Problem;
use crate::compose::{Database, STORE_VARIABLE};

#[derive(Clone)]
pub(crate) struct Home {
    pub config: Utf8PathBuf,
    pub sessions: Utf8PathBuf,
    pub history: Utf8PathBuf,
    pub logs: Utf8PathBuf,
    /// The folder of the gateway's files.
    pub state: Utf8PathBuf,
    /// Takes the place of `sessions` and `history`.
    pub database: Option<Database>,
}

impl Home {
    pub(super) fn find(store: Option<&str>) -> Result<Self, Problem> {
        let store = store.map(str::to_owned).or(variable(STORE_VARIABLE)?);
        let [config, data, state] = match variable("TURNKEEP_HOME")? {
            Some(home) => [(); 3].map(|()| Utf8PathBuf::from(&home)),
            None => {
                let xdg = Xdg::new().map_err(|_| homeless("there is no home folder"))?;
                let state = xdg.state_dir().unwrap_or_else(|| xdg.data_dir());
                [ours(xdg.config_dir())?, ours(xdg.data_dir())?, ours(state)?]
            }
        };
        Ok(Self {
            config: config.join("config.toml"),
            sessions: data.join("sessions"),
            history: data.join("history"),
            logs: state.join("logs"),
            state,
            database: store.as_deref().map(Database::at).transpose()?,
        })
    }

    /// Which database has the sessions, if one does.
    pub fn store(&self) -> Option<String> {
        self.database.as_ref().map(Database::location)
    }
}

/// A variable's value, trimmed. A blank one counts as unset.
pub(super) fn variable(name: &str) -> Result<Option<String>, Problem> {
    match env::var(name) {
        Ok(value) => Ok(Some(value.trim().to_owned()).filter(|value| !value.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(Problem::configuration(format!("{name} is not UTF-8"))),
    }
}

pub(super) fn current_folder() -> Result<Utf8PathBuf, Problem> {
    let folder = Utf8PathBuf::from(".").canonicalize_utf8();
    folder.map_err(|error| Problem::io("cannot use the current folder", &error))
}

fn ours(folder: PathBuf) -> Result<Utf8PathBuf, Problem> {
    let folder = Utf8PathBuf::try_from(folder.join("turnkeep"));
    folder.map_err(|_| homeless("the home folder's path is not UTF-8"))
}

fn homeless(cause: &str) -> Problem {
    Problem::configuration(cause).with_hint("set TURNKEEP_HOME to a folder for turnkeep's files")
}
