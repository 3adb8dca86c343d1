//! The commands that begin with `/`: their names, and what is no command after all.

use camino::Utf8Path;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SlashCommand {
    Help,
    Clear,
    Resume,
    Rewind,
    Retry,
    Fork,
    Switch,
    Rename,
    Export,
    Copy,
    Continue,
    Compact,
    Model,
    Approve,
    Mcp,
    Attach,
    Queue,
    Background,
    Btw,
    Tasks,
    Jobs,
    Resend,
    Dismiss,
    Status,
    Quit,
}

pub(super) struct SlashEntry {
    pub command: SlashCommand,
    pub name: &'static str,
    pub arguments: &'static str,
    pub purpose: &'static str,
}

const fn entry(
    command: SlashCommand,
    name: &'static str,
    arguments: &'static str,
    purpose: &'static str,
) -> SlashEntry {
    SlashEntry { command, name, arguments, purpose }
}

pub(super) const COMMANDS: &[SlashEntry] = &[
    entry(SlashCommand::Help, "/help", "", "List commands and keys"),
    entry(SlashCommand::Clear, "/clear", "", "Begin a new session"),
    entry(SlashCommand::Resume, "/resume", "[ID | WORDS]", "Go to another session"),
    entry(SlashCommand::Rewind, "/rewind", "[TURN]", "Go back to an earlier message"),
    entry(SlashCommand::Retry, "/retry", "", "Ask for the last reply again"),
    entry(SlashCommand::Fork, "/fork", "", "Go on in a copy of this session"),
    entry(SlashCommand::Switch, "/switch", "PROFILE", "Go on with another provider"),
    entry(SlashCommand::Rename, "/rename", "TITLE", "Name this session"),
    entry(SlashCommand::Export, "/export", "FILE", "Write it out, as .md or .jsonl"),
    entry(SlashCommand::Copy, "/copy", "", "Copy the last reply"),
    entry(SlashCommand::Compact, "/compact", "", "Sum up the context"),
    entry(SlashCommand::Continue, "/continue", "", "Go on from a stopped or failed turn"),
    entry(SlashCommand::Model, "/model", "[NAME]", "Change the model"),
    entry(SlashCommand::Approve, "/approve", "[POLICY]", "Change what is asked"),
    entry(SlashCommand::Mcp, "/mcp", "", "List MCP servers and their tools"),
    entry(SlashCommand::Attach, "/attach", "[FILE]", "Add a file to the next message"),
    entry(SlashCommand::Queue, "/queue", "TEXT", "Send after this turn"),
    entry(SlashCommand::Background, "/bg", "TEXT", "Ask a fresh agent"),
    entry(SlashCommand::Btw, "/btw", "TEXT", "Ask a side question"),
    entry(SlashCommand::Tasks, "/tasks", "[cancel ID]", "List side agents"),
    entry(SlashCommand::Jobs, "/jobs", "[ID | more | kill ID]", "List, page or kill commands"),
    entry(SlashCommand::Resend, "/resend", "", "Send an unknown message again"),
    entry(SlashCommand::Dismiss, "/dismiss", "", "Leave an unknown message"),
    entry(SlashCommand::Status, "/status", "", "Describe this session"),
    entry(SlashCommand::Quit, "/quit", "", "Exit"),
];

pub(super) enum Slash<'a> {
    Known(&'static SlashEntry, &'a str),
    /// The agent's, or nobody's.
    Other,
}

/// `None` for a prompt, such as one that begins with a path.
pub(super) fn parse(line: &str) -> Option<Slash<'_>> {
    let (typed, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let letters = typed.strip_prefix('/')?;
    let name = match typed.to_lowercase().as_str() {
        "/" | "/?" => "/help".to_owned(),
        "/exit" => "/quit".to_owned(),
        "/new" => "/clear".to_owned(),
        name => name.to_owned(),
    };
    if let Some(entry) = COMMANDS.iter().find(|entry| entry.name == name) {
        return Some(Slash::Known(entry, rest.trim()));
    }
    let is_name = letters.starts_with(char::is_alphabetic)
        && letters.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
    if !is_name || Utf8Path::new(typed).exists() {
        return None;
    }
    Some(Slash::Other)
}

pub(super) fn is_own(name: &str) -> bool {
    matches!(parse(name), Some(Slash::Known(..)))
}

/// The command, of the REPL's and `others`, that `typed` may be a slip for.
pub(super) fn nearest<'a>(typed: &str, others: &'a [String]) -> Option<&'a str> {
    let name = typed.to_lowercase();
    let distance =
        |known: &&str| (!known.starts_with(&name), strsim::damerau_levenshtein(known, &name));
    let known = COMMANDS.iter().map(|entry| entry.name).chain(others.iter().map(String::as_str));
    known.min_by_key(distance).filter(|known| !matches!(distance(known), (true, 3..)))
}
