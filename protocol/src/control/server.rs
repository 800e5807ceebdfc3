//! The answering side. No route is reachable but through the [`Gate`].

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Router};
use serde::Serialize;

use super::{
    Call, Greet, MAX_BODY_BYTES, VERSION, VERSION_HEADER, decode, encode, require_version,
};
use crate::http::{Connection, Server};
use crate::trust::Secret;
use crate::{Error, ErrorKind, Result};

/// Decides who may call.
pub trait Gate: Clone + Send + Sync + 'static {
    /// Judges a request by its bearer token, which is empty if it has none, before any of its body
    /// is read. What handlers should know of the caller goes among the request's extensions.
    fn admit(&self, bearer: &[u8], request: &mut Parts) -> impl Future<Output = Result<()>> + Send;
}

impl Gate for Secret {
    async fn admit(&self, bearer: &[u8], _: &mut Parts) -> Result<()> {
        let refusal = || {
            Error::new(
                ErrorKind::AccessDenied,
                "this call needs the cluster's secret",
            )
        };
        self.matches(bearer).then_some(()).ok_or_else(refusal)
    }
}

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
            reply(async { handler(state, decode(&body)?).await }.await)
        };
        self.route(C::PATH, post(answer))
    }
}

/// The answer to a call, for a handler that needs more of the request than [`CallRouter`] gives.
pub fn reply(outcome: Result<impl Serialize>) -> Response {
    let body = outcome.and_then(|reply| encode(&Ok::<_, Error>(reply)));
    body.map_or_else(refusal, IntoResponse::into_response)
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

/// Serves `router` to the callers whom `gate` admits, until the process ends.
pub async fn serve<G: Gate>(server: Server, router: Router, gate: G) -> Result<()> {
    let greeting = Router::new().call(async |(), Greet| Ok(crate::now_ms()));
    let router = router
        .merge(greeting)
        .fallback(async |uri: Uri| {
            let message = format!("no call {}: are both sides the same version?", uri.path());
            refusal(Error::new(ErrorKind::NoSuchMethod, message))
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(gate, authenticate::<G>));
    server.serve(router).await
}

async fn authenticate<G: Gate>(
    State(gate): State<G>,
    Extension(connection): Extension<Connection>,
    request: Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    let shown = head.headers.get(header::AUTHORIZATION).cloned();
    let bearer = shown
        .as_ref()
        .and_then(|it| it.as_bytes().strip_prefix(b"Bearer "));
    let admitted = async {
        check_version(&head)?;
        gate.admit(bearer.unwrap_or_default(), &mut head).await
    };
    if let Err(error) = admitted.await {
        return refusal(error);
    }
    connection.guest.welcome();
    next.run(Request::from_parts(head, body)).await
}

fn check_version(head: &Parts) -> Result<()> {
    head.headers.get(VERSION_HEADER).map_or(Ok(()), |theirs| {
        require_version(VERSION, theirs.to_str().unwrap_or_default().parse()?)
    })
}
