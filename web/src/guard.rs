//! Lets in the users of the cluster's hosts and the holders of tokens, and keeps out other sites' pages.
//!
//! A browser's socket belongs to its user, so without these checks any site that the user visits
//! would have the user's rights here.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Query, Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use protocol::http::Connection;
use protocol::settings::keys;
use protocol::trust::calls::Identify;
use protocol::trust::{Caller, Claims, Validity, denied};
use protocol::{Error, ErrorKind, Result, Settings};

use crate::webhdfs::{self, RemoteException};
use crate::{Site, routes, sign_in};

/// Host names, besides `localhost`, under which callers may reach this site.
const ALLOWED_HOSTS: &str = "howdah.web.allowed.hosts";

/// An answer of up to this size is in memory already, and keeps its `Content-Length`.
const SMALL_BODY_BYTES: u64 = 1 << 20;

/// No inline or foreign code, no frames or guessing of types, and nothing that another origin can embed.
const RESPONSE_HEADERS: [(&str, &str); 4] = [
    ("cache-control", "no-store"),
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// The `scheme://host:port` that the caller dialled, which a port mapping may make different from ours.
#[derive(Clone)]
pub(crate) struct Reached(pub String);

/// Refuses a request, or passes it on with its caller and the address it [`Reached`].
pub(crate) async fn admit(
    State(site): State<Arc<Site>>,
    Extension(connection): Extension<Connection>,
    mut request: Request,
    next: Next,
) -> Response {
    let reached = check_host(&request, &site.settings).and_then(|host| {
        check_origin(&request, &host)?;
        Ok(Reached(format!("{}://{host}", connection.scheme())))
    });
    let mut response = match reached {
        Ok(reached) => {
            request.extensions_mut().insert(reached.clone());
            pass_on(&site, &connection, &reached, request, next).await
        }
        Err(refusal) => RemoteException(refusal).into_response(),
    };
    for (name, value) in RESPONSE_HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn pass_on(
    site: &Site,
    connection: &Connection,
    reached: &Reached,
    request: Request,
    next: Next,
) -> Response {
    if routes::is_public(request.uri().path()) {
        return next.run(request).await;
    }
    let (mut head, body) = request.into_parts();
    let caller = match shown_token(&head, reached) {
        Some(token) => site.verify(&token).await.map(Caller::holding),
        None => connection.caller(site.identify(connection)).await,
    };
    let caller = match caller {
        Ok(caller) => caller,
        Err(cause) if routes::is_page(head.uri.path()) => {
            let page = head.uri.path_and_query().map_or("/", |it| it.as_str());
            // A user of the cluster's own hosts can then go on without it.
            let is_spent = cause.kind() == ErrorKind::AccessDenied
                && sign_in::cookie(&head.headers, reached).is_some();
            let forget = is_spent.then(|| sign_in::no_cookie(reached));
            return (forget, sign_in::demand(&cause, page)).into_response();
        }
        Err(cause) => return RemoteException(cause).into_response(),
    };
    connection.guest.welcome();
    let claims = caller.token().cloned();
    head.extensions.insert(caller);
    let watch = |body: Body, exempt_bytes| {
        let is_exempt = body
            .size_hint()
            .exact()
            .is_some_and(|it| it <= exempt_bytes);
        match claims.clone().filter(|_| !is_exempt) {
            Some(claims) => while_valid(body, claims, site.trust.validity()),
            None => body,
        }
    };
    // However small an upload is, its sender chooses how long it takes.
    let response = next.run(Request::from_parts(head, watch(body, 0))).await;
    response.map(|body| watch(body, SMALL_BODY_BYTES))
}

/// From a header, from WebHDFS's `delegation` parameter, or else from the cookie.
fn shown_token(head: &Parts, reached: &Reached) -> Option<String> {
    let bearer = || {
        let (scheme, token) = head
            .headers
            .get(AUTHORIZATION)?
            .to_str()
            .ok()?
            .split_once(' ')?;
        scheme
            .eq_ignore_ascii_case("bearer")
            .then(|| token.to_owned())
    };
    let parameter = || {
        // A page would repeat it in its links, and leave it in the browser's history.
        head.uri.path().strip_prefix(webhdfs::PREFIX)?;
        let Query(pairs) = Query::<Vec<(String, String)>>::try_from_uri(&head.uri).ok()?;
        let found = pairs
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case("delegation"));
        found
            .map(|(_, token)| token)
            .filter(|token| !token.is_empty())
    };
    let cookie = || sign_in::cookie(&head.headers, reached).map(str::to_owned);
    bearer().or_else(parameter).or_else(cookie)
}

/// Cuts an upload or a download short once its token has ended.
fn while_valid(body: Body, claims: Claims, validity: Validity) -> Body {
    // It is the end of an upload that replaces a file, so an empty chunk has that checked too.
    let end = stream::iter([Ok(Bytes::new())]);
    let checked = body.into_data_stream().chain(end).map(move |chunk| {
        validity.check(&claims)?;
        chunk.map_err(Error::other)
    });
    Body::from_stream(checked)
}

impl Site {
    /// What `token` says, if it is this cluster's and still holds.
    pub(crate) async fn verify(&self, token: &str) -> Result<Claims> {
        let claims = self.signer.read(token.as_bytes())?;
        self.trust.validity().confirm(&claims).await?;
        Ok(claims)
    }

    async fn identify(&self, connection: &Connection) -> Result<Caller> {
        let about = Identify {
            local: connection.local,
            peer: connection.peer,
        };
        let trusts_network = self.settings.flag_or(keys::TRUST_NETWORK, false)?;
        Caller::identify(about, trusts_network, self.trust.call(&about)).await
    }
}

/// Whoever owns a DNS name can point it at loopback, and so share our origin. An IP address or
/// `localhost` cannot be turned that way.
fn check_host(request: &Request, settings: &Settings) -> Result<Authority> {
    let host = header(request, "host").and_then(|host| host.parse::<Authority>().ok());
    let host = host.ok_or_else(|| denied("the request has no valid Host header"))?;
    let name = host.host();
    let own = settings.require(keys::HTTP_ADDRESS)?.split(':').take(1);
    let listed = settings
        .get(ALLOWED_HOSTS)
        .into_iter()
        .flat_map(|list| list.split(','));
    let mut known = own.chain(listed).chain(["localhost"]);
    if name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || known.any(|known| known.trim().eq_ignore_ascii_case(name))
    {
        return Ok(host);
    }
    Err(denied(format!(
        "{name} is not a name of this site: use localhost, or add it to {ALLOWED_HOSTS}"
    )))
}

/// Browsers say where a request comes from, in headers that a page cannot set. Other clients don't.
fn check_origin(request: &Request, host: &Authority) -> Result<()> {
    let is_ours = |origin: &str| {
        origin
            .split_once("://")
            .is_some_and(|(_, from)| host == from)
    };
    // Following a link to a page shows it to the user, and not to the linking page.
    let follows_link = request.method() == Method::GET
        && routes::is_page(request.uri().path())
        && header(request, "sec-fetch-dest") == Some("document");
    let is_same_site = matches!(
        header(request, "sec-fetch-site"),
        None | Some("same-origin" | "none")
    );
    if header(request, "origin").is_none_or(is_ours) && (is_same_site || follows_link) {
        return Ok(());
    }
    Err(denied("pages from another origin may not call this site"))
}

/// A value that is not text counts as an empty one, and never as an absent one.
fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    let value = request.headers().get(name)?;
    Some(value.to_str().unwrap_or_default())
}
