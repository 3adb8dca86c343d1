//! A session's transcript as the SDK's `UIMessage`s.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::chunks::{StepKind, call_id, descriptor, notice, result};
use super::reply_id;
use crate::gateway::http::chat::data_url;
use crate::gateway::http::visit::Visit;
use crate::{Approval, Attachment, Delivery, Digest, Row, RowKind, RowStatus, Snapshot};

/// The page posts all of its messages back, files too. The latest files fit this, and the rest are named.
const FILE_BYTES: u64 = 12 << 20;

struct Page<'a> {
    snapshot: &'a Snapshot,
    client_tools: &'a [String],
    urls: HashMap<&'a Digest, String>,
}

pub async fn messages(visit: &Visit, snapshot: &Snapshot, client_tools: &[String]) -> Vec<Value> {
    let (mut page, mut room) = (Page { snapshot, client_tools, urls: HashMap::new() }, FILE_BYTES);
    for file in snapshot.messages.iter().rev().flat_map(|row| &row.attachments) {
        if file.size() <= room
            && let Ok(url) = data_url(visit, &snapshot.session_id, file).await
        {
            page.urls.insert(file.digest(), url);
            room -= file.size();
        }
    }
    let failures: HashMap<_, _> =
        snapshot.turns.iter().filter_map(|it| Some((&it.turn_id, it.failure.as_ref()?))).collect();
    let (mut messages, mut input) = (Vec::new(), String::new());
    for rows in
        snapshot.messages.chunk_by(|a, b| a.kind != RowKind::User && b.kind != RowKind::User)
    {
        let Some(last) = rows.last() else { continue };
        if last.kind == RowKind::User {
            input = last.input_id.as_ref().map_or(last.id.to_string(), ToString::to_string);
            messages.push(page.users(&input, &last.text, &last.attachments));
            continue;
        }
        let (mut parts, mut step, mut has_open_call) = (Vec::new(), StepKind::Text, false);
        for row in rows {
            let is_open_call = row.tool.is_some() && row.status == RowStatus::Streaming;
            let is_asked = snapshot.approvals.iter().any(|it| it.row_id == Some(row.id));
            // The SDK would wait for a call that itself waits for an earlier one.
            if is_open_call && std::mem::replace(&mut has_open_call, true) && !is_asked {
                continue;
            }
            let kind = match &row.tool {
                Some(tool) if client_tools.contains(&tool.name) => StepKind::ClientCalls,
                Some(_) => StepKind::OwnCalls,
                None => StepKind::Text,
            };
            if std::mem::replace(&mut step, kind) != kind {
                parts.push(json!({"type": "step-start"}));
            }
            parts.extend(
                page.part(row).into_iter().chain(row.attachments.iter().map(|it| page.file(it))),
            );
        }
        let is_live = Some(&last.turn_id) == snapshot.live_turn_id.as_ref();
        let loose = snapshot
            .approvals
            .iter()
            .filter(|it| is_live && it.row_id.is_none() && it.task_id.is_none());
        parts.extend(loose.map(|it| asking(json!({"type": "dynamic-tool", "toolName": "approval", "input": descriptor(it), "providerExecuted": true}), it)));
        let mut metadata = json!({"session_id": snapshot.session_id});
        if let Some(failure) = failures.get(&last.turn_id) {
            metadata["error"] = failure.to_string().into();
        }
        messages.push(json!({"id": reply_id(&input), "role": "assistant", "parts": parts, "metadata": metadata}));
    }
    let waiting = snapshot
        .submissions
        .iter()
        .filter(|it| matches!(it.state, Delivery::Queued { .. } | Delivery::Sent));
    messages.extend(waiting.map(|it| page.users(it.input_id.as_str(), &it.text, &it.attachments)));
    messages
}

impl Page<'_> {
    fn users(&self, id: &str, text: &str, files: &[Attachment]) -> Value {
        let text = (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
        let parts: Vec<Value> = files.iter().map(|file| self.file(file)).chain(text).collect();
        json!({"id": id, "role": "user", "parts": parts})
    }

    fn file(&self, file: &Attachment) -> Value {
        let Some(url) = self.urls.get(file.digest()) else {
            return json!({"type": "data-file", "data": file});
        };
        let mut part = json!({"type": "file", "mediaType": file.media_type().as_str(), "url": url});
        file.name().inspect(|name| part["filename"] = (*name).into());
        part
    }

    fn part(&self, row: &Row) -> Option<Value> {
        let state = if row.status == RowStatus::Streaming { "streaming" } else { "done" };
        let tool = match (row.kind, &row.tool) {
            (_, Some(tool)) => tool,
            _ if row.text.is_empty() => return None,
            (RowKind::Assistant, _) => {
                return Some(json!({"type": "text", "text": row.text, "state": state}));
            }
            (RowKind::Reasoning, _) => {
                return Some(json!({"type": "reasoning", "text": row.text, "state": state}));
            }
            _ => return Some(notice(row)),
        };
        let is_for_client = self.client_tools.contains(&tool.name);
        let mut part = match is_for_client {
            true => json!({"type": format!("tool-{}", tool.name)}),
            false => json!({"type": "dynamic-tool", "toolName": tool.name}),
        };
        (part["toolCallId"], part["input"]) = (row.id.to_string().into(), json!(tool.arguments));
        part["providerExecuted"] = (!is_for_client || row.status != RowStatus::Streaming).into();
        if let Some(approval) = self.snapshot.approvals.iter().find(|it| it.row_id == Some(row.id))
        {
            return Some(asking(part, approval));
        }
        match result(row, is_for_client) {
            _ if row.status == RowStatus::Streaming => part["state"] = "input-available".into(),
            Ok(output) => (part["state"], part["output"]) = ("output-available".into(), output),
            Err(why) => (part["state"], part["errorText"]) = ("output-error".into(), why.into()),
        }
        Some(part)
    }
}

fn asking(mut part: Value, approval: &Approval) -> Value {
    (part["toolCallId"], part["state"]) = (call_id(approval).into(), "approval-requested".into());
    part["approval"] = json!({"id": approval.approval_id, "descriptor": descriptor(approval)});
    part
}
