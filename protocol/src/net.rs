//! Blocking sockets that never wait for ever.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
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

/// The `host:port` that the authority of an `hdfs://` URL names. With no port, it is Hadoop's 8020.
pub fn namenode_address(authority: &str) -> String {
    match authority.rsplit_once(':') {
        Some((_, port)) if !port.ends_with(']') => authority.to_owned(),
        _ => format!("{authority}:8020"),
    }
}
