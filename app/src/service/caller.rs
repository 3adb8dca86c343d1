//! Who is calling, and what they may do.

use crate::protocol::methods::AccessScope;
use crate::{Error, SessionId};

/// Whom a transport has let in.
#[derive(Debug, Clone)]
pub enum Caller {
    /// Has every right: the holder of the gateway's token, its parent on stdio, or this process.
    Admin,
}

impl Caller {
    /// Every request passes here before its handler runs, with what the table says of its method.
    pub(super) fn authorize(&self, _: AccessScope, _: Option<&SessionId>) -> Result<(), Error> {
        match self {
            Self::Admin => Ok(()),
        }
    }
}
