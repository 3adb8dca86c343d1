//! The commands that begin with `/`: their names, completion, and what is no command after all.

use camino::Utf8Path;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Command {
    Help,
    Clear,
    Resume,
    Compact,
    Model,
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

pub(super) struct Entry {
    pub command: Command,
    pub name: &'static str,
    pub arguments: &'static str,
    pub purpose: &'static str,
}

const fn entry(
    command: Command,
    name: &'static str,
    arguments: &'static str,
    purpose: &'static str,
) -> Entry {
    Entry { command, name, arguments, purpose }
}

pub(super) const COMMANDS: [Entry; 14] = [
    entry(Command::Help, "/help", "", "List commands and keys"),
    entry(Command::Clear, "/clear", "", "Begin a new session"),
    entry(Command::Resume, "/resume", "[ID]", "Go to another session"),
    entry(Command::Compact, "/compact", "", "Sum up the context"),
    entry(Command::Model, "/model", "[NAME]", "Change the model"),
    entry(Command::Queue, "/queue", "TEXT", "Send after this turn"),
    entry(Command::Background, "/bg", "TEXT", "Ask a fresh agent"),
    entry(Command::Btw, "/btw", "TEXT", "Ask a side question"),
    entry(Command::Tasks, "/tasks", "[cancel ID]", "List side agents"),
    entry(Command::Jobs, "/jobs", "[ID | more | kill ID]", "List, page or kill commands"),
    entry(Command::Resend, "/resend", "", "Send an unknown message again"),
    entry(Command::Dismiss, "/dismiss", "", "Leave an unknown message"),
    entry(Command::Status, "/status", "", "Describe this session"),
    entry(Command::Quit, "/quit", "", "Exit"),
];

pub(super) enum Slash<'a> {
    Known(&'static Entry, &'a str),
    Mistyped { typed: &'a str, nearest: &'static str },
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
    if !letters.chars().all(|c| c.is_ascii_alphabetic()) || Utf8Path::new(typed).exists() {
        return None;
    }
    let distance = |entry: &&Entry| {
        (!entry.name.starts_with(&name), strsim::damerau_levenshtein(entry.name, &name))
    };
    let nearest = COMMANDS.iter().min_by_key(distance)?;
    // A sentence about a folder that is not on this machine resembles no command.
    let is_sentence = matches!(distance(&nearest), (true, 3..)) && !rest.trim().is_empty();
    (!is_sentence).then_some(Slash::Mistyped { typed, nearest: nearest.name })
}

/// The commands whose name `draft` is the start of.
pub(super) fn completions(draft: &str) -> impl Iterator<Item = &'static Entry> {
    let begins = move |entry: &&Entry| {
        !draft.is_empty()
            && entry.name.get(..draft.len()).is_some_and(|start| start.eq_ignore_ascii_case(draft))
    };
    COMMANDS.iter().filter(begins)
}
