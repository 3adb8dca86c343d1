//! Installs the official SDK of the Agent Client Protocol, and real agents, from npm.

use camino::Utf8PathBuf;

use super::node::with_node;
use super::npm::Install;
use crate::error::Result;
use crate::workspace::Workspace;

const SDK_VERSION: &str = "2.12.1";

/// The SDK's one required peer, which would otherwise float.
const ZOD_VERSION: &str = "4.6.7";

/// A `node_modules` with the SDK, installed under `target/` unless it is there already.
pub fn install_acp_sdk(workspace: &Workspace) -> Result<Utf8PathBuf> {
    let install = Install {
        packages: &[
            format!("@agentclientprotocol/sdk@{SDK_VERSION}"),
            format!("zod@{ZOD_VERSION}"),
        ],
        parent: workspace.target.join("acp"),
        version: &format!("{SDK_VERSION}-{ZOD_VERSION}"),
        witness: "@agentclientprotocol/sdk/package.json",
        check: |_| Ok(()),
    };
    install.modules()
}

/// A `node_modules` with exactly `version` of `package`, and in its `.bin` a `node` to run that.
pub fn install_acp_agent(
    workspace: &Workspace,
    package: &str,
    version: &str,
) -> Result<Utf8PathBuf> {
    let install = Install {
        packages: &[format!("{package}@{version}")],
        parent: workspace.target.join("acp-agents").join(package),
        version,
        witness: &format!("{package}/package.json"),
        check: |_| Ok(()),
    };
    with_node(&install)
}
