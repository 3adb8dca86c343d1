//! A durable host for AI agent conversations.

/// The adapters that come with turnkeep, each behind the cargo feature of its name.
pub mod adapters {
    #[cfg(feature = "fs")]
    pub use turnkeep_adapters::fs;
    #[cfg(feature = "memory")]
    pub use turnkeep_adapters::memory;
    #[cfg(feature = "openai")]
    pub use turnkeep_adapters::openai;
}
pub use turnkeep_domain::redaction::Redactor;
