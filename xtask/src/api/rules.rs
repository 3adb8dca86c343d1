//! What an item must be like, so that it can stay as it is while the API grows.

use std::collections::BTreeSet;

use super::PUBLIC;
use super::surface::{Entry, Surface, fields, is_visible, list};

/// The libraries that a signature may name. `docs/embedding.md` gives their versions.
const LIBRARIES: &[&str] =
    &["alloc", "async_trait", "axum", "camino", "core", "serde_core", "serde_json", "std", "tokio"];

/// The enums whose users must handle every variant. `docs/embedding.md` lists them too.
const CLOSED: &[&str] = &["Change", "Delivery", "Durability", "Script"];

/// One line for each rule that an item breaks.
pub fn violations(surface: &Surface<'_>) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for public in PUBLIC {
        let prefix = format!("{public}::");
        // Whoever depends on one of the crates has the ports too.
        let nameable = &surface.ids_under(&prefix) | &surface.ids_under("turnkeep_ports::");
        let is_within = |entry: &&Entry<'_>| entry.path.split("::").next() == Some(public);
        for entry in surface.entries.iter().filter(is_within) {
            let mut report = |fault: &str| found.insert(format!("{}: {fault}", entry.path));
            if lacks_documentation(entry) {
                report("it has no documentation");
            }
            if cannot_grow(entry, surface) {
                report("it needs #[non_exhaustive]");
            }
            for mention in surface.mentions(entry) {
                let name = mention.path.join("::");
                if !mention.is_own && !mention.path.first().is_some_and(|it| LIBRARIES.contains(it))
                {
                    report(&format!("{name} is from a library that is no part of the API"));
                }
                let is_exempt = entry.kind == "impl" || name.contains("::__mock_");
                if mention.is_own && !is_exempt && !nameable.contains(&mention.id) {
                    report(&format!("{name} cannot be named through {public}"));
                }
            }
        }
    }
    found
}

fn lacks_documentation(Entry { kind, item, .. }: &Entry<'_>) -> bool {
    let is_tuple_field = item["name"].as_str().is_some_and(|name| name.parse::<usize>().is_ok());
    let is_blank = item["docs"].as_str().is_none_or(|text| text.trim().is_empty());
    is_blank && !is_tuple_field && !["impl", "use"].contains(kind)
}

/// Whether a new field or variant would break a program that builds or matches the item.
fn cannot_grow(Entry { path, kind, item, inner }: &Entry<'_>, surface: &Surface<'_>) -> bool {
    let is_marked = list(&item["attrs"]).any(|attribute| attribute == "non_exhaustive");
    let is_closed = path.split("::").any(|name| CLOSED.contains(&name));
    let is_open_to_all = match *kind {
        "struct" => fields(inner).all(|field| is_visible(surface.item(field))),
        "enum" => true,
        "variant" => !inner["kind"]["struct"].is_null(),
        _ => false,
    };
    is_open_to_all && !is_marked && !is_closed
}
