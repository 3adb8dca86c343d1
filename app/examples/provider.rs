//! A custom provider: an agent that keeps its own conversation, and its contract test.
//!
//! It declares no capability, so the host holds messages back until a turn ends, and takes the
//! first output as the proof of delivery.

mod common;

use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::{Mutex, oneshot};
use turnkeep::Host;
use turnkeep::adapters::memory::MemoryJournal;
use turnkeep::ports::provider::{
    Answer, Capabilities, Connected, Connection, Handle, Outcome, Outgoing, Provider, Report,
    Reporter, Setup, TextKind,
};
use turnkeep::ports::{FailureReason, ProviderError, async_trait};

/// The agent's own client. It takes a thread and a message, and stops when its stream is dropped.
type Client = Arc<dyn Fn(&str, &str) -> BoxStream<'static, Update> + Send + Sync>;

enum Update {
    Text(String),
    Done,
    Error(String),
}

struct Agent(Client);

#[async_trait]
impl Provider for Agent {
    fn name(&self) -> String {
        "my-agent".to_owned()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    async fn connect(&self, setup: Setup, reporter: Reporter) -> Result<Connected, ProviderError> {
        let name = setup.thread.unwrap_or_else(|| setup.session.to_string());
        let (client, running) = (Arc::clone(&self.0), Mutex::default());
        let mut connected =
            Connected::new(Thread { client, name: name.clone(), reporter, running });
        connected.thread = Some(name);
        Ok(connected)
    }
}

struct Thread {
    client: Client,
    name: String,
    reporter: Reporter,
    /// Dropping the sender stops the turn, so dropping the connection does too.
    running: Mutex<Option<(Handle, oneshot::Sender<()>)>>,
}

#[async_trait]
impl Connection for Thread {
    async fn start(&self, message: Outgoing) {
        let updates = (self.client)(&self.name, &message.content.text());
        let turn = Handle::new(message.input_id.as_str());
        let (reporter, (keep_going, stopped)) = (self.reporter.clone(), oneshot::channel());
        *self.running.lock().await = Some((turn.clone(), keep_going));
        // The call must return now, since an interrupt may be next.
        tokio::spawn(async move {
            reporter.send(Report::Answered(message.input_id, Answer::Taken)).await;
            reporter.send(Report::Opened(turn.clone())).await;
            let outcome = tokio::select! {
                outcome = relay(updates, &reporter) => outcome,
                _ = stopped => Outcome::Interrupted,
            };
            reporter.send(Report::Ended(turn, outcome)).await;
        });
    }

    async fn interrupt(&self, turn: Handle) {
        self.running.lock().await.take_if(|(running, _)| *running == turn);
    }
}

async fn relay(mut updates: BoxStream<'static, Update>, reporter: &Reporter) -> Outcome {
    let (reason, message) = loop {
        match updates.next().await {
            Some(Update::Text(text)) => {
                reporter.send(Report::Delta(Handle::new("reply"), TextKind::Reply, text)).await;
            }
            Some(Update::Done) => return Outcome::Completed,
            Some(Update::Error(message)) => break (FailureReason::BadRequest, message),
            None => break (FailureReason::StreamCut, "the agent hung up".to_owned()),
        }
    };
    Outcome::Failed(ProviderError::new(reason, message))
}

/// Stands in for the agent.
fn reverse(_thread: &str, message: &str) -> BoxStream<'static, Update> {
    let updates = match message.trim() {
        "" => vec![Update::Error("there is nothing to reverse".to_owned())],
        text => vec![Update::Text(text.chars().rev().collect()), Update::Done],
    };
    stream::iter(updates).boxed()
}

async fn run() -> common::Result<String> {
    let provider = Arc::new(Agent(Arc::new(reverse)));
    common::ask(Host::builder(provider, Arc::new(MemoryJournal::new())).build(), "Hello").await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> common::Result {
    println!("{}", run().await?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use turnkeep_testkit::contract::provider::{Fixture, Script};

    use super::*;

    turnkeep_testkit::provider_contract!(contract, capabilities: [], async |script| {
        Fixture::new(Agent(Arc::new(move |_, _| follow(script.clone()))))
    });

    fn follow(script: Script) -> BoxStream<'static, Update> {
        let say = |pieces: Vec<String>| stream::iter(pieces).map(Update::Text);
        match script {
            Script::Reply(pieces) => say(pieces).chain(stream::iter([Update::Done])).boxed(),
            Script::Stall(text) => say(vec![text]).chain(stream::pending()).boxed(),
            Script::BreakOff(text) => say(vec![text]).boxed(),
            Script::Fail | Script::Ask => stream::iter([Update::Error("no".to_owned())]).boxed(),
        }
    }

    #[tokio::test]
    async fn a_host_runs_a_turn_on_it() {
        assert_eq!(run().await.unwrap(), "olleH");
    }
}
