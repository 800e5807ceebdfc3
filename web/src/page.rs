//! What all pages share.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use protocol::{Error, ErrorKind};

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
            ErrorKind::Unreachable | ErrorKind::Retriable | ErrorKind::SafeMode => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        }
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
