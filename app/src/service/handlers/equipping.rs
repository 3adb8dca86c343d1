//! Tools that a client brings to a session.

use turnkeep_domain::schema::with_object_type;
use turnkeep_ports::mcp::{McpServer, McpTransport};
use turnkeep_ports::provider::ToolDescription;

use crate::protocol::params::{ClientTool, EquipParams, LentServer};
use crate::protocol::results::Nothing;
use crate::protocol::{AccessScope, MethodError, methods};
use crate::service::context::{Context, Handler, MethodResult};

impl Handler for methods::EquipSession {
    async fn handle(cx: &mut Context, params: EquipParams) -> MethodResult<Self> {
        let EquipParams { session_id, client_tools, mcp_servers } = params;
        if let Some(servers) = mcp_servers {
            if servers.len() > McpServer::MOST {
                let detail = format!("`mcp_servers` has over {} servers", McpServer::MOST);
                return Err(MethodError::invalid_params(&detail));
            }
            let servers = servers.into_iter().map(server).collect::<Result<_, _>>()?;
            cx.host().lend_servers(&session_id, servers).await?;
        }
        if let Some(tools) = client_tools {
            cx.host()
                .set_client_tools(&session_id, tools.into_iter().map(described).collect())
                .await?;
        }
        Ok(Nothing {})
    }

    fn scopes(params: &EquipParams) -> impl IntoIterator<Item = AccessScope> {
        params.mcp_servers.as_ref().map(|_| AccessScope::Shell)
    }
}

pub(in crate::service) fn described(
    ClientTool { name, description, parameters }: ClientTool,
) -> ToolDescription {
    let parameters = with_object_type(parameters.unwrap_or_default()).to_string();
    ToolDescription { name, description: description.unwrap_or_default(), parameters }
}

fn server(
    LentServer { name, command, args, env, url, headers }: LentServer,
) -> Result<McpServer, MethodError> {
    let name: String = McpServer::plain_name(&name).chars().take(McpServer::NAME_CHARS).collect();
    let transport = match (command, url) {
        (Some(command), None) if !name.is_empty() => McpTransport::Stdio { command, args, env },
        (None, Some(url)) if !name.is_empty() => McpTransport::Http { url, headers },
        _ => {
            return Err(MethodError::invalid_params(
                "an MCP server needs a name, and either `command` or `url`",
            ));
        }
    };
    let (allow, exclude) = Default::default();
    Ok(McpServer { name, transport, cwd: None, exclude, allow, timeout: McpServer::USUAL_TIMEOUT })
}
