//! Decompression, with the same rules and error texts whichever library does the work.

use std::io::{self, BufRead, Cursor, Read};
use std::{error, fmt};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use lz4_flex::frame::FrameDecoder;

use super::Codec;
use super::blocks::{Algorithm, BlockReader};

pub(super) fn open<'a>(
    codec: Codec,
    mut source: impl BufRead + Send + 'a,
) -> io::Result<Box<dyn Read + Send + 'a>> {
    let mut head = Vec::new();
    let mut start = source.by_ref().take(Codec::SNIFF_BYTES as u64);
    start.read_to_end(&mut head)?;
    if head.is_empty() {
        return match codec {
            Codec::Bzip2 | Codec::Lz4 | Codec::Snappy => Ok(Box::new(io::empty())),
            Codec::Gzip | Codec::Deflate | Codec::Zstd => Err(codec.cut_short()),
        };
    }
    let framed = check_label(codec, &head)?;
    let source = Source(Cursor::new(head).chain(source));
    let decoder: Box<dyn Read + Send + 'a> = match codec {
        Codec::Gzip => Box::new(MultiGzDecoder::new(source)),
        Codec::Deflate => Box::new(ZlibStreams(Some(ZlibDecoder::new(source)))),
        Codec::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(source)),
        Codec::Zstd => Box::new(zstd::Decoder::with_buffer(source)?),
        Codec::Lz4 if framed => Box::new(Lz4Frames {
            frames: FrameDecoder::new(Endless(source)),
            ended: false,
        }),
        Codec::Snappy if framed => Box::new(snap::read::FrameDecoder::new(source)),
        Codec::Lz4 => Box::new(BlockReader::new(Algorithm::Lz4, source)),
        Codec::Snappy => Box::new(BlockReader::new(Algorithm::Snappy, source)),
    };
    Ok(Box::new(Explained { codec, decoder }))
}

/// Refuses the signature of another codec, and says whether `head` bears that of `codec`.
pub(super) fn check_label(codec: Codec, head: &[u8]) -> io::Result<bool> {
    match Codec::sniff(head) {
        Some(found) if found != codec => Err(crate::corrupt(format!(
            "the data is {found}, not {codec}; its name should end in {}",
            found.suffix()
        ))),
        found => Ok(found.is_some()),
    }
}

/// Puts a library's complaints in our words.
struct Explained<'a> {
    codec: Codec,
    decoder: Box<dyn Read + Send + 'a>,
}

impl Read for Explained<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        let read = self.decoder.read(buffer);
        read.map_err(|error| match error.downcast() {
            Ok(SourceError(error)) => error,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => self.codec.cut_short(),
            Err(error) => self.codec.damaged(error),
        })
    }
}

/// Marks the errors of the compressed source, so that a lost datanode is not called a bad file.
struct Source<R>(R);

#[derive(Debug)]
struct SourceError(io::Error);

impl SourceError {
    fn mark(error: io::Error) -> io::Error {
        io::Error::new(error.kind(), Self(error))
    }
}

impl fmt::Display for SourceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl error::Error for SourceError {}

impl<R: Read> Read for Source<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(SourceError::mark)
    }
}

impl<R: BufRead> BufRead for Source<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.0.fill_buf().map_err(SourceError::mark)
    }

    fn consume(&mut self, amount: usize) {
        self.0.consume(amount);
    }
}

/// Zlib streams, one after another, as `-getmerge` leaves them.
struct ZlibStreams<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> Read for ZlibStreams<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            let read = stream.read(buffer)?;
            if read > 0 || stream.get_mut().fill_buf()?.is_empty() {
                return Ok(read);
            }
            self.0 = self.0.take().map(|old| ZlibDecoder::new(old.into_inner()));
        }
        Ok(0)
    }
}

/// LZ4 frames, one after another. The library reports an end after each.
struct Lz4Frames<R: Read> {
    frames: FrameDecoder<Endless<R>>,
    ended: bool,
}

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.ended {
            match self.frames.read(buffer)? {
                0 => self.ended = self.frames.get_mut().0.fill_buf()?.is_empty(),
                read => return Ok(read),
            }
        }
        Ok(0)
    }
}

/// Fails at its end, which the LZ4 library would accept between two blocks of a frame.
struct Endless<R>(R);

impl<R: Read> Read for Endless<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => Err(io::Error::other("a frame is cut short")),
            read => Ok(read),
        }
    }
}
