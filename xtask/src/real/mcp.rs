//! The tests against MCP's conformance suite, its reference servers and a scripted one.

use super::Suite;
use crate::error::Result;
use crate::isolation::Isolation;
use crate::setup::install_with_node;
use crate::workspace::Workspace;

pub const SUITE: Suite =
    Suite { against: "MCP servers", module: "mcp::real::", variable: "TURNKEEP_TEST_MCP_MODULES" };

/// Only the next version of the suite has the era without a handshake.
const PACKAGES: &[&str] = &[
    "@modelcontextprotocol/conformance@0.1.16",
    "conformance-next@npm:@modelcontextprotocol/conformance@0.2.0-alpha.12",
    "@modelcontextprotocol/server@2.6.0",
    "@modelcontextprotocol/server-everything@2026.8.31",
    "@modelcontextprotocol/server-filesystem@2026.8.31",
];

/// Installs the packages if need be, and runs the tests whose names contain `filter`.
pub fn run(workspace: &Workspace, isolation: &Isolation, filter: Option<&str>) -> Result {
    SUITE.run(workspace, isolation, filter, install_with_node(workspace, "mcp", PACKAGES)?)
}
