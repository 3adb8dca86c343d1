//! A reply as AG-UI's events. Its clients refuse a null where a field could be left out.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::gateway::http::chat::{Dialect, Ending, Reply, push, push_text};
use crate::protocol::following::{Known, Outcome, Step};
use crate::{Approval, Attachment, Row, RowKind};

pub struct Events {
    /// What the client has of the reply, by the id of a message or a call.
    pub held: HashMap<String, Known>,
    thread: String,
    run: String,
    interrupts: Vec<Value>,
    for_client: Vec<String>,
    client_tools: Vec<String>,
}

impl Events {
    pub fn new(thread: String, run: String) -> Self {
        let (held, interrupts, for_client, client_tools) = Default::default();
        Self { held, thread, run, interrupts, for_client, client_tools }
    }

    fn announce(&mut self, id: String, name: &str, arguments: Value, out: &mut String) {
        if self.held.insert(id.clone(), Known::Begun(0)).is_none() {
            push(out, json!({"type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": name}));
            push(
                out,
                json!({"type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": arguments.to_string()}),
            );
            push(out, json!({"type": "TOOL_CALL_END", "toolCallId": id}));
        }
    }
}

impl Dialect for Events {
    fn known(&mut self, row: &Row) -> Known {
        self.held.get(&row.id.to_string()).copied().unwrap_or(Known::Nothing)
    }

    fn begin(&mut self, reply: &Reply, out: &mut String) {
        self.client_tools.clone_from(&reply.client_tools);
        push(out, json!({"type": "RUN_STARTED", "threadId": self.thread, "runId": self.run}));
    }

    fn step(&mut self, step: Step, out: &mut String) {
        match step {
            Step::TextBegan(RowKind::Reasoning, id) => {
                push(out, json!({"type": "REASONING_START", "messageId": id.to_string()}));
                push(
                    out,
                    json!({"type": "REASONING_MESSAGE_START", "messageId": id.to_string(), "role": "reasoning"}),
                );
            }
            Step::TextBegan(_, id) => push(
                out,
                json!({"type": "TEXT_MESSAGE_START", "messageId": id.to_string(), "role": "assistant"}),
            ),
            Step::Text(kind, id, text) => {
                let kind = if kind == RowKind::Reasoning { "REASONING" } else { "TEXT" };
                push_text(
                    out,
                    format_args!(r#""type":"{kind}_MESSAGE_CONTENT","messageId":"{id}""#),
                    &text,
                );
            }
            Step::TextEnded(RowKind::Reasoning, id) => {
                push(out, json!({"type": "REASONING_MESSAGE_END", "messageId": id.to_string()}));
                push(out, json!({"type": "REASONING_END", "messageId": id.to_string()}));
            }
            Step::TextEnded(_, id) => {
                push(out, json!({"type": "TEXT_MESSAGE_END", "messageId": id.to_string()}))
            }
            Step::Notice(row) => self.remark(&row.text, out),
            // A client may run its tool as soon as it hears of the call.
            Step::CallBegan(Row { id, tool: Some(tool), .. })
                if !self.client_tools.contains(&tool.name) =>
            {
                self.announce(id.to_string(), &tool.name, tool.arguments.into(), out);
            }
            Step::CallEnded(Row { id, tool: Some(tool), .. }) => {
                self.announce(id.to_string(), &tool.name, tool.arguments.into(), out);
                push(
                    out,
                    json!({
                        "type": "TOOL_CALL_RESULT", "messageId": format!("{id}-result"), "toolCallId": id.to_string(),
                        "role": "tool", "content": tool.result.unwrap_or_default(),
                    }),
                );
            }
            Step::Asked(approval) => self.interrupts.push(interrupt(approval)),
            Step::Requested(call) => {
                self.for_client.push(call.row_id.to_string());
                self.announce(call.row_id.to_string(), &call.name, call.arguments.into(), out);
            }
            Step::CallBegan(_) | Step::CallEnded(_) | Step::Message(_) => {}
        }
    }

    fn file(&mut self, row: &Row, file: &Attachment, url: String, out: &mut String) {
        let file = json!({"toolCallId": row.id.to_string(), "mimeType": file.media_type().as_str(), "url": url});
        push(out, json!({"type": "CUSTOM", "name": "turnkeep.file", "value": file}));
    }

    fn remark(&mut self, text: &str, out: &mut String) {
        push(out, json!({"type": "CUSTOM", "name": "turnkeep.notice", "value": {"text": text}}));
    }

    fn end(&mut self, ending: Ending, out: &mut String) {
        let outcome = match ending {
            Ending::Over(Outcome::Failed(code, why)) => {
                return push(out, json!({"type": "RUN_ERROR", "code": code, "message": why}));
            }
            Ending::Cut(why) => {
                return push(out, json!({"type": "RUN_ERROR", "code": "detached", "message": why}));
            }
            Ending::Over(Outcome::Stopped) => json!({"type": "cancelled"}),
            Ending::Over(Outcome::Complete) => json!({"type": "success"}),
            Ending::Waits if self.interrupts.is_empty() => {
                json!({"type": "success", "pendingToolCallIds": self.for_client})
            }
            Ending::Waits => json!({"type": "interrupt", "interrupts": self.interrupts}),
        };
        push(
            out,
            json!({"type": "RUN_FINISHED", "threadId": self.thread, "runId": self.run, "outcome": outcome}),
        );
    }
}

fn interrupt(
    Approval { approval_id, kind, row_id, summary, detail, questions, .. }: Approval,
) -> Value {
    let (reason, field, of_type) = match questions.is_empty() {
        true => (row_id.map_or("confirmation", |_| "tool_call"), "approved", "boolean"),
        false => ("input_required", "answers", "object"),
    };
    let mut interrupt = json!({
        "id": approval_id, "reason": reason, "message": summary,
        "responseSchema": {"type": "object", "properties": {field: {"type": of_type}}, "required": [field]},
        "metadata": {"kind": kind, "detail": detail, "questions": questions},
    });
    row_id.inspect(|row| interrupt["toolCallId"] = row.to_string().into());
    interrupt
}
