//! The JavaScript client's types, made from the protocol's schema.

use std::{env, fs};

use serde_json::Value;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/web/client/types/protocol.d.ts");

fn generate() -> String {
    let schema = super::schema::generate();
    let mut text =
        "// Made from the gateway's table of methods by `cargo xtask schema`.\n\n".to_owned();
    let mut methods = String::new();
    for (name, method) in schema["properties"]["methods"]["properties"].as_object().unwrap() {
        let words = name.split('.').map(|word| word[..1].to_uppercase() + &word[1..]);
        let params = words.collect::<String>() + "Params";
        text += &declaration(&params, &method["properties"]["params"]);
        methods += &format!(
            "  \"{name}\": {{ params: {params}; result: {} }};\n",
            of(&method["properties"]["result"])
        );
    }
    for (name, definition) in schema["$defs"].as_object().unwrap() {
        text += &match name.as_str() {
            // A schema cannot say that the snapshot's fields come all together.
            "ResumeResult" => {
                "export type ResumeResult = { resumed: true } | ({ resumed: false } & Snapshot);\n"
                    .to_owned()
            }
            _ => declaration(name, definition),
        };
    }
    text + &format!("\nexport interface Methods {{\n{methods}}}\n")
}

fn declaration(name: &str, schema: &Value) -> String {
    let comment = schema["description"]
        .as_str()
        .and_then(|it| it.lines().next())
        .map(|it| format!("/** {it} */\n"));
    format!("{}export type {name} = {};\n", comment.unwrap_or_default(), of(schema))
}

fn of(schema: &Value) -> String {
    let list = |key: &str| schema[key].as_array().cloned().unwrap_or_default();
    let union = |mut members: Vec<String>| {
        members.dedup();
        (!members.is_empty()).then(|| members.join(" | "))
    };
    if let Some(path) = schema["$ref"].as_str() {
        return path.trim_start_matches("#/$defs/").to_owned();
    } else if let Some(words) =
        union(schema.get("const").into_iter().chain(&list("enum")).map(Value::to_string).collect())
    {
        return words;
    }
    let kinds = schema["type"].as_str().map_or(list("type"), |kind| vec![kind.into()]);
    let own = union(kinds.iter().map(|kind| of_kind(kind.as_str().unwrap(), schema)).collect());
    match (own, union(list("oneOf").iter().chain(&list("anyOf")).map(of).collect())) {
        (Some(own), Some(variants)) => format!("({own}) & ({variants})"),
        (own, variants) => own.or(variants).unwrap_or("unknown".to_owned()),
    }
}

fn of_kind(kind: &str, schema: &Value) -> String {
    match (kind, schema["properties"].as_object()) {
        ("integer", _) => "number".to_owned(),
        ("array", _) => format!("Array<{}>", of(&schema["items"])),
        ("object", None) => format!("Record<string, {}>", of(&schema["additionalProperties"])),
        ("object", Some(fields)) => {
            let is_required = |name: &str| {
                schema["required"].as_array().is_some_and(|all| all.contains(&name.into()))
            };
            let fields = fields.iter().map(|(name, field)| {
                format!("{name}{}: {}", if is_required(name) { "" } else { "?" }, of(field))
            });
            format!("{{ {} }}", fields.collect::<Vec<String>>().join("; "))
        }
        _ => kind.to_owned(),
    }
}

#[test]
fn the_committed_types_are_those_of_the_schema() {
    if env::var_os("TURNKEEP_WRITE_SCHEMA").is_some() {
        fs::write(PATH, generate()).unwrap();
    }
    assert!(
        fs::read_to_string(PATH).unwrap() == generate(),
        "protocol.d.ts is stale: run `cargo xtask schema`"
    );
}
