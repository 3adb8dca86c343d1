//! Joins the rustdoc JSON of several crates into that of one, whose modules are the public crates.
//!
//! cargo-semver-checks follows no re-export into another crate, and most public types are defined
//! in internal ones. Once linked, an item counts exactly if an embedder can reach it.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::PUBLIC;
use crate::error::{Context, Result};

/// Each crate's ids move into a range of this size. The first range is for the new root.
const RANGE: u64 = 10_000_000;

/// `crates` begins with the public ones.
pub fn link(crates: Vec<Value>) -> Result<Value> {
    let first = crates.first().context("there is no crate to link")?;
    let mut root = first["index"][first["root"].to_string()].clone();
    let mut linked = json!({
        "root": 0,
        "crate_version": first["crate_version"],
        "includes_private": true,
        "external_crates": {},
        "target": first["target"],
        "format_version": first["format_version"],
    });

    let offsets = (1..).map(|number| number * RANGE);
    let homes = homes(crates.iter().zip(offsets.clone()));
    let (mut index, mut paths, mut roots) = (Map::new(), Map::new(), Vec::new());
    for (mut docs, offset) in crates.into_iter().zip(offsets) {
        let ids = Ids::of(&docs, offset, &homes);
        roots.push(ids.moved(docs["root"].as_u64().context("rustdoc named no root")?));
        for (id, mut item) in own_items(&mut docs).filter(|(id, _)| !ids.dropped.contains(id)) {
            for field in ["id", "inner", "visibility"] {
                ids.renumber(&mut item[field]);
            }
            item["links"] = json!({});
            if let Some(module) = item["inner"].get_mut("module") {
                module["is_crate"] = false.into();
            }
            index.insert(ids.moved(id).to_string(), item);
        }
        for (id, summary) in by_id(&docs["paths"]).filter(|(id, _)| !ids.imported.contains_key(id))
        {
            paths.insert(ids.moved(id).to_string(), summary.clone());
        }
    }

    roots.truncate(PUBLIC.len());
    (root["id"], root["name"], root["links"]) = (0.into(), "api".into(), json!({}));
    root["inner"]["module"]["items"] = roots.into();
    index.insert("0".to_owned(), root);
    (linked["index"], linked["paths"]) = (index.into(), paths.into());
    Ok(linked)
}

/// What becomes of one crate's ids.
struct Ids {
    offset: u64,
    /// The new ids of the items that another of the crates defines.
    imported: HashMap<u64, u64>,
    dropped: HashSet<u64>,
}

impl Ids {
    fn of(docs: &Value, offset: u64, homes: &HashMap<String, u64>) -> Self {
        let foreign = by_id(&docs["paths"]).filter(|(_, summary)| summary["crate_id"] != 0);
        let imported = foreign.filter_map(|(id, summary)| Some((id, *homes.get(&key(summary))?)));
        // Other libraries' blanket impls are most of the text, and no part of the API.
        let is_blanket = |item: &Value| !item["inner"]["impl"]["blanket_impl"].is_null();
        let dropped = by_id(&docs["index"]).filter(|(_, item)| is_blanket(item)).map(|(id, _)| id);
        Self { offset, imported: imported.collect(), dropped: dropped.collect() }
    }

    fn moved(&self, id: u64) -> u64 {
        self.imported.get(&id).copied().unwrap_or(self.offset + id)
    }

    /// In the fields that this is given, every number is an id.
    fn renumber(&self, value: &mut Value) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(|field| self.renumber(field)),
            Value::Array(list) => {
                list.retain(|entry| entry.as_u64().is_none_or(|id| !self.dropped.contains(&id)));
                list.iter_mut().for_each(|entry| self.renumber(entry));
            }
            _ => {
                if let Some(id) = value.as_u64() {
                    *value = self.moved(id).into();
                }
            }
        }
    }
}

/// The new id of each item that one of the crates defines, by its [`key`].
fn homes<'a>(crates: impl Iterator<Item = (&'a Value, u64)>) -> HashMap<String, u64> {
    let mut homes = HashMap::new();
    for (docs, offset) in crates {
        let own = by_id(&docs["paths"]).filter(|(_, summary)| summary["crate_id"] == 0);
        homes.extend(own.map(|(id, summary)| (key(summary), offset + id)));
    }
    homes
}

/// Names an item in the same way in every crate.
fn key(summary: &Value) -> String {
    format!("{} {}", summary["kind"], summary["path"])
}

fn by_id(table: &Value) -> impl Iterator<Item = (u64, &Value)> {
    let entries = table.as_object().into_iter().flatten();
    entries.filter_map(|(id, entry)| Some((id.parse().ok()?, entry)))
}

fn own_items(docs: &mut Value) -> impl Iterator<Item = (u64, Value)> {
    let items = docs["index"].as_object_mut().map(std::mem::take).unwrap_or_default().into_values();
    items.filter(|item| item["crate_id"] == 0).filter_map(|item| Some((item["id"].as_u64()?, item)))
}
