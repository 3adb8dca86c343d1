//! What is served.

use camino::Utf8PathBuf;

use crate::Error;
use crate::host::NewSession;
use crate::protocol::params::{CommandsParams, NoParams};
use crate::protocol::results::{CommandList, GatewayInfo, ListedServer, McpServerList, ModelList};
use crate::protocol::{MethodError, methods};
use crate::service::context::{Context, Handler, MethodResult, Use};

impl Handler for methods::GetInfo {
    async fn handle(cx: &mut Context, _: NoParams) -> MethodResult<Self> {
        let (profile, user) = (cx.profile(Use::Describe).await?, cx.caller.user());
        let route = profile.route.clone();
        let names = cx.host().profiles().iter().filter_map(|profile| profile.name());
        let names = names.filter(|name| user.is_none_or(|user| user.may_use(name)));
        let is_url = |endpoint: &String| {
            let scheme = endpoint.split_once("://").map(|(scheme, _)| scheme.trim().to_lowercase());
            matches!(scheme.as_deref(), Some("http" | "https"))
        };
        Ok(GatewayInfo {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            profile: route.profile,
            provider: route.provider,
            model: cx.service().known_model(&profile),
            base_url: route.endpoint.filter(is_url),
            approve: profile.rules.approvals,
            on_restart: Some(profile.rules.on_restart),
            isolation: Some(profile.rules.permissions(None, None).isolation),
            toolsets: profile.tools.toolsets.clone(),
            profiles: names.map(str::to_owned).collect(),
            user: user.map(|user| user.id.clone()),
            scopes: Some(cx.service().scopes_of(&cx.caller)),
        })
    }
}

impl Handler for methods::ListModels {
    async fn handle(cx: &mut Context, _: NoParams) -> MethodResult<Self> {
        let profile = cx.profile(Use::Run).await?;
        Ok(ModelList { models: profile.models().await.map_err(MethodError::Failed)? })
    }
}

impl Handler for methods::ListCommands {
    async fn handle(cx: &mut Context, params: CommandsParams) -> MethodResult<Self> {
        let profile = cx.profile(Use::Run).await?;
        let commands = profile.commands(&folder(cx, params)?).await.map_err(MethodError::Failed)?;
        Ok(CommandList { commands })
    }
}

impl Handler for methods::ListMcpServers {
    async fn handle(cx: &mut Context, params: CommandsParams) -> MethodResult<Self> {
        let servers = cx.profile(Use::Run).await?.mcp_servers(&folder(cx, params)?).await;
        let listed = |(name, tools, failure)| ListedServer { name, tools, failure };
        Ok(McpServerList { servers: servers.into_iter().map(listed).collect() })
    }
}

fn folder(cx: &Context, params: CommandsParams) -> Result<Utf8PathBuf, Error> {
    let new = NewSession::new().defaults(cx.service().defaults.cwd.clone(), None);
    new.cwd(params.cwd.unwrap_or_default()).folder()
}
