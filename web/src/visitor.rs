//! Who has sent a request, as far as pages need to know.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use protocol::trust::Caller;
use protocol::{Error, ErrorKind, Result};

use crate::page::Refusal;

/// The caller whom the guard has let in.
pub(crate) struct Visitor {
    /// The user as whom files are read and changed.
    pub name: String,
    /// Jobs are asked for with the cluster's secret, so the jobtracker cannot check this.
    pub may_use_jobs: bool,
    /// Whether the visitor came in with a token, and so can sign out.
    pub has_token: bool,
}

impl<S: Sync> FromRequestParts<S> for Visitor {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let unknown = || Error::new(ErrorKind::AccessDenied, "The caller is not known.");
        let caller = request.extensions.get::<Caller>();
        let caller = caller.ok_or_else(unknown).map_err(Refusal)?;
        Ok(Self {
            name: caller.name().to_owned(),
            may_use_jobs: caller.may_use_jobs(),
            has_token: caller.token().is_some(),
        })
    }
}
