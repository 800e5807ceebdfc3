//! SequenceFile, version 6: Hadoop's container for binary keys and values.
//!
//! ```text
//! header   "SEQ" 6, key class, value class, compressed?, in blocks?, [codec class],
//!          i32 count, that many metadata names and values, 16-byte marker
//! sync     i32 -1, the marker
//! record   i32 length of both, i32 length of the key, key, value (compressed or not)
//! block    sync, vint count of records, then four buffers, each a vint length and compressed
//!          bytes: the keys' lengths as vints, the keys, the values' lengths, the values
//! ```
//!
//! Strings are `Text`s and numbers are big-endian. After the header come either blocks, or records
//! with a sync now and then. What follows a sync belongs to the split in which that sync starts.

mod reader;
#[cfg(test)]
mod tests;
mod writer;

use std::io::{self, Read};

pub use reader::Reader;
pub use writer::Writer;

use crate::writable::{Writable, read_vint};
use crate::{Codec, corrupt, read_array, read_exactly};

/// The most that one record, or one of a block's buffers, may hold.
pub const MAX_RECORD_BYTES: usize = 512 << 20;
const MAX_HEADER_BYTES: u64 = 16 << 20;
const MAGIC: &[u8; 3] = b"SEQ";
const VERSION: u8 = 6;
const SYNC_ESCAPE: [u8; 4] = [0xff; 4];

type Marker = [u8; 16];

/// Whether a file that starts with `head` is a SequenceFile. No text has such a fourth byte.
pub fn sniff(head: &[u8]) -> bool {
    matches!(head.strip_prefix(MAGIC), Some([1..=8, ..]))
}

/// What a SequenceFile compresses at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// Nothing.
    None,
    /// Each value on its own.
    Record(Codec),
    /// The keys and values of many records.
    Block(Codec),
}

/// What a SequenceFile says about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// The Java class of the keys.
    pub key_class: String,
    /// The Java class of the values.
    pub value_class: String,
    /// How the records are compressed.
    pub compression: Compression,
    /// Names and values that the writer attached.
    pub metadata: Vec<(String, String)>,
}

impl Header {
    /// The header for records of stock Writables, with no metadata.
    pub fn new(key: Writable, value: Writable, compression: Compression) -> Self {
        Self {
            key_class: key.class().to_owned(),
            value_class: value.class().to_owned(),
            compression,
            metadata: Vec::new(),
        }
    }

    /// Reads a header, and returns its marker and its length too.
    fn read(source: &mut impl Read) -> io::Result<(Self, Marker, u64)> {
        let source = &mut source.take(MAX_HEADER_BYTES);
        let mut head = Vec::new();
        source.take(4).read_to_end(&mut head)?;
        if !sniff(&head) {
            return Err(corrupt("not a SequenceFile"));
        }
        if head[3] != VERSION {
            let message = format!(
                "a SequenceFile of version {}; only {VERSION} is read",
                head[3]
            );
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        let (key_class, value_class) = (read_string(source)?, read_string(source)?);
        let compression = match read_array(source)? {
            [0, _] => Compression::None,
            [_, 0] => Compression::Record(read_codec(source)?),
            [_, _] => Compression::Block(read_codec(source)?),
        };
        let metadata = (0..u32::from_be_bytes(read_array(source)?))
            .map(|_| Ok((read_string(source)?, read_string(source)?)))
            .collect::<io::Result<_>>()?;
        let header = Self {
            key_class,
            value_class,
            compression,
            metadata,
        };
        Ok((
            header,
            read_array(source)?,
            MAX_HEADER_BYTES - source.limit(),
        ))
    }

    /// The header's bytes, up to the marker.
    fn to_bytes(&self) -> Vec<u8> {
        let write_string = |text: &str, out: &mut _| Writable::Text.serialize(text.as_bytes(), out);
        let mut out = [&MAGIC[..], &[VERSION]].concat();
        write_string(&self.key_class, &mut out);
        write_string(&self.value_class, &mut out);
        match self.compression {
            Compression::None => out.extend([0, 0]),
            Compression::Record(codec) | Compression::Block(codec) => {
                out.extend([1, u8::from(self.compression == Compression::Block(codec))]);
                write_string(codec.class(), &mut out);
            }
        }
        out.extend((self.metadata.len() as u32).to_be_bytes());
        for (name, value) in &self.metadata {
            write_string(name, &mut out);
            write_string(value, &mut out);
        }
        out
    }
}

fn read_codec(source: &mut impl Read) -> io::Result<Codec> {
    let class = read_string(source)?;
    Codec::from_class(&class).ok_or_else(|| {
        let message = format!("the codec {class:?} is not supported");
        io::Error::new(io::ErrorKind::Unsupported, message)
    })
}

fn read_string(source: &mut impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    let length = checked_length(read_vint(source)?)?;
    read_exactly(source, length, &mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn checked_length(length: i64) -> io::Result<usize> {
    match usize::try_from(length) {
        Ok(length @ ..=MAX_RECORD_BYTES) => Ok(length),
        _ => Err(corrupt(format!(
            "a length of {length} is outside 0 to {MAX_RECORD_BYTES} bytes"
        ))),
    }
}
