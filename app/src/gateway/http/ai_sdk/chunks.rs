//! A reply as the SDK's UI message stream.

use serde_json::{Value, json};

use super::heard::{Heard, Hearing};
use super::post::{Held, HeldCall};
use super::reply_id;
use crate::gateway::http::chat::{Dialect, Ending, Reply, push, push_text};
use crate::protocol::following::{Known, Outcome, Step};
use crate::{Approval, Attachment, InputId, Row, RowKind, RowStatus, SessionId};

pub struct Chunks {
    held: Held,
    client_tools: Vec<String>,
    reply: (SessionId, InputId),
    heard: Heard,
    /// None until this stream has begun a step.
    step: Option<StepKind>,
    has_ended: bool,
}

/// The SDK decides by a message's last step whether to post again, so each kind has steps of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    Text,
    OwnCalls,
    ClientCalls,
}

impl Drop for Chunks {
    fn drop(&mut self) {
        self.heard.note(&self.reply, if self.has_ended { Hearing::Whole } else { Hearing::Part });
    }
}

impl Chunks {
    pub(super) fn new(reply: &Reply, held: Held, heard: Heard) -> Self {
        Self {
            step: None,
            has_ended: false,
            held,
            client_tools: reply.client_tools.clone(),
            reply: (reply.snapshot.session_id.clone(), reply.receipt.input_id.clone()),
            heard,
        }
    }

    /// The SDK has the page run a call, unless it is marked as run here.
    fn announce(
        &mut self,
        id: &str,
        name: &str,
        input: Value,
        is_run_here: bool,
        out: &mut String,
    ) {
        if self.held.calls.contains_key(id) {
            return;
        }
        self.held.calls.insert(id.to_owned(), HeldCall::Open);
        self.begin_step(if is_run_here { StepKind::OwnCalls } else { StepKind::ClientCalls }, out);
        let dynamic = !self.client_tools.iter().any(|tool| tool == name);
        push(
            out,
            json!({
                "type": "tool-input-available", "toolCallId": id, "toolName": name, "input": input,
                "dynamic": dynamic, "providerExecuted": is_run_here,
            }),
        );
    }

    fn announce_row(&mut self, row: &Row, out: &mut String) {
        if let Some(tool) = &row.tool {
            self.announce(&row.id.to_string(), &tool.name, json!(tool.arguments), true, out);
        }
    }

    fn begin_step(&mut self, kind: StepKind, out: &mut String) {
        if self.step.replace(kind) != Some(kind) {
            push(out, json!({"type": "start-step"}));
        }
    }

    fn is_for_client(&self, row: &Row) -> bool {
        row.tool.as_ref().is_some_and(|tool| self.client_tools.contains(&tool.name))
    }
}

impl Dialect for Chunks {
    fn known(&mut self, row: &Row) -> Known {
        let bytes = match row.kind {
            RowKind::Assistant => &mut self.held.text_bytes,
            RowKind::Reasoning => &mut self.held.reasoning_bytes,
            RowKind::Tool => {
                return match self.held.calls.get(&row.id.to_string()) {
                    Some(HeldCall::Ended) => Known::Whole,
                    Some(_) => Known::Begun(0),
                    None => Known::Nothing,
                };
            }
            // A notice that comes again replaces itself.
            _ => return Known::Nothing,
        };
        let known = row.text.len().min(*bytes);
        *bytes -= known;
        Known::Begun(known)
    }

    fn begin(&mut self, reply: &Reply, out: &mut String) {
        let id = self.held.message_id.take().unwrap_or_else(|| reply_id(self.reply.1.as_str()));
        push(
            out,
            json!({"type": "start", "messageId": id, "messageMetadata": {"session_id": self.reply.0}}),
        );
        // An approval that is about no call was given one of its own, which its answer ends.
        let has_row = |id: &str| reply.snapshot.messages.iter().any(|row| row.id.to_string() == id);
        for (id, state) in self.held.calls.iter().filter(|(id, _)| !has_row(id)) {
            match state {
                HeldCall::Approved => push(
                    out,
                    json!({"type": "tool-output-available", "toolCallId": id, "output": "answered"}),
                ),
                HeldCall::Denied => {
                    push(out, json!({"type": "tool-output-denied", "toolCallId": id}))
                }
                HeldCall::Open | HeldCall::Ended => {}
            }
        }
    }

