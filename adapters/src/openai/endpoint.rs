//! Where a server of the OpenAI API is, and how to sign in to it.

use std::fmt;
use std::time::Duration;

use crate::shared::http::{ConfigError, Server, Transport};

/// A server's address, key and headers. Its `Debug` shows only the scheme, host and port.
#[derive(Clone)]
pub struct Endpoint(Server);

impl Endpoint {
    /// The server under `base_url`, such as `https://api.openai.com/v1`.
    ///
    /// A query is sent with every request. Spaces around the URL, trailing slashes and a trailing
    /// `/chat/completions` or `/responses` are dropped.
    pub fn new(base_url: &str) -> Result<Self, ConfigError> {
        Server::new(base_url, &["/chat/completions", "/responses"]).map(Self)
    }

    /// Sends `key` with every request, by default as `Authorization: Bearer`.
    pub fn api_key(self, key: impl AsRef<str>) -> Result<Self, ConfigError> {
        self.0.api_key(key.as_ref()).map(Self)
    }

    /// Sends the key in this header, such as Azure's `api-key`. Only `Authorization` gets `Bearer`.
    pub fn api_key_header(self, name: impl AsRef<str>) -> Result<Self, ConfigError> {
        self.0.api_key_header(name.as_ref()).map(Self)
    }

    /// Sends a header with every request. The key replaces one of the same name.
    pub fn header(
        self,
        name: impl AsRef<str>,
        value: impl AsRef<str>,
    ) -> Result<Self, ConfigError> {
        self.0.header(name.as_ref(), value.as_ref()).map(Self)
    }

    /// How long the server may stay silent; ten minutes by default. A keep-alive restarts the wait.
    #[must_use]
    pub fn idle_timeout(mut self, limit: Duration) -> Self {
        self.0.idle_timeout = limit;
        self
    }

    pub(super) fn into_transport(self) -> Transport {
        Transport::new(self.0)
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint() -> Endpoint {
        Endpoint::new("http://localhost/v1?token=hidden").unwrap()
    }

    #[test]
    fn ordinary_variations_of_a_base_url_reach_the_same_route() {
        for (base, expected) in [
            ("http://localhost:1/v1", "http://localhost:1/v1/models"),
            ("\u{feff} HTTP://LocalHost:1/v1// \r\n", "http://localhost:1/v1/models"),
            ("http://localhost:1/v1/chat/completions#top", "http://localhost:1/v1/models"),
            ("http://localhost:1/v1/responses/", "http://localhost:1/v1/models"),
            ("https://localhost", "https://localhost/models"),
            ("https://[::1]/a/?api-version=1", "https://[::1]/a/models?api-version=1"),
        ] {
            assert_eq!(Endpoint::new(base).unwrap().0.url("models").as_str(), expected);
        }
    }

    #[test]
    fn a_bad_setting_is_named_without_its_value() {
        use ConfigError::*;
        for (result, expected) in [
            (Endpoint::new(""), Scheme),
            (Endpoint::new("hidden:8080/v1"), Scheme),
            (Endpoint::new("hidden://localhost"), Scheme),
            (Endpoint::new("http:///hidden"), MalformedUrl("empty host".into())),
            (Endpoint::new("http://localhost:hidden"), MalformedUrl("invalid port number".into())),
            (Endpoint::new("http://me:hidden@localhost"), CredentialsInUrl),
            (endpoint().api_key(" \n"), EmptyKey),
            (endpoint().api_key("hidden\nhidden"), MalformedKey),
            (endpoint().api_key("hidden…"), MalformedKey),
            (endpoint().api_key_header("api-key: hidden"), MalformedHeaderName),
            (endpoint().header("X-Team", "hidden\r\nx"), MalformedHeaderValue("x-team".into())),
            (endpoint().header("Content-Length", "1"), ReservedHeader("content-length".into())),
        ] {
            let error = result.unwrap_err();
            assert_eq!(error, expected);
            assert!(!format!("{error} {error:?}").contains("hidden"));
        }
    }

    #[test]
    fn debug_shows_no_key_header_or_query() {
        let endpoint = endpoint().api_key("hidden").unwrap().header("x-a", "hidden").unwrap();
        assert_eq!(format!("{endpoint:?}"), "Endpoint(http://localhost)");
    }
}
