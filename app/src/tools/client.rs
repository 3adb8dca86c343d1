//! The tools that a session's client runs.

use async_trait::async_trait;
use turnkeep_domain::client::ToolAnswer;
use turnkeep_domain::notices::RAN_IN_PART;
use turnkeep_ports::provider::ToolDescription;
use turnkeep_ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSpec};

pub(super) struct ClientTool(pub ToolDescription);

#[async_trait]
impl Tool for ClientTool {
    fn spec(&self) -> ToolSpec {
        let ToolDescription { name, description, parameters } = &self.0;
        let parameters = serde_json::from_str(parameters).unwrap_or_default();
        let mut spec = ToolSpec::new(name, description, parameters).repeatable();
        spec.is_for_client = true;
        spec
    }

    /// The host gives such a call its result, unless a crash comes between the answer and that.
    async fn run(&self, _: &Arguments, call: &CallContext) -> Result<String, ToolError> {
        match ToolAnswer::of(&call.answers) {
            Some(ToolAnswer::Result(text)) => Ok(text),
            Some(ToolAnswer::Error(text)) => Err(ToolError::new(text)),
            None => Err(ToolError::new(RAN_IN_PART)),
        }
    }
}
