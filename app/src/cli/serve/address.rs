//! Where the gateway listens, and which pages may reach it.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::net::{TcpListener, TcpSocket};

use crate::cli::error::{CliError, Exit};

/// Room for every client to come back at once after a restart.
const BACKLOG: u32 = 4096;

pub(super) fn check(address: SocketAddr, allows_remote: bool) -> Result<(), CliError> {
    if allows_remote || address.ip().to_canonical().is_loopback() {
        return Ok(());
    }
    Err(CliError::usage(format!("{address} is not a loopback address"))
        .with_hint("the token grants a shell: put TLS in front, and then add --allow-remote"))
}

/// The listener, and the URL at which this machine reaches it.
pub(super) fn listen(address: SocketAddr) -> Result<(TcpListener, String), CliError> {
    bind(address).map_err(|error| {
        CliError::new("io", format!("cannot listen on {address}: {error}"), Exit::Failed)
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
    use crate::cli::args::parse_listen;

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
