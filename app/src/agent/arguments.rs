//! Reads a call's arguments as the model wrote them.

use std::collections::HashSet;

use serde_json::Value;
use turnkeep_domain::surrogates;
use turnkeep_ports::tool::{Arguments, ToolError};

/// The arguments, with the quotes taken off any value that `schema` does not allow to be text.
pub(super) fn parse(text: &str, schema: &Value) -> Result<Arguments, ToolError> {
    let problem = match serde_json::from_str(&surrogates::mend(text)) {
        _ if text.trim().is_empty() => return Ok(Arguments::new()),
        Ok(Value::Object(mut arguments)) => {
            unquote_fields(&mut arguments, &forms([schema], schema), schema);
            return Ok(arguments);
        }
        Ok(_) => "they are JSON, but not an object".to_owned(),
        Err(error) => format!("they are not valid JSON ({error})"),
    };
    Err(ToolError::new(format!("not run: the arguments must be one JSON object, and {problem}")))
}

fn unquote_fields(fields: &mut Arguments, forms: &[&Value], root: &Value) {
    for (name, value) in fields {
        let schemas = forms.iter().filter_map(|form| {
            form["properties"].get(name).or_else(|| form.get("additionalProperties"))
        });
        unquote(value, &self::forms(schemas, root), root);
    }
}

fn unquote(value: &mut Value, forms: &[&Value], root: &Value) {
    if let Some(meant) = value.as_str().and_then(|text| meant_by(text, forms)) {
        *value = meant;
    }
    match value {
        Value::Object(fields) => unquote_fields(fields, forms, root),
        Value::Array(items) => {
            let forms = self::forms(forms.iter().filter_map(|form| form.get("items")), root);
            items.iter_mut().for_each(|item| unquote(item, &forms, root));
        }
        _ => {}
    }
}

fn meant_by(text: &str, forms: &[&Value]) -> Option<Value> {
    let allows = |kind: &str| {
        forms.iter().map(|form| &form["type"]).any(|allowed| {
            allowed == kind
                || allowed.as_array().is_some_and(|list| list.iter().any(|it| it == kind))
        })
    };
    if allows("string") {
        return None;
    }
    // What a model writes for a number that it means to leave out.
    if matches!(text.trim(), "" | "null") && ["number", "integer", "null"].into_iter().any(allows) {
        return Some(Value::Null);
    }
    if let Ok(truth) = text.trim().to_ascii_lowercase().parse::<bool>() {
        return allows("boolean").then_some(truth.into());
    }
    let meant: Value = serde_json::from_str(text).ok()?;
    let is_allowed = match &meant {
        Value::Number(number) => allows("number") || (allows("integer") && !number.is_f64()),
        Value::Array(_) => allows("array"),
        Value::Object(_) => allows("object"),
        _ => false,
    };
    is_allowed.then_some(meant)
}

/// `schemas`, and all that they refer to or offer as alternatives. Each is there once, as a
/// schema can refer to itself.
fn forms<'a>(schemas: impl IntoIterator<Item = &'a Value>, root: &'a Value) -> Vec<&'a Value> {
    let (mut left, mut seen, mut found) = (Vec::from_iter(schemas), HashSet::new(), Vec::new());
    while let Some(schema) = left.pop() {
        if seen.insert(std::ptr::from_ref(schema)) {
            let target = schema["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?));
            let listed = ["anyOf", "oneOf", "allOf"].map(|key| schema[key].as_array());
            left.extend(listed.into_iter().flatten().flatten().chain(target));
            found.push(schema);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn quotes_come_off_only_where_the_schema_wants_no_text() {
        let of = |kind: &str| json!({ "type": kind });
        let list = json!({ "type": "array", "items": of("integer") });
        for (schema, given, taken) in [
            (of("number"), json!(" 1.5"), json!(1.5)),
            (of("integer"), json!("-3"), json!(-3)),
            (of("boolean"), json!("True"), json!(true)),
            (json!({ "type": ["integer", "null"] }), json!("3"), json!(3)),
            (json!({ "anyOf": [of("null"), of("boolean")] }), json!("false"), json!(false)),
            (json!({ "$ref": "#" }), json!({ "a": { "n": "3" } }), json!({ "a": { "n": 3 } })),
            (list.clone(), json!(["1", 2]), json!([1, 2])),
            (list, json!("[\"1\"]"), json!([1])),
            (of("number"), json!("null"), json!(null)),
            (of("string"), json!("30"), json!("30")),
            (json!({ "type": ["integer", "string"] }), json!("3"), json!("3")),
            (json!({}), json!("true"), json!("true")),
            (json!({ "$ref": "#/properties/a" }), json!("3"), json!("3")),
            (of("integer"), json!("1.5"), json!("1.5")),
            (of("number"), json!("soon"), json!("soon")),
            (of("boolean"), json!("1"), json!("1")),
        ] {
            let schema = json!({ "properties": { "a": schema, "n": of("integer") } });
            let arguments = parse(&json!({ "a": given }).to_string(), &schema).unwrap();
            assert_eq!(arguments["a"], taken, "{schema}");
        }
    }
}
