//! `turnkeep acp`: version 1 of the Agent Client Protocol, as one more client of the service.

mod editor;
mod opening;
mod params;
mod session;
mod updates;

use std::collections::HashMap;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use self::editor::{Editor, RpcError};
use self::opening::{Opening, Source};
use self::params::Request;
use self::session::Order;
use super::args::Options;
use super::error::{CliError, Exit};
use super::signals::Signals;
use crate::SessionId;
use crate::compose::Storage;
use crate::gateway::LineReader;
use crate::protocol::INLINE_MESSAGE_BYTES;
use crate::protocol::envelope::{RpcRequest, refusal};

struct Agent {
    source: Source,
    editor: Editor,
    /// Each open session has a task, which ends when its sender is dropped.
    sessions: HashMap<SessionId, mpsc::UnboundedSender<Order>>,
    tasks: JoinSet<()>,
}

pub(super) async fn serve(storage: Storage, options: Options) -> Result<Exit, CliError> {
    let (mut signals, (editor, writer)) = (Signals::usual()?, Editor::on_stdout());
    let source = Source { storage, options };
    let mut agent = Agent { source, editor, sessions: HashMap::new(), tasks: JoinSet::new() };
    let read = tokio::select! {
        read = agent.read() => read,
        _ = signals.next() => Ok(()),
    };
    let Agent { sessions, tasks, editor, .. } = agent;
    drop((sessions, editor));
    // An editor that no longer reads would hold these up for good.
    tokio::select! {
        _ = async { (tasks.join_all().await, writer.await) } => {}
        _ = signals.next() => {}
    }
    read.map(|()| Exit::Success).map_err(|error| CliError::io("cannot read stdin", &error))
}

impl Agent {
    async fn read(&mut self) -> std::io::Result<()> {
        let mut lines = LineReader::new(tokio::io::stdin(), INLINE_MESSAGE_BYTES);
        while let Some(line) = lines.next().await? {
            while self.tasks.try_join_next().is_some() {}
            let line = match line {
                Ok(line) => line,
                Err(fault) => {
                    self.editor.send(refusal(&Value::Null, &fault)).await;
                    continue;
                }
            };
            match RpcRequest::parse(&line) {
                Ok(RpcRequest { id, method, params }) => {
                    let answer = self.handle(id.clone().unwrap_or_default(), &method, params).await;
                    if let Some((id, answer)) = id.zip(answer.transpose()) {
                        self.editor.answer(&id, answer).await;
                    }
                }
                Err(_) if self.editor.take_answer(&line) => {}
                Err(refusal) => self.editor.send(refusal).await,
            }
        }
        Ok(())
    }

    /// Gives nothing where a session's task will answer.
    async fn handle(
        &mut self,
        id: Value,
        method: &str,
        params: Value,
    ) -> Result<Option<Value>, RpcError> {
        let (session, order) = match Request::read(method, params)? {
            Request::Initialize => return Ok(Some(introduction())),
            Request::List(params) => return Ok(Some(self.source.list(params).await?)),
            Request::Open(params, opening) => return self.open(id, params, opening).await,
            Request::Prompt(session, prompt) => (session, Order::Prompt(id, prompt)),
            Request::ChooseModel(session, model) => (session, Order::ChooseModel(id, model)),
            Request::Cancel(session) => (session, Order::Cancel),
            Request::Close(session) => (session, Order::Close(id)),
        };
        match self.sessions.get(&session).map(|orders| orders.send(order)) {
            Some(Ok(())) => Ok(None),
            _ => Err(CliError::usage("that session is not open here")
                .with_hint("load it first")
                .into()),
        }
    }

    async fn open(
        &mut self,
        id: Value,
        params: params::Open,
        opening: Opening,
    ) -> Result<Option<Value>, RpcError> {
        let named = params.session_id.as_ref().filter(|_| opening != Opening::New);
        let servers = params.servers();
        if let Some(orders) = named.and_then(|session| self.sessions.get(session))
            && orders.send(Order::Introduce(id.clone(), opening, servers.clone())).is_ok()
        {
            return Ok(None);
        } else if named.is_none() && opening != Opening::New {
            return Err(CliError::usage("`sessionId` is missing").into());
        }
        let (target, snapshot, feed) = self.source.open(named, &params.cwd).await?;
        let (orders, inbox) = mpsc::unbounded_channel();
        let _ = orders.send(Order::Introduce(id, opening, servers));
        self.sessions.insert(snapshot.session_id.clone(), orders);
        self.tasks.spawn(session::serve(self.editor.clone(), target, snapshot, feed, inbox));
        Ok(None)
    }
}

/// Reads a line as the agent does, acts on nothing, and gives the refusal if there is one.
pub fn refusal_of(line: &[u8]) -> Option<String> {
    match RpcRequest::parse(line) {
        Ok(request) => {
            Request::read(&request.method, request.params).err().map(|it| it.0.to_string())
        }
        Err(refusal) => Some(refusal),
    }
}

fn introduction() -> Value {
    json!({
        "protocolVersion": 1,
        "agentInfo": {"name": "turnkeep", "version": env!("CARGO_PKG_VERSION")},
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": {"image": true, "embeddedContext": true},
            "mcpCapabilities": {"http": true},
            "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
        },
        "authMethods": [],
    })
}
