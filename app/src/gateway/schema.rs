//! The protocol's JSON Schema, made from the table of methods.

use std::{env, fs};

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::Event;
use crate::protocol::methods::{self, Method, with_methods};
use crate::protocol::{Detached, Fault};

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs");

struct Protocol {
    taken: SchemaGenerator,
    given: SchemaGenerator,
    methods: Map<String, Value>,
}

impl Protocol {
    fn add<M: Method<Params: JsonSchema, Result: JsonSchema>>(&mut self) {
        let mut params = self.taken.subschema_for::<M::Params>().to_value();
        params["properties"]["profile"] = json!({
            "description": "One of the profiles that the gateway serves. Any other is refused.",
            "type": ["string", "null"],
        });
        let result = self.given.subschema_for::<M::Result>();
        let mut method = object(json!({"params": params, "result": result}));
        method["x-scope"] = json!(M::SCOPE);
        self.methods.insert(M::NAME.to_owned(), method);
    }
}

pub(super) fn generate() -> Value {
    let settings = SchemaSettings::draft2020_12();
    let mut protocol = Protocol {
        // Inlined, so that a type which goes both ways has only one definition under its name.
        taken: settings.clone().for_deserialize().with(|s| s.inline_subschemas = true).into(),
        given: settings.for_serialize().into(),
        methods: Map::new(),
    };
    macro_rules! add_each {
        ($($name:literal $method:ident $($column:ident)*;)*) => {
            $(protocol.add::<methods::$method>();)*
        };
    }
    with_methods!(add_each);
    let Protocol { mut given, methods, .. } = protocol;
    let mut schema = object(json!({
        "methods": object(methods.into()),
        "event": {"anyOf": [given.subschema_for::<Event>(), given.subschema_for::<Detached>()]},
        "error": given.subschema_for::<Fault>(),
    }));
    schema["$schema"] = json!(given.settings().meta_schema);
    schema["title"] = json!("TurnkeepGateway");
    schema["description"] = json!(
        "Each method's `params` and `result`, the `params` of an `event` notification, and a \
         response's `error`. Later versions add fields, event types and words."
    );
    schema["$defs"] = given.take_definitions(true).into();
    schema.sort_all_objects();
    schema
}

fn object(properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().unwrap().keys().collect();
    json!({"type": "object", "required": required, "properties": properties})
}

#[test]
fn the_committed_schema_is_that_of_the_types() {
    let (path, schema) = (format!("{DOCS}/gateway.schema.json"), generate());
    if env::var_os("TURNKEEP_WRITE_SCHEMA").is_some() {
        fs::write(&path, format!("{schema:#}\n")).unwrap();
    }
    let committed: Value = serde_json::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
    assert!(committed == schema, "docs/gateway.schema.json is stale: run `cargo xtask schema`");
}

#[test]
fn the_manual_names_every_method_and_event() {
    let (manual, schema) = (fs::read_to_string(format!("{DOCS}/gateway.md")).unwrap(), generate());
    let methods = schema["properties"]["methods"]["properties"].as_object().unwrap().keys();
    let events = schema["$defs"]["Event"]["oneOf"].as_array().unwrap().iter();
    let events = events.chain([&schema["$defs"]["Detached"]]);
    let events = events.map(|event| event["properties"]["type"]["const"].as_str().unwrap());
    for name in methods.map(String::as_str).chain(events) {
        assert!(manual.contains(&format!("`{name}`")), "docs/gateway.md lacks {name}");
    }
}
