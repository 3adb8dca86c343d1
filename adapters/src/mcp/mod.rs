//! The tools of an MCP server, for one session.

mod connection;
mod elicitation;
mod failure;
mod http;
mod tool;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use camino::{Utf8Path, Utf8PathBuf};
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};
use turnkeep_ports::mcp::McpServer;
use turnkeep_ports::tool::{Offer, Tool, ToolSource};
use turnkeep_ports::{FailureReason, ProviderError};

use self::connection::Connection;
use self::tool::McpTool;

/// How long a request to the model waits for a server that starts. One that ignores the probe for
/// the newest revision takes 10 s.
const START_WAIT: Duration = Duration::from_secs(15);
/// How long that server then has, as for a download.
const START_LIMIT: Duration = Duration::from_secs(120);
/// How long a request waits for a running server's list, before it takes the last one.
const LIST_WAIT: Duration = Duration::from_secs(2);
/// After a failed start, so that a broken server does not hold up every request.
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// The source of `server`'s tools. It connects when it is first asked, and a program that it has
/// started ends when it and its tools are dropped.
pub fn tools_of(server: McpServer, cwd: &Utf8Path) -> Arc<dyn ToolSource> {
    let state = Mutex::new(State::Down { until: Instant::now() });
    Arc::new(Source { server: Arc::new(server), cwd: cwd.to_owned(), state })
}

struct Source {
    server: Arc<McpServer>,
    cwd: Utf8PathBuf,
    state: Mutex<State>,
}

type Started = Result<(Arc<Connection>, Vec<rmcp::model::Tool>), ProviderError>;

enum State {
    Down {
        until: Instant,
    },
    /// A set of one, since a set aborts its tasks when dropped.
    Starting {
        task: JoinSet<Started>,
        is_late: bool,
    },
    Up {
        connection: Arc<Connection>,
        tools: Vec<Arc<dyn Tool>>,
    },
}

#[async_trait]
impl ToolSource for Source {
    async fn tools(&self) -> Offer {
        let mut state = self.state.lock().await;
        // Asking again hears of a change in either era, and finds a dead server before a call does.
        if let State::Up { connection, tools } = &mut *state {
            match timeout(LIST_WAIT, connection.list()).await {
                Ok(Ok(listed)) => *tools = McpTool::all(&self.server, connection, listed).0,
                Ok(Err(_)) => *state = State::Down { until: Instant::now() },
                Err(_) => {}
            }
        }
        if matches!(*state, State::Down { until } if until <= Instant::now()) {
            *state = State::Starting { task: self.start(), is_late: false };
        }
        let failure = self.await_start(&mut state).await.err();
        let tools = if let State::Up { tools, .. } = &*state { tools.clone() } else { Vec::new() };
        let whose = format!("MCP server `{}`", self.server.name);
        Offer { tools, failure: failure.map(|error| error.context(&whose)) }
    }
}

impl Source {
    fn start(&self) -> JoinSet<Started> {
        let (server, cwd, mut task) = (Arc::clone(&self.server), self.cwd.clone(), JoinSet::new());
        task.spawn(async move {
            let start = async {
                let connection = Connection::open(&server, &cwd).await?;
                let listed = connection.list().await?;
                Ok((Arc::new(connection), listed))
            };
            timeout(START_LIMIT, start).await.unwrap_or_else(|_| Err(silent(START_LIMIT, "")))
        });
        task
    }

    async fn await_start(&self, state: &mut State) -> Result<(), ProviderError> {
        let State::Starting { task, is_late } = state else { return Ok(()) };
        let wait = if *is_late { Duration::ZERO } else { START_WAIT };
        let started = match timeout(wait, task.join_next()).await {
            Ok(Some(Ok(started))) => started,
            Ok(_) => Err(ProviderError::internal("panic", "")),
            Err(_) if std::mem::replace(is_late, true) => return Ok(()),
            Err(_) => return Err(silent(START_WAIT, "; its tools are added once it does")),
        };
        *state = State::Down { until: Instant::now() + RETRY_AFTER };
        let (connection, listed) = started?;
        let (tools, left_out) = McpTool::all(&self.server, &connection, listed);
        *state = State::Up { connection, tools };
        left_out.map_or(Ok(()), Err)
    }
}

fn silent(wait: Duration, more: &str) -> ProviderError {
    let message = format!("it has not answered in {} s{more}", wait.as_secs());
    ProviderError::new(FailureReason::Timeout, message)
}
