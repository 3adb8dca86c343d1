//! An agent and a model that say what the benchmark tells them to, when it does.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{Mutex, mpsc};
use turnkeep_ports::ProviderError;
use turnkeep_ports::model::{Model, ModelError, ModelEvent, ModelRequest, Output};
use turnkeep_ports::provider::{
    Answer, Capabilities, Connected, Connection, Handle, Outcome, Outgoing, Provider, Report,
    Reporter, Setup, TextKind,
};

pub const NAME: &str = "puppet";

/// Each cue is a delta, or `None` for the end of the reply.
pub type Cues = mpsc::UnboundedSender<Option<String>>;

#[derive(Clone)]
pub struct Puppet(Arc<Mutex<mpsc::UnboundedReceiver<Option<String>>>>);

impl Puppet {
    pub fn new() -> (Self, Cues) {
        let (cues, receiver) = mpsc::unbounded_channel();
        (Self(Arc::new(Mutex::new(receiver))), cues)
    }

    async fn next_delta(&self) -> Option<String> {
        self.0.lock().await.recv().await.flatten()
    }
}

#[async_trait]
impl Model for Puppet {
    async fn generate(&self, _: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        while let Some(text) = self.next_delta().await {
            output.send(ModelEvent::Text(text)).await;
        }
        Ok(())
    }
}

#[async_trait]
impl Provider for Puppet {
    fn name(&self) -> String {
        NAME.to_owned()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    async fn connect(&self, _: Setup, reporter: Reporter) -> Result<Connected, ProviderError> {
        Ok(Connected::new(Thread(self.clone(), reporter)))
    }
}

struct Thread(Puppet, Reporter);

#[async_trait]
impl Connection for Thread {
    async fn start(&self, message: Outgoing) {
        let (Self(puppet, reporter), turn) = (self, Handle::new(message.input_id.as_str()));
        reporter.send(Report::Answered(message.input_id, Answer::Taken)).await;
        reporter.send(Report::Opened(turn.clone())).await;
        while let Some(text) = puppet.next_delta().await {
            reporter.send(Report::Delta(turn.clone(), TextKind::Reply, text)).await;
        }
        reporter.send(Report::Ended(turn, Outcome::Completed)).await;
    }

    async fn interrupt(&self, _: Handle) {}
}
