//! Calls that only read run together, and no other runs beside them.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::sync::Barrier;
use turnkeep::adapters::memory::MemoryJournal;
use turnkeep::adapters::openai::{ChatModel, Endpoint};
use turnkeep::ports::async_trait;
use turnkeep::ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSpec};
use turnkeep::{AgentLoop, Host, NewSession};
use turnkeep_testkit::openai::{Reply, ScriptedServer};

use crate::support::client::Client;

struct Noting {
    spec: ToolSpec,
    /// So many calls must be running at once, or none ends.
    together: Barrier,
    log: Arc<Mutex<String>>,
}

#[async_trait]
impl Tool for Noting {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn run(&self, arguments: &Arguments, _: &CallContext) -> Result<String, ToolError> {
        self.log.lock().unwrap().push('(');
        tokio::task::yield_now().await;
        self.together.wait().await;
        self.log.lock().unwrap().push(')');
        Ok(arguments["n"].to_string())
    }
}

#[tokio::test]
async fn reads_overlap_and_their_results_keep_their_order() {
    let (server, log) = (ScriptedServer::start().unwrap(), Arc::<Mutex<String>>::default());
    let tool = |spec, count| Noting { spec, together: Barrier::new(count), log: Arc::clone(&log) };
    let spec = |name| ToolSpec::new(name, "", json!({"type": "object"}));
    let model = ChatModel::new(Endpoint::new(&server.base_url()).unwrap());
    let host =
        Host::builder(Arc::new(AgentLoop::new("openai", model)), Arc::new(MemoryJournal::new()));
    let host = host.tool(tool(spec("look").read_only(), 2)).tool(tool(spec("change"), 1)).build();
    let names = ["look", "look", "change", "change", "look", "look"].into_iter().enumerate();
    server.push(
        names
            .fold(Reply::stream(), |it, (n, name)| it.function_call(name, json!({"n": n})))
            .finish(),
    );
    server.push(Reply::text(["Done."]));
    Client::create(host, NewSession::new().model("small")).await.ask("Go").await;
    assert_eq!(*log.lock().unwrap(), "(())()()(())");
    assert_eq!(server.requests()[1].tool_results(), ["0", "1", "2", "3", "4", "5"]);
}
