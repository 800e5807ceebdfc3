//! Compression, at the levels that Hadoop defaults to.

use std::io::{self, Write};

use bzip2::write::BzEncoder;
use flate2::write::{GzEncoder, ZlibEncoder};

use super::Codec;
use super::blocks::{Algorithm, BlockWriter};

/// Compresses what is written to it, or passes it on if there is no codec. It works best on large
/// writes, and its output is whole only after [`Encoder::finish`].
pub struct Encoder<W: Write>(Stream<W>);

enum Stream<W: Write> {
    Plain(W),
    Gzip(GzEncoder<W>),
    Deflate(ZlibEncoder<W>),
    Bzip2(BzEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
    Blocks(BlockWriter<W>),
}

impl<W: Write> Encoder<W> {
    /// Starts a compressed stream in `sink`.
    pub fn new(codec: Option<Codec>, sink: W) -> io::Result<Self> {
        let level = flate2::Compression::default();
        Ok(Self(match codec {
            None => Stream::Plain(sink),
            Some(Codec::Gzip) => Stream::Gzip(GzEncoder::new(sink, level)),
            Some(Codec::Deflate) => Stream::Deflate(ZlibEncoder::new(sink, level)),
            Some(Codec::Bzip2) => Stream::Bzip2(BzEncoder::new(sink, bzip2::Compression::best())),
            Some(Codec::Zstd) => {
                let mut encoder = zstd::Encoder::new(sink, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Stream::Zstd(encoder)
            }
            Some(Codec::Lz4) => Stream::Blocks(BlockWriter::new(Algorithm::Lz4, sink)),
            Some(Codec::Snappy) => Stream::Blocks(BlockWriter::new(Algorithm::Snappy, sink)),
        }))
    }

    /// Ends the stream and gives the sink back.
    pub fn finish(self) -> io::Result<W> {
        match self.0 {
            Stream::Plain(sink) => Ok(sink),
            Stream::Gzip(stream) => stream.finish(),
            Stream::Deflate(stream) => stream.finish(),
            Stream::Bzip2(stream) => stream.finish(),
            Stream::Zstd(stream) => stream.finish(),
            Stream::Blocks(stream) => stream.finish(),
        }
    }

    fn stream(&mut self) -> &mut dyn Write {
        match &mut self.0 {
            Stream::Plain(sink) => sink,
            Stream::Gzip(stream) => stream,
            Stream::Deflate(stream) => stream,
            Stream::Bzip2(stream) => stream,
            Stream::Zstd(stream) => stream,
            Stream::Blocks(stream) => stream,
        }
    }
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream().flush()
    }
}
