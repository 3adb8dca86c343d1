//! A reply that must fit a JSON Schema: how it is read, and the words in which it is asked for.

use serde_json::Value;

use crate::command::fenced;
use crate::output::shorten;

const LISTED_MISFITS: usize = 20;
const MISFIT_CHARS: usize = 400;

/// Gives the ways in which a value, the second argument, does not fit a schema.
pub type SchemaCheck = fn(&Value, &Value) -> Vec<Misfit>;

pub struct Misfit {
    /// The rule's place in the schema. Unlike the message, it holds nothing of the reply.
    pub rule: String,
    pub message: String,
}

/// The JSON text in `answer`, if that fits. Many models put it in a Markdown fence.
pub(crate) fn fitting<'a>(
    answer: &'a str,
    schema: &Value,
    check: SchemaCheck,
) -> Result<&'a str, Vec<Misfit>> {
    let answer = answer.trim();
    let unfenced = || answer.strip_prefix("```")?.split_once('\n')?.1.strip_suffix("```");
    let text = unfenced().map_or(answer, str::trim);
    let misfits = match serde_json::from_str(text) {
        Ok(value) => check(schema, &value),
        Err(error) => {
            vec![Misfit { rule: String::new(), message: format!("it is not JSON: {error}") }]
        }
    };
    if misfits.is_empty() { Ok(text) } else { Err(misfits) }
}

/// Follows a message, for a provider that has no way of its own to ask.
pub(crate) fn in_words(schema: &Value) -> String {
    format!(
        "\n\n[Your final answer must be only JSON, with no other text, and fit this JSON Schema.]\n{}",
        fenced(&schema.to_string())
    )
}

/// The message that asks once more.
pub(crate) fn ask_again(misfits: &[Misfit]) -> String {
    let lines = misfits.iter().take(LISTED_MISFITS);
    let lines: Vec<_> = lines.map(|misfit| shorten(&misfit.message, MISFIT_CHARS)).collect();
    format!(
        "[Your answer does not fit the JSON Schema. Answer again, with only the corrected JSON.]\n{}",
        fenced(&lines.join("\n"))
    )
}

/// The cause of a turn's failure.
pub(crate) fn cause(misfits: &[Misfit]) -> String {
    let rules: Vec<&str> = misfits.iter().take(3).map(|misfit| misfit.rule.as_str()).collect();
    match rules.as_slice() {
        [""] => "the reply does not fit the schema, since it is not JSON".to_owned(),
        _ => format!("the reply does not fit the schema at {}", rules.join(", ")),
    }
}

/// The schema of a tool's arguments, with the two fields that some servers insist on.
pub fn with_object_type(mut schema: serde_json::Map<String, Value>) -> Value {
    schema.insert("type".to_owned(), "object".into());
    schema.entry("properties").or_insert(Value::Object(serde_json::Map::new()));
    Value::Object(schema)
}
