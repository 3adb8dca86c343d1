//! What Codex does with a request: the checks on arrival, then the housekeeping.

use serde_json::{Value, json};

use super::thread::Thread;
use super::wire::{Refusal, RpcRequest};
use super::world::World;
use super::{Version, history, schema};

const LEFT_TO_THE_TEST: &[&str] =
    &["turn/start", "turn/steer", "turn/interrupt", "thread/compact/start"];
const MODELS: &[&str] = &["fake-large", "fake-medium", "fake-small"];
const INPUT_CHARS: usize = 1 << 20;

impl World {
    pub fn receive(&mut self, process: usize, frame: Value) {
        match (frame["method"].as_str(), frame.get("id")) {
            (Some(method), Some(id)) => self.receive_call(RpcRequest {
                wire: self.processes[process].wire.clone(),
                id: id.clone(),
                method: method.to_owned(),
                params: frame["params"].clone(),
            }),
            (None, Some(id)) => {
                let Some(id) = id.as_u64() else { return };
                self.check_answer(process, id, &frame);
                self.threads_of(process).for_each(|thread| thread.resolve(id, &frame["result"]));
                self.processes[process].answers.insert(id, frame);
            }
            (_, None) => {}
        }
    }

    /// Does what `call` asks and answers it, or refuses it.
    pub fn carry_out(&mut self, call: &RpcRequest) {
        if self.processes[call.wire.process].exit.is_none()
            && let Err(refusal) = self.dispatch(call)
        {
            self.refuse(call, refusal);
        }
    }

    fn receive_call(&mut self, call: RpcRequest) {
        self.received.push(call.clone());
        if let Err(refusal) = self.check(&call) {
            return self.refuse(&call, refusal);
        }
        let is_intercepted =
            self.intercepted.extract_if(.., |method| *method == call.method).next().is_some();
        if is_intercepted || LEFT_TO_THE_TEST.contains(&call.method.as_str()) {
            self.unread.push_back(call);
        } else {
            self.carry_out(&call);
        }
    }

    fn refuse(&mut self, call: &RpcRequest, refusal: Refusal) {
        self.refusals.push(format!("{}: {}", call.method, refusal.message));
        call.refuse(refusal);
    }

    fn check_answer(&mut self, process: usize, id: u64, frame: &Value) {
        let asked = usize::try_from(id).ok().and_then(|id| self.processes[process].asked.get(id));
        if let (Some(method), Some(result)) = (asked, frame.get("result"))
            && let Err(fault) = schema::check_answer(method, result)
        {
            self.refusals.push(format!("{method}: Invalid answer: {fault}"));
        }
    }

    fn check(&mut self, call: &RpcRequest) -> Result<(), Refusal> {
        schema::check_request(&call.method, &call.params)
            .map_err(|fault| Refusal::invalid(format!("Invalid request: {fault}")))?;
        let method = call.method.as_str();
        let client = match (&self.processes[call.wire.process].client, method) {
            (None, "initialize") => return Ok(()),
            (None, _) => return Err(Refusal::invalid("Not initialized")),
            (Some(_), "initialize") => return Err(Refusal::invalid("Already initialized")),
            (Some(client), _) => client,
        };
        let is_oldest = self.version == Version::V0_147_0;
        let experiment = match method {
            "thread/backgroundTerminals/clean" => Some(method),
            "thread/turns/list" if is_oldest => Some(method),
            "thread/resume" if is_oldest && call.params["excludeTurns"] == true => {
                Some("thread/resume.excludeTurns")
            }
            "thread/fork" if is_oldest && call.params["excludeTurns"] == true => {
                Some("thread/fork.excludeTurns")
            }
            _ => None,
        };
        if let Some(name) = experiment.filter(|_| client["experimentalApi"] != true) {
            return Err(Refusal::invalid(format!("{name} requires experimentalApi capability")));
        }
        if LEFT_TO_THE_TEST.contains(&method) {
            self.loaded(call)?;
        }
        check_input(&call.params["input"])
    }

