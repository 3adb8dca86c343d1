//! What an agent has said of one tool call. The protocol leaves a tool's input and output free, so
//! a command, its folder and its exit status are read from the names that agents commonly use.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};
use turnkeep_ports::provider::ToolCall;

use super::agents::{Agent, input_from_title};
use super::content::{diff, is_shown_by, unfenced};
use super::terminal::Terminal;
use crate::shared::rpc::{list, text};
use crate::shared::wording::{block_text, one_line};

const FOLDER_KEYS: [&str; 4] = ["cwd", "workdir", "dir_path", "directory"];
const BACKGROUND_KEYS: [&str; 3] = ["background", "is_background", "run_in_background"];
const HARMLESS_KEYS: [&str; 3] = ["command", "description", "timeout"];

#[derive(Clone)]
pub(super) struct ReportedCall {
    fields: Value,
    /// The session's folder.
    root: Utf8PathBuf,
    agent: &'static Agent,
    pub terminal: Terminal,
}

impl ReportedCall {
    pub fn new(id: &str, root: &Utf8Path, agent: &'static Agent) -> Self {
        let fields = json!({"toolCallId": id, "status": "pending"});
        Self { fields, root: root.to_owned(), agent, terminal: Terminal::default() }
    }

    /// Takes the fields that `update` gives. Some agents send an empty input for an unchanged one.
    pub fn merge(&mut self, update: &Value) {
        let begins = self.is_pending() && !matches!(text(&update["status"]), "pending" | "");
        // What described a command that was yet to run is not its output.
        if begins && self.command().is_some() {
            let diffs = list(&self.fields["content"]).filter(|part| part["type"] == "diff");
            self.fields["content"] = diffs.cloned().collect();
        }
        for (name, value) in update.as_object().into_iter().flatten() {
            if !is_blank(value) || self.fields[name].is_null() {
                self.fields[name] = value.clone();
            }
        }
        self.terminal.take_in(&update["_meta"]);
        if self.agent.titles_are_commands && self.is_execution() && is_blank(self.input()) {
            self.take_input_from_title();
        }
    }

    pub fn id(&self) -> &str {
        text(&self.fields["toolCallId"])
    }

    pub fn status(&self) -> &str {
        text(&self.fields["status"])
    }

    pub fn is_pending(&self) -> bool {
        self.status() == "pending"
    }

    /// Some agents announce a call while the model is still writing its input, and have at most
    /// the folder for it.
    pub fn awaits_input(&self) -> bool {
        let is_only_folder = self.input().as_object().is_some_and(|input| {
            self.is_execution() && input.keys().all(|key| FOLDER_KEYS.contains(&key.as_str()))
        });
        self.is_pending() && (is_blank(self.input()) || is_only_folder)
    }

    pub fn for_row(&self) -> ToolCall {
        let mut arguments = self.input().as_object().cloned().unwrap_or_default();
        if let Some(command) = self.command() {
            arguments.insert("command".to_owned(), json!(command));
            return ToolCall::new("terminal", arguments, command);
        }
        let name = self.fields["name"].as_str().or(self.fields["kind"].as_str());
        ToolCall::new(name.unwrap_or("other"), arguments, self.title_line())
    }

    pub fn title_line(&self) -> String {
        one_line(text(&self.fields["title"]))
    }

    pub fn command(&self) -> Option<String> {
        let command = match &self.input()["command"] {
            Value::Array(words) => {
                let words = words.iter().map(|word| word.as_str().map(quoted));
                words.collect::<Option<Vec<String>>>()?.join(" ")
            }
            line => text(line).to_owned(),
        };
        Some(command).filter(|command| self.is_execution() && !command.is_empty())
    }

    pub fn cwd(&self) -> Option<Utf8PathBuf> {
        self.command()?;
        let folder = self.folder_key().map_or("", |key| text(&self.input()[key]));
        Some(self.root.join(folder).components().collect())
    }

    pub fn is_background(&self) -> bool {
        BACKGROUND_KEYS.iter().any(|key| self.input()[key] == true)
    }

    /// The input beside a command that might change what it can do, a line each.
    pub fn unusual_arguments(&self) -> Vec<String> {
        let usual = [self.folder_key().as_slice(), &BACKGROUND_KEYS, &HARMLESS_KEYS].concat();
        let arguments = self.input().as_object().into_iter().flatten();
        let unusual =
            arguments.filter(|(name, value)| !value.is_null() && !usual.contains(&name.as_str()));
        unusual.map(|(name, value)| format!("{name}: {value}")).collect()
    }

