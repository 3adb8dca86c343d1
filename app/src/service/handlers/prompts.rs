//! Messages, and answers to what a provider asks.

use serde_json::Value;
use turnkeep_domain::client::ToolAnswer;

use super::attachments;
use crate::host::{Need, random_id};
use crate::protocol::params::{
    CancelParams, ResolveParams, RespondParams, RetryParams, SubmitParams, ToolParams,
};
use crate::protocol::{AccessScope, MethodError, methods};
use crate::service::capacity::Demand;
use crate::service::context::{Context, Handler, MethodResult};
use crate::{Choice, Content, Decision, InputId, Prompt, Resolution};

impl Handler for methods::SubmitPrompt {
    async fn handle(cx: &mut Context, params: SubmitParams) -> MethodResult<Self> {
        if let Err(full) = cx.admit(Demand::Turn(&params.session_id))
            && !is_repeat(cx, &params).await
        {
            return Err(full.into());
        }
        let (session, files) = (&params.session_id, params.attachments.unwrap_or_default());
        let is_plain = files.is_empty() && params.schema.is_none();
        let mut content = match params.text {
            None if files.is_empty() => {
                return Err(MethodError::invalid_params("missing parameter `text`"));
            }
            Some(text) if files.is_empty() || !text.trim().is_empty() => text.into(),
            _ => Content::default(),
        };
        Prompt::check_count(files.len())?;
        for (place, file) in files.into_iter().enumerate() {
            content =
                content.attach(Box::pin(attachments::resolve(cx, session, place, file)).await?);
        }
        let mut prompt = Prompt::new(content).mode(params.mode.unwrap_or_default());
        (prompt.input_id, prompt.fence, prompt.schema) =
            (params.input_id, params.fence, params.schema);
        // Any other has steps before it is queued, and keeps its place so that none overtakes it.
        Ok(match is_plain {
            true => cx.hand_over(|host| host.submit(session, prompt)).await?,
            false => Box::pin(cx.host().submit(session, prompt)).await?,
        })
    }

    fn scopes(params: &SubmitParams) -> impl IntoIterator<Item = AccessScope> {
        params.schema.is_some().then_some(AccessScope::Configure)
    }

    fn make_idempotent(params: &mut SubmitParams) {
        params.input_id.get_or_insert_with(|| InputId::from_number(random_id()));
    }
}

/// A refusal would tell the sender of a stored message that it was not taken.
async fn is_repeat(cx: &Context, SubmitParams { session_id, input_id, .. }: &SubmitParams) -> bool {
    let Some(input_id) = input_id else { return false };
    let _permits = (cx.line.reads.acquire().await, cx.service().reads.acquire().await);
    let need = Need::RECENT.and_id(Some(input_id));
    let stored = cx.host().archive().snapshot(session_id, Some(&need)).await;
    stored.is_ok_and(|it| it.submissions.iter().any(|receipt| receipt.input_id == *input_id))
}

impl Handler for methods::CancelPrompt {
    async fn handle(cx: &mut Context, params: CancelParams) -> MethodResult<Self> {
        Ok(cx.hand_over(|host| host.cancel(&params.session_id, &params.input_id)).await?)
    }
}

impl Handler for methods::ResolvePrompt {
    async fn handle(cx: &mut Context, params: ResolveParams) -> MethodResult<Self> {
        let ResolveParams { session_id, input_id, action } = params;
        if action == Resolution::Resend {
            cx.admit(Demand::Turn(&session_id))?;
        }
        Ok(cx.hand_over(|host| host.resolve(&session_id, &input_id, action)).await?)
    }
}

impl Handler for methods::RetryPrompt {
    async fn handle(cx: &mut Context, params: RetryParams) -> MethodResult<Self> {
        cx.admit(Demand::Turn(&params.session_id))?;
        Ok(cx.hand_over(|host| host.retry(&params.session_id, &params.input_id)).await?)
    }
}

impl Handler for methods::AnswerApproval {
    async fn handle(cx: &mut Context, params: RespondParams) -> MethodResult<Self> {
        let RespondParams { session_id, approval_id, choice, answers, unattended } = params;
        let decision = match (choice, answers) {
            (Some(choice), None) => Decision::Choice(choice),
            (None, Some(answers)) => Decision::Answers(answers),
            _ => return Err(MethodError::invalid_params("give either `choice` or `answers`")),
        };
        let decision = match (unattended.unwrap_or(false), decision) {
            (false, decision) => Some(decision),
            (true, Decision::Choice(Choice::Deny)) => None,
            _ => return Err(MethodError::invalid_params("`unattended` needs the choice `deny`")),
        };
        let user = cx.caller.user().map(|user| user.id.clone());
        Ok(cx.hand_over(|host| host.respond_as(user, &session_id, approval_id, decision)).await?)
    }
}

impl Handler for methods::AnswerToolCall {
    async fn handle(cx: &mut Context, params: ToolParams) -> MethodResult<Self> {
        let ToolParams { session_id, call_key, result, error } = params;
        let answer = match (result, error) {
            (None, Some(error)) => ToolAnswer::Error(error),
            (Some(Value::String(text)), None) => ToolAnswer::Result(text),
            (Some(json), None) => ToolAnswer::Result(json.to_string()),
            _ => return Err(MethodError::invalid_params("give either `result` or `error`")),
        };
        let user = cx.caller.user().map(|user| user.id.clone());
        Ok(cx.hand_over(|host| host.answer_call(user, &session_id, call_key, answer)).await?)
    }
}
