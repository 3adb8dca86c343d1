//! The HTTP client's rules for TLS, proxies and redirects.

use std::time::Duration;

use reqwest::{Client, Proxy, StatusCode, redirect, retry};
use rustls::{ClientConfig, DEFAULT_VERSIONS};
use turnkeep_ports::ProviderError;
use turnkeep_ports::model::ModelError;
use url::Url;

use super::network::{root_cause, unusable};
use super::proxy::ProxySetting;
use crate::shared::tls::Trust;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;

/// Each holds a descriptor and its buffers, long after the burst of requests that opened it.
const IDLE_CONNECTIONS: usize = 32;

pub(crate) fn build(base: &Url) -> Result<Client, ModelError> {
    let proxy = ProxySetting::for_server(base).map(|it| it.url()).transpose().map_err(unusable)?;
    let uses_tls = proxy.iter().chain([base]).any(|url| url.scheme() == "https");
    let failed = |error| ProviderError::internal("HTTP setup", root_cause(&error));
    let mut builder = Client::builder()
        .tls_backend_preconfigured(tls_config(uses_tls).map_err(unusable)?)
        .user_agent(concat!("turnkeep/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_max_idle_per_host(IDLE_CONNECTIONS)
        .retry(retry::never())
        .referer(false)
        .redirect(redirects_within(base))
        .no_proxy();
    if let Some(proxy) = proxy {
        builder = builder.proxy(Proxy::all(proxy).map_err(failed)?);
    }
    Ok(builder.build().map_err(failed)?)
}

fn tls_config(uses_tls: bool) -> Result<ClientConfig, String> {
    let trust = if uses_tls { Trust::System } else { Trust::Nobody };
    Ok(trust.config(DEFAULT_VERSIONS)?.with_no_client_auth())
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
