//! A provider that never gets ready, so that every message stays queued.

use async_trait::async_trait;
use turnkeep_ports::ProviderError;
use turnkeep_ports::provider::{Capabilities, Connected, Provider, Reporter, Setup};

pub struct Still;

#[async_trait]
impl Provider for Still {
    fn name(&self) -> String {
        "still".to_owned()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    async fn connect(&self, _: Setup, _: Reporter) -> Result<Connected, ProviderError> {
        std::future::pending().await
    }
}
