//! Steps, approvals and models in ACP's words.

use serde_json::{Value, json};

use crate::protocol::following::Step;
use crate::{Approval, Choice, Decision, Row, RowKind, RowStatus};

pub fn of(step: Step) -> Option<Value> {
    Some(match step {
        Step::Text(RowKind::Reasoning, id, text) => {
            chunk("agent_thought_chunk", id, text_block(&text))
        }
        Step::Text(_, id, text) => chunk("agent_message_chunk", id, text_block(&text)),
        Step::Message(row) if !row.text.is_empty() => {
            chunk("user_message_chunk", row.id, text_block(&row.text))
        }
        Step::Notice(row) => {
            chunk("agent_message_chunk", row.id, text_block(&format!("\n\n{}\n\n", row.text)))
        }
        Step::CallBegan(Row { id, text, tool: Some(tool), .. }) => json!({
            "sessionUpdate": "tool_call", "toolCallId": id.to_string(), "status": "in_progress",
            "title": if text.is_empty() { &tool.name } else { &text },
            "kind": kind(&tool.name), "rawInput": tool.arguments,
        }),
        Step::CallEnded(Row { id, status, tool: Some(tool), .. }) => json!({
            "sessionUpdate": "tool_call_update", "toolCallId": id.to_string(),
            "status": if status == RowStatus::Complete { "completed" } else { "failed" },
            "content": ([tool.diff, tool.result].iter()).flatten().map(|text| shown(text)).collect::<Value>(),
        }),
        _ => return None,
    })
}

pub fn chunk(kind: &str, message: impl ToString, content: Value) -> Value {
    json!({"sessionUpdate": kind, "messageId": message.to_string(), "content": content})
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Editors draw a call's content as Markdown, and this must read as it is.
fn shown(text: &str) -> Value {
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    json!({"type": "content", "content": text_block(&format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n')))})
}

fn kind(tool: &str) -> &'static str {
    match tool {
        "terminal" => "execute",
        "read" => "read",
        "search" => "search",
        "write" | "edit" => "edit",
        _ => "other",
    }
}

/// What can be answered, with the name and the kind of each option. An option's id is its place.
pub fn options(approval: &Approval) -> Vec<(Decision, String, &'static str)> {
    // Free text and several questions need another client.
    let only = approval.questions.first().filter(|_| approval.questions.len() == 1);
    let answers = only.into_iter().flat_map(|question| {
        question.options.iter().map(|it| {
            (
                Decision::Answers([(question.id.clone(), vec![it.clone()])].into()),
                it.clone(),
                "allow_once",
            )
        })
    });
    let choices = approval.choices.iter().map(|&choice| {
        let (name, kind) = match choice {
            Choice::Once => ("Allow", "allow_once"),
            Choice::Session => ("Allow in this session", "allow_always"),
            _ => ("Decline", "reject_once"),
        };
        (Decision::Choice(choice), name.to_owned(), kind)
    });
    answers.chain(choices).collect()
}

pub fn permission(approval: &Approval) -> Value {
    let id = approval.row_id.map_or(approval.approval_id.to_string(), |row| row.to_string());
    let texts = approval
        .questions
        .iter()
        .map(|it| &it.text)
        .chain([&approval.detail])
        .filter(|it| !it.is_empty());
    let options = options(approval).into_iter().enumerate();
    let options = options.map(|(place, (_, name, kind))| json!({"optionId": place.to_string(), "name": name, "kind": kind}));
    json!({
        "toolCall": {"toolCallId": id, "title": approval.summary, "content": texts.map(|it| shown(it)).collect::<Value>()},
        "options": options.collect::<Value>(),
    })
}

/// With no model of its own, a session has the empty value.
pub fn model_option(models: &[String], current: Option<&str>) -> Value {
    let unlisted = match current {
        None => Some(json!({"value": "", "name": "Default"})),
        Some(model) if models.iter().any(|it| it == model) => None,
        Some(model) => Some(json!({"value": model, "name": model})),
    };
    let options =
        unlisted.into_iter().chain(models.iter().map(|it| json!({"value": it, "name": it})));
    json!([{
        "id": "model", "name": "Model", "category": "model", "type": "select",
        "currentValue": current.unwrap_or_default(), "options": options.collect::<Value>(),
    }])
}
