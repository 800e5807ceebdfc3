//! The sign-in page, which puts a token in a cookie.
//!
//! The cookie is the token itself, so the site keeps no sessions, and revoking the token signs its
//! holder out. Scripts cannot read it, and the guard refuses the requests of other sites' pages.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use protocol::{Error, now_ms};
use serde::Deserialize;

use crate::Site;
use crate::guard::Reached;

pub(crate) const SIGN_IN: &str = "/sign-in";
pub(crate) const SIGN_OUT: &str = "/sign-out";
/// Room for a token and a long path.
pub(crate) const MAX_FORM_BYTES: usize = 64 << 10;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct Page<'a> {
    /// Why the last try failed.
    cause: Option<&'a Error>,
    next: &'a str,
}

#[derive(Deserialize)]
pub(crate) struct Submission {
    token: String,
    /// The page to go on to.
    #[serde(default)]
    next: String,
}

pub(crate) async fn page() -> Html<String> {
    let (cause, next) = (None, "/");
    Html(Page { cause, next }.to_string())
}

pub(crate) async fn sign_in(
    State(site): State<Arc<Site>>,
    Extension(reached): Extension<Reached>,
    Form(Submission { token, next }): Form<Submission>,
) -> Response {
    // A token that was copied from a terminal may have been broken into lines.
    let token: String = token.split_whitespace().collect();
    let next = Some(&*next).filter(|it| is_own_path(it)).unwrap_or("/");
    match site.verify(&token).await {
        Ok(claims) => {
            let seconds = claims.expires_ms.saturating_sub(now_ms()).div_ceil(1000);
            (set_cookie(&reached, &token, seconds), Redirect::to(next)).into_response()
        }
        Err(cause) => demand(&cause, next),
    }
}

pub(crate) async fn sign_out(Extension(reached): Extension<Reached>) -> Response {
    (no_cookie(&reached), Redirect::to("/")).into_response()
}

/// The form, in place of the page at `next`, which was refused for `cause`.
pub(crate) fn demand(cause: &Error, next: &str) -> Response {
    let cause = Some(cause);
    let page = Html(Page { cause, next }.to_string());
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    (StatusCode::UNAUTHORIZED, challenge, page).into_response()
}

/// The token in a request's cookie.
pub(crate) fn cookie<'a>(headers: &'a HeaderMap, reached: &Reached) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).iter();
    let pairs = lines.flat_map(|line| line.to_str().unwrap_or_default().split(';'));
    let name = cookie_name(reached);
    let mut values = pairs.filter_map(|pair| pair.trim().strip_prefix(&name)?.strip_prefix('='));
    values.find(|value| !value.is_empty())
}

/// The header that removes the cookie.
pub(crate) fn no_cookie(reached: &Reached) -> [(header::HeaderName, String); 1] {
    set_cookie(reached, "", 0)
}

fn set_cookie(reached: &Reached, value: &str, seconds: u64) -> [(header::HeaderName, String); 1] {
    let name = cookie_name(reached);
    let secure = if is_secure(reached) { "; Secure" } else { "" };
    let cookie =
        format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}");
    [(header::SET_COOKIE, cookie)]
}

/// Browsers share cookies among a host's ports, so two clusters there need two names. The prefix
/// keeps a neighbouring domain, or a page that came in plain, from planting one.
fn cookie_name(reached: &Reached) -> String {
    let prefix = if is_secure(reached) { "__Host-" } else { "" };
    let port = reached
        .0
        .rsplit(':')
        .next()
        .and_then(|it| it.parse::<u16>().ok());
    format!("{prefix}howdah-{}", port.unwrap_or_default())
}

fn is_secure(Reached(site): &Reached) -> bool {
    site.starts_with("https:")
}

/// Browsers take `//host` and `/\host` for another site, and drop tabs and line ends first.
fn is_own_path(path: &str) -> bool {
    let rest = path
        .strip_prefix('/')
        .filter(|rest| !rest.starts_with(['/', '\\']));
    rest.is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_graphic()))
}
