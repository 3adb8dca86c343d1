//! Sessions that between them store every kind of entry.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, duplex, split};
use turnkeep::adapters::terminal::LocalTerminal;
use turnkeep::{
    AgentLoop, ApprovalKind, ApprovalPolicy, Attachment, Choice, ContextUse, Cost, Cursor,
    Decision, Effort, EventKind, FailureReason, Gateway, Host, HostBuilder, Isolation, MediaType,
    Mode, NewFork, NewSession, NewTask, OnRestart, Prompt, Question, Resolution, RowStatus,
    SessionChanges, ShellRun, Toolset, Usage,
};
use turnkeep_ports::model::{Model, ModelError, ModelEvent, ModelRequest, Output, RawCall};
use turnkeep_ports::provider::{
    Answer, Ask, Handle, Outcome, Preamble, Provider, Report, TextKind, ToolCall,
};
use turnkeep_ports::{ProviderError, Support};
use turnkeep_testkit::provider::ScriptedProvider;

use super::Stores;
use crate::support::client::{Client, id};

pub const MODEL: &str = "reciter";

/// Text that an encoding could spoil.
const AWKWARD: &str = "oñ🦀k \"quoted\" back\\slash\ttab\r\nline \0 nul \u{2028}";

/// Gives each session's first cursor, and the stored events that its client saw after that.
pub async fn tell_all(stores: &Stores) -> Value {
    let mut told = json!({});
    let [of_a_customer, of_its_fork] = of_a_customer(stores).await;
    for (first_cursor, client) in [
        of_a_customer,
        of_its_fork,
        of_a_model(stores).await,
        of_an_agent(stores).await,
        of_a_restart(stores).await,
        of_a_client(stores).await,
    ] {
        let events: Vec<_> = client.seen.iter().filter(|event| event.cursor.is_some()).collect();
        told[client.session.as_str()] = json!({"first_cursor": first_cursor, "events": events});
        // The host ends as in a crash, so that the next has something to recover.
        let (session, fence) = (client.session.clone(), client.view.fence);
        stores.journal.release(&session, fence).await.unwrap();
    }
    told
}

pub fn with_route(builder: HostBuilder) -> HostBuilder {
    builder.profile("work").endpoint("http://localhost/v1").key_origin("http://localhost")
}

/// A model whose replies are given beforehand.
#[derive(Clone, Default)]
pub struct Reciter {
    replies: Arc<Mutex<VecDeque<Vec<ModelEvent>>>>,
    last_request: Arc<Mutex<ModelRequest>>,
}

impl Reciter {
    pub fn will_say(&self, reply: impl Into<Vec<ModelEvent>>) {
        self.replies.lock().unwrap().push_back(reply.into());
    }

    pub fn last_context(&self) -> Value {
        let request = self.last_request.lock().unwrap();
        let messages = request.messages.iter().map(|message| {
            let calls =
                message.calls.iter().map(|call| json!([call.id, call.name, call.arguments]));
            json!({
                "text": message.content.text(),
                "attachments": Vec::from_iter(message.content.attachments().map(|it| it.bytes().unwrap())),
                "calls": Vec::from_iter(calls),
                "call_id": message.call_id,
                "replay": message.replay,
            })
        });
        json!({"model": request.model, "params": request.params, "messages": Vec::from_iter(messages)})
    }
}

#[async_trait]
impl Model for Reciter {
    async fn generate(&self, request: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        *self.last_request.lock().unwrap() = request.clone();
        let reply = self.replies.lock().unwrap().pop_front();
        for event in reply.ok_or_else(|| ProviderError::new(FailureReason::Auth, "no key"))? {
            output.send(event).await;
        }
        Ok(())
    }

    fn support(&self) -> Support {
        let mut support = Support::default();
        (support.media_types, support.efforts) = (MediaType::ALL.into(), Effort::ALL.into());
        (support.max_temperature, support.top_p, support.max_output_tokens) =
            (Some(1.0), true, true);
        support
    }
}

pub fn builder(provider: impl Provider + 'static, stores: &Stores) -> HostBuilder {
    Host::builder(Arc::new(provider), Arc::clone(&stores.journal))
        .terminal(Arc::new(LocalTerminal::new().shell("/bin/sh")))
        .history(stores.history.clone())
}

