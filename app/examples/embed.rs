//! Embeds a host, sends one message and prints the reply as it arrives.

use std::sync::Arc;

use turnkeep::adapters::{demo::DemoModel, memory::MemoryJournal};
use turnkeep::{AgentLoop, EventKind, Host, NewSession, Prompt};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let provider = Arc::new(AgentLoop::new("demo", DemoModel::new()));
    let host = Host::builder(provider, Arc::new(MemoryJournal::new())).build();
    let (session, mut events) = host.create_session(NewSession::new()).await?;
    host.submit(&session.session_id, Prompt::new("Hello")).await?;
    let turn = loop {
        match events.next().await?.kind {
            EventKind::MessageDelta { text, .. } => print!("{text}"),
            EventKind::InputRejected(_) => return Err("the message was rejected".into()),
            EventKind::TurnComplete(turn) => break turn,
            _ => {}
        }
    };
    println!();
    host.shutdown().await;
    turn.failure.map_or(Ok(()), |failure| Err(failure.to_string().into()))
}

#[test]
fn the_turn_completes() -> Result<(), Box<dyn std::error::Error>> {
    main()
}
