//! The tools that the settings name, and what they may reach.

use super::project;
use crate::Toolset;
use crate::config::{Home, Settings, SettingsError};
use crate::host::HostBuilder;

pub(super) fn with_tools(
    mut builder: HostBuilder,
    home: &Home,
    Settings { tools: settings, redactor, .. }: &Settings,
) -> Result<HostBuilder, SettingsError> {
    let names = |toolset| settings.toolsets.as_ref().is_some_and(|all| all.contains(&toolset));
    for (feature, is_on, is_needed, needed_for) in [
        (
            "terminal",
            cfg!(feature = "terminal"),
            names(Toolset::Terminal),
            "the toolset `terminal`",
        ),
        ("files", cfg!(feature = "files"), names(Toolset::Files), "the toolset `files`"),
        ("mcp", cfg!(feature = "mcp"), !settings.mcp.servers.is_empty(), "an MCP server"),
    ] {
        if is_needed && !is_on {
            return Err(SettingsError::missing_feature(feature, needed_for));
        }
    }
    // Git cannot add a hidden file, so one of MCP servers is hidden only if it has a credential.
    let files = settings.mcp.files.iter();
    let with_secrets = files.clone().filter(|(_, text)| redactor.mask(text) != **text);
    let hidden = home.paths().chain(with_secrets.map(|(path, _)| path.as_path()));
    builder = hidden.fold(builder, HostBuilder::hide_path).isolation(settings.isolation);
    let (rules, tools) = builder.parts();
    rules.allowed_commands.clone_from(&settings.allowed_commands);
    tools.toolsets.clone_from(&settings.toolsets);
    tools.has_files = cfg!(feature = "files");
    tools.sandbox.frozen_paths = files.map(|(path, _)| path.clone()).collect();
    tools.sandbox.has_network = settings.has_network;
    tools.sandbox.has_unix_sockets = settings.has_unix_sockets;
    tools.mcp_servers.clone_from(&settings.mcp.servers);
    tools.describe_project = settings.has_project_context.then_some(project::describe);
    #[cfg(feature = "mcp")]
    tools.mcp_client.replace(turnkeep_adapters::mcp::tools_of);
    #[cfg(feature = "terminal")]
    tools.terminal.replace(std::sync::Arc::new(turnkeep_adapters::terminal::LocalTerminal::new()));
    Ok(builder)
}