async fn create(host: Host, new: NewSession, name: &str) -> (Cursor, Client) {
    let client = Client::create(host, new.request_id(name.parse().unwrap()).cwd("/")).await;
    (client.view.cursor, client)
}

async fn of_a_model(stores: &Stores) -> (Cursor, Client) {
    let model = Reciter::default();
    let host = with_route(builder(AgentLoop::new(MODEL, model.clone()), stores));
    let new = NewSession::new().source("run").model("small").title("Plums");
    let host = host.approvals(ApprovalPolicy::Allow).build();
    let (cursor, mut client) = create(host, new.toolsets([Toolset::Terminal]), "model").await;
    let text = |text: &str| ModelEvent::Text(text.into());

    client.ask("refused").await;
    model.will_say([text("Before the summary.")]);
    client.ask("forgotten").await;
    model.will_say([text("They spoke of plums.")]);
    client.host.compact(&client.session).await.unwrap();
    client.turn_end().await;

    let call = RawCall::new("call_1", "terminal", r#"{"command":"echo pruned; exit 3"}"#);
    let replay = ModelEvent::Replay(json!({"signature": ["opaque", 1.5]}));
    model.will_say([ModelEvent::Reasoning("Hm.".into()), ModelEvent::ToolCall(call), replay]);
    model.will_say([text(AWKWARD), ModelEvent::Usage(Usage::new(12, 34))]);
    client.ask("prune").await;

    let preview = NewTask::preview("http://localhost:3000").cwd("usr").context("a console line");
    let background = NewTask::background("Count them").request_id("once".parse().unwrap());
    for task in [background, preview] {
        model.will_say([text("Done aside.")]);
        client.start_task(task).await;
        client.task_end().await;
    }
    client.start_task(NewTask::btw("Why does this fail?")).await;
    client.task_end().await;
    (cursor, client)
}

/// A session with all that one can be made with, and a fork of it.
async fn of_a_customer(stores: &Stores) -> [(Cursor, Client); 2] {
    let model = Reciter::default();
    let host = with_route(builder(AgentLoop::new(MODEL, model.clone()), stores)).build();
    let params =
        json!({"temperature": 0.5, "top_p": 0.25, "max_output_tokens": 9, "effort": "low"});
    let new = NewSession::new()
        .owner("customer-7".parse().unwrap())
        .metadata(json!({"plan": ["gold", 1.5]}))
        .instructions(AWKWARD)
        .params(serde_json::from_value(params).unwrap())
        .toolsets([])
        .isolation(Isolation::None);
    let (cursor, mut client) = create(host.clone(), new, "customer").await;
    model.will_say([ModelEvent::Text("[1]".into())]);
    let file = Attachment::new(b"plums".to_vec()).unwrap().named("order.txt");
    let prompt = Prompt::new("Count").attach(file).schema(json!({"type": "array"}));
    host.submit(&client.session, prompt).await.unwrap();
    client.turn_end().await;

    let fork = NewFork::new().request_id("fork".parse().unwrap());
    let (snapshot, _) = host.fork_session(&client.session, fork).await.unwrap();
    let mut fork = Client::open(host, &snapshot.session_id).await;
    let first_cursor = fork.view.cursor;
    model.will_say([ModelEvent::Text("Two.".into())]);
    fork.ask("again").await;
    [(cursor, client), (first_cursor, fork)]
}

/// Only a gateway gives a session a client's tools.
async fn of_a_client(stores: &Stores) -> (Cursor, Client) {
    let model = Reciter::default();
    let host = with_route(builder(AgentLoop::new(MODEL, model.clone()), stores)).build();
    let (cursor, mut client) = create(host, NewSession::new(), "client").await;
    let (gateway, (ours, theirs)) = (Gateway::builder(client.host.clone()).build(), duplex(4096));
    let (reader, writer) = split(theirs);
    let serving = tokio::spawn(async move { gateway.serve_lines(reader, writer).await });
    let (mut line, session) = (BufReader::new(ours), client.session.clone());
    let mut call = async |method: &str, mut params: Value| {
        params["session_id"] = json!(session);
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut answer = String::new();
        line.write_all(format!("{request}\n").as_bytes()).await.unwrap();
        line.read_line(&mut answer).await.unwrap();
        assert!(answer.contains(r#""result""#), "{answer}");
    };
    call("session.equip", json!({"client_tools": [{"name": "locate"}]})).await;
    model.will_say([ModelEvent::ToolCall(RawCall::new("call_1", "locate", "{}"))]);
    model.will_say([ModelEvent::Text("In the orchard.".into())]);
    client.send("where").await;
    client.until(|client| !client.view.tool_requests.is_empty()).await;
    let key = &client.view.tool_requests[0].call_key;
    call("tool.respond", json!({"call_key": key, "result": {"row": 3}})).await;
    client.turn_end().await;
    serving.abort();
    (cursor, client)
}

async fn of_a_restart(stores: &Stores) -> (Cursor, Client) {
    let model = Reciter::default();
    let host = || {
        with_route(builder(AgentLoop::new(MODEL, model.clone()), stores))
            .on_restart(OnRestart::Continue)
            .approvals(ApprovalPolicy::Wait)
            .approval_timeout(std::time::Duration::from_hours(24))
            .build()
    };
    let (cursor, mut client) = create(host(), NewSession::new(), "restart").await;
    for id in ["call_1", "call_2"] {
        let call = RawCall::new(id, "terminal", r#"{"command":"sleep 600"}"#);
        model.will_say([ModelEvent::ToolCall(call), ModelEvent::Usage(Usage::new(5, 6))]);
    }
    client.send("stopped").await;
    client.until(|client| !client.view.approvals.is_empty()).await;
    client.stop().await.unwrap();
    client.turn_end().await;

    client.host.continue_turn(&client.session, None).await.unwrap();
    client.until(|client| !client.view.approvals.is_empty()).await;
    let (approval, once) = (&client.view.approvals[0].approval_id, Decision::Choice(Choice::Once));
    client.host.respond(&client.session, approval, once).await.unwrap();
    client.until(|client| !client.view.executions.is_empty()).await;
    client.host.shutdown().await;

    model.will_say([ModelEvent::Text("Went on.".into())]);
    (client.host, client.view.fence) = (host(), client.view.fence.next());
    client.events = client.host.resume(&client.session, client.view.cursor).await.unwrap().events;
    client.turn_end().await;
    (cursor, client)
}

async fn of_an_agent(stores: &Stores) -> (Cursor, Client) {
    let agent = ScriptedProvider::new();
    let host = builder(agent.clone(), stores).build();
    let (cursor, mut client) = create(host, NewSession::new(), "agent").await;
    a_turn_with_everything(&mut client, &agent).await;
    messages_in_doubt(&mut client, &agent).await;
    client.host.shutdown().await;

    let host = with_route(builder(agent.clone(), stores)).build();
    let mut next = Client::open(host, &client.session).await;
    next.seen = client.seen;
    next.host.update(&next.session, SessionChanges::default().model("large")).await.unwrap();
    shell(&mut next, ShellRun::new("printf 'old\\rnew\\n'").pty()).await;
    next.send("cut").await;
    next.until(|client| client.states().ends_with("cut=sent")).await;
    agent.open_turn(&id("cut")).await;
    agent.report(Report::Delta(Handle::new("half"), TextKind::Reply, "Half a".into())).await;
    next.until_text("Half a").await;
    shell(&mut next, ShellRun::new("cd /usr; echo moved").request_id("cd".parse().unwrap())).await;
    next.send("unechoed").await;
    next.send_as("left", Mode::Queue).await;
    next.until(|client| client.states().contains("left=")).await;
    (cursor, next)
}

async fn a_turn_with_everything(client: &mut Client, agent: &ScriptedProvider) {
    client.send("first").await;
    client.until_states("first=sent").await;
    client.send("steer").await;
    client.send_as("cancelled", Mode::Queue).await;
    client.host.cancel(&client.session, &id("cancelled")).await.unwrap();
    let turn = agent.open_turn(&id("first")).await;
    client.until(|client| client.states().contains("steer=sent")).await;

    let (item, busy) = (Handle::new, ProviderError::new(FailureReason::Overloaded, "try later"));
    let call = |command: &str| {
        let arguments = json!({"command": command}).as_object().unwrap().clone();
        Report::ToolStarted(item("call"), ToolCall::new("shell", arguments, command))
    };
    for report in [
        Report::Echoed(id("steer")),
        Report::Notice("retry 1".into(), Some(busy)),
        Report::Text(item("thought"), TextKind::Reasoning, "Hm.".into()),
        call("make"),
        call("make test"),
        Report::CommandBegan(item("call"), "make test".into(), None),
        Report::CommandPrinted(item("call"), "ok\n".into()),
        Report::CommandExited(item("call"), Some(0), None),
        Report::ToolChanged(item("call"), "-old\n+new\n".into()),
        Report::ToolAttached(item("call"), vec![Attachment::new(b"a chart".to_vec()).unwrap()]),
        Report::ToolEnded(item("call"), RowStatus::Complete, "ok".into()),
        Report::Pinned(Preamble { instructions: Some("Be brief.".into()), tools: Vec::new() }),
        Report::ContextUsed(ContextUse::new(10, 100)),
        Report::Charged(Cost::new(0.25, "EUR").unwrap()),
        Report::Delta(item("reply"), TextKind::Reply, "A draft".into()),
        Report::Text(item("reply"), TextKind::Reply, AWKWARD.into()),
        Report::Remark("A remark".into()),
    ] {
        agent.report(report).await;
    }
    client.until(|client| client.view.executions.is_empty() && client.rows().len() == 6).await;

    let mut command = Ask::new(ApprovalKind::Command, "Run it?", "make test");
    (command.item, command.cwd) = (Some(item("call")), Some("/usr".into()));
    let mut question = Ask::new(ApprovalKind::Question, "One thing", "");
    question.questions = vec![Question::new("q", "Which?", vec!["this".into(), "that".into()])];
    let answers = Decision::Answers([("q".to_owned(), vec!["that".to_owned()])].into());
    for (ask, decision) in [(command, Decision::Choice(Choice::Session)), (question, answers)] {
        agent.report(Report::Asked(item("ask"), ask)).await;
        client.until(|client| !client.view.approvals.is_empty()).await;
        let approval = &client.view.approvals[0].approval_id;
        client.host.respond(&client.session, approval, decision).await.unwrap();
        client.until(|client| client.view.approvals.is_empty()).await;
    }
    let unanswered = Ask::new(ApprovalKind::FileChange, "Change it?", "-old\n+new");
    agent.report(Report::Asked(item("ask"), unanswered)).await;
    let failure = ProviderError::new(FailureReason::BillingWall, "out of credit");
    agent.report(Report::Ended(turn, Outcome::Failed(failure))).await;
    client.turn_end().await;
}

async fn messages_in_doubt(client: &mut Client, agent: &ScriptedProvider) {
    for (name, resolution) in [("dismissed", Resolution::Dismiss), ("resent", Resolution::Resend)] {
        client.send(name).await;
        client.until(|client| client.states().ends_with("=sent")).await;
        let lost = Answer::Lost(ProviderError::new(FailureReason::Timeout, "no answer"));
        agent.report(Report::Answered(id(name), lost)).await;
        client.until(|client| client.states().ends_with("=unknown")).await;
        client.host.resolve(&client.session, &id(name), resolution).await.unwrap();
    }
    client.until(|client| client.states().ends_with("=sent")).await;
    let again = client.view.submissions.last().unwrap().input_id.clone();
    let busy = Answer::Busy(ProviderError::new(FailureReason::Overloaded, "busy"));
    agent.report(Report::Answered(again.clone(), busy)).await;
    client.until(|client| !client.states().ends_with("=sent")).await;
    client.until(|client| client.states().ends_with("=sent")).await;
    let turn = agent.open_turn(&again).await;
    agent.report(Report::Ended(turn, Outcome::Completed)).await;
    client.turn_end().await;
}

async fn shell(client: &mut Client, run: ShellRun) {
    client.host.run_shell(&client.session, run).await.unwrap();
    while !matches!(client.next().await, EventKind::ExecutionExit { .. }) {}
}
