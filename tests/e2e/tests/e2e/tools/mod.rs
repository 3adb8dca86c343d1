//! The file tools, the sandbox, the tools that a client runs, and what is asked about each.

mod approvals;
mod client;
mod files;
#[cfg(target_os = "linux")]
mod isolation;
mod project;
mod side_by_side;

use std::fs;

use crate::support::sandbox::Sandbox;

/// With a user's home folder beside the working one, and a repository in that.
fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    let home = sandbox.root.join("user");
    fs::create_dir(&home).unwrap();
    sandbox.set("HOME", home.as_str());
    sandbox.set("PATH", &std::env::var("PATH").unwrap());
    sandbox
        .sh("git init -q . 2>&1; git config user.name test; git config user.email test@localhost");
    sandbox
}

/// The same, unless bubblewrap does not work here.
fn isolating() -> Option<Sandbox> {
    let sandbox = sandbox();
    let tried =
        sandbox.command("bwrap", &["--unshare-all", "--ro-bind", "/", "/", "true"]).output();
    if tried.is_ok_and(|tried| tried.status.success()) {
        return Some(sandbox);
    }
    crate::support::skip("bubblewrap is missing, or can make no namespace");
    None
}
