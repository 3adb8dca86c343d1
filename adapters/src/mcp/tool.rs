//! One of a server's tools, as a model sees and calls it.

use std::sync::Arc;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use rmcp::model::{CallToolRequestParams, CallToolResult};
use serde_json::{Value, json};
use turnkeep_domain::limits::TOOL_NAME_CHARS;
use turnkeep_domain::output::shorten;
use turnkeep_domain::schema::with_object_type;
use turnkeep_ports::mcp::McpServer;
use turnkeep_ports::provider::{ApprovalKind, Ask};
use turnkeep_ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSpec};
use turnkeep_ports::{Attachment, Digest, FailureReason, ProviderError};

use super::connection::{CallFailure, Connection};
use super::http::CALL_KEY;

/// With the built-in ones, this stays under the 128 that OpenAI takes.
const MOST_TOOLS: usize = 120;
const SCHEMA_BYTES: usize = 64 << 10;
const DESCRIPTION_CHARS: usize = 8000;

pub(super) struct McpTool {
    connection: Arc<Connection>,
    /// The server's own name for it.
    name: String,
    spec: ToolSpec,
    is_allowed: bool,
}

impl McpTool {
    /// Those of `listed` that are within the limits, and what to say if any is not.
    pub fn all(
        server: &McpServer,
        connection: &Arc<Connection>,
        mut listed: Vec<rmcp::model::Tool>,
    ) -> (Vec<Arc<dyn Tool>>, Option<ProviderError>) {
        listed.retain(|tool| !server.exclude.iter().any(|name| name.trim() == tool.name));
        let count = listed.len();
        let tools = listed.into_iter().filter_map(|tool| {
            let parameters = with_object_type(Arc::unwrap_or_clone(tool.input_schema));
            (parameters.to_string().len() <= SCHEMA_BYTES).then_some(())?;
            let description = tool.description.unwrap_or_default();
            let name = shown_name(&server.name, &tool.name);
            let spec = ToolSpec::new(name, shorten(&description, DESCRIPTION_CHARS), parameters);
            Some(Arc::new(Self {
                connection: Arc::clone(connection),
                is_allowed: server.allow.iter().any(|it| *it == tool.name || *it == spec.name),
                name: tool.name.into_owned(),
                spec: spec.time_limit(server.timeout),
            }) as Arc<dyn Tool>)
        });
        let tools: Vec<Arc<dyn Tool>> = tools.take(MOST_TOOLS).collect();
        let left_out = (tools.len() < count).then(|| {
            let (missing, size) = (count - tools.len(), SCHEMA_BYTES >> 10);
            let message = format!(
                "{missing} of its {count} tools are past the limit of {MOST_TOOLS}, or of {size} KiB for a schema"
            );
            ProviderError::new(FailureReason::BadRequest, message)
        });
        (tools, left_out)
    }
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn approval(&self, arguments: &Arguments, _: &CallContext) -> Result<Option<Ask>, ToolError> {
        let summary = format!("The model wants to use the tool {}", self.spec.name);
        let mut ask = Ask::new(ApprovalKind::Tool, summary, format!("{:#}", json!(arguments)));
        ask.covers_tool = true;
        Ok((!self.is_allowed).then_some(ask))
    }

    async fn run(&self, arguments: &Arguments, call: &CallContext) -> Result<String, ToolError> {
        let mut params =
            CallToolRequestParams::new(self.name.clone()).with_arguments(arguments.clone());
        let meta = params.meta.get_or_insert_default();
        meta.insert(CALL_KEY.to_owned(), json!(call.call_key));
        meta.insert("turnkeep/session_id".to_owned(), json!(call.session));
        if let Some(owner) = &call.owner {
            meta.insert("turnkeep/owner".to_owned(), json!(owner));
        }
        Err(ToolError::new(match self.connection.call(params, call).await {
            Ok(result) if result.is_error == Some(true) => text_of(result, call),
            Ok(result) => return Ok(text_of(result, call)),
            Err(CallFailure::Refused(words)) => format!("the server refused the call: {words}"),
            Err(CallFailure::NotSent) => {
                "not run: the server had ended, and will be started again".to_owned()
            }
            Err(CallFailure::Lost(why)) => format!(
                "The outcome is unknown, as the server's answer was lost: {why}. The call may have \
                 run, so check before you repeat it."
            ),
        }))
    }
}

/// `SERVER__TOOL`. One that a model's server would refuse gets other characters and a digest of the
/// real one, so it is always the same, and no two tools share it.
fn shown_name(server: &str, tool: &str) -> String {
    const DIGITS: usize = 8;
    let name = format!("{server}__{tool}");
    let plain = name.replace(|ch: char| !ch.is_ascii_alphanumeric() && ch != '-', "_");
    if plain == name && name.len() <= TOOL_NAME_CHARS {
        return name;
    }
    let kept = TOOL_NAME_CHARS - DIGITS - 1;
    format!("{plain:.kept$}_{:.DIGITS$}", Digest::of(name.as_bytes()))
}

/// Images and other files are attached to `call`.
fn text_of(result: CallToolResult, call: &CallContext) -> String {
    let attach = |data: &Value| {
        let bytes = STANDARD_PAD_INDIFFERENT.decode(data.as_str().unwrap_or_default());
        let file = bytes.map_err(|error| error.to_string());
        match file.and_then(|bytes| Attachment::new(bytes).map_err(|why| why.to_string())) {
            Ok(file) => {
                let line = format!("[attached: {file}]");
                call.attach(file);
                line
            }
            Err(why) => format!("[a file is left out: {why}]"),
        }
    };
    let mut lines = Vec::new();
    for block in result.content.into_iter().map(|block| json!(block)) {
        let resource = &block["resource"];
        lines.push(
            match (block["type"].as_str(), block["text"].as_str().or(resource["text"].as_str())) {
                (_, Some(text)) => text.to_owned(),
                (Some("image"), _) => attach(&block["data"]),
                (Some("resource"), _) => attach(&resource["blob"]),
                (Some("resource_link"), _) => {
                    format!("[a link: {}]", block["uri"].as_str().unwrap_or_default())
                }
                (kind, _) => format!("[{} is left out]", kind.unwrap_or("something")),
            },
        );
    }
    match result.structured_content {
        Some(data) if lines.is_empty() => data.to_string(),
        _ => lines.join("\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_suits_a_model_and_stays_apart_from_the_others() {
        assert_eq!(shown_name("shop", "get-order_2"), "shop__get-order_2");
        let long = "x".repeat(127);
        let tools = ["a.b", "a_b", "a b", "é", "ü", &format!("{long}1"), &format!("{long}2")];
        let names = tools.map(|tool| shown_name("shop", tool));
        for name in &names {
            let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
            assert!(is_plain && name.len() <= TOOL_NAME_CHARS, "{name}");
            assert_eq!(names.iter().filter(|other| *other == name).count(), 1);
        }
    }
}
