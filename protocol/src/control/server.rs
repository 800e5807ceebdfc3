//! The answering side. No route is reachable without the secret.

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;

use super::{Call, MAX_BODY_BYTES, decode, encode};
use crate::trust::Secret;
use crate::{Context, Error, ErrorKind, Result};

/// Adds typed calls to a router.
pub trait CallRouter<S> {
    /// Answers `C` with `handler`, which is given the router's state.
    #[must_use]
    fn call<C, F>(self, handler: impl Fn(S, C) -> F + Clone + Send + Sync + 'static) -> Self
    where
        C: Call,
        F: Future<Output = Result<C::Reply>> + Send;
}

impl<S: Clone + Send + Sync + 'static> CallRouter<S> for Router<S> {
    fn call<C, F>(self, handler: impl Fn(S, C) -> F + Clone + Send + Sync + 'static) -> Self
    where
        C: Call,
        F: Future<Output = Result<C::Reply>> + Send,
    {
        let answer = move |State(state): State<S>, body: Bytes| async move {
            let reply = async { handler(state, decode(&body)?).await }.await;
            match reply.and_then(|reply| encode(&Ok::<_, Error>(reply))) {
                Ok(body) => body.into_response(),
                Err(error) => refusal(error),
            }
        };
        self.route(C::PATH, post(answer))
    }
}

/// The answer that carries `error` back to the caller.
pub fn refusal(error: Error) -> Response {
    let status = match error.kind() {
        ErrorKind::AccessDenied => StatusCode::FORBIDDEN,
        ErrorKind::NotFound | ErrorKind::NoSuchMethod => StatusCode::NOT_FOUND,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    (status, encode(&Err::<(), _>(error)).unwrap_or_default()).into_response()
}

/// Binds `address` (`host:port`; port 0 takes a free one), and names it if that fails.
pub async fn listen(address: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    listener.context(|| format!("cannot listen on {address}"))
}

/// Serves `router` to callers that show `secret`, until the process ends.
pub async fn serve(listener: TcpListener, router: Router, secret: Secret) -> Result<()> {
    let router = router
        .fallback(async |uri: Uri| {
            let message = format!("no call {}: are both sides the same version?", uri.path());
            refusal(Error::new(ErrorKind::NoSuchMethod, message))
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(secret, authenticate));
    // Nagle's algorithm would hold a reply's body back for 40 ms. Failing to turn it off is harmless.
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    Ok(axum::serve(listener, router).await?)
}

async fn authenticate(State(secret): State<Secret>, request: Request, next: Next) -> Response {
    let shown = request.headers().get(header::AUTHORIZATION);
    match shown.and_then(|value| value.as_bytes().strip_prefix(b"Bearer ")) {
        Some(shown) if secret.matches(shown) => next.run(request).await,
        _ => refusal(Error::new(
            ErrorKind::AccessDenied,
            "this call needs the cluster's secret",
        )),
    }
}
