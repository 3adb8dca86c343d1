//! Messages, and answers to what a provider asks.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Answer, Call, Fault};
use crate::{
    ApprovalId, Choice, Decision, Fence, InputId, Mode, Prompt, Receipt, Resolution, SessionId,
    Settlement,
};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct SubmitParams {
    session_id: SessionId,
    text: String,
    input_id: Option<InputId>,
    mode: Option<Mode>,
    fence: Option<Fence>,
}

pub(super) async fn submit(call: &mut Call, params: SubmitParams) -> Answer<Receipt> {
    let mut prompt = Prompt::new(params.text).mode(params.mode.unwrap_or_default());
    (prompt.input_id, prompt.fence) = (params.input_id, params.fence);
    Ok(call.host().submit(&params.session_id, prompt).await?)
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct CancelParams {
    session_id: SessionId,
    input_id: InputId,
}

pub(super) async fn cancel(call: &mut Call, params: CancelParams) -> Answer<Receipt> {
    Ok(call.host().cancel(&params.session_id, &params.input_id).await?)
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ResolveParams {
    session_id: SessionId,
    input_id: InputId,
    action: Resolution,
}

pub(super) async fn resolve(call: &mut Call, params: ResolveParams) -> Answer<Receipt> {
    Ok(call.host().resolve(&params.session_id, &params.input_id, params.action).await?)
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct RespondParams {
    session_id: SessionId,
    approval_id: ApprovalId,
    choice: Option<Choice>,
    answers: Option<BTreeMap<String, Vec<String>>>,
}

pub(super) async fn respond(call: &mut Call, params: RespondParams) -> Answer<Settlement> {
    let decision = match (params.choice, params.answers) {
        (Some(choice), None) => Decision::Choice(choice),
        (None, Some(answers)) => Decision::Answers(answers),
        _ => return Err(Fault::invalid_params("give either `choice` or `answers`")),
    };
    Ok(call.host().respond(&params.session_id, &params.approval_id, decision).await?)
}
