//! An MCP server, as the host and the agents that it is passed on to need to know it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use camino::Utf8PathBuf;

use crate::{SessionId, UserId};

/// A server whose tools a session gets.
#[derive(Clone, PartialEq, Eq)]
pub struct McpServer {
    /// Letters, digits, `_` and `-`.
    pub name: String,
    pub transport: McpTransport,
    /// Where its program starts, if not in the session's folder.
    pub cwd: Option<Utf8PathBuf>,
    /// The tools that no model is offered.
    pub exclude: Vec<String>,
    /// The tools that need no approval, under the server's own names for them.
    pub allow: Vec<String>,
    /// How long one call may take.
    pub timeout: Duration,
}

#[derive(Clone, PartialEq, Eq)]
pub enum McpTransport {
    Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String> },
    Http { url: String, headers: BTreeMap<String, String> },
}

impl McpServer {
    pub const USUAL_TIMEOUT: Duration = Duration::from_secs(600);

    pub const MOST: usize = 32;
    pub const NAME_CHARS: usize = 40;

    /// A name as it was written, in the letters that a tool's name can have.
    pub fn plain_name(written: &str) -> String {
        written.trim().replace(|ch: char| !ch.is_ascii_alphanumeric() && ch != '-', "_")
    }

    /// The same server as one session reaches it. Over HTTP, it is told whose session that is.
    #[must_use]
    pub fn for_session(&self, session: &SessionId, owner: Option<&UserId>) -> Self {
        let mut server = self.clone();
        if let McpTransport::Http { headers, .. } = &mut server.transport {
            headers.retain(|name, _| !name.to_ascii_lowercase().starts_with("turnkeep-"));
            headers.insert("Turnkeep-Session".to_owned(), session.to_string());
            headers.extend(owner.map(|it| ("Turnkeep-Owner".to_owned(), escaped(it.as_str()))));
        }
        server
    }
}

/// Arguments, variables, addresses and headers can all hold secrets.
impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "McpServer({})", self.name)
    }
}

/// Percent-encodes what a header cannot carry, or would trim, so that no two names read alike.
fn escaped(text: &str) -> String {
    let escape = |byte: u8| match byte.is_ascii_graphic() && byte != b'%' {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(escape).collect()
}
