//! Compression, framed as Hadoop's codecs frame it.

mod blocks;
mod bzip2_split;
mod decoder;
mod encoder;
#[cfg(test)]
mod tests;

use std::fmt;
use std::io::{self, BufRead, Read};

pub use bzip2_split::Bzip2Split;
pub use encoder::Encoder;

/// A compression format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// One or more gzip members.
    Gzip,
    /// One or more zlib streams. This is Hadoop's default.
    Deflate,
    /// One or more bzip2 streams, the only format that can be split.
    Bzip2,
    /// One or more Zstandard frames.
    Zstd,
    /// LZ4 in Hadoop's blocks. The frames that the `lz4` command writes are read too.
    Lz4,
    /// Snappy in Hadoop's blocks. Snappy's own framing is read too.
    Snappy,
}

const PACKAGE: &str = "org.apache.hadoop.io.compress.";
const LZ4_FRAME: &[u8] = b"\x04\x22\x4d\x18";
const SNAPPY_FRAME: &[u8] = b"\xff\x06\0\0sNaPpY";

impl Codec {
    /// Every codec.
    pub const ALL: [Self; 6] = [
        Self::Gzip,
        Self::Deflate,
        Self::Bzip2,
        Self::Zstd,
        Self::Lz4,
        Self::Snappy,
    ];

    /// How many of a file's first bytes [`Self::sniff`] looks at.
    pub const SNIFF_BYTES: usize = 10;

    /// The codec that a file's suffix names, in any case.
    pub fn from_path(path: &str) -> Option<Self> {
        let suffix = &path[path.rfind('.')?..];
        Self::ALL
            .into_iter()
            .find(|codec| codec.suffix().eq_ignore_ascii_case(suffix))
    }

    /// The codec for a Hadoop class name, or for a short name such as `GzipCodec` or `gzip`.
    pub fn from_class(class: &str) -> Option<Self> {
        let class = class.trim();
        let name = class.strip_prefix(PACKAGE).unwrap_or(class).to_lowercase();
        match name.strip_suffix("codec").unwrap_or(&name) {
            "gzip" => Some(Self::Gzip),
            "default" | "deflate" => Some(Self::Deflate),
            "bzip2" => Some(Self::Bzip2),
            "zstandard" | "zstd" => Some(Self::Zstd),
            "lz4" => Some(Self::Lz4),
            "snappy" => Some(Self::Snappy),
            _ => None,
        }
    }

    /// The codec of a file that starts with `head`, if that is beyond doubt. Zlib and Hadoop's
    /// blocks have no signature that text could not have too.
    pub fn sniff(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            _ if head.starts_with(LZ4_FRAME) => Some(Self::Lz4),
            _ if head.starts_with(SNAPPY_FRAME) => Some(Self::Snappy),
            _ => bzip2_split::stream_start(head).map(|_| Self::Bzip2),
        }
    }

    /// The bytes of `file`, decoded if the suffix of its `path` names a codec.
    pub fn unpack<'a>(
        path: &str,
        file: impl BufRead + Send + 'a,
    ) -> io::Result<Box<dyn Read + Send + 'a>> {
        match Self::from_path(path) {
            Some(codec) => codec.decoder(file),
            None => Ok(Box::new(file)),
        }
    }

    /// The file suffix, with its dot.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Deflate => ".deflate",
            Self::Bzip2 => ".bz2",
            Self::Zstd => ".zst",
            Self::Lz4 => ".lz4",
            Self::Snappy => ".snappy",
        }
    }

    /// The full name of Hadoop's class.
    pub fn class(self) -> &'static str {
        match self {
            Self::Gzip => "org.apache.hadoop.io.compress.GzipCodec",
            Self::Deflate => "org.apache.hadoop.io.compress.DefaultCodec",
            Self::Bzip2 => "org.apache.hadoop.io.compress.BZip2Codec",
            Self::Zstd => "org.apache.hadoop.io.compress.ZStandardCodec",
            Self::Lz4 => "org.apache.hadoop.io.compress.Lz4Codec",
            Self::Snappy => "org.apache.hadoop.io.compress.SnappyCodec",
        }
    }

    /// Decompresses all the members of `source`.
    ///
    /// Data that is cut short, damaged, in another format or followed by junk fails with
    /// [`io::ErrorKind::InvalidData`]; an error of `source` itself passes through unchanged. As in
    /// Hadoop, no bytes at all are an empty file for bzip2, LZ4 and Snappy, and an error otherwise.
    pub fn decoder<'a>(
        self,
        source: impl BufRead + Send + 'a,
    ) -> io::Result<Box<dyn Read + Send + 'a>> {
        decoder::open(self, source)
    }

    fn cut_short(self) -> io::Error {
        crate::corrupt(format!("the {self} data is cut short"))
    }

    fn damaged(self, cause: impl fmt::Display) -> io::Error {
        crate::corrupt(format!("the data is damaged or is not {self}: {cause}"))
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gzip => "gzip",
            Self::Deflate => "deflate",
            Self::Bzip2 => "bzip2",
            Self::Zstd => "zstd",
            Self::Lz4 => "lz4",
            Self::Snappy => "snappy",
        })
    }
}
