//! The Responses model, on servers that refuse some of what it sends about reasoning.

use super::*;

const NO_ENCRYPTION: &str = "Encrypted content is not supported with this model.";
const NO_SUMMARY: &str = "Unsupported parameter: 'reasoning.summary' is not supported.";

fn refusal(message: &str) -> Reply {
    Reply::error(400, json!({ "error": { "message": message, "type": "invalid_request_error" } }))
}

/// What each request had of `include`, `summary` and `replay`.
fn extras(server: &ScriptedServer) -> Vec<String> {
    let of = |body: &Value| {
        let places =
            [("include", "/include"), ("summary", "/reasoning"), ("replay", "/input/1/summary")];
        let present = places.iter().filter(|(_, place)| body.pointer(place).is_some());
        Vec::from_iter(present.map(|(name, _)| *name)).join(" ")
    };
    server.requests().iter().map(|request| of(request.json())).collect()
}

#[tokio::test]
async fn a_model_without_reasoning_is_asked_again_without_it_and_from_then_on() {
    let (server, endpoint) = serving(refusal(NO_ENCRYPTION));
    server.push(refusal(NO_SUMMARY));
    server.set_fallback(|_| Reply::text(["ok"]));
    let (model, mut other) = (Api::Responses.at(endpoint), hello());
    other.model = Some("other".into());
    for request in [hello(), hello(), other] {
        assert_eq!(generate(&model, &request).await.text, "ok");
    }
    assert_eq!(extras(&server), ["include summary", "summary", "", "", "include summary"]);
}

#[tokio::test]
async fn a_refusal_that_stays_is_reported_and_teaches_nothing() {
    let (server, endpoint) = serving(refusal(NO_ENCRYPTION));
    server.push(refusal(NO_ENCRYPTION));
    server.push(Reply::error(500, json!({ "error": NO_ENCRYPTION })));
    let model = Api::Responses.at(endpoint);
    assert_eq!(generate(&model, &hello()).await.reason(), Some(BadRequest));
    assert_eq!(generate(&model, &hello()).await.reason(), Some(ServerError));
    assert_eq!(extras(&server), ["include summary", "summary", "include summary"]);
}

#[tokio::test]
async fn reasoning_that_the_server_cannot_open_is_left_out_of_that_request() {
    let (server, endpoint) = serving(Reply::stream().reasoning("Hm").delta("Hi").finish());
    server.push(refusal("The encrypted content could not be decrypted or parsed."));
    server.set_fallback(|_| Reply::text(["ok"]));
    let (model, mut request) = (Api::Responses.at(endpoint), hello());
    let said = generate(&model, &request).await.message();
    request.messages.extend([said, Message::user("More")]);
    for _ in 0..2 {
        assert_eq!(generate(&model, &request).await.text, "ok");
    }
    let (with, without) = ("include summary replay", "include summary");
    assert_eq!(extras(&server), [without, with, without, with]);
}

#[tokio::test]
async fn a_refusal_may_name_the_extra_only_as_its_parameter() {
    let blaming =
        |param| Reply::error(400, json!({ "error": { "message": "No.", "param": param } }));
    let (server, endpoint) = serving(blaming("reasoning.summary"));
    server.push(blaming("include"));
    server.push(Reply::text(["ok"]));
    assert_eq!(generate(&Api::Responses.at(endpoint), &hello()).await.text, "ok");
    assert_eq!(extras(&server), ["include summary", "include", ""]);
}
