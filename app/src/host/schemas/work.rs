//! A bound on the memory that listing a value's misfits takes.
//!
//! The validator gathers them all before it gives the first, and a small schema can multiply them
//! past any memory. Whether a value fits at all is cheap to learn.

use serde_json::Value;

const MOST_BYTES: usize = 128 << 20;
const MISFIT_BYTES: usize = 400;

/// One application of a schema to a part of the value.
#[derive(Clone, Copy)]
struct Visit<'a> {
    schema: &'a Value,
    value: &'a Value,
    /// Of the paths to both, which each misfit holds.
    path_bytes: usize,
    /// A misfit under `anyOf` or `oneOf` also holds a copy of its value.
    is_alternative: bool,
}

struct Walk<'a> {
    root: &'a Value,
    is_draft_4: bool,
    left: Vec<Visit<'a>>,
    room: usize,
}

/// Values, each with the length of the name that it has.
type Parts<'a> = Vec<(usize, &'a Value)>;

/// Supposes that every rule can fail. False too if a reference cannot be followed here.
pub(super) fn can_list_misfits(schema: &Value, value: &Value) -> bool {
    let first = Visit { schema, value, path_bytes: 0, is_alternative: false };
    let is_draft_4 = schema["$schema"].as_str().is_some_and(|it| it.contains("draft-04"));
    Walk { root: schema, is_draft_4, left: vec![first], room: MOST_BYTES }.run().is_some()
}

impl<'a> Walk<'a> {
    fn run(mut self) -> Option<()> {
        while let Some(visit) = self.left.pop() {
            match visit.schema {
                Value::Object(rules) => {
                    rules
                        .iter()
                        .try_for_each(|(keyword, rule)| self.apply(visit, keyword, rule))?;
                }
                Value::Bool(false) => self.fail(visit, 1)?,
                // Among `dependencies`, a list acts as `required` does.
                Value::Array(names) => self.fail(visit, names.len())?,
                _ => {}
            }
        }
        Some(())
    }

    fn apply(&mut self, visit: Visit<'a>, keyword: &str, rule: &'a Value) -> Option<()> {
        let (value, one) = (visit.value, |it| vec![(0, it)]);
        let is_inner = !std::ptr::eq(visit.schema, self.root);
        let (schemas, values) = match keyword {
            "$defs" | "definitions" | "description" | "title" | "examples" => return Some(()),
            // These change what a reference means.
            "$id" | "$schema" if is_inner => return None,
            "id" if is_inner && self.is_draft_4 => return None,
            "$dynamicRef" | "$recursiveRef" => return None,
            "$ref" => {
                let pointer = rule.as_str()?.strip_prefix('#').filter(|it| !it.contains('%'))?;
                (one(self.root.pointer(pointer)?), one(value))
            }
            "properties" => {
                for (name, field) in value.as_object().into_iter().flatten() {
                    let schemas = rule.get(name).map(|it| (name.len(), it));
                    self.enter(visit, &Vec::from_iter(schemas), &[(name.len(), field)])?;
                }
                return Some(());
            }
            "anyOf" | "oneOf" => {
                self.fail(visit, 1)?;
                let visit = Visit { is_alternative: true, ..visit };
                return self.enter(visit, &parts(rule), &[(0, value)]);
            }
            "then" | "else" => (one(rule), one(value)),
            "allOf" | "dependentSchemas" | "dependencies" => (parts(rule), one(value)),
            "items" if rule.is_array() => (parts(rule), parts(value)),
            "prefixItems" | "patternProperties" => (parts(rule), parts(value)),
            "items"
            | "additionalItems"
            | "unevaluatedItems"
            | "additionalProperties"
            | "unevaluatedProperties" => (one(rule), parts(value)),
            "propertyNames" => {
                (one(rule), parts(value).into_iter().map(|it| (it.0, &Value::Null)).collect())
            }
            "enum" if !value.is_null() && rule.as_array()?.contains(value) => {
                return self.spend(rule.as_array()?.len());
            }
            "required" => return self.fail_by(visit, rule, parts(rule).len()),
            "dependentRequired" => {
                let names = parts(rule).iter().map(|(_, list)| parts(list).len()).sum();
                return self.fail_by(visit, rule, names);
            }
            _ => return self.fail_by(visit, rule, 1),
        };
        self.enter(visit, &schemas, &values)
    }

    /// Plans a visit of each value by each schema.
    fn enter(
        &mut self,
        from: Visit<'a>,
        schemas: &[(usize, &'a Value)],
        values: &[(usize, &'a Value)],
    ) -> Option<()> {
        let pairs = schemas.len().max(1).saturating_mul(values.len().max(1));
        self.spend(pairs.saturating_mul(2 * size_of::<Visit<'_>>()))?;
        for &(rule_name, schema) in schemas {
            self.left.extend(values.iter().map(|&(name, value)| {
                // Escapes can double a name, and a keyword or an index comes with it.
                let path_bytes = from.path_bytes + 2 * (rule_name + name) + 32;
                Visit { schema, value, path_bytes, ..from }
            }));
        }
        Some(())
    }

    fn fail_by(&mut self, visit: Visit<'_>, rule: &Value, misfits: usize) -> Option<()> {
        // A misfit holds a copy of its rule.
        self.spend(size(rule))?;
        self.fail(visit, misfits)
    }

    fn fail(&mut self, visit: Visit<'_>, misfits: usize) -> Option<()> {
        let copy = if visit.is_alternative { size(visit.value) } else { 0 };
        self.spend(misfits.max(1).saturating_mul(MISFIT_BYTES + visit.path_bytes + copy))
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.room = self.room.checked_sub(bytes)?;
        Some(())
    }
}

fn parts(value: &Value) -> Parts<'_> {
    match value {
        Value::Array(items) => items.iter().map(|item| (0, item)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.len(), field)).collect(),
        _ => Vec::new(),
    }
}

/// About what a copy takes in memory.
fn size(value: &Value) -> usize {
    let own = match value {
        Value::String(text) => text.len(),
        // A map takes a whole node of its tree, however few its fields.
        Value::Object(_) => 640,
        _ => 0,
    };
    let inner = parts(value).into_iter().map(|(name, part)| name + size(part));
    2 * size_of::<Value>() + own + inner.sum::<usize>()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_large_ordinary_reply_is_listed_and_one_whose_misfits_multiply_is_not() {
        let tree = json!({"required": ["name"], "properties": {"kids": {"items": {"$ref": "#"}}}});
        let deep = (0..50).fold(json!({}), |kid, _| json!({"kids": [kid, {"name": 1}]}));
        assert!(can_list_misfits(&tree, &deep));
        assert!(can_list_misfits(&tree, &json!({"kids": vec![json!({"name": 1}); 20_000]})));

        let zones: Vec<String> = (0..600).map(|it| format!("Zone/{it}")).collect();
        let named = json!({"items": {"id": "Zone", "enum": zones}});
        assert!(can_list_misfits(&named, &json!([&zones[..], &["Nowhere".into()]].concat())));

        assert!(!can_list_misfits(&json!({"allOf": [tree, tree]}), &deep));
        let many = json!({"items": {"required": vec!["name"; 5000]}});
        assert!(!can_list_misfits(&many, &json!(vec![json!({}); 5000])));
    }
}
