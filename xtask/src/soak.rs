use crate::error::{Error, Result};
use crate::workspace::Workspace;

pub fn run(_workspace: &Workspace, _args: &[&str]) -> Result {
    Err(Error::Unavailable("`soak` is not written yet".into()))
}
