//! The tool that a stateless provider asks approval for.

use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use serde_json::json;
use turnkeep_ports::provider::{ApprovalKind, Ask};
use turnkeep_ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSpec};

#[derive(Default)]
pub(super) struct Guarded(AtomicUsize);

impl Guarded {
    pub(super) fn runs(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

#[async_trait]
impl Tool for Guarded {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(super::TOOL, "Needs approval.", json!({"type": "object", "properties": {}}))
    }

    async fn run(&self, _: &Arguments, _: &CallContext) -> Result<String, ToolError> {
        self.0.fetch_add(1, Ordering::SeqCst);
        Ok("done".to_owned())
    }

    fn approval(&self, _: &Arguments, _: &CallContext) -> Result<Option<Ask>, ToolError> {
        Ok(Some(Ask::new(ApprovalKind::Tool, super::TOOL, super::TOOL)))
    }
}
