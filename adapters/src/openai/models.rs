//! The list of models that a server offers.

use serde_json::Value;
use turnkeep_ports::model::ModelError;

use crate::shared::api_error::ErrorBody;
use crate::shared::http::{Response, Transport, errors};
use crate::shared::streaming::frames::{Frame, Framer};

pub(super) async fn list(transport: &Transport) -> Result<Vec<String>, ModelError> {
    let mut response = transport.get("models").await?;
    let mut framer = Framer::default();
    while let Some(bytes) = response.read().await? {
        // A list is one document, and a stream of events might never end.
        framer.push(&bytes, &mut |_| Err(not_a_list()))?;
    }
    let mut document = Value::Null;
    framer.finish(&mut |frame| {
        if let Frame::Document(text) = frame {
            document = serde_json::from_str(text).unwrap_or_default();
        }
        Ok(())
    })?;
    names(&document, &response)
}

fn names(document: &Value, response: &Response) -> Result<Vec<String>, ModelError> {
    let error_body = ErrorBody::from_json(document);
    let list =
        [&document["data"], &document["models"], document].into_iter().find_map(Value::as_array);
    let name = |model: &Value| {
        [&model["id"], &model["name"], model].into_iter().find_map(Value::as_str).map(str::to_owned)
    };
    match list {
        Some(models) => Ok(models.iter().filter_map(name).collect()),
        // Ollama's list is null until a model is pulled.
        None if document["object"] == "list" => Ok(Vec::new()),
        None if error_body.is_empty() => Err(not_a_list()),
        None => Err(errors::in_document(&error_body, response.headers())),
    }
}

fn not_a_list() -> ModelError {
    errors::protocol("the answer is not a list of models; check the base URL")
}
