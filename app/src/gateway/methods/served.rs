//! What this gateway serves.

use serde::Serialize;

use super::{Answer, Call, Fault, NoParams};
use crate::{ApprovalPolicy, Error, ErrorKind};

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct GatewayInfo {
    /// The version of turnkeep.
    version: &'static str,
    profile: Option<String>,
    provider: String,
    /// The model of new sessions that name none, once that is known.
    model: Option<String>,
    /// The provider's server, with secrets masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    base_url: Option<String>,
    approve: ApprovalPolicy,
}

pub(super) async fn info(call: &mut Call, _: NoParams) -> Answer<GatewayInfo> {
    let route = call.host().route().clone();
    let is_url = |endpoint: &String| {
        let scheme = endpoint.split_once("://").map(|(scheme, _)| scheme.trim().to_lowercase());
        matches!(scheme.as_deref(), Some("http" | "https"))
    };
    Ok(GatewayInfo {
        version: env!("CARGO_PKG_VERSION"),
        profile: route.profile,
        provider: route.provider,
        model: call.gateway.0.model.get().cloned(),
        base_url: route.endpoint.filter(is_url),
        approve: call.host().approval_policy(),
    })
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct ModelList {
    models: Vec<String>,
}

pub(super) async fn models(call: &mut Call, _: NoParams) -> Answer<ModelList> {
    let _turn = call.turn_to_read().await;
    Ok(ModelList { models: call.host().models().await? })
}

/// The provider is asked only when this is first needed, so it may start later than the gateway.
pub(super) async fn default_model(call: &Call) -> Answer<Option<String>> {
    let shared = &call.gateway.0;
    if !shared.requires_model || shared.model.get().is_some() {
        return Ok(shared.model.get().cloned());
    }
    // No lock is held meanwhile: a client that stops reading would hold it for all.
    let why = match shared.host.models().await.map(<[String; 1]>::try_from) {
        Ok(Ok([only])) => return Ok(Some(shared.model.get_or_init(|| only).clone())),
        Ok(Err(models)) => format!("the provider offers {}", models.len()),
        Err(failure) if failure.reason.is_passing() => return Err(Fault::from(failure)),
        Err(failure) => format!("asking the provider failed: {failure}"),
    };
    let unnamed = Error::new(ErrorKind::InvalidParams, format!("no model is named, and {why}"));
    Err(unnamed.with_hint("pass `model`, or start the gateway with one").into())
}
