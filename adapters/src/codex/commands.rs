//! Codex's commands, for the execution history. They are kept apart as they can outlast a turn.

use serde_json::Value;
use turnkeep_ports::provider::{Handle, Report};

use super::tools::exit_code;
use crate::shared::rpc::text;

/// The running ones, by item id.
#[derive(Default)]
pub(super) struct Commands(Vec<(String, Handle)>);

impl Commands {
    pub fn begin(&mut self, item: &Value, handle: &Handle) -> Option<Report> {
        let command = item["command"].as_str().filter(|_| item["type"] == "commandExecution")?;
        self.0.push((text(&item["id"]).to_owned(), handle.clone()));
        Some(Report::CommandBegan(
            handle.clone(),
            command.to_owned(),
            item["cwd"].as_str().map(Into::into),
        ))
    }

    pub fn on_notification(&mut self, method: &str, params: &Value) -> Option<Report> {
        let item = &params["item"];
        match method {
            "item/commandExecution/outputDelta" => {
                let (_, handle) = self.0.iter().find(|(id, _)| params["itemId"] == **id)?;
                Some(Report::CommandPrinted(handle.clone(), text(&params["delta"]).to_owned()))
            }
            "item/completed" => {
                let (_, handle) = self.0.extract_if(.., |(id, _)| item["id"] == **id).next()?;
                let output = item["aggregatedOutput"].as_str().map(str::to_owned);
                Some(Report::CommandExited(handle, exit_code(item), output))
            }
            _ => None,
        }
    }

    /// Codex has ended them all, and older versions say no more of them.
    pub fn end_all(&mut self) -> impl Iterator<Item = Report> {
        self.0.drain(..).map(|(_, handle)| Report::CommandExited(handle, None, None))
    }
}