    fn step(&mut self, step: Step, out: &mut String) {
        let name = |kind| if kind == RowKind::Reasoning { "reasoning" } else { "text" };
        match step {
            Step::TextBegan(kind, id) => {
                self.begin_step(StepKind::Text, out);
                push(out, json!({"type": format!("{}-start", name(kind)), "id": id.to_string()}));
            }
            Step::Text(kind, id, text) => {
                push_text(out, format_args!(r#""type":"{}-delta","id":"{id}""#, name(kind)), &text);
            }
            Step::TextEnded(kind, id) => {
                push(out, json!({"type": format!("{}-end", name(kind)), "id": id.to_string()}))
            }
            Step::Notice(row) => push(out, notice(&row)),
            Step::CallBegan(row) if self.is_for_client(&row) => {}
            Step::CallBegan(row) => self.announce_row(&row, out),
            Step::CallEnded(row) => {
                self.announce_row(&row, out);
                let id = row.id.to_string();
                push(
                    out,
                    match (self.held.calls.get(&id), result(&row, self.is_for_client(&row))) {
                        (_, Ok(output)) => {
                            json!({"type": "tool-output-available", "toolCallId": id, "output": output})
                        }
                        (Some(HeldCall::Denied), _) => {
                            json!({"type": "tool-output-denied", "toolCallId": id})
                        }
                        (_, Err(why)) => {
                            json!({"type": "tool-output-error", "toolCallId": id, "errorText": why})
                        }
                    },
                );
            }
            Step::Asked(approval) => {
                let id = call_id(&approval);
                self.announce(&id, "approval", descriptor(&approval), true, out);
                push(
                    out,
                    json!({
                        "type": "tool-approval-request", "toolCallId": id, "approvalId": approval.approval_id,
                        "approvalDescriptor": descriptor(&approval),
                    }),
                );
            }
            Step::Requested(call) => self.announce(
                &call.row_id.to_string(),
                &call.name,
                call.arguments.into(),
                false,
                out,
            ),
            Step::Message(_) => {}
        }
    }

    fn file(&mut self, _: &Row, file: &Attachment, url: String, out: &mut String) {
        push(out, json!({"type": "file", "mediaType": file.media_type().as_str(), "url": url}));
    }

    fn remark(&mut self, text: &str, out: &mut String) {
        push(out, json!({"type": "data-status", "data": {"text": text}, "transient": true}));
    }

    fn end(&mut self, ending: Ending, out: &mut String) {
        if let Ending::Over(_) = ending {
            self.begin_step(StepKind::Text, out);
            self.has_ended = true;
        }
        push(
            out,
            match ending {
                Ending::Waits => json!({"type": "finish", "finishReason": "tool-calls"}),
                Ending::Over(Outcome::Complete) => {
                    json!({"type": "finish", "finishReason": "stop"})
                }
                Ending::Over(Outcome::Stopped) => json!({"type": "abort"}),
                Ending::Over(Outcome::Failed(_, why)) | Ending::Cut(why) => {
                    json!({"type": "error", "errorText": why})
                }
            },
        );
        *out += "data: [DONE]\n\n";
    }
}

pub fn notice(row: &Row) -> Value {
    json!({"type": "data-notice", "id": row.id.to_string(), "data": {"text": row.text}})
}

/// A client's own result is stored as text, and goes back as the JSON that it was.
pub fn result(row: &Row, is_for_client: bool) -> Result<Value, &str> {
    let text = row.tool.as_ref().and_then(|tool| tool.result.as_deref()).unwrap_or_default();
    let json = || serde_json::from_str(text).ok().filter(|_| is_for_client);
    match row.status {
        RowStatus::Complete => Ok(json().unwrap_or_else(|| text.into())),
        _ if text.is_empty() => Err("the call was interrupted"),
        _ => Err(text),
    }
}

pub fn call_id(approval: &Approval) -> String {
    approval.row_id.map_or(approval.approval_id.to_string(), |row| row.to_string())
}

pub fn descriptor(Approval { kind, summary, detail, questions, .. }: &Approval) -> Value {
    json!({"kind": kind, "summary": summary, "detail": detail, "questions": questions})
}
