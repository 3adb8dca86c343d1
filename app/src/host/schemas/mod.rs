//! Checking a reply against a JSON Schema, which takes the cargo feature `json-schema`.

#[cfg(feature = "json-schema")]
mod work;

use serde_json::Value;
use turnkeep_domain::schema::SchemaCheck;

use crate::{Error, ErrorKind};

#[cfg(feature = "json-schema")]
pub(super) const CHECK: Option<SchemaCheck> = Some(|schema, value| {
    use turnkeep_domain::schema::Misfit;
    let misfit = |error: jsonschema::ValidationError<'_>| Misfit {
        rule: format!("#{}", error.schema_path()),
        message: format!("at #{}: {}", error.instance_path(), error.masked()),
    };
    match jsonschema::validator_for(schema) {
        Ok(validator) if validator.is_valid(value) => Vec::new(),
        Ok(_) if !work::can_list_misfits(schema, value) => {
            vec![Misfit { rule: "#".to_owned(), message: "at #: it does not fit".to_owned() }]
        }
        Ok(validator) => validator.iter_errors(value).take(100).map(misfit).collect(),
        Err(error) => vec![misfit(error)],
    }
});

#[cfg(not(feature = "json-schema"))]
pub(super) const CHECK: Option<SchemaCheck> = None;

#[cfg(feature = "json-schema")]
pub(crate) fn check_usable(schema: &Value) -> Result<(), Error> {
    let why = match jsonschema::validator_for(schema) {
        Ok(_) if schema.is_object() => return Ok(()),
        Ok(_) => "it is not an object".to_owned(),
        Err(error) => format!("at #{}: {}", error.instance_path(), error.masked()),
    };
    Err(Error::new(ErrorKind::InvalidParams, format!("the schema is unusable: {why}")))
}

#[cfg(not(feature = "json-schema"))]
pub(crate) fn check_usable(_: &Value) -> Result<(), Error> {
    Err(Error::new(ErrorKind::InvalidParams, "a schema needs the cargo feature `json-schema`"))
}
