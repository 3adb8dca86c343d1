//! The tests in which other people's clients drive the program.

use super::Suite;
use crate::error::Result;
use crate::isolation::Isolation;
use crate::setup::install_with_node;
use crate::workspace::Workspace;

pub const SUITE: Suite = Suite {
    against: "the AI SDK, AG-UI and ACP clients",
    module: "clients::real::",
    variable: "TURNKEEP_TEST_CLIENT_MODULES",
};

const PACKAGES: &[&str] = &[
    "ai@7.1.5",
    "ai6@npm:ai@6.0.347",
    "@ai-sdk/react@4.0.192",
    "react@19.3.1",
    "react-test-renderer@19.3.1",
    "zod@4.6.7",
    "@ag-ui/client@1.0.5",
    "acpx@0.19.1",
    "@agentclientprotocol/sdk@2.12.1",
    "ajv@8.21.0",
];

/// Installs the packages if need be, and runs the tests whose names contain `filter`.
pub fn run(workspace: &Workspace, isolation: &Isolation, filter: Option<&str>) -> Result {
    SUITE.run(workspace, isolation, filter, install_with_node(workspace, "clients", PACKAGES)?)
}
