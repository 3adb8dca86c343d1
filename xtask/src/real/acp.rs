//! The end-to-end tests that need a real ACP agent, or a scripted one on the protocol's SDK.

use super::{Suite, codex};
use crate::error::{Error, Result, ensure};
use crate::isolation::Isolation;
use crate::setup;
use crate::workspace::Workspace;

pub const SUITE: Suite = Suite {
    against: "the scripted ACP agent",
    module: "acp::real::",
    variable: "TURNKEEP_TEST_ACP_MODULES",
};

pub struct Agent {
    suite: Suite,
    package: &'static str,
    version: &'static str,
}

pub const GEMINI: Agent =
    Agent::new("Gemini CLI", "acp::agents::gemini::", "@google/gemini-cli", "0.72.0");
pub const CLAUDE: Agent = Agent::new(
    "Claude",
    "acp::agents::claude::",
    "@agentclientprotocol/claude-agent-acp",
    "0.101.0",
);

const AGENTS: [Agent; 5] = [
    GEMINI,
    CLAUDE,
    Agent::new("OpenCode", "acp::agents::opencode::", "opencode-ai", "1.19.5"),
    Agent::new("Codex ACP", "acp::agents::codex::", "@agentclientprotocol/codex-acp", "2.13.0"),
    Agent::new("Qwen Code", "acp::agents::qwen::", "@qwen-code/qwen-code", "0.24.4"),
];

impl Agent {
    const fn new(
        against: &'static str,
        module: &'static str,
        package: &'static str,
        version: &'static str,
    ) -> Self {
        let suite = Suite { against, module, variable: "TURNKEEP_TEST_ACP_AGENT" };
        Self { suite, package, version }
    }

    /// Installs it if need be, and runs on it the tests whose names contain `filter`.
    pub fn run(
        &self,
        workspace: &Workspace,
        isolation: &Isolation,
        filter: Option<&str>,
    ) -> Result {
        isolation.require_for(self.suite.against)?;
        let modules = setup::install_acp_agent(workspace, self.package, self.version)?;
        let mut tests = self.suite.command(workspace, filter, modules)?;
        // A conversation is moved between the two.
        tests.env(codex::SUITE.variable, setup::install_codex(workspace, codex::PINNED)?);
        isolation.run(&format!("the tests against {}", self.suite.against), tests)
    }
}

/// Installs the SDK if need be, and runs on it the tests whose names contain `filter`.
pub fn run(workspace: &Workspace, isolation: &Isolation, filter: Option<&str>) -> Result {
    SUITE.run(workspace, isolation, filter, setup::install_acp_sdk(workspace)?)
}

/// Runs the tests on the SDK and on each agent, going on after a failure. Nothing may be skipped.
pub fn run_all(workspace: &Workspace, isolation: &Isolation, filter: Option<&str>) -> Result {
    let mut outcomes = Vec::new();
    if !SUITE.names(workspace, filter)?.is_empty() {
        outcomes.push((SUITE.against.to_owned(), run(workspace, isolation, filter)));
    }
    for agent in AGENTS {
        if !agent.suite.names(workspace, filter)?.is_empty() {
            let name = format!("{} {}", agent.suite.against, agent.version);
            println!("\n== {name}");
            outcomes.push((name, agent.run(workspace, isolation, filter)));
        }
    }
    ensure(!outcomes.is_empty(), "no test against an ACP agent has such a name")?;
    let failures =
        outcomes.iter().filter_map(|(name, it)| Some(format!("{name}: {}", it.as_ref().err()?)));
    let failures: Vec<String> = failures.collect();
    if !failures.is_empty() {
        return Err(Error::Failed(failures.join("\n")));
    }
    let names: Vec<String> = outcomes.into_iter().map(|(name, _)| name).collect();
    println!("passed on {}", names.join(", "));
    Ok(())
}
