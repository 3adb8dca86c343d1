use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use turnkeep::{AgentLoop, Host, NewSession, ShellRun, TurnStatus};
use turnkeep_ports::Role;
use turnkeep_ports::model::{Model, ModelError, ModelEvent, ModelRequest, Output, RawCall};
use turnkeep_ports::terminal::{Job, Terminal};
use turnkeep_ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSpec};
use turnkeep_testkit::mocks::MockTerminal;

use super::{Store, new_store};
use crate::support::client::Client;

/// Calls the tool that the prompt names, always under one id, until it has `results` in the turn.
struct Caller {
    results: usize,
}

#[async_trait]
impl Model for Caller {
    async fn generate(&self, request: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        let turn = request.messages.rsplit(|message| message.role == Role::User).next().unwrap();
        let prompt = request.messages[request.messages.len() - turn.len() - 1].content.text();
        let event = if request.tools.is_empty() {
            assert!(request.messages.iter().all(|m| m.calls.is_empty() && m.role != Role::Tool));
            ModelEvent::Text("no tools".to_owned())
        } else if turn.iter().filter(|message| message.role == Role::Tool).count() < self.results {
            ModelEvent::ToolCall(RawCall::new("same", prompt, r#"{"command": "x"}"#))
        } else {
            ModelEvent::Text(turn.last().unwrap().content.text().into_owned())
        };
        output.send(event).await;
        Ok(())
    }
}

/// Answers with the store's last write before it ran.
struct Witness(Store);

#[async_trait]
impl Tool for Witness {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("witness", "", json!({"type": "object"}))
    }

    async fn run(&self, _: &Arguments, _: &CallContext) -> Result<String, ToolError> {
        Ok(format!("{:?}", self.0.take_writes().pop().expect("a write")))
    }
}

struct Broken;

#[async_trait]
impl Tool for Broken {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("broken", "", json!({"type": "object"}))
    }

    async fn run(&self, _: &Arguments, _: &CallContext) -> Result<String, ToolError> {
        panic!("out of order")
    }
}

/// A command that prints nothing and cannot be ended.
struct Immortal;

#[async_trait]
impl Job for Immortal {
    async fn next(&mut self) -> turnkeep_ports::terminal::JobEvent {
        std::future::pending().await
    }

    fn end(&mut self) {}
}

fn immortal_terminal() -> Arc<dyn Terminal> {
    let mut terminal = MockTerminal::new();
    terminal.expect_spawn().returning(|_| Ok(Box::new(Immortal)));
    Arc::new(terminal)
}

async fn client(agent: AgentLoop) -> Client {
    let store = new_store();
    let host = Host::builder(Arc::new(agent), store.clone()).tool(Witness(store)).tool(Broken);
    Client::new(
        host.terminal(immortal_terminal()).approvals(turnkeep::ApprovalPolicy::Allow).build(),
    )
    .await
}

fn reply(client: &Client) -> &str {
    &client.view.messages.last().unwrap().text
}

#[tokio::test(start_paused = true)]
async fn an_embedders_tool_runs_once_its_call_is_synced_and_its_panic_is_a_result() {
    let mut client = client(AgentLoop::new("caller", Caller { results: 1 })).await;
    client.ask("witness").await;
    assert!(reply(&client).contains("Sync"), "{}", reply(&client));
    client.ask("broken").await;
    assert_eq!(reply(&client), "the tool crashed, and may have run in part");

    client.host.compact(&client.session).await.unwrap();
    assert_eq!(client.turn_end().await.status, TurnStatus::Complete);
}

#[tokio::test(start_paused = true)]
async fn a_turn_has_a_bounded_number_of_rounds_and_each_call_an_id_of_its_own() {
    let mut client = client(AgentLoop::new("caller", Caller { results: 99 }).tool_rounds(3)).await;
    client.ask("witness").await;
    assert!(
        client.last_failure().starts_with("internal: tool rounds: the turn reached its limit of 3")
    );
    let calls = client.view.messages.iter().filter_map(|row| row.tool.as_ref());
    let ids = calls.filter(|call| call.result.is_some()).map(|call| call.call_id.clone());
    assert_eq!(ids.collect::<std::collections::HashSet<_>>().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_command_times_out_after_two_minutes_even_on_a_terminal_that_cannot_end_it() {
    let mut client = client(AgentLoop::new("caller", Caller { results: 1 })).await;
    let began = tokio::time::Instant::now();
    client.ask("terminal").await;
    assert!(reply(&client).contains("timed out"), "{}", reply(&client));
    assert_eq!(began.elapsed().as_secs(), 120 + 10);
}

#[tokio::test(start_paused = true)]
async fn a_session_without_toolsets_gets_no_terminal() {
    let agent = Arc::new(AgentLoop::new("caller", Caller { results: 1 }));
    let host = Host::builder(agent, new_store()).terminal(immortal_terminal()).build();
    let mut client = Client::create(host, NewSession::new().toolsets([])).await;
    client.ask("terminal").await;
    assert_eq!(reply(&client), "no tools");
}

#[tokio::test(start_paused = true)]
async fn a_background_command_has_no_timeout() {
    let client = client(AgentLoop::new("caller", Caller { results: 1 })).await;
    for run in [ShellRun::new("build"), ShellRun::new("serve").background()] {
        client.host.run_shell(&client.session, run).await.unwrap();
    }
    tokio::time::sleep(std::time::Duration::from_hours(48)).await;
    let running = client.host.subscribe(&client.session).await.unwrap().0.executions;
    assert_eq!(running.iter().map(|run| run.command.as_str()).collect::<Vec<_>>(), ["serve"]);
}
