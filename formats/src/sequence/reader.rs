//! Reading a SequenceFile, whole or by split.

use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;

use super::{Compression, Header, MAX_RECORD_BYTES, Marker, SYNC_ESCAPE, checked_length};
use crate::writable::read_vint;
use crate::{Codec, corrupt, read_array, read_exactly};

const SYNC_BYTES: usize = SYNC_ESCAPE.len() + size_of::<Marker>();
const SEARCH_BYTES: u64 = 64 << 10;

/// Lends the serialized keys and values of a SequenceFile, one record at a time.
pub struct Reader<R> {
    /// Its limit counts down from `u64::MAX` at the file's start, which gives the position.
    source: io::Take<R>,
    header: Header,
    marker: Marker,
    /// A sync at or after this offset ends the split.
    end: u64,
    ended: bool,
    /// Where the current record or block starts.
    offset: u64,
    /// A record or one of a block's buffers, as stored.
    stored: Vec<u8>,
    /// The key's share of a stored record.
    key_length: usize,
    records_in_block: usize,
    keys: Column,
    values: Column,
}

impl<R: BufRead> Reader<R> {
    /// Reads the header, ready for all the records.
    pub fn new(mut source: R) -> io::Result<Self> {
        let (header, marker, length) = Header::read(&mut source).map_err(|e| locate(e, 0))?;
        Ok(Self {
            source: source.take(u64::MAX - length),
            header,
            marker,
            end: u64::MAX,
            ended: false,
            offset: length,
            stored: Vec::new(),
            key_length: 0,
            records_in_block: 0,
            keys: Column::default(),
            values: Column::default(),
        })
    }

    /// Reads the header, ready for the records of the split that covers `range`. The splits of a
    /// file, of any sizes, yield each record once.
    pub fn split(mut source: R, range: Range<u64>) -> io::Result<Self>
    where
        R: Seek,
    {
        source.rewind()?;
        let mut reader = Self::new(source)?;
        reader.end = range.end;
        reader.ended = range.is_empty();
        if range.start > 0 {
            reader.seek(range.start.max(reader.position()))?;
            match reader.find_sync()? {
                Some(sync) => reader.seek(sync)?,
                None => reader.ended = true,
            }
        }
        Ok(reader)
    }

    /// The classes and compression of the records.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The offset in the file up to which it has been read.
    pub fn position(&self) -> u64 {
        u64::MAX - self.source.limit()
    }

    /// The next key and value, as their Writables serialized them.
    pub fn next_record(&mut self) -> io::Result<Option<(&[u8], &[u8])>> {
        if !self.load().map_err(|error| locate(error, self.offset))? {
            return Ok(None);
        }
        let offset = self.offset;
        Ok(Some(match self.header.compression {
            Compression::None => self.stored.split_at(self.key_length),
            Compression::Record(_) => (&self.stored[..self.key_length], &self.values.bytes),
            Compression::Block(_) => {
                self.records_in_block -= 1;
                let key = self.keys.next().map_err(|error| locate(error, offset))?;
                (
                    key,
                    self.values.next().map_err(|error| locate(error, offset))?,
                )
            }
        }))
    }

    /// Brings the next record into memory, unless the split has ended.
    fn load(&mut self) -> io::Result<bool> {
        while self.records_in_block == 0 {
            if !self.keys.is_spent() || !self.values.is_spent() {
                return Err(corrupt("a block has more records than it says"));
            }
            if self.ended || self.source.fill_buf()?.is_empty() {
                return Ok(false);
            }
            self.offset = self.position();
            let word = read_array(&mut self.source)?;
            if word != SYNC_ESCAPE {
                return self.load_record(i32::from_be_bytes(word)).map(|()| true);
            }
            // Checked even at the split's end, as the next split would not find a damaged marker.
            if read_array(&mut self.source)? != self.marker {
                return Err(corrupt("a sync marker is damaged"));
            }
            self.ended = self.offset >= self.end;
            if let (false, Compression::Block(codec)) = (self.ended, self.header.compression) {
                self.load_block(codec)?;
            }
        }
        Ok(true)
    }