    fn dispatch(&mut self, call: &RpcRequest) -> Result<(), Refusal> {
        match call.method.as_str() {
            "initialize" => self.initialize(call),
            "account/read" => {
                let account = self.is_signed_in.then(|| json!({"type": "apiKey"}));
                call.reply(json!({"account": account, "requiresOpenaiAuth": true}));
            }
            "model/list" => call.reply(history::page(call, MODELS.iter().map(model), 2)?),
            "thread/start" => self.start_thread(call),
            "thread/fork" => self.fork_thread(call)?,
            "thread/resume" => {
                let wire = self.processes[call.wire.process].wire.clone();
                self.stored(call, "no rollout found for thread id")?.resume(wire, call)?;
                self.current = Some(call.text("threadId").to_owned());
            }
            "thread/read" | "thread/turns/list" => {
                call.reply(history::read(self.stored(call, "thread not loaded:")?, call)?);
            }
            "thread/backgroundTerminals/clean" => self.loaded(call)?.clean_up(call),
            method => {
                self.current = Some(call.text("threadId").to_owned());
                let thread = self.loaded(call)?;
                match method {
                    "turn/start" => thread.start(call)?,
                    "turn/steer" => thread.steer(call)?,
                    "turn/interrupt" => thread.interrupt(call)?,
                    _ => thread.compact(call),
                }
            }
        }
        Ok(())
    }

    fn initialize(&mut self, call: &RpcRequest) {
        let name = call.params["clientInfo"]["name"].as_str().unwrap_or_default();
        call.reply(json!({
            "userAgent": format!("{name}/{} (fake)", self.version.as_str()),
            "codexHome": "/codex-home",
            "platformFamily": "unix",
            "platformOs": "linux",
        }));
        let (process, client) =
            (&mut self.processes[call.wire.process], &call.params["capabilities"]);
        process.wire.opted_out =
            client["optOutNotificationMethods"].as_array().cloned().unwrap_or_default();
        process.client = Some(client.clone());
        let status = json!({"status": "disabled", "serverName": "host", "installationId": "fake"});
        process.wire.notify("remoteControl/status/changed", status);
    }

    fn start_thread(&mut self, call: &RpcRequest) {
        self.threads_started += 1;
        let id = format!("thread-{}", self.threads_started);
        let wire = self.processes[call.wire.process].wire.clone();
        self.threads.push(Thread::begin(id.clone(), self.version, wire, call));
        self.current = Some(id);
    }

    /// The copy sees a running turn as interrupted, and the original is left as it is.
    fn fork_thread(&mut self, call: &RpcRequest) -> Result<(), Refusal> {
        let wants_turns = call.params["ephemeral"] == true && call.params["excludeTurns"] != true;
        if wants_turns && self.version != Version::V0_147_0 {
            return Err(Refusal::invalid(
                "ephemeral paginated thread/fork requires `excludeTurns`",
            ));
        }
        let mut turns = self.stored(call, "no rollout found for thread id")?.turns.clone();
        for turn in turns.iter_mut().filter(|turn| turn.status == "inProgress") {
            turn.status = "interrupted";
        }
        self.start_thread(call);
        if let Some(copy) = self.threads.last_mut() {
            copy.inherit(turns);
        }
        Ok(())
    }

    fn loaded(&mut self, call: &RpcRequest) -> Result<&mut Thread, Refusal> {
        let id = call.text("threadId");
        let thread = self.threads_of(call.wire.process).find(|thread| thread.id == id);
        thread.ok_or_else(|| Refusal::invalid(format!("thread not found: {id}")))
    }

    fn stored(&mut self, call: &RpcRequest, otherwise: &str) -> Result<&mut Thread, Refusal> {
        let id = call.text("threadId");
        let thread = self.threads.iter_mut().find(|t| t.id == id && t.is_stored());
        thread.ok_or_else(|| Refusal::invalid(format!("{otherwise} {id}")))
    }
}

fn check_input(input: &Value) -> Result<(), Refusal> {
    let chars = history::text_of(input).chars().count();
    if chars <= INPUT_CHARS {
        return Ok(());
    }
    Err(Refusal {
        code: -32602,
        message: format!("Input exceeds the maximum length of {INPUT_CHARS} characters."),
        data: Some(json!({
            "input_error_code": "input_too_large",
            "max_chars": INPUT_CHARS,
            "actual_chars": chars,
        })),
    })
}

fn model(name: &&str) -> Value {
    json!({
        "id": name,
        "model": name,
        "displayName": name,
        "description": "",
        "defaultReasoningEffort": "medium",
        "supportedReasoningEfforts": [],
        "hidden": false,
        "isDefault": *name == MODELS[0],
    })
}
