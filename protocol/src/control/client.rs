//! The calling side, for async daemons and for plain threads.

use std::time::Duration;

use super::{Call, decode, encode};
use crate::trust::Secret;
use crate::{Error, ErrorKind, Result};

/// Longer than any long poll, so that it ends only calls to a daemon that hangs.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Calls other daemons from async code. Clones share their connections.
#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    secret: Secret,
}

impl Client {
    /// A client that shows `secret`.
    pub fn new(secret: Secret) -> Result<Self> {
        // A proxy named in the environment must never see the secret.
        let http = reqwest::Client::builder().no_proxy().timeout(TIMEOUT);
        let http = http.tls_backend_preconfigured(crate::tls::client_config()?);
        let http = http.build().map_err(Error::other)?;
        Ok(Self { http, secret })
    }

    /// Sends `call` to the daemon at `address` (`host:port`).
    pub async fn call<C: Call>(&self, address: &str, call: &C) -> Result<C::Reply> {
        let request = self.http.post(url(address, C::PATH)).body(encode(call)?);
        let request = request.bearer_auth(self.secret.show_to(address)?);
        let body = async { request.send().await?.bytes().await }.await;
        decode(&body.map_err(|error| unreachable(address, &error))?)?
    }
}

/// Calls daemons from a plain thread. Clones share their connections.
#[derive(Clone, Debug)]
pub struct BlockingClient {
    http: reqwest::blocking::Client,
    secret: Secret,
}

impl BlockingClient {
    /// A client that shows `secret`.
    pub fn new(secret: Secret) -> Result<Self> {
        let http = reqwest::blocking::Client::builder()
            .no_proxy()
            .timeout(TIMEOUT);
        let http = http.tls_backend_preconfigured(crate::tls::client_config()?);
        let http = http.build().map_err(Error::other)?;
        Ok(Self { http, secret })
    }

    /// Sends `call` to the daemon at `address` (`host:port`).
    pub fn call<C: Call>(&self, address: &str, call: &C) -> Result<C::Reply> {
        let request = self.http.post(url(address, C::PATH)).body(encode(call)?);
        let response = request.bearer_auth(self.secret.show_to(address)?).send();
        let body = response.and_then(reqwest::blocking::Response::bytes);
        decode(&body.map_err(|error| unreachable(address, &error))?)?
    }

    /// Uploads a file as a plain body, however long that takes.
    pub fn put(&self, address: &str, path: &str, file: std::fs::File) -> Result<()> {
        let request = self.http.put(url(address, path)).body(file);
        let request = request.timeout(Duration::from_secs(24 * 60 * 60));
        let response = request.bearer_auth(self.secret.show_to(address)?).send();
        let body = response.and_then(reqwest::blocking::Response::bytes);
        decode(&body.map_err(|error| unreachable(address, &error))?)?
    }

    /// Opens a plain body, such as a map's output. A failed `GET` answers with [`super::refusal`].
    pub fn get(&self, address: &str, path: &str) -> Result<impl std::io::Read + use<>> {
        let failed = |error| unreachable(address, &error);
        let request = self.http.get(url(address, path));
        let response = request
            .bearer_auth(self.secret.show_to(address)?)
            .send()
            .map_err(failed)?;
        if !response.status().is_success() {
            decode::<Result<()>>(&response.bytes().map_err(failed)?)??;
            return Err(Error::corrupt(format!(
                "{address} refused {path} with no cause"
            )));
        }
        Ok(response)
    }
}

fn url(address: &str, path: &str) -> String {
    format!("http://{address}{path}")
}

fn unreachable(address: &str, error: &reqwest::Error) -> Error {
    let mut cause: &dyn std::error::Error = error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    Error::new(
        ErrorKind::Unreachable,
        format!("no answer from {address}: {cause}"),
    )
}
