//! A custom tool, which the agent loop offers to any model.

mod common;

use std::sync::Arc;

use serde_json::{Value, json};
use turnkeep::adapters::memory::MemoryJournal;
use turnkeep::ports::model::{Model, ModelError, ModelEvent, ModelRequest, Output, RawCall};
use turnkeep::ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSpec};
use turnkeep::ports::{Role, async_trait};
use turnkeep::{AgentLoop, Host};

struct CountWords;

#[async_trait]
impl Tool for CountWords {
    fn spec(&self) -> ToolSpec {
        let text = json!({"text": {"type": "string"}});
        let parameters = json!({"type": "object", "properties": text, "required": ["text"]});
        ToolSpec::new("count_words", "Counts the words of a text.", parameters)
    }

    async fn run(&self, arguments: &Arguments, _: &CallContext) -> Result<String, ToolError> {
        // A model may send anything, whatever the schema says. It is shown the error.
        let text = arguments.get("text").and_then(Value::as_str);
        let text = text.ok_or_else(|| ToolError::new("`text` must be a string"))?;
        Ok(text.split_whitespace().count().to_string())
    }
}

/// Stands in for a model: it calls the tool on each message, and replies with the result.
struct Caller;

#[async_trait]
impl Model for Caller {
    async fn generate(&self, request: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        let Some(last) = request.messages.last() else { return Ok(()) };
        let text = last.content.text();
        let event = match last.role {
            Role::Tool => ModelEvent::Text(format!("That is {text} words.")),
            _ => ModelEvent::ToolCall(RawCall::new(
                "",
                "count_words",
                json!({"text": text}).to_string(),
            )),
        };
        output.send(event).await;
        Ok(())
    }
}

async fn run() -> common::Result<String> {
    let provider = Arc::new(AgentLoop::new("caller", Caller));
    let host = Host::builder(provider, Arc::new(MemoryJournal::new())).tool(CountWords).build();
    common::ask(host, "one two three").await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> common::Result {
    println!("{}", run().await?);
    Ok(())
}

#[tokio::test]
async fn the_model_gets_the_tools_result() -> common::Result {
    assert_eq!(run().await?, "That is 3 words.");
    Ok(())
}
