//! The tests of the page in Chromium, and of the packed JavaScript client.

use super::Suite;
use crate::error::{Context, Error, Result};
use crate::isolation::Isolation;
use crate::process;
use crate::setup::install_with_node;
use crate::workspace::Workspace;

pub const SUITE: Suite =
    Suite { against: "Chromium", module: "web::real::", variable: "TURNKEEP_TEST_WEB_MODULES" };

const PACKAGES: &[&str] = &["playwright-core@1.64.1", "typescript@7.1.2"];

/// Installs the packages if need be, and runs the tests whose names contain `filter`.
pub fn run(workspace: &Workspace, isolation: &Isolation, filter: Option<&str>) -> Result {
    let browser = ["chromium", "chromium-browser", "google-chrome"]
        .into_iter()
        .find_map(process::find_program);
    let browser =
        browser.ok_or_else(|| Error::Unavailable("no `chromium` is on the PATH".into()))?;
    let mut tests =
        SUITE.command(workspace, filter, install_with_node(workspace, "web", PACKAGES)?)?;
    tests
        .env("TURNKEEP_TEST_CHROMIUM", browser)
        .env("TURNKEEP_TEST_SCREENS", workspace.target.join("screens"));
    isolation.run("the tests in Chromium", tests)
}

/// Makes the README's picture again.
pub fn screenshot(workspace: &Workspace, isolation: &Isolation) -> Result {
    run(workspace, isolation, Some("every_screen"))?;
    let taken = workspace.target.join("screens/conversation-wide-light.png");
    std::fs::copy(taken, workspace.root.join("docs/page.png"))
        .map(drop)
        .context("cannot copy the picture")
}
