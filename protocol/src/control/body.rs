//! Blocking work inside handlers, and plain bodies read from disk.

use std::io::Read;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};

use super::refusal;
use crate::{Error, Result};

/// Large enough to hide the hand-over between threads, and small enough to stay in cache.
const CHUNK_BYTES: usize = 512 << 10;

/// Runs `work` on a thread that may block.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(Error::other)?
}

/// Answers a `GET` with all the bytes of the reader that `open` returns, or with its refusal.
pub async fn stream<R: Read + Send + 'static>(
    open: impl FnOnce() -> Result<R> + Send + 'static,
) -> Response {
    let body = blocking(|| body_of(open()?)).await;
    body.map_or_else(refusal, IntoResponse::into_response)
}

/// All the bytes of `reader`, a chunk at a time. This blocks to read the first, while a failure can
/// still be answered as one. A later failure cuts the body short.
pub fn body_of(reader: impl Read + Send + 'static) -> Result<Body> {
    Ok(match read_chunk(reader)? {
        (whole, None) => whole.into(),
        (first, reader) => {
            let rest = stream::try_unfold(reader, async |reader| match reader {
                Some(reader) => blocking(|| read_chunk(reader)).await.map(Some),
                None => Ok(None),
            });
            Body::from_stream(stream::iter([Ok(first)]).chain(rest))
        }
    })
}

/// The next chunk, and the reader unless it has ended.
fn read_chunk<R: Read>(mut reader: R) -> Result<(Vec<u8>, Option<R>)> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    let mut limited = (&mut reader).take(CHUNK_BYTES as u64);
    let is_full = limited.read_to_end(&mut chunk)? == CHUNK_BYTES;
    Ok((chunk, is_full.then_some(reader)))
}
