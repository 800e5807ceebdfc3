//! Moving one file's bytes.

use std::io::{self, Write};
use std::sync::mpsc;
use std::thread;

use protocol::Result;

use super::LARGE_FILE_BYTES;
use crate::fs::FileReader;

const CHUNK_BYTES: usize = 512 << 10;
const CHUNKS_IN_FLIGHT: usize = 4;

/// Copies the rest of `from` to `to`, and shows each piece to `observe`.
pub(crate) fn pump(
    from: &mut dyn FileReader,
    to: &mut dyn Write,
    mut observe: impl FnMut(&[u8]),
) -> Result<()> {
    let mut deliver = |piece: &[u8]| {
        observe(piece);
        to.write_all(piece)
    };
    if from.length() >= LARGE_FILE_BYTES {
        return Ok(overlapped(from, deliver)?);
    }
    loop {
        let piece = from.fill_buf()?;
        let length = piece.len();
        if length == 0 {
            return Ok(());
        }
        deliver(piece)?;
        from.consume(length);
    }
}

/// Reads on a second thread, so that neither end waits for the other.
fn overlapped(
    from: &mut dyn FileReader,
    mut deliver: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let (recycle, empty) = mpsc::sync_channel(CHUNKS_IN_FLIGHT);
    let (hand_over, full) = mpsc::sync_channel(CHUNKS_IN_FLIGHT);
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, move || {
            let fresh = (0..CHUNKS_IN_FLIGHT).map(|_| vec![0; CHUNK_BYTES]);
            for mut chunk in fresh.chain(empty) {
                let read = from.read(&mut chunk);
                let is_last = !matches!(read, Ok(1..));
                if hand_over.send((chunk, read)).is_err() || is_last {
                    break;
                }
            }
        })?;
        // Owned here, so that an early return lets the reader go.
        let recycle = recycle;
        for (chunk, read) in full {
            deliver(&chunk[..read?])?;
            recycle.send(chunk).ok();
        }
        Ok(())
    })
}
