//! The HTTP client's rules for TLS, proxies and redirects.

use std::sync::Arc;
use std::time::Duration;

use reqwest::{Client, StatusCode, redirect, retry};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use turnkeep_ports::ProviderError;
use url::Url;

use super::network::root_cause;
use super::proxy::{is_this_machine, proxy_setting};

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

#[cfg(test)]
mod tests {
    use reqwest::dns::{Name, Resolve, Resolving};
    use turnkeep_domain::redaction::Redactor;

    use super::*;
    use crate::shared::http::{Server, network};

    struct NoNames;

    impl Resolve for NoNames {
        fn resolve(&self, _: Name) -> Resolving {
            Box::pin(async { Err("no such name".into()) })
        }
    }

    #[tokio::test]
    async fn a_failed_lookup_is_told_apart_from_a_failed_connection() {
        let server = Server::new("http://model.invalid", &[]).unwrap();
        let client = Client::builder().tls_backend_preconfigured(tls_config(false).unwrap());
        let client = client.no_proxy().dns_resolver(NoNames).build().unwrap();
        let error = client.get(server.url("models")).send().await.unwrap_err();
        let failure = network::unanswered(error, &server).error.redact(&Redactor::default(), []);
        let said = failure.cause.unwrap().to_string();
        assert!(said.contains("DNS lookup failed for http://model.invalid"), "{said}");
    }

    #[test]
    fn building_a_client_installs_no_process_wide_crypto_provider() {
        build(&Url::parse("http://localhost").unwrap()).unwrap();
        assert!(rustls::crypto::CryptoProvider::get_default().is_none());
    }
}
