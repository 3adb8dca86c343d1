//! A session's tools, and the calls of one reply: each is stored, then allowed, then run, and
//! always answered.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, PoisonError};

use camino::Utf8PathBuf;
use futures_util::FutureExt;
use serde_json::Value;
use tokio::sync::oneshot;
use turnkeep_ports::model::RawCall;
use turnkeep_ports::provider::{
    Choice, Conversation, Decision, Handle, Report, Reporter, RowStatus, Setup, ToolCall,
};
use turnkeep_ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSource, ToolSpec};
use turnkeep_ports::{Message, SessionId};

/// The one length of id that every known server takes back.
const ID_CHARS: usize = 9;

struct Checked {
    item: Handle,
    name: String,
    arguments: Result<Arguments, ToolError>,
}

/// The tools of one request. Its calls are run by these, whatever their sources have by then.
#[derive(Clone)]
pub(super) struct OfferedTools(Vec<(ToolSpec, Arc<dyn Tool>)>);

impl OfferedTools {
    pub fn specs(&self) -> Vec<ToolSpec> {
        self.0.iter().map(|(spec, _)| spec.clone()).collect()
    }

    fn named(&self, name: &str) -> Option<&(ToolSpec, Arc<dyn Tool>)> {
        self.0.iter().find(|(spec, _)| spec.name == name)
    }

    /// A call in one line for a person.
    fn summary(&self, name: &str, arguments: &Arguments) -> String {
        let declared = self.named(name).and_then(|(spec, _)| spec.summary_argument.as_ref());
        match declared.and_then(|argument| arguments.get(argument)?.as_str()) {
            Some(text) => text.to_owned(),
            None => format!("{name} {}", Value::Object(arguments.clone())),
        }
    }
}

pub(super) struct ToolRunner {
    fixed: OfferedTools,
    sources: Vec<Arc<dyn ToolSource>>,
    session: SessionId,
    cwd: Utf8PathBuf,
    /// The call that waits for the host's word.
    undecided: Mutex<Option<(Handle, oneshot::Sender<Decision>)>>,
    reporter: Reporter,
}

impl ToolRunner {
    pub fn new(setup: Setup, reporter: Reporter) -> Self {
        Self {
            fixed: OfferedTools(setup.tools.into_iter().map(|tool| (tool.spec(), tool)).collect()),
            sources: setup.tool_sources,
            session: setup.session,
            cwd: setup.cwd,
            undecided: Mutex::default(),
            reporter,
        }
    }

    /// The tools for the next request. Of several with one name, the first is offered.
    pub async fn offer(&self) -> OfferedTools {
        let mut offered = self.fixed.clone();
        for source in &self.sources {
            for tool in source.tools().await {
                let spec = tool.spec();
                if offered.named(&spec.name).is_none() {
                    offered.0.push((spec, tool));
                }
            }
        }
        offered
    }

    pub async fn run_calls(
        &self,
        tools: &OfferedTools,
        calls: Vec<RawCall>,
        conversation: &Conversation,
    ) {
        let messages =
            conversation.earlier_turns.iter().flatten().chain(&conversation.current_turn);
        let mut ids: HashSet<String> =
            messages.filter_map(|m: &Message| m.call_id.clone()).collect();
        let mut checked = Vec::new();
        // All are stored first, so that a Stop leaves the reply whole, with a result for each.
        for RawCall { mut id, name, arguments, .. } in calls {
            while id.trim().is_empty() || !ids.insert(id.clone()) {
                id = std::iter::repeat_with(fastrand::alphanumeric).take(ID_CHARS).collect();
            }
            let (item, arguments) = (Handle::new(format!("call {id}")), parse(&arguments));
            let stored = arguments.clone().unwrap_or_default();
            let mut call = ToolCall::new(&name, stored.clone(), tools.summary(&name, &stored));
            call.call_id = Some(id);
            self.reporter.send(Report::ToolStarted(item.clone(), call)).await;
            checked.push(Checked { item, name, arguments });
        }
        for call in checked {
            let item = call.item.clone();
            let (status, result) =
                match AssertUnwindSafe(self.run_call(tools, call)).catch_unwind().await {
                    Ok(Ok(result)) => (RowStatus::Complete, result),
                    Ok(Err(error)) => (RowStatus::Error, error.to_string()),
                    Err(_) => {
                        (RowStatus::Error, "the tool crashed, and may have run in part".to_owned())
                    }
                };
            self.reporter.send(Report::ToolEnded(item, status, result)).await;
        }
    }

    async fn run_call(
        &self,
        tools: &OfferedTools,
        Checked { item, name, arguments }: Checked,
    ) -> Result<String, ToolError> {
        let Some((_, tool)) = tools.named(&name) else {
            let names: Vec<&str> = tools.0.iter().map(|(spec, _)| spec.name.as_str()).collect();
            let offered = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            return Err(ToolError::new(format!(
                "there is no tool `{name}`; the tools are: {offered}"
            )));
        };
        let arguments = arguments?;
        let context = CallContext::new(self.session.clone(), self.cwd.clone(), item.clone());
        let report = match tool.approval(&arguments, &context)? {
            Some(mut ask) => {
                ask.item = Some(item.clone());
                Report::Asked(item.clone(), ask)
            }
            None => Report::AboutToRun(item.clone()),
        };
        let (decide, decision) = oneshot::channel();
        *self.undecided.lock().unwrap_or_else(PoisonError::into_inner) = Some((item, decide));
        self.reporter.send(report).await;
        match decision.await {
            Ok(Decision::Choice(Choice::Once)) => tool.run(&arguments, &context).await,
            _ => Err(ToolError::new("not run: the user declined it. Do not try it again unasked.")),
        }
    }

    pub fn decide(&self, request: &Handle, decision: Decision) {
        let mut undecided = self.undecided.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, decide)) = undecided.take_if(|(item, _)| item == request) {
            // A call that was stopped no longer listens.
            let _ = decide.send(decision);
        }
    }
}

fn parse(text: &str) -> Result<Arguments, ToolError> {
    let problem = match serde_json::from_str(text) {
        _ if text.trim().is_empty() => return Ok(Arguments::new()),
        Ok(Value::Object(arguments)) => return Ok(arguments),
        Ok(_) => "they are JSON, but not an object".to_owned(),
        Err(error) => format!("they are not valid JSON ({error})"),
    };
    Err(ToolError::new(format!("not run: the arguments must be one JSON object, and {problem}")))
}
