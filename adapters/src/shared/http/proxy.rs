//! Whether a request goes through a proxy.

use std::net::IpAddr;

use url::{Host, Url};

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

pub(super) fn is_this_machine(url: &Url) -> bool {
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
}
