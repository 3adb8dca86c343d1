//! Where a server is, and how to sign in to it.

use std::fmt;
use std::time::Duration;

use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

/// A server's address, key and headers. Its `Debug` shows only the origin.
#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) base: Url,
    pub(crate) idle_timeout: Duration,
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

impl Server {
    /// The server under `base_url`, less any of the API's own `routes` that was pasted with it.
    pub(crate) fn new(base_url: &str, routes: &[&str]) -> Result<Self, ConfigError> {
        Ok(Self {
            base: parse_base(trim(base_url), routes)?,
            idle_timeout: Duration::from_secs(10 * 60),
            key: None,
            key_header: header::AUTHORIZATION,
            headers: HeaderMap::new(),
        })
    }

    pub(crate) fn api_key(mut self, key: &str) -> Result<Self, ConfigError> {
        let key = trim(key);
        if key.is_empty() {
            return Err(ConfigError::EmptyKey);
        }
        if !key.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) {
            return Err(ConfigError::MalformedKey);
        }
        self.key = Some(key.into());
        Ok(self)
    }

    /// Sends the key in this header. Only `Authorization` gets `Bearer`.
    pub(crate) fn api_key_header(mut self, name: &str) -> Result<Self, ConfigError> {
        self.key_header = parse_name(name)?;
        Ok(self)
    }

    /// Sends a header with every request. The key replaces one of the same name.
    pub(crate) fn header(mut self, name: &str, value: &str) -> Result<Self, ConfigError> {
        let name = parse_name(name)?;
        let value = sensitive(trim(value))
            .ok_or_else(|| ConfigError::MalformedHeaderValue(name.to_string()))?;
        self.headers.insert(name, value);
        Ok(self)
    }

    pub(crate) fn url(&self, route: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{route}", self.base.path().trim_end_matches('/')));
        url
    }

    /// The part of the URL that is safe to show.
    pub(crate) fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    pub(crate) fn request_headers(&self) -> HeaderMap {
        let mut headers = self.headers.clone();
        let scheme = if self.key_header == header::AUTHORIZATION { "Bearer " } else { "" };
        let key = self.key.as_ref().map(|key| [scheme, key.expose_secret()].concat());
        if let Some(value) = key.as_deref().and_then(sensitive) {
            headers.insert(&self.key_header, value);
        }
        headers
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Endpoint({})", self.origin())
    }
}

fn trim(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

fn parse_base(text: &str, routes: &[&str]) -> Result<Url, ConfigError> {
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
    let path = routes.iter().fold(path, |path, route| path.trim_end_matches(route)).to_owned();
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
