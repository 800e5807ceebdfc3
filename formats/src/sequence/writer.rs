//! Writing a SequenceFile.

use std::io::{self, Write};

use super::{Compression, Header, Marker, SYNC_ESCAPE, checked_length};
use crate::writable::write_vint;
use crate::{Codec, Encoder};

/// Hadoop's distance between syncs.
const SYNC_INTERVAL_BYTES: usize = 100 << 10;
/// Hadoop's `io.seqfile.compress.blocksize`.
const BLOCK_BYTES: usize = 1_000_000;

/// Writes a SequenceFile in large pieces. It is whole only after [`Writer::finish`].
///
/// Hadoop draws the sync marker at random. Here it is a digest of the first records, so the same
/// records give the same bytes, yet a SequenceFile stored as a value has a marker of its own.
pub struct Writer<W> {
    sink: W,
    header: Header,
    /// Known once the header is written.
    marker: Option<Marker>,
    /// What follows the next sync.
    section: Vec<u8>,
    records_in_block: i64,
    /// The keys' lengths, the keys, the values' lengths and the values.
    block: [Vec<u8>; 4],
}

impl<W: Write> Writer<W> {
    /// Starts a file in `sink`.
    pub fn new(sink: W, header: Header) -> Self {
        Self {
            sink,
            header,
            marker: None,
            section: Vec::new(),
            records_in_block: 0,
            block: Default::default(),
        }
    }

    /// Adds a key and a value, each serialized as the header's class would.
    pub fn append(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        checked_length((key.len() + value.len()) as i64)?;
        match self.header.compression {
            Compression::None => self.append_record(key, value),
            Compression::Record(codec) => self.append_record(key, &compress(codec, value)?),
            Compression::Block(codec) => {
                // A large record starts a block, so that no buffer outgrows the reader's limit.
                let held: usize = self.block.iter().map(Vec::len).sum();
                if held + key.len() + value.len() > BLOCK_BYTES {
                    self.write_block(codec)?;
                }
                let [key_lengths, keys, value_lengths, values] = &mut self.block;
                write_vint(key.len() as i64, key_lengths);
                keys.extend_from_slice(key);
                write_vint(value.len() as i64, value_lengths);
                values.extend_from_slice(value);
                self.records_in_block += 1;
                Ok(())
            }
        }
    }

    /// Writes what is left and gives the sink back.
    pub fn finish(mut self) -> io::Result<W> {
        if let Compression::Block(codec) = self.header.compression {
            self.write_block(codec)?;
        }
        self.write_section()?;
        Ok(self.sink)
    }

    fn append_record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let length = checked_length((key.len() + value.len()) as i64)?;
        self.section.extend((length as u32).to_be_bytes());
        self.section.extend((key.len() as u32).to_be_bytes());
        self.section.extend_from_slice(key);
        self.section.extend_from_slice(value);
        if self.section.len() >= SYNC_INTERVAL_BYTES {
            self.write_section()?;
        }
        Ok(())
    }

    fn write_block(&mut self, codec: Codec) -> io::Result<()> {
        if self.records_in_block == 0 {
            return Ok(());
        }
        write_vint(
            std::mem::take(&mut self.records_in_block),
            &mut self.section,
        );
        for buffer in &mut self.block {
            let compressed = compress(codec, buffer)?;
            write_vint(
                checked_length(compressed.len() as i64)? as i64,
                &mut self.section,
            );
            self.section.extend(compressed);
            buffer.clear();
        }
        self.write_section()
    }

    fn write_section(&mut self) -> io::Result<()> {
        let needs_sync =
            self.marker.is_some() || matches!(self.header.compression, Compression::Block(_));
        let marker = match self.marker {
            Some(marker) => marker,
            None => self.write_header()?,
        };
        if needs_sync && !self.section.is_empty() {
            self.sink.write_all(&[&SYNC_ESCAPE[..], &marker].concat())?;
        }
        self.sink.write_all(&self.section)?;
        self.section.clear();
        Ok(())
    }

    fn write_header(&mut self) -> io::Result<Marker> {
        let mut marker = Marker::default();
        blake3::Hasher::new()
            .update(&self.section)
            .finalize_xof()
            .fill(&mut marker);
        self.sink
            .write_all(&[&self.header.to_bytes()[..], &marker].concat())?;
        Ok(*self.marker.insert(marker))
    }
}

fn compress(codec: Codec, plain: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = Encoder::new(Some(codec), Vec::new())?;
    encoder.write_all(plain)?;
    encoder.finish()
}
