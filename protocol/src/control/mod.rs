//! Calls between daemons, and from job clients: MessagePack over HTTP.
//!
//! A [`Call`] is a `POST` to its path with the cluster's secret, or a token, as its bearer. The body of
//! every answer, whatever its status, is a `Result` of the call's reply.

mod body;
mod client;
mod server;

pub use body::{blocking, body_of, stream};
pub use client::{BlockingClient, Client};
pub use server::{CallRouter, Gate, refusal, reply, serve};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::settings::keys;
use crate::{Error, ErrorKind, Result, Settings};

/// The version of all that hosts say to one another. Only hosts with the same one work together.
pub const VERSION: u32 = 1;
/// The header in which a caller gives its [`VERSION`].
pub const VERSION_HEADER: &str = "howdah-protocol";

/// The largest body of a call: room for the splits of a job with a million tasks.
pub const MAX_BODY_BYTES: usize = 256 << 20;

/// A request, which names its path and its reply.
pub trait Call: Serialize + DeserializeOwned + Send + 'static {
    /// The URL path, with the message's version first, as in `/v1/jobs/submit`.
    const PATH: &'static str;
    /// What a successful call returns.
    type Reply: Serialize + DeserializeOwned + Send + 'static;
}

/// Asks any daemon for its time, in milliseconds since the epoch. An answer also shows that the
/// caller belongs to its cluster, and speaks its version.
#[derive(Debug, Serialize, Deserialize)]
pub struct Greet;

impl Call for Greet {
    const PATH: &'static str = "/v1/greet";
    type Reply = u64;
}

/// Refuses a host whose [`VERSION`] is not the cluster's.
pub fn require_version(cluster: u32, host: u32) -> Result<()> {
    if cluster == host {
        return Ok(());
    }
    let message = format!(
        "the cluster speaks protocol version {cluster}, and this host version {host}: \
         run the same release of Howdah on every host"
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

/// Those of `settings` with which another host finds the cluster and verifies it. None is secret.
pub fn directions(settings: &Settings) -> Settings {
    let mut directions = Settings::default();
    for key in [
        keys::DEFAULT_FS,
        keys::NAMENODE_CONTROL_ADDRESS,
        keys::JOBTRACKER_ADDRESS,
        keys::HTTP_ADDRESS,
        keys::TLS_PINNED,
    ] {
        if let Some(value) = settings.get(key) {
            directions.set(key, value);
        }
    }
    directions
}

/// Encodes a control message.
pub fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec(message).map_err(Error::other)
}

/// Decodes a control message.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes)
        .map_err(|error| Error::corrupt(format!("unreadable control message: {error}")))
}
