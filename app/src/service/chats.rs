//! The session that a client's own name for a conversation stands for.
//!
//! A chat is a row of sessions: its first, and a fork for each time that it went back. Each was made
//! under a request id of the chat's name and its number, so nothing else has to be stored.

use turnkeep_domain::client::Conceal;
use turnkeep_ports::provider::ToolDescription;

use super::connection::ServiceConnection;
use super::handlers::equipping::described;
use crate::host::new_id;
use crate::protocol::params::ClientTool;
use crate::{Digest, Error, RequestId, SessionId};

/// So many in a row can be deleted, and the later ones are still found.
const LONGEST_GAP: u64 = 8;

pub struct Chat {
    /// Its latest session.
    pub session: Option<SessionId>,
    /// The request id for the next.
    pub next: RequestId,
    client_tools: Vec<ToolDescription>,
}

impl Chat {
    pub fn tool_names(&self) -> Vec<String> {
        self.client_tools.iter().map(|tool| tool.name.clone()).collect()
    }

    pub fn has_just(&self, tools: &[ClientTool]) -> bool {
        tools.iter().cloned().map(described).eq(self.client_tools.iter().cloned())
    }
}

impl ServiceConnection {
    /// Among the caller's own sessions. Whatever is then done with it is authorized as usual.
    pub async fn find_chat(&self, protocol: &str, name: &str) -> Result<Chat, Error> {
        let mut found = self.look_for(protocol, name).await;
        if let (Err(error), Some(concealment)) =
            (&mut found, self.service().concealment(&self.line.caller()))
        {
            error.conceal(concealment);
        }
        found
    }

    async fn look_for(&self, protocol: &str, name: &str) -> Result<Chat, Error> {
        let (caller, host) = (self.line.caller(), &self.line.service.host);
        let name = Digest::of(name.as_bytes());
        let request = |number: u64| format!("{protocol}/{name}/{number}").parse::<RequestId>();
        let session =
            |request: &RequestId| new_id(Some(request), caller.user().map(|user| &user.id));
        let (mut found, mut number) = (Vec::new(), 0);
        while number <= found.last().map_or(0, |last| last + 1) + LONGEST_GAP {
            match host.standing(&session(&request(number)?), false).await {
                Err(error) if error.kind == crate::ErrorKind::NotFound => {}
                stored => found.push(stored.map(|_| number)?),
            }
            number += 1;
        }
        // The last may be what a crash left of a fork.
        for number in found.into_iter().rev() {
            let id = session(&request(number)?);
            if let Some(client_tools) = host.client_tools(&id).await? {
                return Ok(Chat { session: Some(id), next: request(number + 1)?, client_tools });
            }
        }
        Ok(Chat { session: None, next: request(0)?, client_tools: Vec::new() })
    }
}
