//! Creating, following, changing and stopping a session.

use turnkeep_domain::conversation::Message;

use super::equipping::described;
use crate::host::{Interrupt, Need, NewFork, NewSession, Presence};
use crate::protocol::params::{
    ContinueParams, CreateParams, EarlierMessage, ForkParams, InterruptParams, ResumeParams,
    SessionParams, Speaker, UpdateParams,
};
use crate::protocol::results::{CompactResult, InterruptResult, Nothing, ResumeResult};
use crate::protocol::{AccessScope, methods};
use crate::service::capacity::Demand;
use crate::service::context::{Context, Handler, MethodResult, Use};
use crate::service::feeds::FeedChange;
use crate::service::forwarding::not_understood;
use crate::service::rights::forbidden;
use crate::{ErrorKind, SessionChanges};

impl Handler for methods::CreateSession {
    async fn handle(cx: &mut Context, params: CreateParams) -> MethodResult<Self> {
        let (profile, user) =
            (cx.profile(Use::Run).await?, cx.caller.user().map(|it| it.id.clone()));
        if user.is_some() && params.owner.is_some() && params.owner != user {
            return Err(forbidden("only the admin can name another owner").into());
        }
        cx.admit(Demand::NewSession)?;
        let seat = cx.admit_subscription()?;
        let model = match params.model {
            None => {
                cx.service().default_model(&profile, cx.service().concealment(&cx.caller)).await?
            }
            Some(_) => None,
        };
        let mut new = new_session(CreateParams { owner: user.or(params.owner.clone()), ..params });
        new = new.defaults(cx.service().defaults.cwd.clone(), model);
        new = given(new, profile.name(), NewSession::profile);
        if !cx.has(AccessScope::Shell).await {
            new = new.without_default_tools();
        }
        let stored = cx.host().store_session(&new).await;
        if stored.as_ref().is_err_and(|error| error.kind == ErrorKind::SessionLocked) {
            cx.line.send_elsewhere();
        }
        let session = stored?;
        if cx.has(AccessScope::Read).await {
            return Ok(cx
                .watch(session, None, Presence::Answerer, seat)
                .await?
                .ok_or_else(not_understood)?);
        }
        // A known request id must not show such a caller what has been said since.
        Ok(cx.host().archive().as_created(&session).await?)
    }

    fn scopes(params: &CreateParams) -> impl IntoIterator<Item = AccessScope> {
        let CreateParams { cwd, toolsets, model, metadata, instructions, params, history, .. } =
            params;
        let reaches_machine = cwd.is_some() || toolsets.as_ref().is_some_and(|it| !it.is_empty());
        let configures =
            model.is_some() || metadata.is_some() || instructions.is_some() || params.is_some();
        // Words put in the assistant's mouth steer a model as instructions do.
        let configures = configures || history.is_some();
        let shell = reaches_machine.then_some(AccessScope::Shell);
        shell.into_iter().chain(configures.then_some(AccessScope::Configure))
    }
}

fn new_session(params: CreateParams) -> NewSession {
    let CreateParams {
        request_id,
        source,
        cwd,
        model,
        toolsets,
        title,
        owner,
        metadata,
        instructions,
        params,
        isolation,
        client_tools,
        project_context,
        history,
        approvals_wait,
    } = params;
    let mut new = given(NewSession::new(), request_id, NewSession::request_id);
    new.client_tools = client_tools.into_iter().flatten().map(described).collect();
    new.approvals_wait = approvals_wait;
    new.has_no_project_context = project_context == Some(false);
    let new = new.history(history.into_iter().flatten().map(message).collect());
    let new = given(new, isolation, NewSession::isolation);
    let new = given(new, source, NewSession::source);
    let new = given(new, cwd, NewSession::cwd);
    let new = given(new, model, NewSession::model);
    let new = given(new, toolsets, NewSession::toolsets);
    let new = given(new, title, NewSession::title);
    let new = given(new, owner, NewSession::owner);
    let new = given(new, metadata, NewSession::metadata);
    let new = given(new, params.map(Into::into), NewSession::params);
    given(new, instructions, NewSession::instructions)
}

fn message(EarlierMessage { role, text }: EarlierMessage) -> Message {
    match role {
        Speaker::User => Message::user(text),
        Speaker::Assistant => Message::assistant(text),
    }
}

fn given<T>(new: NewSession, value: Option<T>, set: fn(NewSession, T) -> NewSession) -> NewSession {
    match value {
        Some(value) => set(new, value),
        None => new,
    }
}

