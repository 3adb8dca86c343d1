//! What an embedder's own settings keep out of a cause.

use std::error::Error;
use std::ops::Range;

use turnkeep::{FailureReason, HostBuilder, RedactionRule, Redactor};
use turnkeep_ports::ProviderError;
use turnkeep_ports::provider::{Outcome, Report};
use turnkeep_testkit::provider::ScriptedProvider;

use super::{begin_reply, builder, new_store};
use crate::support::client::Client;

struct Badges;

impl RedactionRule for Badges {
    fn kind(&self) -> &str {
        "badge"
    }

    fn find(&self, text: &str) -> Result<Vec<Range<usize>>, Box<dyn Error + Send + Sync>> {
        assert!(!text.contains("B-0"), "out of order");
        Ok(text.match_indices("B-42").map(|(at, badge)| at..at + badge.len()).collect())
    }
}

/// What a client is told of a turn that fails with `message`.
async fn told(configure: impl FnOnce(HostBuilder) -> HostBuilder, message: &str) -> String {
    let provider = ScriptedProvider::new();
    let mut client = Client::new(configure(builder(&provider, &new_store())).build()).await;
    let turn = begin_reply(&mut client, &provider).await;
    let error = ProviderError::new(FailureReason::BadRequest, message);
    provider.report(Report::Ended(turn, Outcome::Failed(error))).await;
    client.turn_end().await;
    client.last_failure()
}

#[tokio::test(start_paused = true)]
async fn an_added_rule_masks_a_cause_and_its_panic_hides_all_of_it() {
    let with_rule = |host: HostBuilder| host.redactor(Redactor::new().with_rule(Badges));
    assert_eq!(told(with_rule, "no B-42 here").await, "bad_request: no [redacted:badge] here");
    assert_eq!(told(with_rule, "no B-0 here").await, "bad_request: <unredactable>");
}

#[tokio::test(start_paused = true)]
async fn a_cause_does_not_quote_the_instructions() {
    let instructions = "Never mention the plum orchard";
    let cause =
        told(|host| host.instructions(instructions), &format!("bad ({instructions})")).await;
    assert_eq!(cause, "bad_request: bad (<prompt>)");
}
