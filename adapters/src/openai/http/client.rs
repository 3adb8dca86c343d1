//! The HTTP client's rules for TLS, proxies and redirects.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use reqwest::{Client, StatusCode, redirect, retry};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use turnkeep_ports::ProviderError;
use url::{Host, Url};

use super::network::root_cause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;

pub(super) fn build(base: &Url) -> Result<Client, ProviderError> {
    let proxy_uses_tls = proxy_setting(base).is_some_and(|proxy| proxy.starts_with("https:"));
    let tls = tls_config(base.scheme() == "https" || proxy_uses_tls)
        .map_err(|error| ProviderError::internal("TLS setup", error.to_string()))?;
    let builder = Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("turnkeep/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .retry(retry::never())
        .referer(false)
        .redirect(redirects_within(base));
    let builder = if is_this_machine(base) { builder.no_proxy() } else { builder };
    builder.build().map_err(|error| ProviderError::internal("HTTP setup", root_cause(&error)))
}

/// The proxy variable that applies to `base`, in lower case, unless `NO_PROXY` exempts it.
pub(super) fn proxy_setting(base: &Url) -> Option<String> {
    if is_this_machine(base) {
        return None;
    }
    [base.scheme(), "all"]
        .into_iter()
        .map(|scheme| format!("{scheme}_proxy"))
        .flat_map(|name| [name.to_uppercase(), name])
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
        .map(|value| value.to_lowercase())
}

/// The provider is passed in by hand, so the embedding program's default is neither read nor set.
fn tls_config(load_roots: bool) -> Result<ClientConfig, rustls::Error> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is small to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = if load_roots {
        builder.with_platform_verifier()?
    } else {
        builder.with_root_certificates(RootCertStore::empty())
    };
    Ok(builder.with_no_client_auth())
}

/// Another origin must get neither key nor prompt, and only 307 and 308 keep a request's body.
fn redirects_within(base: &Url) -> redirect::Policy {
    let origin = base.origin();
    redirect::Policy::custom(move |attempt| {
        let keeps_body = matches!(
            attempt.status(),
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
        );
        let looping = attempt.previous().len() > MAX_REDIRECTS;
        if keeps_body && !looping && attempt.url().origin() == origin {
            attempt.follow()
        } else {
            attempt.stop()
        }
    })
}

fn is_this_machine(url: &Url) -> bool {
    let is_local = |address: IpAddr| address.is_loopback() || address.is_unspecified();
    match url.host() {
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        Some(Host::Ipv4(address)) => is_local(address.into()),
        Some(Host::Ipv6(address)) => is_local(address.to_canonical()),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_loopback_bypasses_the_proxy() {
        let local = |host| is_this_machine(&Url::parse(&format!("http://{host}")).unwrap());
        for host in
            ["LOCALHOST.", "a.localhost", "127.1.2.3", "0.0.0.0", "[::1]", "[::ffff:7f00:1]"]
        {
            assert!(local(host), "{host}");
        }
        for host in ["localhost.invalid", "notlocalhost", "192.0.2.1"] {
            assert!(!local(host), "{host}");
        }
    }

    #[test]
    fn building_a_client_installs_no_process_wide_crypto_provider() {
        build(&Url::parse("http://localhost").unwrap()).unwrap();
        assert!(rustls::crypto::CryptoProvider::get_default().is_none());
    }
}
