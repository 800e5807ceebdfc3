//! Every address of the site.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{Uri, header};
use axum::routing::{MethodRouter, any, get, post};
use protocol::{Error, ErrorKind};

use crate::page::Refusal;
use crate::sign_in::{self, SIGN_IN, SIGN_OUT};
use crate::{Site, overview, webhdfs};

/// Under this, each page's data is JSON.
pub(crate) const API: &str = "/api/v1";

pub(crate) fn router() -> Router<Arc<Site>> {
    let css = include_str!("../static/site.css");
    Router::new()
        .route("/", get(overview::page))
        .route("/static/site.css", asset("text/css", css))
        .route(webhdfs::PREFIX, any(webhdfs::answer))
        .route(&format!("{}/", webhdfs::PREFIX), any(webhdfs::answer))
        .route(
            &format!("{}/{{*path}}", webhdfs::PREFIX),
            any(webhdfs::answer),
        )
        .route(
            SIGN_IN,
            get(sign_in::page)
                .post(sign_in::sign_in)
                .layer(DefaultBodyLimit::max(sign_in::MAX_FORM_BYTES)),
        )
        .route(SIGN_OUT, post(sign_in::sign_out))
        .fallback(unknown)
}

/// Whether a `GET` of `path` only shows the user something, so that other sites may link to it.
pub(crate) fn is_page(path: &str) -> bool {
    !path.starts_with(API) && !path.starts_with(webhdfs::PREFIX)
}

/// Whether `path` is open to strangers. Such a route shows nothing of the cluster.
pub(crate) fn is_public(path: &str) -> bool {
    path.starts_with("/static/") || [SIGN_IN, SIGN_OUT, "/healthz"].contains(&path)
}

fn asset(media_type: &'static str, text: &'static str) -> MethodRouter<Arc<Site>> {
    get(([(header::CONTENT_TYPE, media_type)], text))
}

async fn unknown(uri: Uri) -> Refusal {
    let message = format!("There is no page at {}.", uri.path());
    Refusal(Error::new(ErrorKind::NotFound, message))
}
