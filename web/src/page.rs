//! What all pages share: one value, loaded for one visit, is both the HTML and the JSON.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use askama::Template;
use axum::Json;
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use protocol::{Error, ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::routes::API;
use crate::visitor::Visitor;
use crate::{Site, files};

/// Something to show. Its template escapes all that it is given.
pub(crate) trait Page: Template + Serialize + Sized {
    fn load(visit: &Visit) -> impl Future<Output = Result<Self>> + Send;
}

/// Answers with a page, or under [`API`] with its data.
pub(crate) async fn show<P: Page>(visit: Visit) -> Response {
    match P::load(&visit).await {
        Ok(page) if !visit.wants_json() => visit.html(&page),
        loaded => visit.json(loaded),
    }
}

/// One request for a page.
pub(crate) struct Visit {
    pub site: Arc<Site>,
    pub visitor: Visitor,
    pub uri: Uri,
    /// The nearest folder to a path that does not exist.
    pub nearest: Arc<OnceLock<String>>,
    captures: HashMap<String, String>,
}

impl FromRequestParts<Arc<Site>> for Visit {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, site: &Arc<Site>) -> Result<Self, Response> {
        let visitor = Visitor::from_request_parts(request, site).await;
        let mut visit = Self {
            site: Arc::clone(site),
            visitor: visitor.map_err(Refusal::into_response)?,
            uri: request.uri.clone(),
            nearest: Arc::default(),
            captures: HashMap::new(),
        };
        match Option::<Path<_>>::from_request_parts(request, site).await {
            Ok(captures) => visit.captures = captures.map(|Path(it)| it).unwrap_or_default(),
            Err(rejection) => return Err(visit.refuse(Error::invalid(rejection))),
        }
        Ok(visit)
    }
}

impl Visit {
    /// The decoded part of the path that the route calls `name`.
    pub fn capture(&self, name: &str) -> &str {
        self.captures.get(name).map_or("", String::as_str)
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        let Query(query) = Query::try_from_uri(&self.uri).map_err(Error::invalid)?;
        Ok(query)
    }

    /// Answers with data, or with the reason why there is none.
    pub fn json(&self, outcome: Result<impl Serialize>) -> Response {
        outcome.map_or_else(|error| self.refuse(error), |it| Json(it).into_response())
    }

    pub fn refuse(&self, error: Error) -> Response {
        let refusal = Refusal(error);
        if !self.wants_json() {
            return (refusal.status(), self.html(&refusal)).into_response();
        }
        let error = json!({"kind": refusal.0.kind(), "message": refusal.0.message()});
        (refusal.status(), Json(json!({"error": error}))).into_response()
    }

    fn wants_json(&self) -> bool {
        self.uri.path().starts_with(API)
    }

    fn html(&self, page: &impl Template) -> Response {
        let frame = Frame {
            user: self.visitor.name.clone(),
            has_token: self.visitor.has_token,
            nearest: self.nearest.get().map(|it| (it.clone(), files::link(it))),
            path: self.uri.path().to_owned(),
        };
        match page.render_with_values(&("frame", &frame as &dyn Any)) {
            Ok(page) => Html(page).into_response(),
            Err(error) => Refusal(Error::other(error)).into_response(),
        }
    }
}

/// What the layout shows around a page.
pub(crate) struct Frame {
    pub user: String,
    pub has_token: bool,
    /// The name and link of the nearest folder, for a path that does not exist.
    pub nearest: Option<(String, String)>,
    path: String,
}

impl Frame {
    /// The address and name of each part of the site, and whether the page is in it.
    pub fn sections(&self) -> [(&'static str, &'static str, bool); 4] {
        let current = self.path.split('/').nth(1);
        let sections = [
            ("/", "Overview"),
            ("/nodes", "Nodes"),
            ("/files", "Files"),
            ("/jobs", "Jobs"),
        ];
        sections.map(|(link, name)| (link, name, link.strip_prefix('/') == current))
    }
}

/// An error, as a page.
#[derive(Template)]
#[template(path = "refusal.html")]
pub(crate) struct Refusal(pub Error);

impl Refusal {
    fn status(&self) -> StatusCode {
        match self.0.kind() {
            ErrorKind::NotFound | ErrorKind::ParentNotDirectory => StatusCode::NOT_FOUND,
            ErrorKind::AccessDenied => StatusCode::FORBIDDEN,
            ErrorKind::InvalidArgument => StatusCode::BAD_REQUEST,
            ErrorKind::NotEmpty => StatusCode::CONFLICT,
            ErrorKind::Unreachable | ErrorKind::Retriable | ErrorKind::SafeMode => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    fn is_passing(&self) -> bool {
        self.status() == StatusCode::SERVICE_UNAVAILABLE
    }

    fn headline(&self) -> &'static str {
        match self.status() {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::BAD_REQUEST => "That address has a mistake",
            StatusCode::SERVICE_UNAVAILABLE => "Not available for now",
            _ => "Something went wrong",
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status(), Html(self.to_string())).into_response()
    }
}
