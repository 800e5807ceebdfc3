//! Every address of the site.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::header;
use axum::response::Response;
use axum::routing::{MethodRouter, any, delete, get, post};
use protocol::{Error, ErrorKind};

use crate::page::{Visit, show};
use crate::sign_in::{self, SIGN_IN, SIGN_OUT};
use crate::{Site, cluster, files, jobs, webhdfs};

/// Under this, each page's data is JSON.
pub(crate) const API: &str = "/api/v1";

pub(crate) fn router() -> Router<Arc<Site>> {
    let css = include_str!("../static/site.css");
    let script = include_str!("../static/site.js");
    let icon = include_str!("../static/icon.svg");
    let mut router = Router::new()
        .route("/", get(show::<cluster::Overview>))
        .route(&api("/overview"), get(show::<cluster::Overview>))
        .route(&api("/files/{*path}"), delete(files::delete))
        .route(&api("/jobs/{job}/kill"), post(jobs::kill))
        .route("/metrics", get(cluster::metrics))
        .route("/healthz", get(cluster::readiness))
        .route("/static/site.css", asset("text/css", css))
        .route("/static/site.js", asset("text/javascript", script))
        .route("/static/icon.svg", asset("image/svg+xml", icon))
        .route(
            SIGN_IN,
            get(sign_in::page)
                .post(sign_in::sign_in)
                .layer(DefaultBodyLimit::max(sign_in::MAX_FORM_BYTES)),
        )
        .route(SIGN_OUT, post(sign_in::sign_out))
        .fallback(unknown);
    for (path, page) in [
        ("/nodes", get(show::<cluster::Nodes>)),
        ("/nodes/", get(show::<cluster::Nodes>)),
        ("/files", get(show::<files::Files>)),
        ("/files/", get(show::<files::Files>)),
        ("/files/{*path}", get(show::<files::Files>)),
        ("/jobs", get(show::<jobs::JobList>)),
        ("/jobs/", get(show::<jobs::JobList>)),
        ("/jobs/{job}", get(show::<jobs::Job>)),
        ("/jobs/{job}/attempts", get(show::<jobs::AttemptList>)),
        ("/jobs/{job}/attempts/{id}", get(show::<jobs::AttemptPage>)),
    ] {
        router = router.route(path, page.clone()).route(&api(path), page);
    }
    for path in ["", "/", "/{*path}"] {
        router = router.route(&format!("{}{path}", webhdfs::PREFIX), any(webhdfs::answer));
    }
    router
}

/// Whether a `GET` of `path` only shows the user something, so that other sites may link to it.
pub(crate) fn is_page(path: &str) -> bool {
    !path.starts_with(API) && !path.starts_with(webhdfs::PREFIX)
}

/// Whether `path` is open to strangers. Such a route shows nothing of the cluster.
pub(crate) fn is_public(path: &str) -> bool {
    path.starts_with("/static/") || [SIGN_IN, SIGN_OUT, "/healthz"].contains(&path)
}

fn api(path: &str) -> String {
    format!("{API}{path}")
}

fn asset(media_type: &'static str, text: &'static str) -> MethodRouter<Arc<Site>> {
    get(([(header::CONTENT_TYPE, media_type)], text))
}

async fn unknown(visit: Visit) -> Response {
    let message = format!("There is no page at {}.", visit.uri.path());
    visit.refuse(Error::new(ErrorKind::NotFound, message))
}
