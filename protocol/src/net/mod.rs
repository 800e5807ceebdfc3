//! Sockets that never wait for ever, and ports that nobody can fill.

mod guests;
mod listener;

pub use guests::{Busy, Guest, INTRODUCTION_TIMEOUT};
pub use listener::{Listener, MAX_CONNECTIONS};

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::time::Duration;

use crate::{Error, ErrorKind, Result};

/// How long a peer may stay silent, as in Hadoop. An idle writer sends heartbeats well within it.
pub const TIMEOUT: Duration = Duration::from_secs(60);

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Connects to `address` (`host:port`), trying each address that the host has.
pub fn dial(address: &str) -> Result<TcpStream> {
    let connect = || {
        let mut connected = Err(io::Error::other("the host has no address"));
        for address in address.to_socket_addrs()? {
            connected =
                connected.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
        }
        let socket = connected?;
        tune(&socket).map(|()| socket)
    };
    connect().map_err(|error| {
        let message = format!("cannot connect to {address}: {error}");
        Error::new(ErrorKind::Unreachable, message)
    })
}

/// Sets the timeouts, and sends small messages without delay.
pub fn tune(socket: &TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(TIMEOUT))?;
    socket.set_write_timeout(Some(TIMEOUT))
}

/// Whether the connection that we accepted at `local` from `peer` began on this host.
pub fn is_same_host(local: SocketAddr, peer: SocketAddr) -> bool {
    let peer = peer.ip().to_canonical();
    peer == local.ip().to_canonical() || is_local(peer)
}

/// Whether `ip` is loopback, or one of this host's IPv4 addresses.
pub fn is_local(ip: IpAddr) -> bool {
    // Where `ip_nonlocal_bind` is set, any address can be bound, but only our own has a route
    // from itself. Nothing is sent.
    let has_route = || UdpSocket::bind((ip, 0))?.connect((ip, 1));
    ip.is_loopback() || ip.is_unspecified() || ip.is_ipv4() && has_route().is_ok()
}

/// Where a call to `address` may land, if it names this host by an IP address or as `localhost`.
pub fn local_sockets(address: &str) -> Vec<SocketAddr> {
    if let Some(Ok(port)) = address.strip_prefix("localhost:").map(str::parse) {
        let loopbacks: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        return loopbacks.map(|ip| SocketAddr::new(ip, port)).into();
    }
    let numeric = address.parse::<SocketAddr>().into_iter();
    numeric.filter(|it| is_local(it.ip())).collect()
}

/// The `host:port` that the authority of an `hdfs://` URL names. With no port, it is Hadoop's 8020.
pub fn namenode_address(authority: &str) -> String {
    match authority.rsplit_once(':') {
        Some((_, port)) if !port.ends_with(']') => authority.to_owned(),
        _ => format!("{authority}:8020"),
    }
}
