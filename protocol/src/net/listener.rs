//! A daemon's port. Whatever it speaks, its connections are accepted and bounded here.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::time::Duration;
use std::{future, io, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::sockopt;

use super::guests::{Guest, GuestList};
use crate::settings::keys;
use crate::{Context, Error, ErrorKind, Result, Settings};

/// How many authenticated connections a port keeps, unless its daemon says otherwise.
pub const MAX_CONNECTIONS: usize = 4096;

/// Bursts wait in the kernel, where they cost no descriptor.
const BACKLOG: i32 = 4096;
/// Accepting fails when descriptors run out, and would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// A host that has vanished closes nothing, so a silent connection is probed this often.
const KEEPALIVE: Duration = Duration::from_secs(10);

/// A bound port. One that is open to a network also answers on loopback.
#[derive(Debug)]
pub struct Listener {
    sockets: Vec<TcpListener>,
    address: String,
    local: SocketAddr,
}

impl Listener {
    /// Binds `address` (`host:port`; port 0 takes a free one), and names it if that fails: as
    /// `AlreadyExists` if the port is in use.
    /// [`keys::BIND_HOST`] replaces the host that is bound, but not the one that others are told.
    pub fn bind(address: &str, settings: &Settings) -> Result<Self> {
        let bind = || {
            let parts = address.rsplit_once(':');
            let (host, port) = parts.ok_or_else(|| Error::invalid("expected HOST:PORT"))?;
            let bound_host = settings.get(keys::BIND_HOST).unwrap_or(host);
            let sockets =
                bind_with_loopback(bound_host, port).map_err(|error| match error.kind() {
                    io::ErrorKind::AddrInUse => Error::new(ErrorKind::AlreadyExists, error),
                    _ => error.into(),
                })?;
            let local = sockets[0].local_addr()?;
            Result::<_>::Ok(Self {
                sockets,
                address: format!("{host}:{}", local.port()),
                local,
            })
        };
        bind().context(|| format!("cannot listen on {address}"))
    }

    /// The `host:port` to tell others.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The socket address that was bound.
    pub fn local(&self) -> SocketAddr {
        self.local
    }

    /// Gives each connection to `take`, until the process ends. When `limit` authenticated ones are
    /// all busy, `take` is given the refusal to send in place of a [`Guest`].
    pub fn serve(
        self,
        limit: usize,
        mut take: impl FnMut(TcpStream, Result<Guest>) -> io::Result<()>,
    ) -> Infallible {
        let mut guests = GuestList::new(limit);
        loop {
            if let Err(error) = self.accept_waiting(&mut guests, &mut take) {
                tracing::warn!("cannot take a connection on {}: {error}", self.address);
                thread::sleep(ACCEPT_PAUSE);
            }
        }
    }

    /// Runs a task for each connection, on the caller's runtime. One past the limit is closed.
    pub async fn serve_tasks<F: Future<Output = ()> + Send + 'static>(
        self,
        task: impl Fn(tokio::net::TcpStream, Guest) -> F + Send + 'static,
    ) -> Result<()> {
        let runtime = tokio::runtime::Handle::current();
        let take = move |socket: TcpStream, guest: Result<Guest>| {
            let _context = runtime.enter();
            socket.set_nonblocking(true)?;
            runtime.spawn(task(tokio::net::TcpStream::from_std(socket)?, guest?));
            Ok(())
        };
        thread::Builder::new().spawn(move || self.serve(MAX_CONNECTIONS, take))?;
        future::pending().await
    }

    /// Waits for a connection, or until the next stranger's time is up.
    fn accept_waiting(
        &self,
        guests: &mut GuestList,
        take: &mut impl FnMut(TcpStream, Result<Guest>) -> io::Result<()>,
    ) -> io::Result<()> {
        let patience = guests.review().map(Timespec::try_from).transpose();
        let watch = |socket| PollFd::new(socket, PollFlags::IN);
        let mut watched: Vec<_> = self.sockets.iter().map(watch).collect();
        let patience = patience.map_err(io::Error::other)?;
        rustix::io::retry_on_intr(|| poll(&mut watched, patience.as_ref()))?;
        for listener in &self.sockets {
            let (socket, peer) = match listener.accept() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
                accepted => accepted?,
            };
            let guest = guests.enter(&socket, peer.ip());
            take(socket, guest)?;
        }
        Ok(())
    }
}

fn bind_with_loopback(host: &str, port: &str) -> io::Result<Vec<TcpListener>> {
    // Held, so that a free port whose loopback twin is taken is not offered again.
    let mut passed_over = Vec::new();
    loop {
        let first = configure(TcpListener::bind(format!("{host}:{port}"))?)?;
        let bound = first.local_addr()?;
        if bound.ip().is_loopback() || bound.ip().is_unspecified() {
            return Ok(vec![first]);
        }
        match TcpListener::bind((Ipv4Addr::LOCALHOST, bound.port())) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && port == "0" => {
                passed_over.push(first);
            }
            loopback => return Ok(vec![first, configure(loopback?)?]),
        }
    }
}

/// Accepted sockets inherit all of this but that it does not block.
fn configure(listener: TcpListener) -> io::Result<TcpListener> {
    rustix::net::listen(&listener, BACKLOG)?;
    listener.set_nonblocking(true)?;
    // Nagle's algorithm would hold the end of a reply back for 40 ms.
    sockopt::set_tcp_nodelay(&listener, true)?;
    sockopt::set_socket_keepalive(&listener, true)?;
    sockopt::set_tcp_keepidle(&listener, KEEPALIVE)?;
    sockopt::set_tcp_keepintvl(&listener, KEEPALIVE)?;
    Ok(listener)
}
