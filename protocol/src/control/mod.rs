//! Calls between daemons, and from job clients: MessagePack over HTTP.
//!
//! A [`Call`] is a `POST` to its path with the cluster's secret as a bearer token. The body of
//! every answer, whatever its status, is a `Result` of the call's reply.

mod body;
mod client;
mod server;

pub use body::{blocking, body_of, stream};
pub use client::{BlockingClient, Client};
pub use server::{CallRouter, listen, refusal, serve};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// The largest body of a call: room for the splits of a job with a million tasks.
pub const MAX_BODY_BYTES: usize = 256 << 20;

/// A request, which names its path and its reply.
pub trait Call: Serialize + DeserializeOwned + Send + 'static {
    /// The URL path, with the message's version first, as in `/v1/jobs/submit`.
    const PATH: &'static str;
    /// What a successful call returns.
    type Reply: Serialize + DeserializeOwned + Send + 'static;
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
