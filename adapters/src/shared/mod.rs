//! What adapters have in common. Nothing here knows a vendor, or names an adapter.
//!
//! Each module is compiled with the features that use it.

#[cfg(any(feature = "acp", feature = "anthropic", feature = "codex", feature = "openai"))]
pub(crate) mod api_error;

#[cfg(any(
    feature = "acp",
    feature = "anthropic",
    feature = "codex",
    feature = "demo",
    feature = "openai"
))]
pub(crate) mod content;

#[cfg(any(
    feature = "acp",
    feature = "anthropic",
    feature = "codex",
    feature = "fs",
    feature = "mcp",
    feature = "openai",
    feature = "postgres"
))]
pub(crate) mod descriptors;

#[cfg(any(feature = "acp", feature = "codex", feature = "mcp", feature = "terminal"))]
pub(crate) mod guard;

#[cfg(any(feature = "anthropic", feature = "mcp", feature = "openai"))]
#[cfg_attr(
    not(any(feature = "anthropic", feature = "openai")),
    allow(dead_code, unused_imports, reason = "MCP needs only the client")
)]
pub(crate) mod http;

#[cfg(any(feature = "anthropic", feature = "openai"))]
pub(crate) mod lenient_json;

#[cfg(any(feature = "anthropic", feature = "openai"))]
pub(crate) mod model_list;

#[cfg(any(feature = "acp", feature = "codex", feature = "mcp"))]
pub(crate) mod program;

#[cfg(any(feature = "fs", feature = "memory", feature = "postgres"))]
pub(crate) mod records;

#[cfg(any(feature = "acp", feature = "codex"))]
pub(crate) mod rpc;

#[cfg(test)]
#[cfg(any(feature = "fs", feature = "memory"))]
pub(crate) mod store_helpers;

#[cfg(any(feature = "anthropic", feature = "openai"))]
pub(crate) mod streaming;

#[cfg(any(feature = "anthropic", feature = "mcp", feature = "openai", feature = "postgres"))]
pub(crate) mod tls;

#[cfg(any(feature = "acp", feature = "codex"))]
pub(crate) mod wording;
