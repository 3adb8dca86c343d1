//! What one command asks for, over and above the file.

use super::provider_kind::ProviderKind;
use crate::ApprovalPolicy;

/// The settings that flags give.
#[derive(Default)]
pub(crate) struct Overrides {
    pub profile: Option<String>,
    pub provider: Option<ProviderKind>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub provider_command: Option<String>,
    pub approve: Option<ApprovalPolicy>,
    pub no_tools: bool,
    /// Whether `demo` stands in when nothing is configured.
    pub allows_demo: bool,
}

impl Overrides {
    /// Whether one of them says where the provider is. A profile may.
    pub fn names_endpoint(&self) -> bool {
        self.base_url.is_some() || self.provider_command.is_some() || self.profile.is_some()
    }
}
