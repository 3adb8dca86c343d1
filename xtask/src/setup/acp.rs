//! Installs the official SDK of the Agent Client Protocol from npm.

use camino::Utf8PathBuf;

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
