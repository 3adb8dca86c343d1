//! Everything that an embedder can reach without using a hidden item.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

/// Impls of these promise nothing: the compiler adds two, and only tests turn on the third.
const IGNORED_TRAITS: &[&str] = &["StructuralPartialEq", "TrivialClone", "JsonSchema"];

/// The public items of linked rustdoc JSON.
pub struct Surface<'a> {
    docs: &'a Value,
    /// An item that has several public paths is here once for each.
    pub entries: Vec<Entry<'a>>,
}

/// A public item or trait impl.
pub struct Entry<'a> {
    pub path: String,
    /// Rustdoc's word for it, such as `struct_field`. It is `use` for another library's item.
    pub kind: &'a str,
    pub item: &'a Value,
    /// The fields that are particular to its kind.
    pub inner: &'a Value,
}

/// A type or trait that a signature names.
pub struct Mention<'a> {
    pub id: u64,
    /// Where it is defined, from the name of its crate on.
    pub path: Vec<&'a str>,
    /// Whether one of the linked crates defines it.
    pub is_own: bool,
}

impl<'a> Surface<'a> {
    pub fn of(docs: &'a Value) -> Self {
        let mut surface = Self { docs, entries: Vec::new() };
        for root in list(&surface.item(&docs["root"])["inner"]["module"]["items"]) {
            surface.visit(root, "", None);
        }
        // Nobody can use an impl that names a private type.
        let (public, entries) = (surface.ids_under(""), std::mem::take(&mut surface.entries));
        let is_usable = |entry: &Entry<'_>| {
            entry.kind != "impl"
                || surface.mentions(entry).iter().all(|it| !it.is_own || public.contains(&it.id))
        };
        Self { docs, entries: entries.into_iter().filter(is_usable).collect() }
    }

    /// The item of this id, or null.
    pub fn item(&self, id: &Value) -> &'a Value {
        &self.docs["index"][id.to_string()]
    }

    /// The items that have a public path which begins with `prefix`.
    pub fn ids_under(&self, prefix: &str) -> HashSet<u64> {
        let entries = self.entries.iter().filter(|entry| entry.path.starts_with(prefix));
        entries.filter_map(|entry| entry.item["id"].as_u64()).collect()
    }

    /// What the signature of `entry` names.
    pub fn mentions(&self, entry: &Entry<'_>) -> Vec<Mention<'a>> {
        let mut found = Vec::new();
        self.spell(&mut signature(entry), &mut found);
        found
    }

    /// Each path with its signature, in a form that stays the same when definitions move.
    pub fn shapes(&self) -> BTreeSet<(String, String)> {
        let shape = |entry: &Entry<'_>| {
            let mut signature = signature(entry);
            self.spell(&mut signature, &mut Vec::new());
            (entry.path.clone(), signature.to_string())
        };
        self.entries.iter().map(shape).collect()
    }

    fn visit(&mut self, id: &Value, parent: &str, alias: Option<&str>) {
        let item = self.item(id);
        let Some((kind, inner)) = item["inner"].as_object().and_then(|it| it.iter().next()) else {
            return;
        };
        let name = alias.or(item["name"].as_str()).or(inner["name"].as_str()).unwrap_or_default();
        // Mockall leaves its workings public, in modules of such names.
        if !is_visible(item) || name.starts_with("__") {
            return;
        }
        let path = match kind.as_str() {
            "use" if inner["is_glob"] == true => {
                let target = &self.item(&inner["id"])["inner"];
                let children =
                    list(&target["module"]["items"]).chain(list(&target["enum"]["variants"]));
                return children.for_each(|child| self.visit(child, parent, None));
            }
            "use" if !self.item(&inner["id"]).is_null() => {
                return self.visit(&inner["id"], parent, Some(name));
            }
            "impl" if inner["trait"].is_null() => {
                return list(&inner["items"]).for_each(|child| self.visit(child, parent, None));
            }
            "impl" => {
                let name = self.mention(&inner["trait"]["id"]).path.pop().unwrap_or_default();
                // cargo-semver-checks sees to the auto traits.
                if inner["is_synthetic"] == true || IGNORED_TRAITS.contains(&name) {
                    return;
                }
                format!("{parent}: impl {name}")
            }
            _ if parent.is_empty() => name.to_owned(),
            _ => format!("{parent}::{name}"),
        };
        if kind != "impl" {
            let others =
                ["items", "variants", "impls"].into_iter().flat_map(|key| list(&inner[key]));
            fields(inner).chain(others).for_each(|child| self.visit(child, &path, None));
        }
        self.entries.push(Entry { path, kind, item, inner });
    }

    fn mention(&self, id: &Value) -> Mention<'a> {
        let path = list(&self.docs["paths"][id.to_string()]["path"]).filter_map(Value::as_str);
        let is_own = !self.item(id).is_null();
        Mention { id: id.as_u64().unwrap_or_default(), path: path.collect(), is_own }
    }

    /// Puts the names of types in the place of their ids, and adds them to `found`.
    fn spell(&self, value: &mut Value, found: &mut Vec<Mention<'a>>) {
        match value {
            Value::Array(list) => list.iter_mut().for_each(|entry| self.spell(entry, found)),
            Value::Object(fields) => {
                if let Some(id) = fields.remove("id") {
                    let mention = self.mention(&id);
                    let library = mention.path.first().filter(|_| !mention.is_own);
                    fields.insert("path".to_owned(), json!([library, mention.path.last()]));
                    found.push(mention);
                }
                fields.values_mut().for_each(|field| self.spell(field, found));
            }
            _ => {}
        }
    }
}

/// The ids of the fields of a struct or a variant.
pub fn fields(inner: &Value) -> impl Iterator<Item = &Value> {
    let kind = &inner["kind"];
    [&kind["plain"]["fields"], &kind["struct"]["fields"], &kind["tuple"]].into_iter().flat_map(list)
}

/// Whether an item is neither private nor hidden.
pub fn is_visible(item: &Value) -> bool {
    let is_hidden = list(&item["attrs"]).any(|attribute| attribute["other"] == "#[doc(hidden)]");
    !is_hidden && (item["visibility"] == "public" || item["visibility"] == "default")
}

/// The entries of a JSON array. Any other value has none.
pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The types in an item's declaration, without the names of its parameters.
fn signature(Entry { kind, inner, .. }: &Entry<'_>) -> Value {
    match *kind {
        "function" => {
            let inputs: Vec<_> = list(&inner["sig"]["inputs"]).map(|input| &input[1]).collect();
            json!([inner["generics"], inputs, inner["sig"]["output"], inner["header"]["is_async"]])
        }
        "struct_field" => (*inner).clone(),
        "use" => json!({"id": inner["id"]}),
        _ => ["generics", "bounds", "trait", "for", "type"].map(|key| inner[key].clone()).into(),
    }
}
