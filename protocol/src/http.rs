//! The HTTP server of every daemon.
//!
//! One port speaks both plain HTTP and TLS, which differ in their first byte. Plain HTTP is for
//! callers on the same host, whose bytes never reach a wire.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::http::StatusCode;
use http_body_util::BodyExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio_rustls::TlsAcceptor;

use crate::net::{self, Guest, Listener};
use crate::trust::Caller;
use crate::{Error, Result, Settings, tls};

/// The first byte of a TLS handshake.
const HANDSHAKE: u8 = 0x16;
/// All that a stranger can make us hold. The longest path fits, even with much of it escaped.
const MAX_HEAD_BYTES: usize = 64 << 10;
const NEEDS_TLS: &str = "Beyond its own host, this port speaks TLS: use https://\n";

/// A bound HTTP port.
pub struct Server {
    listener: Listener,
    tls: Option<TlsAcceptor>,
    allows_plain: bool,
}

/// The connection that a request came by, which is among its extensions.
#[derive(Clone, Debug)]
pub struct Connection {
    /// Our end.
    pub local: SocketAddr,
    /// The caller's end.
    pub peer: SocketAddr,
    /// Whether it is encrypted.
    pub is_tls: bool,
    /// Its place at the port, which it soon loses unless it is welcomed.
    pub guest: Guest,
    caller: Arc<OnceCell<Caller>>,
}

/// The URL, with no path, by which this process reaches the server at `address` (`host:port`).
pub fn base_url(address: &str) -> String {
    let is_here = !net::local_sockets(address).is_empty();
    format!("{}://{address}", if is_here { "http" } else { "https" })
}

impl Server {
    /// Binds `address`, as [`Listener::bind`] does, and loads this host's certificate if it has one.
    pub fn bind(address: &str, settings: &Settings) -> Result<Self> {
        Ok(Self {
            listener: Listener::bind(address, settings)?,
            tls: tls::server_config(settings)?.map(|config| Arc::new(config).into()),
            allows_plain: false,
        })
    }

    /// Whether other hosts, too, may speak plain HTTP.
    #[must_use]
    pub fn allow_plain(self, allows_plain: bool) -> Self {
        Self {
            allows_plain,
            ..self
        }
    }

    /// The `host:port` to tell others.
    pub fn address(&self) -> &str {
        self.listener.address()
    }

    /// Serves `router` until the process ends.
    pub async fn serve(self, router: Router) -> Result<()> {
        let routes = Arc::new(Routes {
            router,
            tls: self.tls,
            allows_plain: self.allows_plain,
        });
        let task = move |socket, guest| {
            let routes = Arc::clone(&routes);
            async move {
                if let Err(error) = routes.greet(socket, guest).await {
                    tracing::debug!("an HTTP connection ended: {error}");
                }
            }
        };
        self.listener.serve_tasks(task).await
    }
}

impl Connection {
    /// The caller, if it shows no token. `identify` is asked once for all requests.
    pub async fn caller(&self, identify: impl Future<Output = Result<Caller>>) -> Result<Caller> {
        self.caller.get_or_try_init(|| identify).await.cloned()
    }

    /// `http` or `https`, for a URL that leads the caller back here.
    pub fn scheme(&self) -> &'static str {
        if self.is_tls { "https" } else { "http" }
    }
}

struct Routes {
    router: Router,
    tls: Option<TlsAcceptor>,
    allows_plain: bool,
}

impl Routes {
    async fn greet(&self, socket: TcpStream, guest: Guest) -> Result<()> {
        let mut first = [0];
        socket.peek(&mut first).await?;
        let tls = self.tls.as_ref().filter(|_| first == [HANDSHAKE]);
        let connection = Connection {
            local: socket.local_addr()?,
            peer: socket.peer_addr()?,
            is_tls: tls.is_some(),
            guest,
            caller: Arc::default(),
        };
        let router = self.router.clone();
        if let Some(tls) = tls {
            answer(tls.accept(socket).await?, connection, router).await
        } else if self.allows_plain || net::is_same_host(connection.local, connection.peer) {
            answer(socket, connection, router).await
        } else {
            let refusal = Router::new().fallback((StatusCode::FORBIDDEN, NEEDS_TLS));
            answer(socket, connection, refusal).await
        }
    }
}

async fn answer(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    connection: Connection,
    router: Router,
) -> Result<()> {
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request| {
        let busy = connection.guest.busy();
        request.extensions_mut().insert(connection.clone());
        let response = router.call(request);
        async move {
            // The body carries the mark, so that a long download is not taken for idleness.
            let keep_busy = move |error| {
                let _ = &busy;
                error
            };
            Ok::<_, Infallible>(response.await?.map(|body: Body| body.map_err(keep_busy)))
        }
    });
    let served = http1::Builder::new()
        .max_header_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    served.await.map_err(Error::other)
}
