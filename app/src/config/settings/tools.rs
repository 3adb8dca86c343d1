//! The tools of a host's sessions, and what they may reach.

use turnkeep_domain::command_prefix::CommandPrefix;

use crate::config::error::SettingsError;
use crate::config::file::{Config, Profile};
use crate::config::mcp::McpSettings;
use crate::config::overrides::Overrides;
use crate::{ApprovalPolicy, Isolation, Toolset};

pub(crate) struct ToolSettings {
    /// Nothing, if neither a flag nor the profile names them.
    pub toolsets: Option<Vec<Toolset>>,
    pub isolation: Isolation,
    pub has_network: bool,
    pub has_unix_sockets: bool,
    pub allowed_commands: Vec<CommandPrefix>,
    pub has_project_context: bool,
    pub mcp: McpSettings,
}

impl ToolSettings {
    pub(super) fn resolve(
        overrides: &Overrides,
        config: &Config,
        profile: &Profile,
        approvals: ApprovalPolicy,
    ) -> Result<Self, SettingsError> {
        // A flag beats the profile, so `--approve auto` also beats its `isolation = "none"`.
        let isolation = overrides.isolation.or(profile.isolation);
        let is_beaten = overrides.isolation.is_none() && overrides.approve.is_some();
        if approvals == ApprovalPolicy::Auto && isolation == Some(Isolation::None) && !is_beaten {
            let cause = "the policy `auto` runs commands unasked, so it needs a sandbox";
            return Err(SettingsError::new(cause).with_hint("leave out the isolation `none`"));
        }
        let mcp = match overrides.wants_no_tools() {
            true => McpSettings::default(),
            false => McpSettings::gather(
                &config.mcp_servers,
                &profile.mcp_servers,
                &overrides.mcp_files,
            )?,
        };
        Ok(Self {
            toolsets: overrides.toolsets.clone().or(profile.toolsets.clone()),
            isolation: isolation.unwrap_or_default(),
            has_network: profile.allow_network,
            has_unix_sockets: profile.allow_unix_sockets,
            allowed_commands: profile.allow_commands.clone(),
            has_project_context: !overrides.no_project_context
                && profile.project_context != Some(false),
            mcp,
        })
    }
}
