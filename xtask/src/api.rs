use crate::error::{Error, Result};
use crate::workspace::Workspace;

pub fn run(_workspace: &Workspace, _commit: &str) -> Result {
    Err(Error::Unavailable("`api` is not written yet".into()))
}
