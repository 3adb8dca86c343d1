//! Codex's own sub-agents. Their threads speak on the same pipe, and have no rows.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::rpc::text;

#[derive(Default)]
pub(super) struct Subagents {
    /// Each thread that has had a turn, with the one that is open.
    pub turns: BTreeMap<String, Option<String>>,
    /// Unfinished file changes by item id, since an approval does not repeat the diff.
    changes: HashMap<String, Value>,
}

impl Subagents {
    pub fn hear(&mut self, thread: &str, method: &str, params: &Value) {
        let item = &params["item"];
        match (method, text(&item["type"])) {
            ("turn/started" | "turn/completed", _) => {
                let open =
                    (method == "turn/started").then(|| text(&params["turn"]["id"]).to_owned());
                self.turns.insert(thread.to_owned(), open);
            }
            ("item/started", "fileChange") => {
                self.changes.insert(text(&item["id"]).to_owned(), item.clone());
            }
            ("item/completed", "fileChange") => drop(self.changes.remove(text(&item["id"]))),
            _ => {}
        }
    }

    pub fn change(&self, id: &str) -> Option<&Value> {
        self.changes.get(id)
    }
}
