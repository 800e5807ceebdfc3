//! Hadoop's framing for LZ4 and Snappy.
//!
//! A file is a series of blocks. A block is its plain length, then chunks until that length is
//! reached. A chunk is its compressed length, then that many bytes. Lengths are 32-bit big-endian.

use std::io::{self, BufRead, Read, Write};

use crate::{corrupt, read_array, read_exactly};

/// Hadoop's chunks hold 256 KiB unless a setting raises that.
const MAX_CHUNK_BYTES: usize = 64 << 20;
/// Compressed or not, this much fits the 256 KiB buffer of Hadoop's reader.
const WRITTEN_BLOCK_BYTES: usize = 192 << 10;
/// No byte of either format stands for more plain bytes than this.
const MAX_RATIO: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum Algorithm {
    Lz4,
    Snappy,
}

pub(super) struct BlockReader<R> {
    algorithm: Algorithm,
    source: R,
    /// Plain bytes that the current block has yet to deliver in further chunks.
    owed: usize,
    compressed: Vec<u8>,
    plain: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl<R: BufRead> BlockReader<R> {
    pub(super) fn new(algorithm: Algorithm, source: R) -> Self {
        Self {
            algorithm,
            source,
            owed: 0,
            compressed: Vec::new(),
            plain: Vec::new(),
            unread: 0..0,
        }
    }

    fn read_length(&mut self) -> io::Result<usize> {
        Ok(u32::from_be_bytes(read_array(&mut self.source)?) as usize)
    }

    fn read_chunk(&mut self) -> io::Result<()> {
        let length = self.read_length()?;
        if length > MAX_CHUNK_BYTES {
            return Err(corrupt(format!("a chunk claims {length} bytes")));
        }
        read_exactly(&mut self.source, length, &mut self.compressed)?;
        let room = self.owed.min(MAX_CHUNK_BYTES);
        let room = room.min(length.saturating_mul(MAX_RATIO));
        if self.plain.len() < room {
            self.plain = vec![0; room];
        }
        let (compressed, plain) = (&self.compressed, &mut self.plain[..room]);
        let filled = match self.algorithm {
            Algorithm::Lz4 => {
                lz4_flex::block::decompress_into(compressed, plain).map_err(corrupt)?
            }
            Algorithm::Snappy => snap::raw::Decoder::new().decompress(compressed, plain)?,
        };
        self.owed -= filled;
        self.unread = 0..filled;
        Ok(())
    }
}

impl<R: BufRead> Read for BlockReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            if self.owed > 0 {
                self.read_chunk()?;
            } else if self.source.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.owed = self.read_length()?;
            }
        }
        let read = (&self.plain[self.unread.clone()]).read(buffer)?;
        self.unread.start += read;
        Ok(read)
    }
}

pub(super) struct BlockWriter<W> {
    algorithm: Algorithm,
    sink: W,
    plain: Vec<u8>,
}

impl<W: Write> BlockWriter<W> {
    pub(super) fn new(algorithm: Algorithm, sink: W) -> Self {
        Self {
            algorithm,
            sink,
            plain: Vec::new(),
        }
    }

    pub(super) fn finish(mut self) -> io::Result<W> {
        self.write_block()?;
        Ok(self.sink)
    }

    fn write_block(&mut self) -> io::Result<()> {
        if self.plain.is_empty() {
            return Ok(());
        }
        let compressed = match self.algorithm {
            Algorithm::Lz4 => lz4_flex::block::compress(&self.plain),
            Algorithm::Snappy => snap::raw::Encoder::new().compress_vec(&self.plain)?,
        };
        let lengths = [self.plain.len(), compressed.len()].map(|n| (n as u32).to_be_bytes());
        self.plain.clear();
        self.sink.write_all(lengths.as_flattened())?;
        self.sink.write_all(&compressed)
    }
}

impl<W: Write> Write for BlockWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.plain.len() == WRITTEN_BLOCK_BYTES {
            self.write_block()?;
        }
        let taken = bytes.len().min(WRITTEN_BLOCK_BYTES - self.plain.len());
        self.plain.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_block()?;
        self.sink.flush()
    }
}
