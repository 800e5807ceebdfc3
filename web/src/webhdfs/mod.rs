//! WebHDFS: Hadoop's REST interface to the file system.
//!
//! Hadoop sends callers on to a datanode for a file's bytes. Here reads are answered directly, and
//! writes, whose clients insist on a redirect, come back to the address that they already reached.

mod json;
mod namespace;
mod query;
mod transfer;

use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use client::hdfs::Hdfs;
use protocol::control::blocking;
use protocol::ipc::exception_class;
use protocol::trust::Caller;
use protocol::{Error, ErrorKind, Result};
use serde_json::json;

use crate::Site;
use crate::guard::Reached;
use query::Query;
pub(crate) use query::encode_path;
use transfer::Upload;

pub(crate) const PREFIX: &str = "/webhdfs/v1";

/// Marks the second request of a write, which carries the bytes. HttpFS uses the same name.
const DATA: &str = "data";

/// One request, and the file system as its user sees it.
struct Operation {
    hdfs: Arc<Hdfs>,
    user: String,
    path: String,
    query: Query,
    reached: Reached,
}

pub(crate) async fn answer(
    State(site): State<Arc<Site>>,
    Extension(caller): Extension<Caller>,
    Extension(reached): Extension<Reached>,
    request: Request<Body>,
) -> Result<Response, RemoteException> {
    let (head, body) = request.into_parts();
    let place = (!body.is_end_stream()).then(|| site.admit_upload());
    let place = place.transpose().map_err(RemoteException)?;
    let mut upload = Upload::new(body, head.headers.contains_key(header::EXPECT));
    let answered = blocking(move || {
        let outcome = Query::parse(&head.uri).and_then(|query| {
            let claimed = caller.act_as(query.text("user.name"))?;
            let user = query
                .text("doas")
                .map_or(Ok(claimed), |other| caller.act_as(Some(other)))?;
            let operation = Operation {
                hdfs: site.hdfs(&user)?,
                user,
                path: query::path(&head.uri)?,
                reached,
                query,
            };
            operation.run(&head.method, &mut upload)
        });
        upload.discard_rest();
        drop(place);
        outcome
    });
    answered.await.map_err(RemoteException)
}

impl Operation {
    fn run(&self, method: &Method, upload: &mut Upload) -> Result<Response> {
        let op = self.query.require("op")?.to_ascii_uppercase();
        let has_data = self.query.flag(DATA)? == Some(true);
        match (method.as_str(), op.as_str()) {
            ("GET", "OPEN" | "GETFILECHECKSUM") if self.wants_location()? => self.redirect(),
            ("GET", "OPEN") => self.open(),
            ("PUT", "CREATE") if has_data => self.create(upload),
            ("PUT", "CREATE") => self.check_creatable().and_then(|_| self.redirect()),
            ("POST", "APPEND") if has_data => self.append(upload),
            ("POST", "APPEND") => self.file_status().and_then(|_| self.redirect()),

            ("GET", "CHECKACCESS") => self.check_access(),
            ("GET", "GET_BLOCK_LOCATIONS") => self.located_blocks(),
            ("GET", "GETCONTENTSUMMARY") => self.content_summary("ContentSummary"),
            // As from a namenode with security off.
            ("GET", "GETDELEGATIONTOKEN") => json::reply(&json!({"Token": null})),
            ("GET", "GETFILEBLOCKLOCATIONS") => self.block_locations(),
            ("GET", "GETFILECHECKSUM") => self.checksum(),
            ("GET", "GETFILESTATUS" | "GETFILELINKSTATUS") => self.get_status(),
            ("GET", "GETHOMEDIRECTORY") => self.path_in_home(""),
            ("GET", "GETQUOTAUSAGE") => self.content_summary("QuotaUsage"),
            ("GET", "GETSERVERDEFAULTS") => self.server_defaults(),
            ("GET", "GETSTATUS") => self.space(),
            ("GET", "GETTRASHROOT") => self.path_in_home("/.Trash"),
            ("GET", "LISTSTATUS") => self.list(),
            ("GET", "LISTSTATUS_BATCH") => self.list_batch(),
            ("PUT", "MKDIRS") => self.mkdirs(),
            ("PUT", "RENAME") => self.rename(),
            ("PUT", "SETOWNER") => self.set_owner(),
            ("PUT", "SETPERMISSION") => self.set_permission(),
            ("PUT", "SETREPLICATION") => self.set_replication(),
            ("PUT", "SETTIMES") => self.set_times(),
            ("POST", "CONCAT") => self.concat(),
            ("POST", "TRUNCATE") => self.truncate(),
            ("DELETE", "DELETE") => self.delete(),
            _ => Err(unknown(method, &op)),
        }
    }

    /// Whether the caller asks for the second step's URL as JSON, in place of being sent there.
    fn wants_location(&self) -> Result<bool> {
        Ok(self.query.flag("noredirect")? == Some(true))
    }

    fn redirect(&self) -> Result<Response> {
        // Encoded afresh, because Java's client sends names beyond ASCII as they are.
        let (Reached(site), path) = (&self.reached, query::encode_path(&self.path));
        let url = format!("{site}{PREFIX}{path}?{}", self.query.for_data_step());
        if self.wants_location()? {
            return json::reply(&json!({"Location": url}));
        }
        Ok(Redirect::temporary(&url).into_response())
    }
}

fn unknown(method: &Method, op: &str) -> Error {
    const FEATURES: [&str; 9] = [
        "ACL",
        "ECCODECS",
        "ECPOLIC",
        "LINK",
        "QUOTA",
        "SNAPSHOT",
        "STORAGEPOLICY",
        "TOKEN",
        "XATTR",
    ];
    if FEATURES.iter().any(|feature| op.contains(feature)) {
        return Error::new(ErrorKind::Unsupported, format!("{op} is not supported"));
    }
    query::invalid("op", format_args!("there is no {method} operation {op}"))
}

/// An error as WebHDFS's clients expect it.
pub(crate) struct RemoteException(pub Error);

impl IntoResponse for RemoteException {
    fn into_response(self) -> Response {
        let kind = self.0.kind();
        let (status, class) = match kind {
            ErrorKind::NotFound => (StatusCode::NOT_FOUND, exception_class(kind)),
            // Clients look for this class by its short name, and not for Hadoop's subclass of it.
            ErrorKind::InvalidArgument => (
                StatusCode::BAD_REQUEST,
                "java.lang.IllegalArgumentException",
            ),
            ErrorKind::Unsupported => (StatusCode::BAD_REQUEST, exception_class(kind)),
            _ => (StatusCode::FORBIDDEN, exception_class(kind)),
        };
        let exception = json!({"RemoteException": {
            "exception": class.rsplit('.').next(),
            "javaClassName": class,
            "message": self.0.message(),
        }});
        (status, json::CONTENT_TYPE, exception.to_string()).into_response()
    }
}
