//! The models, and the agent loop that makes a provider of one.

use serde_json::json;
use turnkeep::AgentLoop;
use turnkeep::adapters::demo::DemoModel;
use turnkeep::adapters::openai::{ChatModel, Endpoint, ResponsesModel};
use turnkeep_testkit::contract::model::{Fixture, Script};
use turnkeep_testkit::contract::provider;
use turnkeep_testkit::openai::{Gate, Reply, ScriptedServer};
use turnkeep_testkit::{model_contract, provider_contract};

model_contract!(chat, async |script| {
    let (endpoint, server) = vendor(script);
    Fixture::new(ChatModel::new(endpoint)).model("scripted").keeping(server)
});

model_contract!(responses, async |script| {
    let (endpoint, server) = vendor(script);
    Fixture::new(ResponsesModel::new(endpoint)).model("scripted").keeping(server)
});

model_contract!(demo, lacks: [far_end, tools], async |script| {
    let prompt = if matches!(script, Script::Stall(_)) { "count" } else { "Hello\n\nagain" };
    Fixture::new(DemoModel::new()).prompt(prompt)
});

provider_contract!(agent_loop, capabilities: [stateless, steer, echo, compact, approvals], looping);

async fn looping(script: provider::Script) -> provider::Fixture {
    let (endpoint, server) = vendor(match script {
        provider::Script::Reply(pieces) => Script::Reply(pieces),
        provider::Script::Stall(text) => Script::Stall(text),
        provider::Script::BreakOff(text) => Script::BreakOff(text),
        provider::Script::Fail => Script::Fail,
        provider::Script::Ask => {
            Script::Call { name: provider::TOOL.into(), arguments: "{}".into() }
        }
    });
    let agent = AgentLoop::new("openai", ChatModel::new(endpoint));
    provider::Fixture::new(agent).model("scripted").keeping(server)
}

fn vendor(script: Script) -> (Endpoint, ScriptedServer) {
    let server = ScriptedServer::start().unwrap();
    let refusal = |status| Reply::error(status, json!({"error": {"message": "Not now."}}));
    let reply = match script {
        Script::Reply(pieces) => Reply::text(pieces),
        Script::Stall(text) => Reply::stream().delta(text).wait(&Gate::new()),
        Script::BreakOff(text) => Reply::stream().delta(text),
        Script::Fail => refusal(400),
        Script::FailOnce => {
            server.push(refusal(503));
            Reply::text(["Now."])
        }
        Script::Call { name, arguments } => Reply::stream().function_call(name, arguments).finish(),
    };
    server.set_fallback(move |_| reply.clone());
    (Endpoint::new(&server.base_url()).unwrap(), server)
}
