//! A gateway runs with its own settings, so a flag must either agree with them or be refused.

use serde_json::json;

use crate::Snapshot;
use crate::cli::args::Options;
use crate::cli::error::CliError;
use crate::client::Client;
use crate::config::ProviderKind;
use crate::protocol::methods::GetInfo;
use crate::protocol::params::NoParams;
use crate::protocol::results::GatewayInfo;

/// Picks the profile that the flags or the session name, and gives what the gateway serves under it.
pub(super) async fn check_flags(
    gateway: &mut Client,
    options: &Options,
    existing: Option<&Snapshot>,
    is_repeat: bool,
) -> Result<GatewayInfo, CliError> {
    let is_new = existing.is_none() || is_repeat;
    let mut served = gateway.call::<GetInfo>(NoParams {}).await?;
    let its_own = existing.and_then(|it| it.profile.as_deref());
    let is_named = |name: &&String| {
        its_own
            .or(options.profile.as_deref())
            .is_some_and(|it| name.eq_ignore_ascii_case(it.trim()))
    };
    if let Some(other) = served.profiles.iter().skip(1).find(is_named) {
        gateway.use_profile(other);
        served = gateway.call::<GetInfo>(NoParams {}).await?;
    }
    let bare = |url: &str| url.trim().trim_end_matches('/').to_owned();
    let is_served_url = |url: &str| served.base_url.as_deref().map(bare) == Some(bare(url));
    let is_served_profile = |name: &str| {
        served.profile.as_ref().is_some_and(|served| served.eq_ignore_ascii_case(name.trim()))
    };
    let tools_flag =
        options.no_tools.then_some("--no-tools").or(options.tools.as_ref().map(|_| "--tools"));
    let (flag, why) = if options.provider.is_some_and(|kind| kind.name() != served.provider) {
        ("--provider", format!("it serves `{}`", served.provider))
    } else if !options.profile.as_deref().is_none_or(is_served_profile) {
        let profile = served.profile.map(|name| format!("it serves profile `{name}`"));
        ("--profile", profile.unwrap_or_else(|| "it was started without one".to_owned()))
    } else if !options.base_url.as_deref().is_none_or(is_served_url) {
        ("--base-url", "it uses the server that it was started with".to_owned())
    } else if options.provider_command.is_some() {
        ("--provider-command", "it runs the program that it was started with".to_owned())
    } else if options.approve.is_some_and(|policy| served.approve != policy.into()) {
        ("--approve", format!("its policy is {}", json!(served.approve)))
    } else if options.on_restart.is_some_and(|choice| served.on_restart != Some(choice.into())) {
        ("--on-restart", "it was started with another choice".to_owned())
    } else if options.max_rounds.is_some() {
        ("--max-rounds", "it has the limit that it was started with".to_owned())
    } else if !options.mcp_config.is_empty() {
        ("--mcp-config", "it has the servers that it was started with".to_owned())
    } else if options
        .isolation
        .is_some_and(|level| served.isolation.is_none_or(|least| least > level.into()))
    {
        (
            "--isolation",
            format!("its isolation is `{}`", served.isolation.unwrap_or_default().as_str()),
        )
    } else if let Some(flag) = tools_flag.filter(|_| !is_new) {
        (flag, "a session's tools are chosen when it is created".to_owned())
    } else if let Some(flag) = tools_flag.filter(|_| ProviderKind::is_agent(&served.provider)) {
        (flag, "its agent has tools of its own".to_owned())
    } else {
        return Ok(served);
    };
    Err(CliError::configuration(format!("the gateway cannot honour {flag}: {why}"))
        .with_hint(format!("leave out {flag}, or give it to `turnkeep serve`")))
}
