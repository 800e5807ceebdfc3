//! Hadoop IPC, version 9: the calls of clients to namenodes and datanodes.
//!
//! A connection opens with a seven-byte preamble. Then each frame is a big-endian `u32` length and
//! a run of length-delimited protobuf messages: an RPC header, for a request a method header, and
//! the body. Before the first call, a client may prove that it holds a token ([`Proof`]).
//! [`ServerSession`] does no I/O, so that threads and async tasks can both drive it.

mod client;
mod digest;
mod exceptions;
mod headers;
mod server;

pub use client::{Client, sign_in};
pub use exceptions::{exception_class, remote_error};
pub use server::{Call, Proof, Received, ReplyTo, ServerSession};

use std::io::Read;

use prost::Message;

use crate::{Error, Result};

/// The length of the preamble: `hrpc`, the version, a service class and the kind of authentication.
pub const PREAMBLE_BYTES: usize = 7;
/// The first bytes of every connection.
pub const MAGIC: &[u8; 4] = b"hrpc";
/// The largest request: room to concatenate ten thousand files with long paths.
pub const MAX_REQUEST_BYTES: usize = 2 << 20;
/// The largest frame from a caller who is not known yet.
pub const MAX_INTRODUCTION_BYTES: usize = 16 << 10;

const VERSION: u8 = 9;

/// A request, which names its method and its response.
pub trait Rpc: Message + Default {
    /// The method's name on the wire.
    const METHOD: &'static str;
    /// What a successful call returns.
    type Response: Message + Default;
}

/// The length that a frame's first four bytes give, unless it is above `limit`.
pub fn frame_length(prefix: [u8; 4], limit: usize) -> Result<usize> {
    match u32::from_be_bytes(prefix) as usize {
        length if length <= limit => Ok(length),
        length => Err(Error::corrupt(format!(
            "an IPC frame of {length} bytes is above the limit of {limit}"
        ))),
    }
}

/// Reads one frame, less its length. Memory grows only as bytes arrive.
pub fn read_frame(input: &mut impl Read, limit: usize) -> Result<Vec<u8>> {
    let mut prefix = [0; 4];
    input.read_exact(&mut prefix)?;
    let length = frame_length(prefix, limit)?;
    let mut frame = Vec::with_capacity(length.min(64 << 10));
    if input.take(length as u64).read_to_end(&mut frame)? < length {
        return Err(Error::other("the connection closed inside a frame"));
    }
    Ok(frame)
}

/// Builds a frame from the messages that `fill` puts in it.
fn frame(fill: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut frame = Vec::with_capacity(256);
    frame.extend([0; 4]);
    fill(&mut frame);
    let length = (frame.len() - 4) as u32;
    frame[..4].copy_from_slice(&length.to_be_bytes());
    frame
}

/// Appends `message` behind its length.
pub(crate) fn put(output: &mut Vec<u8>, message: &impl Message) {
    let written = message.encode_length_delimited(output);
    written.expect("a vector grows to fit");
}

/// Takes one length-delimited message off the front of `input`.
fn take<M: Message + Default>(input: &mut &[u8]) -> Result<M> {
    M::decode_length_delimited(input).map_err(Error::corrupt)
}
