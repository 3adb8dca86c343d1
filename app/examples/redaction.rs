//! A custom redaction rule, which keeps a team's own kind of secret out of causes and output.

mod common;

use std::error::Error;
use std::ops::Range;
use std::sync::Arc;

use turnkeep::adapters::memory::MemoryJournal;
use turnkeep::ports::model::{Model, ModelError, ModelEvent, ModelRequest, Output};
use turnkeep::ports::{FailureReason, ProviderError, async_trait};
use turnkeep::{AgentLoop, Host, RedactionRule, Redactor};

const PREFIX: &str = "CUST-";

/// Finds customer numbers: the prefix, then digits.
struct CustomerNumbers;

impl RedactionRule for CustomerNumbers {
    fn kind(&self) -> &str {
        "customer"
    }

    fn find(&self, text: &str) -> Result<Vec<Range<usize>>, Box<dyn Error + Send + Sync>> {
        let number_at = |(start, _)| {
            let digits_start = start + PREFIX.len();
            let digits = text.bytes().skip(digits_start).take_while(u8::is_ascii_digit).count();
            (digits > 0).then_some(start..digits_start + digits)
        };
        Ok(text.match_indices(PREFIX).filter_map(number_at).collect())
    }
}

/// Stands in for a vendor whose error names a customer.
struct Indiscreet;

#[async_trait]
impl Model for Indiscreet {
    async fn generate(&self, _: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        output.send(ModelEvent::Text("Let me see".to_owned())).await;
        Err(ProviderError::new(FailureReason::BillingWall, "CUST-4711 has no credit").into())
    }
}

/// The failure, as clients, the journal and the log get it.
async fn run() -> String {
    let provider = Arc::new(AgentLoop::new("indiscreet", Indiscreet));
    let host = Host::builder(provider, Arc::new(MemoryJournal::new()))
        .redactor(Redactor::new().with_rule(CustomerNumbers))
        .build();
    common::ask(host, "Hello").await.unwrap_or_else(|failure| failure.to_string())
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("{}", run().await);
}

#[tokio::test]
async fn a_failure_does_not_name_the_customer() {
    assert_eq!(run().await, "billing_wall: [redacted:customer] has no credit");
}
