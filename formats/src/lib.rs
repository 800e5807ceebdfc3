//! Hadoop's file formats and compression codecs, on `std::io` alone.
//!
//! What is written here Hadoop reads, and the reverse. A reader never panics, never allocates for
//! bytes that a file only claims to have, and never takes damaged data for a short file: that is an
//! error of the kind [`io::ErrorKind::InvalidData`]. However a file is split, each record is read
//! once.

mod codec;
pub mod lines;
pub mod sequence;
pub mod writable;

use std::io::{self, Read};

pub use codec::{Bzip2Split, Codec, Encoder};

fn corrupt(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

fn read_array<const N: usize>(source: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    source.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Replaces `bytes` with the next `length` of `source`, growing only as they arrive.
fn read_exactly(source: &mut impl Read, length: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    if length <= bytes.capacity() {
        bytes.resize(length, 0);
        return source.read_exact(bytes);
    }
    bytes.clear();
    if source.take(length as u64).read_to_end(bytes)? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}
