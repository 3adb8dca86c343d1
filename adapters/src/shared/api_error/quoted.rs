//! A server's error, as an agent passes it on among its own words.

use serde_json::{Deserializer, Value};

use super::body::ErrorBody;

/// The words without the server's body, of which only the message is kept, and what it says.
pub(crate) fn quoted_in(said: &str) -> (String, ErrorBody) {
    let body = said.find('{').and_then(|start| {
        let (before, rest) = said.split_at(start);
        let json = Deserializer::from_str(rest).into_iter::<Value>().next()?.ok()?;
        Some((before, ErrorBody::from_json(&json))).filter(|(_, body)| !body.is_empty())
    });
    let Some((before, body)) = body else { return (said.to_owned(), ErrorBody::from_event(said)) };
    let words = if body.messages.is_empty() { &body.codes } else { &body.messages };
    (format!("{before}{}", words.join("; ")), body)
}

/// An HTTP error status that is given only in words, such as `unexpected status 401`.
pub(crate) fn status_in(words: &str) -> Option<u16> {
    ["unexpected status ", "API Error: ", "status: "].into_iter().find_map(|sign| {
        let status = words.split_once(sign)?.1.get(..3)?.parse().ok()?;
        (400..600).contains(&status).then_some(status)
    })
}
