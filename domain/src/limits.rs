//! Sizes and waits that the delivery rules keep.

use std::time::Duration;

pub const PROMPT_CHARS: usize = 1 << 20;
pub const ATTACHMENT_BYTES: usize = 20 << 20;
/// In one message, or one tool's result.
pub const ATTACHMENTS: usize = 20;
pub const ATTACHMENT_NAME_BYTES: usize = 255;
pub const SCHEMA_BYTES: usize = 128 << 10;
/// In the `history` of a new session.
pub const HISTORY_MESSAGES: usize = 10_000;
pub const QUEUED_MESSAGES: usize = 256;
pub const RUNNING_TASKS: usize = 8;
pub const TURN_TEXT_BYTES: usize = 64 << 20;
/// Rows, notices and approvals. A hundred rounds of 256 calls, each approved, stay under it.
pub const TURN_ITEMS: usize = 1 << 16;
pub const TITLE_CHARS: usize = 200;
pub const METADATA_BYTES: usize = 16 << 10;
/// A session's own. They are in its first record, which says whose it is and so is often read.
pub const INSTRUCTIONS_BYTES: usize = 128 << 10;
pub const CLIENT_TOOLS: usize = 64;
/// The names, descriptions and schemas of all of a session's, which are in its first record too.
pub const CLIENT_TOOL_BYTES: usize = 64 << 10;
/// The longest name of a tool that every known server takes.
pub const TOOL_NAME_CHARS: usize = 64;
/// Records and events wrap JSON from outside in more levels, and common parsers read 128 in all.
pub const JSON_LEVELS: usize = 64;

/// Rows in a snapshot. Older ones are paged.
pub const SNAPSHOT_ROWS: usize = 200;
/// Settled receipts in a snapshot, besides all the unsettled ones.
pub const SNAPSHOT_RECEIPTS: usize = 50;
/// Ended tasks in a snapshot, besides all the running ones.
pub const SNAPSHOT_TASKS: usize = 20;
/// Rows in one segment of a checkpoint.
pub const SEGMENT_ROWS: usize = 32;
/// The rows in memory while an agent works. It keeps its own conversation, and is given a
/// transcript only for a side question, or when it has lost that.
pub const AGENT_CONTEXT_ROWS: usize = 2000;

/// How long Stop waits for a turn to open, and then for it to end.
pub const STOP_WAIT: Duration = Duration::from_secs(5);
pub const COMPACTION_OPEN_WAIT: Duration = Duration::from_secs(30);
/// How long a watched session keeps a provider that has nothing to do.
pub const PROVIDER_IDLE: Duration = Duration::from_secs(600);

pub const FIRST_BACKOFF: Duration = Duration::from_millis(100);
pub const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
/// Refusals in a row after which a message that would open a turn is rejected.
pub const BUSY_REFUSALS: u32 = 10;

/// The rows and columns of a command's screen.
pub const SCREEN_SIZE: (u16, u16) = (24, 120);
/// How much of a command's output a model is given.
pub const EXCERPT_CHARS: usize = 16_000;
pub const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
/// Under what Linux allows for one argument.
pub const COMMAND_BYTES: usize = 120_000;
pub const RUNNING_COMMANDS: usize = 32;
/// A tool's result: room for an excerpt and what a tool says around it.
pub const RESULT_CHARS: usize = 2 * EXCERPT_CHARS;
/// What a row keeps of a change to files.
pub const DIFF_CHARS: usize = 64_000;

/// How often a cut turn is continued with no reply or call finished in between.
pub const CONTINUATIONS: u32 = 3;
/// For how long after a cut a turn is continued, unless the host says otherwise.
pub const CONTINUE_WITHIN: Duration = Duration::from_secs(3600);
