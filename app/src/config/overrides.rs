//! What one command asks for, over and above the file.

use std::num::NonZeroU32;

use camino::Utf8PathBuf;

use super::provider_kind::ProviderKind;
use crate::{ApprovalPolicy, Isolation, OnRestart, Params, Toolset};

/// The settings that flags give.
#[derive(Default)]
pub(crate) struct Overrides {
    pub profile: Option<String>,
    pub provider: Option<ProviderKind>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub provider_command: Option<String>,
    pub approve: Option<ApprovalPolicy>,
    pub on_restart: Option<OnRestart>,
    pub toolsets: Option<Vec<Toolset>>,
    pub isolation: Option<Isolation>,
    pub mcp_files: Vec<Utf8PathBuf>,
    pub no_project_context: bool,
    pub params: Params,
    pub max_rounds: Option<NonZeroU32>,
    pub fallbacks: Fallbacks,
    /// Whether `demo` stands in when nothing is configured.
    pub allows_demo: bool,
}

/// What holds where neither a flag nor the profile says otherwise. It depends on the command.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fallbacks {
    pub approve: ApprovalPolicy,
    pub on_restart: OnRestart,
}

impl Overrides {
    /// Only those that a session does not remember, and the isolation, which must never be lost.
    pub fn for_this_run_only(self) -> Self {
        let Self { approve, on_restart, max_rounds, fallbacks, isolation, mcp_files, .. } = self;
        Self { approve, on_restart, max_rounds, fallbacks, isolation, mcp_files, ..Self::default() }
    }

    pub fn wants_no_tools(&self) -> bool {
        self.toolsets.as_ref().is_some_and(Vec::is_empty)
    }

    /// Whether one of them says where the provider is. A profile may.
    pub fn names_endpoint(&self) -> bool {
        self.base_url.is_some() || self.provider_command.is_some() || self.profile.is_some()
    }
}
