//! Sockets that never wait for ever, and ports that nobody can fill.

mod guests;
mod listener;

pub use guests::{Busy, Guest, INTRODUCTION_TIMEOUT};
pub use listener::{Listener, MAX_CONNECTIONS};

use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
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
    peer.is_loopback() || peer == local.ip().to_canonical()
}

/// Whether `ip` is one of this host's addresses.
pub fn is_local(ip: IpAddr) -> bool {
    // Being able to bind it proves nothing where `ip_nonlocal_bind` is set.
    ip.is_loopback() || ip.is_unspecified() || source_towards(ip).is_ok_and(|source| source == ip)
}

/// The address from which this host would call `ip`. Nothing is sent.
pub fn source_towards(ip: IpAddr) -> io::Result<IpAddr> {
    let socket = UdpSocket::bind(if ip.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
    socket.connect((ip, 1))?;
    Ok(socket.local_addr()?.ip())
}

/// The `host:port` that the authority of an `hdfs://` URL names. With no port, it is Hadoop's 8020.
pub fn namenode_address(authority: &str) -> String {
    match authority.rsplit_once(':') {
        Some((_, port)) if !port.ends_with(']') => authority.to_owned(),
        _ => format!("{authority}:8020"),
    }
}
