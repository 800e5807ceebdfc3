//! The calling side, for async daemons and for plain threads.

use std::time::Duration;
use std::{error, io, iter};

use reqwest::header::HeaderName;
use reqwest::redirect::Policy;

use super::{Call, VERSION, VERSION_HEADER, decode, encode};
use crate::trust::Credential;
use crate::{Error, ErrorKind, Result, Settings, http, tls};

/// Longer than any long poll, so that it ends only calls to a daemon that hangs.
const TIMEOUT: Duration = Duration::from_secs(60);
/// A host whose kernel acknowledges nothing for this long is lost or cut off. Even a daemon that is
/// paused has its probes answered.
const SILENCE: Duration = Duration::from_secs(8);
const PROBE_PERIOD: Duration = Duration::from_secs(2);

/// Calls other daemons from async code. Clones share their connections.
#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    credential: Credential,
}

impl Client {
    /// A client that shows `credential`, and on other hosts trusts the authority that `settings` pin.
    pub fn new(credential: impl Into<Credential>, settings: &Settings) -> Result<Self> {
        let http = builder(settings)?.timeout(TIMEOUT).build();
        let http = http.map_err(Error::other)?;
        let credential = credential.into();
        Ok(Self { http, credential })
    }

    /// Sends `call` to the daemon at `address` (`host:port`).
    pub async fn call<C: Call>(&self, address: &str, call: &C) -> Result<C::Reply> {
        let request = self.http.post(url(address, C::PATH)).body(encode(call)?);
        let request = request.bearer_auth(self.credential.show_to(address)?);
        let body = async { request.send().await?.bytes().await }.await;
        decode(&body.map_err(|error| unreachable(address, &error))?)?
    }
}

/// Calls daemons from a plain thread. Clones share their connections.
#[derive(Clone, Debug)]
pub struct BlockingClient {
    http: reqwest::blocking::Client,
    credential: Credential,
}

impl BlockingClient {
    /// A client that shows `credential`, and on other hosts trusts the authority that `settings` pin.
    pub fn new(credential: impl Into<Credential>, settings: &Settings) -> Result<Self> {
        let http = reqwest::blocking::ClientBuilder::from(builder(settings)?);
        let http = http.timeout(TIMEOUT).build().map_err(Error::other)?;
        let credential = credential.into();
        Ok(Self { http, credential })
    }

    /// Sends `call` to the daemon at `address` (`host:port`).
    pub fn call<C: Call>(&self, address: &str, call: &C) -> Result<C::Reply> {
        let request = self.http.post(url(address, C::PATH)).body(encode(call)?);
        let response = request
            .bearer_auth(self.credential.show_to(address)?)
            .send();
        let body = response.and_then(reqwest::blocking::Response::bytes);
        decode(&body.map_err(|error| unreachable(address, &error))?)?
    }

    /// Uploads a file as a plain body, however long that takes.
    pub fn put(&self, address: &str, path: &str, file: std::fs::File) -> Result<()> {
        let request = self.http.put(url(address, path)).body(file);
        let request = request.timeout(Duration::from_secs(24 * 60 * 60));
        let response = request
            .bearer_auth(self.credential.show_to(address)?)
            .send();
        let body = response.and_then(reqwest::blocking::Response::bytes);
        decode(&body.map_err(|error| unreachable(address, &error))?)?
    }

    /// Opens a plain body, such as a map's output. A failed `GET` answers with [`super::refusal`].
    pub fn get(&self, address: &str, path: &str) -> Result<impl io::Read + use<>> {
        let failed = |error| unreachable(address, &error);
        let request = self.http.get(url(address, path));
        let response = request
            .bearer_auth(self.credential.show_to(address)?)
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

fn builder(settings: &Settings) -> Result<reqwest::ClientBuilder> {
    let version = (HeaderName::from_static(VERSION_HEADER), VERSION.into());
    // Neither a proxy named in the environment nor a redirect's target may ever see the secret.
    let builder = reqwest::Client::builder()
        .no_proxy()
        .redirect(Policy::none())
        .default_headers([version].into_iter().collect())
        .connect_timeout(SILENCE)
        .tcp_keepalive(PROBE_PERIOD)
        .tcp_keepalive_interval(PROBE_PERIOD)
        .tcp_user_timeout(SILENCE);
    Ok(builder.tls_backend_preconfigured(tls::client_config(settings)?))
}

fn url(address: &str, path: &str) -> String {
    http::base_url(address) + path
}

fn unreachable(address: &str, error: &reqwest::Error) -> Error {
    // An I/O error does not count what it wraps among its sources.
    let causes = iter::successors(
        Some(error as &(dyn error::Error + 'static)),
        |&cause| match cause.downcast_ref().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped),
            None => cause.source(),
        },
    );
    let mut message = String::new();
    for cause in causes {
        if let Some(refused) = cause.downcast_ref() {
            message = format!("cannot trust {address}: {}", tls::explain(refused));
            break;
        }
        // TLS has a paragraph to say about a daemon that was stopped.
        if cause.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::UnexpectedEof) {
            message = format!("no answer from {address}: it closed the connection");
            break;
        }
        message = format!("no answer from {address}: {cause}");
    }
    Error::new(ErrorKind::Unreachable, message)
}
