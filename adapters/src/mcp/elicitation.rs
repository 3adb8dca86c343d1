//! What the server asks of its client: a form in the middle of a call, which goes to a person.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rmcp::model::{
    ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationCapability,
    ErrorData, FormElicitationCapability, Implementation, ProtocolVersion,
};
use rmcp::service::RequestContext;
use rmcp::{ClientHandler, RoleClient};
use serde_json::{Map, Value, json};
use turnkeep_ports::provider::{ApprovalKind, Ask, Decision, Question};
use turnkeep_ports::tool::CallContext;

/// The question of a form that has no field, and so asks only for consent.
const CONSENT: &str = "consent";

pub(super) struct Handler {
    server: String,
    /// The call that is running. A session makes one at a time.
    call: Mutex<Option<CallContext>>,
}

pub(super) struct Serving<'a>(&'a Handler);

impl Handler {
    pub fn new(server: &str) -> Self {
        Self { server: server.to_owned(), call: Mutex::default() }
    }

    /// Puts the server's questions to whoever watches `call`, until the result is dropped.
    pub fn serve_call(&self, call: &CallContext) -> Serving<'_> {
        *self.call() = Some(call.clone());
        Serving(self)
    }

    fn call(&self) -> MutexGuard<'_, Option<CallContext>> {
        self.call.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` declines. No default is taken without a person's word.
    async fn fill_in(&self, message: &str, form: &Value) -> Option<Map<String, Value>> {
        let call = self.call().clone()?;
        let fields = form["properties"].as_object().cloned().unwrap_or_default();
        let mut ask =
            Ask::new(ApprovalKind::Question, format!("{} asks: {message}", self.server), message);
        ask.questions = fields.iter().map(|(name, field)| question(name, field)).collect();
        let consent = json!({"type": "boolean", "title": "Go on?"});
        ask.questions.extend(fields.is_empty().then(|| question(CONSENT, &consent)));
        let Decision::Answers(answers) = call.question(ask).await? else { return None };
        let said = |name: &str| {
            answers.get(name).map(|words| words.join(",")).filter(|it| !it.trim().is_empty())
        };
        if fields.is_empty() {
            return (value_of(&consent, &said(CONSENT)?)? == true).then(Map::new);
        }
        let mut filled = Map::new();
        for (name, field) in fields {
            match (said(&name), field.get("default")) {
                (Some(words), _) => drop(filled.insert(name, value_of(&field, &words)?)),
                (None, Some(default)) => drop(filled.insert(name, default.clone())),
                (None, None) => {}
            }
        }
        Some(filled)
    }
}

impl Drop for Serving<'_> {
    fn drop(&mut self) {
        *self.0.call() = None;
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info.client_info = Implementation::new("turnkeep", env!("CARGO_PKG_VERSION"));
        let forms = ElicitationCapability::new().with_form(FormElicitationCapability::new());
        info.capabilities.elicitation = Some(forms);
        info
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let filled = match request {
            ElicitRequestParams::FormElicitationParams { message, requested_schema, .. } => {
                self.fill_in(&message, &json!(requested_schema)).await
            }
            _ => None,
        };
        Ok(match filled {
            Some(fields) => {
                ElicitResult::new(ElicitationAction::Accept).with_content(fields.into())
            }
            None => ElicitResult::new(ElicitationAction::Decline),
        })
    }
}

fn question(name: &str, field: &Value) -> Question {
    let title = field["title"].as_str().unwrap_or(name);
    let about = field["description"].as_str().map(|it| format!(": {it}")).unwrap_or_default();
    let default = field.get("default").map(|it| format!(" (default: {it})")).unwrap_or_default();
    let of = field.get("items").unwrap_or(field);
    let listed =
        ["enum", "oneOf", "anyOf"].into_iter().filter_map(|key| of[key].as_array()).flatten();
    let listed = listed.filter_map(|it| it.as_str().or(it["const"].as_str()));
    let switch = ["yes", "no"].into_iter().filter(|_| field["type"] == "boolean");
    Question::new(
        name,
        format!("{title}{about}{default}"),
        listed.chain(switch).map(str::to_owned).collect(),
    )
}

/// `None` if the words are not of the field's type.
fn value_of(field: &Value, words: &str) -> Option<Value> {
    match (field["type"].as_str(), words.trim().to_lowercase().as_str()) {
        (Some("boolean"), "y" | "yes" | "true") => Some(true.into()),
        (Some("boolean"), "n" | "no" | "false") => Some(false.into()),
        (Some("boolean"), _) => None,
        (Some("integer"), digits) => digits.parse::<i64>().ok().map(Value::from),
        (Some("number"), digits) => digits.parse().ok().map(Value::Number),
        (Some("array"), _) => Some(words.split(',').map(str::trim).collect()),
        _ => Some(words.into()),
    }
}
