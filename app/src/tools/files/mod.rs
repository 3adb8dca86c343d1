//! The toolset `files`: `read`, `search`, `edit` and `write`.

mod change;
mod folder;
mod read;
mod search;
mod text;
mod workspace;

use std::sync::Arc;

use async_trait::async_trait;
use turnkeep_ports::tool::{Offer, Tool, ToolSource};

use self::change::Change;
use self::read::Read;
use self::search::Search;
use self::workspace::Workspace;
use super::confinement::SandboxSettings;
use super::handle::SessionHandle;
use crate::{ApprovalPolicy, Isolation};

pub(super) struct FileTools {
    workspace: Arc<Workspace>,
    /// Whether the session has them only because its policy implies them.
    needs_auto: bool,
}

impl FileTools {
    pub fn new(
        session: Arc<dyn SessionHandle>,
        sandbox: SandboxSettings,
        needs_auto: bool,
    ) -> Self {
        Self { workspace: Arc::new(Workspace { session, sandbox }), needs_auto }
    }
}

#[async_trait]
impl ToolSource for FileTools {
    async fn tools(&self) -> Offer {
        let (permissions, workspace) =
            (self.workspace.session.permissions(), || Arc::clone(&self.workspace));
        if self.needs_auto && permissions.approvals != ApprovalPolicy::Auto {
            return Offer::default();
        }
        let mut tools: Vec<Arc<dyn Tool>> =
            vec![Arc::new(Read(workspace())), Arc::new(Search(workspace()))];
        if permissions.isolation != Isolation::ReadOnly {
            tools.push(Arc::new(Change::edit(workspace())));
            tools.push(Arc::new(Change::write(workspace())));
        }
        Offer { tools, failure: None }
    }
}
