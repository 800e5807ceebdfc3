//! Lets in local users, and keeps out the web pages in their browsers.
//!
//! A browser's socket belongs to its user, so without these checks any site that the user visits
//! would have the user's rights here.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use protocol::http::Connection;
use protocol::settings::keys;
use protocol::{Error, ErrorKind, Result, Settings};

use crate::webhdfs::RemoteException;
use crate::{Site, routes};

/// Host names, besides `localhost`, under which callers may reach this site.
const ALLOWED_HOSTS: &str = "howdah.web.allowed.hosts";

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
    let mut response = match (reached, connection.owner().await) {
        (Ok(reached), Ok(caller)) => {
            connection.guest.welcome();
            request.extensions_mut().insert(reached);
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        (Err(refusal), _) | (_, Err(refusal)) => RemoteException(refusal).into_response(),
    };
    for (name, value) in RESPONSE_HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Whoever owns a DNS name can point it at loopback, and so share our origin. An IP address or
/// `localhost` cannot be turned that way.
fn check_host(request: &Request, settings: &Settings) -> Result<Authority> {
    let host = header(request, "host").and_then(|host| host.parse::<Authority>().ok());
    let host = host.ok_or_else(|| refusal("the request has no valid Host header".to_owned()))?;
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
    Err(refusal(format!(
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
    Err(refusal(
        "pages from another origin may not call this site".to_owned(),
    ))
}

/// A value that is not text counts as an empty one, and never as an absent one.
fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    let value = request.headers().get(name)?;
    Some(value.to_str().unwrap_or_default())
}

fn refusal(reason: String) -> Error {
    Error::new(ErrorKind::AccessDenied, reason)
}
