//! Where the gateway listens, and which pages may reach it.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::net::{TcpListener, TcpSocket};

use crate::cli::problem::{Exit, Problem};

/// Room for every client to come back at once after a restart.
const BACKLOG: u32 = 4096;

/// An address and a port, or a port on loopback. No name is looked up.
pub(in crate::cli) fn parse_listen(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim();
    match text.strip_prefix("localhost:").unwrap_or(text).parse() {
        Ok(port) => Ok(SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port)),
        Err(_) => text.parse().map_err(|_| "give an IP address and a port, such as 127.0.0.1:7437"),
    }
}

/// An origin as a browser sends it.
pub(in crate::cli) fn parse_origin(text: &str) -> Result<String, &'static str> {
    let origin = text.trim().trim_end_matches('/').to_lowercase();
    let is_plain = |c: char| c.is_ascii_graphic() && !"/?#@*,".contains(c);
    let is_part = |part: &str| !part.is_empty() && part.chars().all(is_plain);
    let default_port = match origin.split_once("://") {
        Some(("http", host)) if is_part(host) => ":80",
        Some(("https", host)) if is_part(host) => ":443",
        Some((scheme, host)) if is_part(scheme) && is_part(host) => "",
        _ => return Err("give one origin with no path or wildcard, such as http://localhost:5173"),
    };
    Ok(origin.strip_suffix(default_port).unwrap_or(&origin).to_owned())
}

pub(super) fn check(address: SocketAddr, allows_remote: bool) -> Result<(), Problem> {
    if allows_remote || address.ip().to_canonical().is_loopback() {
        return Ok(());
    }
    Err(Problem::usage(format!("{address} is not a loopback address"))
        .with_hint("the token grants a shell: put TLS in front, and then add --allow-remote"))
}

/// The listener, and the URL at which this machine reaches it.
pub(super) fn listen(address: SocketAddr) -> Result<(TcpListener, String), Problem> {
    bind(address).map_err(|error| {
        Problem::new("io", format!("cannot listen on {address}: {error}"), Exit::Failed)
            .with_hint("choose another address with --listen; port 0 picks a free one")
    })
}

fn bind(address: SocketAddr) -> io::Result<(TcpListener, String)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let listener = socket.listen(BACKLOG)?;
    let mut local = listener.local_addr()?;
    match local.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => local.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => local.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    Ok((listener, format!("ws://{local}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_spelled_as_a_browser_sends_it() {
        assert_eq!(parse_origin("HTTPS://App.Example:443/").unwrap(), "https://app.example");
        assert_eq!(parse_origin("http://localhost:8080").unwrap(), "http://localhost:8080");
        for text in ["*", "null", "app.example", "https://*.example", "https://app.example/ui"] {
            assert!(parse_origin(text).is_err(), "{text}");
        }
    }

    #[test]
    fn only_loopback_needs_no_leave() {
        for (text, is_allowed) in
            [("7437", true), ("localhost:0", true), ("[::1]:1", true), ("0.0.0.0:1", false)]
        {
            let address = parse_listen(text).unwrap();
            assert_eq!(check(address, false).is_ok(), is_allowed, "{text}");
            assert!(check(address, true).is_ok());
        }
    }
}
