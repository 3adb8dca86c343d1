//! A custom model: one method that adapts a vendor's client, and its contract test.

mod common;

use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use turnkeep::adapters::memory::MemoryJournal;
use turnkeep::ports::model::{Model, ModelError, ModelEvent, ModelRequest, Output};
use turnkeep::ports::{FailureReason, Message, ProviderError, async_trait};
use turnkeep::{AgentLoop, Host};

/// What the vendor's client streams.
#[derive(Clone)]
enum Chunk {
    Text(String),
    Done,
    Status(u16),
}

struct Vendor<Client>(Client);

#[async_trait]
impl<Client> Model for Vendor<Client>
where
    Client: Fn(&[Message]) -> BoxStream<'static, Chunk> + Send + Sync,
{
    async fn generate(&self, request: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        let mut chunks = self.0(&request.messages);
        // The reason decides whether the host retries.
        let (reason, message) = loop {
            match chunks.next().await {
                Some(Chunk::Text(text)) => output.send(ModelEvent::Text(text)).await,
                Some(Chunk::Done) => return Ok(()),
                Some(Chunk::Status(500..)) => break (FailureReason::ServerError, "it is down"),
                Some(Chunk::Status(_)) => break (FailureReason::BadRequest, "it refused"),
                None => break (FailureReason::StreamCut, "it hung up"),
            }
        };
        Err(ProviderError::new(reason, message).into())
    }
}

/// Stands in for the vendor.
fn shout(messages: &[Message]) -> BoxStream<'static, Chunk> {
    let chunks = match messages.last() {
        Some(last) => vec![Chunk::Text(last.content.text().to_uppercase()), Chunk::Done],
        None => vec![Chunk::Status(400)],
    };
    stream::iter(chunks).boxed()
}

async fn run() -> common::Result<String> {
    let provider = Arc::new(AgentLoop::new("vendor", Vendor(shout)));
    common::ask(Host::builder(provider, Arc::new(MemoryJournal::new())).build(), "Hello").await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> common::Result {
    println!("{}", run().await?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use turnkeep_testkit::contract::model::{Fixture, Script};

    use super::*;

    turnkeep_testkit::model_contract!(contract, lacks: [tools], async |script| {
        let has_failed = AtomicBool::new(false);
        Fixture::new(Vendor(move |_: &[Message]| follow(script.clone(), &has_failed)))
    });

    fn follow(script: Script, has_failed: &AtomicBool) -> BoxStream<'static, Chunk> {
        let chunks = match script {
            Script::Reply(pieces) => {
                pieces.into_iter().map(Chunk::Text).chain([Chunk::Done]).collect()
            }
            Script::Stall(text) => {
                return stream::iter([Chunk::Text(text)]).chain(stream::pending()).boxed();
            }
            Script::BreakOff(text) => vec![Chunk::Text(text)],
            Script::FailOnce if has_failed.swap(true, Ordering::SeqCst) => {
                vec![Chunk::Text("Back again".to_owned()), Chunk::Done]
            }
            Script::FailOnce => vec![Chunk::Status(503)],
            Script::Fail | Script::Call { .. } => vec![Chunk::Status(400)],
        };
        stream::iter(chunks).boxed()
    }

    #[tokio::test]
    async fn a_host_runs_a_turn_on_it() {
        assert_eq!(run().await.unwrap(), "HELLO");
    }
}
