//! A bound on the work of listing a value's misfits.
//!
//! The validator gathers them all before it gives the first, and a few kilobytes of references can
//! multiply them past any memory. Whether a value fits at all is cheap to learn.

use serde_json::Value;

const MOST_STEPS: usize = 200_000;

/// False too if the schema has a reference that cannot be followed here.
pub(super) fn can_list_misfits(root: &Value, value: &Value) -> bool {
    let (mut left, mut steps) = (vec![(root, value)], 0);
    while let Some((schema, value)) = left.pop() {
        for (keyword, rule) in schema.as_object().into_iter().flatten() {
            let (schemas, values) = match keyword.as_str() {
                "$defs" | "definitions" | "description" | "title" | "examples" => continue,
                // One that is not the root's changes what a reference means.
                "$id" | "id" if !std::ptr::eq(schema, root) => return false,
                "$dynamicRef" | "$recursiveRef" => return false,
                "$ref" => match rule.as_str().and_then(|it| root.pointer(it.strip_prefix('#')?)) {
                    Some(target) => (vec![target], vec![value]),
                    None => return false,
                },
                "properties" => {
                    let fields = value.as_object().into_iter().flatten();
                    steps += fields.clone().count();
                    left.extend(fields.filter_map(|(name, field)| Some((rule.get(name)?, field))));
                    continue;
                }
                "not" | "if" | "then" | "else" => (vec![rule], vec![value]),
                "allOf" | "anyOf" | "oneOf" | "dependentSchemas" | "dependencies" => {
                    (parts(rule), vec![value])
                }
                "items" if rule.is_array() => (parts(rule), parts(value)),
                "prefixItems" | "patternProperties" => (parts(rule), parts(value)),
                "items"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains"
                | "propertyNames"
                | "additionalProperties"
                | "unevaluatedProperties" => (vec![rule], parts(value)),
                // A misfit holds a copy of its rule, and `required` makes one for each name.
                _ => {
                    steps += rule.to_string().len() / 8;
                    continue;
                }
            };
            // A list among `dependencies` acts as `required` does.
            let weight: usize =
                schemas.iter().map(|it| 1 + it.as_array().map_or(0, Vec::len)).sum();
            steps += weight.saturating_mul(values.len()).min(MOST_STEPS + 1);
            if steps > MOST_STEPS {
                return false;
            }
            left.extend(
                schemas.iter().flat_map(|&schema| values.iter().map(move |&it| (schema, it))),
            );
        }
        if steps > MOST_STEPS {
            return false;
        }
    }
    true
}

fn parts(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => fields.values().collect(),
        _ => Vec::new(),
    }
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

        assert!(!can_list_misfits(&json!({"allOf": [tree, tree]}), &deep));
        let many = json!({"items": {"required": vec!["name"; 5000]}});
        assert!(!can_list_misfits(&many, &json!(vec![json!({}); 5000])));
    }
}
