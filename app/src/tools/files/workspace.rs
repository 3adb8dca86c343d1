//! What the file tools of one session share.

use std::sync::Arc;

use serde_json::{Value, json};
use turnkeep_ports::tool::{CallContext, ToolError, ToolSpec};

use super::folder::Folder;
use crate::tools::confinement::SandboxSettings;
use crate::tools::handle::SessionHandle;

pub(super) struct Workspace {
    pub session: Arc<dyn SessionHandle>,
    pub sandbox: SandboxSettings,
}

impl Workspace {
    /// Does `work` in the call's folder, on a thread that may wait for the disk.
    pub async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        call: &CallContext,
        work: impl FnOnce(&dyn SessionHandle, &Folder) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, ToolError> {
        let (this, cwd) = (Arc::clone(self), call.cwd.clone());
        let done = tokio::task::spawn_blocking(move || {
            let isolation = this.session.permissions().isolation;
            work(&*this.session, &Folder::new(this.sandbox.confinement(&cwd, isolation)))
        });
        done.await.map_err(|_| ToolError::new("the tool crashed, and may have run in part"))?
    }
}

/// A call is shown as the tool's name and the argument `shown`.
pub(super) fn spec(
    (name, shown): (&str, &str),
    description: &str,
    properties: Value,
    required: &[&str],
) -> ToolSpec {
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    let mut spec = ToolSpec::new(name, description, parameters).summarized_by(shown);
    spec.summary_has_name = true;
    spec
}