impl Handler for methods::ForkSession {
    async fn handle(cx: &mut Context, params: ForkParams) -> MethodResult<Self> {
        let ForkParams { session_id, before_turn, model, request_id } = params;
        let onto = match cx.profile {
            Some(_) => Some(cx.profile(Use::Run).await?),
            None => None,
        };
        cx.admit(Demand::NewSession)?;
        let seat = cx.admit_subscription()?;
        let mut fork = NewFork::new();
        if let Some(profile) = onto.as_ref().filter(|_| model.is_none()) {
            let concealment = cx.service().concealment(&cx.caller);
            fork.default_model = cx.service().default_model(profile, concealment).await?;
        }
        (fork.before, fork.request_id, fork.settings.model) = (before_turn, request_id, model);
        let session = cx.host().store_fork(&session_id, fork, onto.as_deref()).await?;
        Ok(cx.watch(session, None, Presence::Answerer, seat).await?.ok_or_else(not_understood)?)
    }

    fn scopes(params: &ForkParams) -> impl IntoIterator<Item = AccessScope> {
        [AccessScope::Read].into_iter().chain(params.model.as_ref().map(|_| AccessScope::Configure))
    }
}

impl Handler for methods::ResumeSession {
    async fn handle(cx: &mut Context, params: ResumeParams) -> MethodResult<Self> {
        let cursor = params.cursor.map(|cursor| cursor.parse()).transpose()?;
        cx.admit(Demand::Watch(&params.session_id))?;
        let seat = cx.admit_subscription()?;
        let presence =
            if params.watch_only == Some(true) { Presence::Onlooker } else { Presence::Answerer };
        let snapshot = cx.watch(params.session_id, cursor, presence, seat).await?;
        Ok(ResumeResult { resumed: snapshot.is_none(), snapshot })
    }
}

impl Handler for methods::GetSnapshot {
    async fn handle(cx: &mut Context, params: SessionParams) -> MethodResult<Self> {
        Ok(cx.host().archive().snapshot(&params.session_id, Some(&Need::WHOLE)).await?)
    }
}

impl Handler for methods::DetachSession {
    async fn handle(cx: &mut Context, params: SessionParams) -> MethodResult<Self> {
        cx.feed_change = Some(FeedChange::Detach(params.session_id));
        Ok(Nothing {})
    }
}

impl Handler for methods::UpdateSession {
    async fn handle(cx: &mut Context, params: UpdateParams) -> MethodResult<Self> {
        let mut changes = SessionChanges::default();
        (changes.title, changes.model) = (params.title, params.model);
        changes.default_model = params.default_model.unwrap_or_default();
        changes.params = params.params.map(Into::into);
        changes.default_params = params.default_params.unwrap_or_default();
        (changes.approve, changes.isolation) = (params.approve, params.isolation);
        // These are checked first, and keep their place so that no message overtakes them.
        match params.approve.is_some() || params.isolation.is_some() {
            true => Box::pin(cx.host().update(&params.session_id, changes)).await?,
            false => cx.hand_over(|host| host.update(&params.session_id, changes)).await?,
        }
        Ok(Nothing {})
    }

    fn scopes(params: &UpdateParams) -> impl IntoIterator<Item = AccessScope> {
        let resets = [params.default_model, params.default_params].contains(&Some(true));
        let permits = params.approve.is_some() || params.isolation.is_some();
        let configures = params.model.is_some() || params.params.is_some() || resets || permits;
        let to_permit = [AccessScope::Approve, AccessScope::Shell].into_iter();
        to_permit.filter(move |_| permits).chain(configures.then_some(AccessScope::Configure))
    }
}

impl Handler for methods::CompactSession {
    async fn handle(cx: &mut Context, params: SessionParams) -> MethodResult<Self> {
        cx.admit(Demand::Turn(&params.session_id))?;
        let turn_id = cx.hand_over(|host| host.compact(&params.session_id)).await?;
        Ok(CompactResult { turn_id })
    }
}

impl Handler for methods::ContinueSession {
    async fn handle(cx: &mut Context, params: ContinueParams) -> MethodResult<Self> {
        let ContinueParams { session_id, turn_id } = params;
        cx.admit(Demand::Turn(&session_id))?;
        Ok(cx.hand_over(|host| host.continue_turn(&session_id, turn_id.as_ref())).await?)
    }
}

impl Handler for methods::DeleteSession {
    async fn handle(cx: &mut Context, params: SessionParams) -> MethodResult<Self> {
        cx.hand_over(|host| host.delete(&params.session_id)).await?;
        Ok(Nothing {})
    }
}

impl Handler for methods::InterruptSession {
    async fn handle(cx: &mut Context, params: InterruptParams) -> MethodResult<Self> {
        let mut interrupt = Interrupt::new();
        if let Some(turn_id) = params.turn_id {
            interrupt = interrupt.turn(turn_id);
        }
        if let Some(fence) = params.fence {
            interrupt = interrupt.fence(fence);
        }
        if params.keep_queue == Some(true) {
            interrupt = interrupt.keep_queue();
        }
        let outcome = cx.hand_over(|host| host.interrupt(&params.session_id, interrupt)).await?;
        Ok(InterruptResult { outcome })
    }
}
