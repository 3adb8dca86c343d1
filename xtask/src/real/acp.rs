//! The end-to-end tests that need an agent built on the official SDK of the Agent Client Protocol.

use super::Suite;
use crate::error::Result;
use crate::isolation::Isolation;
use crate::setup;
use crate::workspace::Workspace;

pub const SUITE: Suite = Suite {
    against: "the ACP agent",
    module: "acp::real::",
    variable: "TURNKEEP_TEST_ACP_MODULES",
};

/// Installs the SDK if need be, and runs the tests whose names contain `filter`.
pub fn run(workspace: &Workspace, isolation: &Isolation, filter: Option<&str>) -> Result {
    SUITE.run(workspace, isolation, filter, setup::install_acp_sdk(workspace)?)
}
