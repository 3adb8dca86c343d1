//! The commands that only show something.

use turnkeep_domain::output::clean;

use super::picker::{Pick, Picker, Subject};
use super::slash::COMMANDS;
use super::state::Repl;
use super::text::{CYAN, DIM, Line, PLAIN};
use super::tools::name_of;
use crate::ExecutionId;
use crate::cli::error::CliError;
use crate::cli::usage::Totals;
use crate::history::{Source, Status};

const KEYS: [(&str, &str); 11] = [
    ("!COMMAND", "Run it; the output joins your next message"),
    ("Enter", "Send, or steer a running turn"),
    ("Tab", "Complete, or queue behind the turn"),
    ("Esc, Ctrl-C", "Stop"),
    ("Esc Esc", "Go back to an earlier message"),
    ("Ctrl-G", "Edit the message in $EDITOR"),
    ("Alt-Enter", "New line; so is \\ then Enter"),
    ("↑ ↓", "Earlier input"),
    ("Ctrl-R", "Search earlier input"),
    ("Ctrl-L", "Clear the screen"),
    ("Ctrl-D", "Exit"),
];

const PAGE_BYTES: usize = 4096;
const PAGE_LINES: usize = 40;
const LISTED: usize = 20;

impl Repl {
    pub(super) fn help(&mut self) {
        let commands = COMMANDS.iter().map(|entry| match entry.arguments {
            "" => (entry.name, entry.purpose.to_owned()),
            arguments => (entry.name, format!("{}: {arguments}", entry.purpose)),
        });
        self.table(commands);
        self.table(KEYS.map(|(key, purpose)| (key, purpose.to_owned())));
    }

    pub(super) fn describe_session(&mut self) {
        let state = self.state();
        let turns = state.into_iter().flat_map(|state| &state.turns);
        let totals = Totals::of(turns);
        let older = state.and_then(|state| state.next_page).map_or("", |_| ", in the recent turns");
        let host = match self.target.client.gateway_url() {
            None => "in this process".to_owned(),
            Some(url) => format!("the gateway at {url}"),
        };
        let id = state.map(|state| state.session_id.to_string());
        let folder = state.map_or(&self.target.cwd, |state| &state.cwd);
        let params = state.map(|state| state.params).filter(|params| !params.is_empty());
        let failure = state.and_then(|state| state.last_failure.as_ref());
        let rows = [
            ("session", id.or_else(|| Some("begins with your first input".to_owned()))),
            ("title", state.and_then(|state| state.title.clone())),
            ("fork of", state.and_then(|state| Some(state.forked_from.as_ref()?.to_string()))),
            ("folder", Some(folder.to_string())),
            ("provider", Some(self.target.provider.clone())),
            ("profile", state.and_then(|state| state.profile.clone())),
            ("endpoint", state.and_then(|state| state.endpoint.clone())),
            ("model", state.map_or(&self.target.new_session.model, |state| &state.model).clone()),
            ("host", Some(host)),
            ("approvals", Some(name_of(self.target.policy()))),
            ("isolation", state.and_then(|state| Some(state.isolation?.as_str().to_owned()))),
            ("parameters", params.and_then(|params| serde_json::to_string(&params).ok())),
            ("tokens", totals.tokens().map(|tokens| tokens + older)),
            ("context", totals.context()),
            ("cost", totals.cost.as_ref().map(|cost| format!("{cost}{older}"))),
            ("last error", failure.map(ToString::to_string)),
            ("log", Some(self.storage.home.logs.to_string())),
        ];
        self.table(rows.into_iter().filter_map(|(name, value)| Some((name, value?))));
    }

    pub(super) fn list_tasks(&mut self) {
        let tasks = self.session.as_ref().map(|session| &*session.state.tasks).unwrap_or_default();
        if tasks.is_empty() {
            self.view.say(DIM, "There are no side agents. /bg and /btw start one.");
        }
        tasks.iter().for_each(|task| self.view.task_result(task, &self.target.provider));
    }

    pub(super) async fn list_jobs(&mut self) -> Result<(), CliError> {
        let jobs = match self.state() {
            Some(state) => self.target.client.executions(&state.session_id).await?,
            None => Vec::new(),
        };
        if jobs.is_empty() {
            self.view.say(DIM, "There are no commands.");
            return Ok(());
        }
        let is_listed = |place: usize, is_running: bool| is_running || place + LISTED >= jobs.len();
        let width = self.view.width;
        self.view.part();
        for (place, job) in jobs.iter().enumerate() {
            if is_listed(place, job.status == Status::Running) {
                let line =
                    Line::new(CYAN, &format!("{} ", job.execution_id)).and(DIM, &job.outcome());
                self.view.print([line.and(PLAIN, &format!(" {}", job.label)).clipped(width)]);
            }
        }
        self.view.add(DIM, "/jobs ID pages one; /jobs kill ID ends it");
        Ok(())
    }

    pub(super) async fn page_job(&mut self, id: ExecutionId, offset: u64) -> Result<(), CliError> {
        let page = self
            .target
            .client
            .read(&self.begun()?.session_id, &id, Source::Output, offset, PAGE_BYTES)
            .await?;
        let start = page.next_offset.saturating_sub(page.text.len() as u64);
        let mut lines: Vec<&str> = page.text.split_inclusive('\n').take(PAGE_LINES).collect();
        // A line that the page cuts short begins the next one.
        if page.has_more && lines.len() > 1 {
            lines.pop_if(|last| !last.ends_with('\n'));
        }
        let text = lines.concat();
        let end = start + text.len() as u64;
        self.view.part();
        if start > offset {
            self.view.add(DIM, &format!("The output before byte {start} is no longer kept."));
        }
        self.view.print(clean(&text).lines().map(|line| Line::new(PLAIN, line)));
        let has_more = page.has_more || end < page.next_offset;
        let next = if has_more { "/jobs more goes on" } else { "that is all so far" };
        self.view.add(DIM, &format!("{id}: {next}"));
        self.paging = Some((id, end));
        Ok(())
    }

    /// Without keys to pick with, the options are only listed.
    pub(super) fn offer(&mut self, subject: Subject, options: Vec<Pick>) {
        if self.screen.is_interactive() {
            self.picker = Some(Picker::new(subject, options));
            return;
        }
        let command = match subject {
            Subject::Model => "/model NAME",
            Subject::Message => "/rewind TURN",
            Subject::Session | Subject::EarlierInput => "/resume ID",
        };
        self.view.say(DIM, &format!("Choose with {command}:"));
        for Pick { label, value, .. } in options {
            self.view.add(PLAIN, &if label == value { label } else { format!("{value}  {label}") });
        }
        self.return_held();
    }

    pub(super) fn table(&mut self, rows: impl IntoIterator<Item = (impl AsRef<str>, String)>) {
        const NAME_WIDTH: usize = 12;
        self.view.part();
        for (name, value) in rows {
            let name = format!("{:1$} ", name.as_ref(), NAME_WIDTH - 1);
            self.view.add_line(&Line::new(CYAN, &name).and(PLAIN, &value), NAME_WIDTH);
        }
    }
}
