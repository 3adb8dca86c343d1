//! Where a server is, and how to sign in to it.

use std::fmt;
use std::time::Duration;

use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

/// A server's address, key and headers. Its `Debug` shows only the scheme, host and port.
#[derive(Clone)]
pub struct Endpoint {
    pub(super) base: Url,
    pub(super) idle_timeout: Duration,
    key: Option<SecretString>,
    key_header: HeaderName,
    headers: HeaderMap,
}

/// A setting that cannot work. The message never repeats a value, which could be a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The base URL has no scheme, or another than `http` and `https`.
    #[error("the base URL must begin with http:// or https://, as in http://localhost:8080/v1")]
    Scheme,
    /// The base URL cannot be parsed, for the reason given.
    #[error("the base URL is malformed: {0}")]
    MalformedUrl(String),
    /// The base URL has a user name or password.
    #[error("the base URL must not hold a user name or password; use an API key or a header")]
    CredentialsInUrl,
    /// The key is blank.
    #[error("the API key is empty")]
    EmptyKey,
    /// The key has a character that no header can carry.
    #[error("the API key holds a line break, a control character or a non-ASCII character")]
    MalformedKey,
    /// A header's name is not an HTTP token.
    #[error("a header name is empty, or holds a character such as a space or a colon")]
    MalformedHeaderName,
    /// The named header's value has a character that no header can carry.
    #[error("the value of the header `{0}` holds a line break or a control character")]
    MalformedHeaderValue(String),
    /// The named header describes the request's body or the answer's encoding.
    #[error("the header `{0}` cannot be configured")]
    ReservedHeader(String),
}

impl Endpoint {
    /// The server under `base_url`, such as `https://api.openai.com/v1`.
    ///
    /// A query is sent with every request. Spaces around the URL, trailing slashes and a trailing
    /// `/chat/completions` or `/responses` are dropped.
    pub fn new(base_url: &str) -> Result<Self, ConfigError> {
        Ok(Self {
            base: parse_base(trim(base_url))?,
            idle_timeout: Duration::from_secs(10 * 60),
            key: None,
            key_header: header::AUTHORIZATION,
            headers: HeaderMap::new(),
        })
    }

    /// Sends `key` with every request, by default as `Authorization: Bearer`.
    pub fn api_key(mut self, key: impl AsRef<str>) -> Result<Self, ConfigError> {
        let key = trim(key.as_ref());
        if key.is_empty() {
            return Err(ConfigError::EmptyKey);
        }
        if !key.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) {
            return Err(ConfigError::MalformedKey);
        }
        self.key = Some(key.into());
        Ok(self)
    }

    /// Sends the key in this header, such as Azure's `api-key`. Only `Authorization` gets `Bearer`.
    pub fn api_key_header(mut self, name: impl AsRef<str>) -> Result<Self, ConfigError> {
        self.key_header = parse_name(name.as_ref())?;
        Ok(self)
    }

    /// Sends a header with every request. The key replaces one of the same name.
    pub fn header(
        mut self,
        name: impl AsRef<str>,
        value: impl AsRef<str>,
    ) -> Result<Self, ConfigError> {
        let name = parse_name(name.as_ref())?;
        let value = sensitive(trim(value.as_ref()))
            .ok_or_else(|| ConfigError::MalformedHeaderValue(name.to_string()))?;
        self.headers.insert(name, value);
        Ok(self)
    }

    /// How long the server may stay silent; ten minutes by default. A keep-alive restarts the wait.
    #[must_use]
    pub fn idle_timeout(mut self, limit: Duration) -> Self {
        self.idle_timeout = limit;
        self
    }

    pub(super) fn url(&self, route: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{route}", self.base.path().trim_end_matches('/')));
        url
    }

    /// The part of the URL that is safe to show.
    pub(super) fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    pub(super) fn request_headers(&self) -> HeaderMap {
        let mut headers = self.headers.clone();
        let scheme = if self.key_header == header::AUTHORIZATION { "Bearer " } else { "" };
        let key = self.key.as_ref().map(|key| [scheme, key.expose_secret()].concat());
        if let Some(value) = key.as_deref().and_then(sensitive) {
            headers.insert(&self.key_header, value);
        }
        headers
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Endpoint({})", self.origin())
    }
}

fn trim(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

fn parse_base(text: &str) -> Result<Url, ConfigError> {
    let (scheme, rest) = text.split_once("://").ok_or(ConfigError::Scheme)?;
    if !["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known)) {
        return Err(ConfigError::Scheme);
    }
    // The parser would skip the extra slash, and take the path's first word for the host.
    let parsed =
        if rest.starts_with('/') { Err(url::ParseError::EmptyHost) } else { Url::parse(text) };
    let mut url = parsed.map_err(|error| ConfigError::MalformedUrl(error.to_string()))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(ConfigError::CredentialsInUrl);
    }
    let path = url.path().trim_end_matches('/');
    let path = path.trim_end_matches("/chat/completions").trim_end_matches("/responses").to_owned();
    url.set_path(&path);
    url.set_fragment(None);
    Ok(url)
}

fn parse_name(name: &str) -> Result<HeaderName, ConfigError> {
    let name = HeaderName::try_from(trim(name)).map_err(|_| ConfigError::MalformedHeaderName)?;
    if [header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::ACCEPT_ENCODING].contains(&name)
    {
        return Err(ConfigError::ReservedHeader(name.to_string()));
    }
    Ok(name)
}

fn sensitive(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(value).ok()?;
    value.set_sensitive(true);
    Some(value)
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
            assert_eq!(Endpoint::new(base).unwrap().url("models").as_str(), expected);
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