    pub fn changes_files(&self) -> bool {
        matches!(text(&self.fields["kind"]), "edit" | "delete" | "move")
            || self.parts("diff").next().is_some()
    }

    pub fn diffs(&self) -> Vec<String> {
        self.parts("diff").map(diff).collect()
    }

    /// What the agent says of a command, other than the command itself, each on one line.
    pub fn reasons(&self) -> impl Iterator<Item = String> {
        let command = self.command().map(|command| one_line(&command));
        let said = [self.title_line()].into_iter().chain(self.texts().map(|text| one_line(&text)));
        said.filter(move |words| !words.is_empty() && Some(words) != command.as_ref())
    }

    /// The kind, the places and the input that a change's diffs do not stand for, a line each.
    pub fn beyond_diffs(&self) -> Vec<String> {
        let is_shown = |value: &Value| {
            self.parts("diff").any(|diff| {
                ["path", "oldText", "newText"].iter().any(|key| diff[key] == *value)
                    || is_shown_by(text(value), diff)
            })
        };
        let kind =
            Some(&self.fields["kind"]).filter(|kind| *kind != "edit").map(|kind| ("kind", kind));
        let places = list(&self.fields["locations"]).map(|place| ("location", &place["path"]));
        let input = self
            .input()
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| (name.as_str(), value));
        let rest = kind.into_iter().chain(places).chain(input);
        rest.filter(|(_, value)| !value.is_null() && !is_shown(value))
            .map(|(name, value)| format!("{name}: {value}"))
            .collect()
    }

    /// For a call that is neither a known command nor a diff.
    pub fn description(&self) -> String {
        let input = match self.input() {
            input if is_blank(input) => "(the agent has not given the call's input)".to_owned(),
            input => input.to_string(),
        };
        let paths = list(&self.fields["locations"]).map(|place| text(&place["path"]).to_owned());
        let title = text(&self.fields["title"]).to_owned();
        let lines = [title].into_iter().chain(self.texts()).chain(paths).chain([input]);
        lines.filter(|line| !line.is_empty()).collect::<Vec<String>>().join("\n")
    }

    /// All that it has put out so far.
    pub fn output(&self) -> String {
        if !self.terminal.output.is_empty() {
            return self.terminal.output.clone();
        }
        if self.is_pending() {
            return String::new();
        }
        let shown = self.texts().collect::<Vec<String>>().join("\n");
        let raw = &self.fields["rawOutput"];
        let printed = [raw, &raw["output"], &raw["stdout"], &raw["stderr"]].map(text).concat();
        match (shown.is_empty(), self.command().is_some()) {
            (false, true) => unfenced(&shown).to_owned(),
            (false, false) => shown,
            (true, false) if self.parts("diff").next().is_some() => printed,
            (true, false) if printed.is_empty() && !is_blank(raw) => raw.to_string(),
            (true, _) => printed,
        }
    }

    pub fn exit_code(&self) -> Option<i32> {
        let raw = &self.fields["rawOutput"];
        let places = [&raw["exit_code"], &raw["exitCode"], &raw["metadata"]["exit"]];
        places.into_iter().find_map(Value::as_i64).or(self.terminal.exit_code)?.try_into().ok()
    }

    fn take_input_from_title(&mut self) {
        let explanation: String = self.texts().collect();
        if let Some(input) = input_from_title(text(&self.fields["title"]), &explanation) {
            self.fields["rawInput"] = input;
            // It would pass for the output of a command that has begun.
            if !self.is_pending() {
                self.fields["content"] = Value::Null;
            }
        }
    }

    fn is_execution(&self) -> bool {
        self.fields["kind"] == "execute"
    }

    fn folder_key(&self) -> Option<&'static str> {
        FOLDER_KEYS.into_iter().find(|key| self.input()[key].is_string())
    }

    fn input(&self) -> &Value {
        &self.fields["rawInput"]
    }

    fn parts(&self, kind: &str) -> impl Iterator<Item = &Value> {
        list(&self.fields["content"]).filter(move |part| part["type"] == kind)
    }

    fn texts(&self) -> impl Iterator<Item = String> {
        self.parts("content").map(|part| block_text(&part["content"]))
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || *value == json!({}) || *value == ""
}

/// A word as a shell would need it, so that two lists of words never read alike.
fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:,+@".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
