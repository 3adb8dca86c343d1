//! Codex's own sub-agents. Their threads speak on the same pipe, and have no rows.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::shared::rpc::text;

#[derive(Default)]
pub(super) struct Subagents {
    /// Each thread that has had a turn, with the one that is open.
    pub turns: BTreeMap<String, Option<String>>,
    /// Unfinished file changes by thread and item, since an approval does not repeat the diff.
    changes: HashMap<(String, String), Value>,
}

impl Subagents {
    pub fn on_notification(&mut self, thread: &str, method: &str, params: &Value) {
        let item = &params["item"];
        let key = |id: &Value| (thread.to_owned(), text(id).to_owned());
        match (method, text(&item["type"])) {
            ("turn/started" | "turn/completed", _) => {
                let open =
                    (method == "turn/started").then(|| text(&params["turn"]["id"]).to_owned());
                self.turns.insert(thread.to_owned(), open);
            }
            ("item/started", "fileChange") => {
                self.changes.insert(key(&item["id"]), item.clone());
            }
            ("item/fileChange/patchUpdated", _) => {
                if let Some(change) = self.changes.get_mut(&key(&params["itemId"])) {
                    change["changes"] = params["changes"].clone();
                }
            }
            ("item/completed", "fileChange") => drop(self.changes.remove(&key(&item["id"]))),
            _ => {}
        }
    }

    pub fn change(&self, thread: &str, id: &str) -> Option<&Value> {
        self.changes.get(&(thread.to_owned(), id.to_owned()))
    }
}
