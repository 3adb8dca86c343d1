//! What the examples share: one turn, as `embed.rs` spells it out.

use turnkeep::{EventKind, Host, NewSession, Prompt};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Sends `text` in a new session, shuts the host down, and gives the reply or the failure.
pub async fn ask(host: Host, text: &str) -> Result<String> {
    let (session, mut events) = host.create_session(NewSession::new()).await?;
    host.submit(&session.session_id, Prompt::new(text)).await?;
    let mut reply = String::new();
    let failure = loop {
        match events.next().await?.kind {
            EventKind::MessageDelta { text, .. } => reply += &text,
            EventKind::InputRejected(_) => break Some("the message was rejected".to_owned()),
            EventKind::TurnComplete(turn) => break turn.failure.map(|it| it.to_string()),
            _ => {}
        }
    };
    host.shutdown().await;
    failure.map_or(Ok(reply), |failure| Err(failure.into()))
}
