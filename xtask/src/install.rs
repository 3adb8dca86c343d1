use crate::error::{Error, Result};
use crate::workspace::Workspace;

pub fn run(_workspace: &Workspace) -> Result {
    Err(Error::Unavailable("`install` is not written yet".into()))
}
