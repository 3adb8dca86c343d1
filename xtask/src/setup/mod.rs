//! Finds and installs the real programs that the product is tested against or checked with.

mod acp;
mod anthropic;
mod codex;
mod conda;
mod deployment;
mod gguf;
mod llama;
mod node;
mod npm;
pub mod semver_checks;
mod smollm;

use std::thread;
use std::time::Duration;

use camino::Utf8PathBuf;

pub use self::acp::{install_acp_agent, install_acp_sdk};
pub use self::anthropic::install_anthropic_sdk;
pub use self::codex::install_codex;
pub use self::deployment::install_deployment_tools;
pub use self::llama::Llama;
pub use self::node::install_with_node;
use crate::error::{Error, Result};
use crate::process::setting;

const RETRY_WAITS: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(15)];

/// Where installs live: outside the checkout, so that every clone shares them.
fn cache_folder() -> Option<Utf8PathBuf> {
    let xdg = setting("XDG_CACHE_HOME").map(Utf8PathBuf::from).filter(|path| path.is_absolute());
    let base = xdg.or_else(|| Some(Utf8PathBuf::from(setting("HOME")?).join(".cache")))?;
    Some(base.join("turnkeep-xtask"))
}

fn cache_or_unavailable() -> Result<Utf8PathBuf> {
    cache_folder().ok_or_else(|| Error::Unavailable("there is no HOME to install into".to_owned()))
}

fn with_retries(mut attempt: impl FnMut() -> Result) -> Result {
    for wait in RETRY_WAITS {
        let Err(error) = attempt() else { return Ok(()) };
        eprintln!("{error}; trying again in {wait:?}");
        thread::sleep(wait);
    }
    attempt()
}