    fn load_record(&mut self, length: i32) -> io::Result<()> {
        let length = checked_length(length.into())?;
        self.key_length = u32::from_be_bytes(read_array(&mut self.source)?) as usize;
        if self.key_length > length {
            return Err(corrupt("a key is longer than its record"));
        }
        read_exactly(&mut self.source, length, &mut self.stored)?;
        match self.header.compression {
            Compression::None => Ok(()),
            Compression::Record(codec) => decompress(
                codec,
                &self.stored[self.key_length..],
                &mut self.values.bytes,
            ),
            Compression::Block(_) => Err(corrupt("a block does not start with a sync marker")),
        }
    }

    fn load_block(&mut self, codec: Codec) -> io::Result<()> {
        let records = checked_length(read_vint(&mut self.source)?)?;
        for column in [&mut self.keys, &mut self.values] {
            for buffer in [&mut column.lengths, &mut column.bytes] {
                let length = checked_length(read_vint(&mut self.source)?)?;
                read_exactly(&mut self.source, length, &mut self.stored)?;
                decompress(codec, &self.stored, buffer)?;
            }
            (column.lengths_read, column.bytes_read) = (0, 0);
        }
        self.records_in_block = records;
        Ok(())
    }

    /// The offset of the next sync, if it starts inside the split.
    fn find_sync(&mut self) -> io::Result<Option<u64>> {
        let sync = [&SYNC_ESCAPE[..], &self.marker].concat();
        let (mut window, mut start) = (Vec::new(), self.position());
        while start < self.end {
            if self
                .source
                .by_ref()
                .take(SEARCH_BYTES)
                .read_to_end(&mut window)?
                == 0
            {
                break;
            }
            if let Some(at) = memchr::memmem::find(&window, &sync) {
                return Ok(Some(start + at as u64).filter(|&sync| sync < self.end));
            }
            start += window
                .drain(..window.len().saturating_sub(SYNC_BYTES - 1))
                .len() as u64;
        }
        Ok(None)
    }

    fn seek(&mut self, offset: u64) -> io::Result<()>
    where
        R: Seek,
    {
        self.source.get_mut().seek(SeekFrom::Start(offset))?;
        self.source.set_limit(u64::MAX - offset);
        Ok(())
    }
}

/// The keys or the values of a block.
#[derive(Default)]
struct Column {
    lengths: Vec<u8>,
    lengths_read: usize,
    bytes: Vec<u8>,
    bytes_read: usize,
}

impl Column {
    fn next(&mut self) -> io::Result<&[u8]> {
        let mut lengths = &self.lengths[self.lengths_read..];
        let length = checked_length(read_vint(&mut lengths)?)?;
        self.lengths_read = self.lengths.len() - lengths.len();
        let bytes = self.bytes[self.bytes_read..].get(..length);
        let bytes = bytes.ok_or(io::ErrorKind::UnexpectedEof)?;
        self.bytes_read += length;
        Ok(bytes)
    }

    fn is_spent(&self) -> bool {
        self.lengths_read == self.lengths.len()
    }
}

fn decompress(codec: Codec, stored: &[u8], plain: &mut Vec<u8>) -> io::Result<()> {
    plain.clear();
    if !stored.is_empty() {
        let mut decoder = codec.decoder(stored)?.take(MAX_RECORD_BYTES as u64 + 1);
        checked_length(decoder.read_to_end(plain)? as i64)?;
    }
    Ok(())
}

/// Adds the place to our own complaints. The errors of the source pass unchanged.
fn locate(error: io::Error, offset: u64) -> io::Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => {
            corrupt(format!("the SequenceFile is cut short after byte {offset}"))
        }
        io::ErrorKind::InvalidData if offset > 0 => corrupt(format!("at byte {offset}: {error}")),
        _ => error,
    }
}
