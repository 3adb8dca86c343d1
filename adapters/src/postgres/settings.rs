//! What a connection URL says.

use std::collections::HashMap;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use url::Url;

use super::tls::Trust;

const DEFAULT_PORT: u16 = 5432;
const DEFAULT_CONNECT_SECONDS: u64 = 5;
const DEFAULT_LEASE_SECONDS: u64 = 10;

/// How soon the system gives up on a server that has gone silent.
const SILENCE: Duration = Duration::from_secs(10);

/// Why a text does not name a database. It never quotes the text, which may hold a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the PostgreSQL URL {0}")]
pub struct UrlError(&'static str);

pub(super) struct Settings {
    pub config: Config,
    pub trust: Trust,
    pub password: Option<String>,
    pub location: String,
    pub lease: Duration,
}

impl Settings {
    pub fn parse(url: &str) -> Result<Self, UrlError> {
        let mut parts = parts(url)?;
        let mut take = |name: &str| parts.remove(name).filter(|value| !value.is_empty());
        let host = take("host").ok_or(UrlError("names no host"))?;
        if host.contains(',') {
            return Err(UrlError("names several hosts, and only one is supported"));
        }
        let port = take("port").map_or(Ok(DEFAULT_PORT), |port| port.parse());
        let port = port.map_err(|_| UrlError("has a port that is not a number up to 65535"))?;
        let seconds = take("connect_timeout").map_or(Ok(DEFAULT_CONNECT_SECONDS), |s| s.parse());
        let seconds = seconds.ok().filter(|seconds| *seconds > 0);
        let seconds = seconds.ok_or(UrlError("has a `connect_timeout` that is not 1 or more"))?;
        let lease = take("lease_seconds").map_or(Ok(DEFAULT_LEASE_SECONDS), |s| s.parse());
        let lease = lease.ok().filter(|seconds| (1..=3600).contains(seconds));
        let lease = lease.ok_or(UrlError("has a `lease_seconds` that is not from 1 to 3600"))?;
        let (mode, trust) = security(take("sslmode").as_deref(), take("sslrootcert"))?;
        let (mode, trust) =
            if host.starts_with('/') { (SslMode::Disable, Trust::Anyone) } else { (mode, trust) };

        let mut config = Config::new();
        config.host(&host).port(port).ssl_mode(mode).connect_timeout(Duration::from_secs(seconds));
        config.keepalives_idle(SILENCE).tcp_user_timeout(SILENCE);
        config.application_name(take("application_name").as_deref().unwrap_or("turnkeep"));
        let password = take("password");
        password.as_ref().map(|password| config.password(password));
        take("user").map(|user| config.user(user));
        take("dbname").map(|name| config.dbname(name));
        take("options").map(|options| config.options(options));
        if !parts.is_empty() {
            return Err(UrlError(
                "has an unknown option: the options are sslmode, sslrootcert, connect_timeout, \
                 lease_seconds, application_name, options, host, port, user, password and dbname",
            ));
        }
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let location = format!("{host}:{port}/{}", config.get_dbname().unwrap_or_default());
        Ok(Self { config, trust, password, location, lease: Duration::from_secs(lease) })
    }
}

/// Every part by libpq's name for it. An option overrides the part of its name.
fn parts(text: &str) -> Result<HashMap<String, String>, UrlError> {
    const MALFORMED: UrlError = UrlError(
        "is not like postgres://user:password@host:port/database; \
         percent-encode any `/`, `?`, `#`, `@` or `%` within a part",
    );
    if !["postgres://", "postgresql://"].iter().any(|scheme| text.starts_with(scheme)) {
        return Err(UrlError("must begin with postgres:// or postgresql://"));
    }
    let url = Url::parse(text).map_err(|_| MALFORMED)?;
    let query = url.query().unwrap_or_default();
    // A password with a bare `/` or `?` would be taken for parts that get shown.
    if url.path().contains('@') || query.contains('@') || url.fragment().is_some() {
        return Err(MALFORMED);
    }
    let port = url.port().map(|port| port.to_string()).unwrap_or_default();
    let named = [
        ("host", url.host_str().unwrap_or_default().trim_matches(['[', ']'])),
        ("port", &port),
        ("user", url.username()),
        ("password", url.password().unwrap_or_default()),
        ("dbname", url.path().trim_start_matches('/')),
    ];
    let options = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('='));
    let pairs = named.into_iter().map(Some).chain(options);
    let decoded = pairs.map(|pair| Some((decode(pair?.0)?, decode(pair?.1)?)));
    decoded.collect::<Option<_>>().ok_or(MALFORMED)
}

fn decode(text: &str) -> Option<String> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2).filter(|_| !piece.starts_with('+'))?;
        bytes.push(u8::from_str_radix(digits, 16).ok().filter(|byte| *byte != 0)?);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}

fn security(mode: Option<&str>, roots: Option<String>) -> Result<(SslMode, Trust), UrlError> {
    let signed_by = |file: &str, checks_name| Trust::Roots { file: file.into(), checks_name };
    Ok(match (mode, roots.as_deref()) {
        (None | Some("verify-full"), Some("system")) | (Some("verify-full"), None) => {
            (SslMode::Require, Trust::System)
        }
        (_, Some("system")) => {
            return Err(UrlError("has sslrootcert=system, which needs sslmode=verify-full"));
        }
        (Some("disable"), _) => (SslMode::Disable, Trust::Anyone),
        (None | Some("prefer"), None) => (SslMode::Prefer, Trust::Anyone),
        (None | Some("prefer"), Some(file)) => (SslMode::Prefer, signed_by(file, false)),
        (Some("require"), None) => (SslMode::Require, Trust::Anyone),
        (Some("require" | "verify-ca"), Some(file)) => (SslMode::Require, signed_by(file, false)),
        (Some("verify-full"), Some(file)) => (SslMode::Require, signed_by(file, true)),
        (Some("verify-ca"), None) => {
            return Err(UrlError("has sslmode=verify-ca, which needs sslrootcert"));
        }
        (Some(_), _) => {
            return Err(UrlError(
                "has an sslmode other than disable, prefer, require, verify-ca or verify-full",
            ));
        }
    })
}
