//! A chat's request as calls of the service's methods.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use serde_json::Value;

use super::reply::Reply;
use super::{Again, Answer, Message, Request};
use crate::gateway::http::visit::{Refusal, Visit, detached};
use crate::protocol::methods::{
    AnswerApproval, AnswerToolCall, CreateSession, DeleteSession, EquipSession, ForkSession,
    GetSnapshot, InterruptSession, SubmitPrompt,
};
use crate::protocol::params::{
    ClientTool, CreateParams, EquipParams, ForkParams, InterruptParams, RespondParams,
    SessionParams, SubmitParams, ToolParams,
};
use crate::protocol::{Fault, MethodError};
use crate::service::Chat;
use crate::{Approval, Choice, Delivery, Error, ErrorKind, InputId, Mode, SessionId, TurnId};

/// Does what the request asks, and gives the reply that follows from it.
pub async fn act(visit: Visit, request: Request) -> Result<Reply, Fault> {
    let Request { protocol, input, message, answers, results, tools, .. } = request;
    let chat = visit.connection.find_chat(protocol, &request.chat).await?;
    let names = tools.as_ref().map(|tools| tools.iter().map(|tool| tool.name.clone()).collect());
    let names = names.unwrap_or_else(|| chat.tool_names());
    let session = match (&chat.session, message) {
        (None, None) => return Err(no_chat().into()),
        (None, Some(message)) => {
            let session = create(&visit, protocol, &chat, tools).await?;
            submit(&visit, &session, &input, message).await?;
            session
        }
        (Some(session), Some(message)) => {
            let tools = tools.filter(|tools| !chat.has_just(tools));
            send(&visit, &chat, session.clone(), &input, message, tools).await?
        }
        (Some(session), None) => session.clone(),
    };
    let reply = Reply::open(visit.clone(), session.clone(), Some(&input), names.clone()).await?;
    let mut has_acted = false;
    for (id, answer) in answers {
        if let Some(approval) = reply.snapshot.approvals.iter().find(|it| it.approval_id == id) {
            visit.call::<AnswerApproval>(response(&session, approval, answer)).await?;
            has_acted = true;
        }
    }
    for (id, outcome) in results {
        if let Some(call) =
            reply.snapshot.tool_requests.iter().find(|it| it.row_id.to_string() == id)
        {
            let result =
                outcome.clone().ok().map(|it| if it.is_null() { "null".into() } else { it });
            let (session_id, call_key) = (session.clone(), call.call_key.clone());
            visit
                .call::<AnswerToolCall>(ToolParams {
                    session_id,
                    call_key,
                    result,
                    error: outcome.err(),
                })
                .await?;
            has_acted = true;
        }
    }
    // Whoever writes on instead of answering would wait behind that question for good.
    if let Some(turn) = reply.blocker() {
        interrupt(&visit, &session, Some(turn)).await?;
    }
    match has_acted {
        true => reply.reopen().await,
        false => Ok(reply),
    }
}

pub async fn stop(
    visit: Visit,
    protocol: &'static str,
    name: String,
) -> Result<StatusCode, Refusal> {
    let stopped = detached(async move {
        let chat = visit.connection.find_chat(protocol, &name).await?;
        interrupt(&visit, &chat.session.ok_or_else(no_chat)?, None).await
    });
    Ok(stopped.await.map(|()| StatusCode::NO_CONTENT)?)
}

pub async fn remove(
    visit: Visit,
    protocol: &'static str,
    name: String,
) -> Result<StatusCode, Refusal> {
    let removed = detached(async move {
        // The latest first, so that a repeat finds whatever is left.
        while let Some(session_id) = visit.connection.find_chat(protocol, &name).await?.session {
            visit.call::<DeleteSession>(SessionParams { session_id }).await?;
        }
        Ok(())
    });
    Ok(removed.await.map(|()| StatusCode::NO_CONTENT)?)
}

async fn create(
    visit: &Visit,
    source: &str,
    chat: &Chat,
    client_tools: Option<Vec<ClientTool>>,
) -> Result<SessionId, Fault> {
    let params = CreateParams {
        request_id: Some(chat.next.clone()),
        source: Some(source.to_owned()),
        client_tools,
        approvals_wait: true,
        ..CreateParams::default()
    };
    Ok(visit
        .connection
        .call::<CreateSession>(visit.profile.clone(), params)
        .await?
        .result
        .session_id)
}

