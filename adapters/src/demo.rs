//! An offline model that needs no account, for trying turnkeep out.

use std::time::Duration;

use async_trait::async_trait;
use turnkeep_ports::model::{Model, ModelError, ModelEvent, ModelRequest, Output};
use turnkeep_ports::{ProviderError, Role};

const QUOTED_WORDS: usize = 12;

/// Slow enough to interrupt a reply by hand.
const WORD_PAUSE: Duration = Duration::from_millis(20);

/// A scripted model. It says that it is one, and how to connect a real one.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct DemoModel;

impl DemoModel {
    /// The model.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Model for DemoModel {
    async fn generate(&self, request: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        for word in reply_to(request).split_inclusive(' ') {
            output.send(ModelEvent::Text(word.to_owned())).await;
            tokio::time::sleep(WORD_PAUSE).await;
        }
        Ok(())
    }

    async fn models(&self) -> Result<Vec<String>, ProviderError> {
        Ok(vec!["demo".to_owned()])
    }
}

fn reply_to(request: &ModelRequest) -> String {
    let prompts = || request.messages.iter().filter(|message| message.role == Role::User);
    let latest = prompts().next_back().map(|message| message.content.text()).unwrap_or_default();
    let mut words = latest.split_whitespace();
    let quote = words.by_ref().take(QUOTED_WORDS).collect::<Vec<&str>>().join(" ");
    let more = if words.next().is_some() { "…" } else { "" };
    let number = prompts().count();
    format!(
        "This is the demo model: a script, not an AI. Your message number {number} was \
         \"{quote}{more}\". Each word of this reply was stored before you saw it.\n\n\
         To connect a real model, set OPENAI_API_KEY, or set OPENAI_BASE_URL to any \
         OpenAI-compatible server."
    )
}