/// Gives the session that has the message now, which is a fork if the chat went back for it.
async fn send(
    visit: &Visit,
    chat: &Chat,
    session: SessionId,
    input: &InputId,
    message: Message,
    tools: Option<Vec<ClientTool>>,
) -> Result<SessionId, Fault> {
    if message.again == Again::Repeat {
        equip(visit, &session, tools).await?;
        return Ok(submit(visit, &session, input, message).await.map(|()| session)?);
    }
    let stored =
        visit.call::<GetSnapshot>(SessionParams { session_id: session.clone() }).await?.result;
    let earlier = stored.submissions.iter().find(|receipt| receipt.input_id == *input);
    let is_last = stored.submissions.iter().rfind(|it| it.continues.is_none()) == earlier;
    // While a fork's reply runs, the same request again is taken for a repeat of the one that made it.
    let is_repeat =
        message.again == Again::Edit || (stored.running && stored.forked_from.is_some());
    if earlier.is_none() || (is_last && is_repeat) {
        equip(visit, &session, tools.clone()).await?;
        match submit(visit, &session, input, message.clone()).await {
            Err(MethodError::Refused(error)) if error.kind == ErrorKind::OperationConflict => {}
            sent => return Ok(sent.map(|()| session)?),
        }
    }
    // One that never arrived has no turn, so the fork ends before the next that has.
    let mut later = stored.submissions.iter().skip_while(|receipt| receipt.input_id != *input);
    let before_turn = later.find_map(|receipt| match &receipt.state {
        Delivery::Accepted { turn_id, .. } => Some(turn_id.clone()),
        _ => None,
    });
    if stored.running {
        interrupt(visit, &session, None).await?;
    }
    let request_id = Some(chat.next.clone());
    let params = ForkParams { session_id: session, before_turn, model: None, request_id };
    let fork = visit.call::<ForkSession>(params).await?.result.session_id;
    let sent = async {
        equip(visit, &fork, tools).await?;
        submit(visit, &fork, input, message).await
    };
    if let Err(refusal) = sent.await {
        // The chat would otherwise have lost all from that message on.
        let _ = visit.call::<DeleteSession>(SessionParams { session_id: fork }).await;
        return Err(refusal.into());
    }
    Ok(fork)
}

/// A session that is working keeps its tools until a later request.
async fn equip(
    visit: &Visit,
    session: &SessionId,
    client_tools: Option<Vec<ClientTool>>,
) -> Result<(), MethodError> {
    if client_tools.is_none() {
        return Ok(());
    }
    let params = EquipParams { session_id: session.clone(), client_tools, mcp_servers: None };
    match visit.connection.call::<EquipSession>(None, params).await {
        Err(MethodError::Refused(error)) if error.kind == ErrorKind::SessionBusy => Ok(()),
        done => done.map(drop),
    }
}

async fn submit(
    visit: &Visit,
    session: &SessionId,
    input: &InputId,
    message: Message,
) -> Result<(), MethodError> {
    let params = SubmitParams {
        session_id: session.clone(),
        text: Some(message.text),
        attachments: Some(message.files),
        schema: None,
        input_id: Some(input.clone()),
        mode: Some(Mode::Queue),
        fence: None,
    };
    visit.connection.call::<SubmitPrompt>(None, params).await.map(drop)
}

/// With a turn, it ends only that.
pub(super) async fn interrupt(
    visit: &Visit,
    session: &SessionId,
    turn_id: Option<TurnId>,
) -> Result<(), Fault> {
    let keep_queue = turn_id.is_some().then_some(true);
    let params = InterruptParams { session_id: session.clone(), turn_id, fence: None, keep_queue };
    visit.call::<InterruptSession>(params).await.map(drop)
}

fn response(session: &SessionId, approval: &Approval, answer: Answer) -> RespondParams {
    let (choice, answers) = match answer {
        Answer::No => (Some(Choice::Deny), None),
        Answer::Yes(_) if approval.questions.is_empty() => (Some(Choice::Once), None),
        Answer::Yes(given) => {
            let mut lines =
                given.as_str().unwrap_or_default().splitn(approval.questions.len(), '\n');
            let answers = approval.questions.iter().filter_map(|question| {
                let text = given.get(&question.id).and_then(Value::as_str).or(lines.next())?;
                Some((question.id.clone(), vec![text.to_owned()]))
            });
            (None, Some(answers.collect::<BTreeMap<_, _>>()))
        }
    };
    let (session_id, approval_id) = (session.clone(), approval.approval_id.clone());
    RespondParams { session_id, approval_id, choice, answers, unattended: None }
}

fn no_chat() -> Error {
    Error::new(ErrorKind::NotFound, "there is no such chat")
}
