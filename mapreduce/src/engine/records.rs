//! Records in frames, the form in which they move between the engine's stages.
//!
//! A record is the key's length, the value's length, the key and the value. A length under 255 is
//! one byte; a longer one is 255 and a little-endian `u32`. A frame is some whole records.

use std::ops::Range;

use protocol::Result;

/// The size at which a frame is full. Hundreds fit the cache's outer level during a merge.
pub const FRAME_BYTES: usize = 64 << 10;

const LONG: u8 = u8::MAX;

/// A source of records.
pub trait Frames: Send {
    /// Appends the next records to the empty `frame`. It stays empty at the end.
    fn fill(&mut self, frame: &mut Vec<u8>) -> Result<()>;
}

impl<F: FnMut(&mut Vec<u8>) -> Result<()> + Send> Frames for F {
    fn fill(&mut self, frame: &mut Vec<u8>) -> Result<()> {
        self(frame)
    }
}

/// Appends a record to a frame.
#[inline]
pub fn append(frame: &mut Vec<u8>, key: &[u8], value: &[u8]) {
    for length in [key.len(), value.len()] {
        match u8::try_from(length) {
            Ok(short) if short != LONG => frame.push(short),
            _ => frame.extend(long_length(length)),
        }
    }
    frame.extend_from_slice(key);
    frame.extend_from_slice(value);
}

/// Writes a record at `bytes[at..]`, and says where its parts went.
#[inline]
pub fn write(bytes: &mut [u8], mut at: usize, key: &[u8], value: &[u8]) -> Bounds {
    for length in [key.len(), value.len()] {
        if length < usize::from(LONG) {
            bytes[at] = length as u8;
            at += 1;
        } else {
            bytes[at..at + 5].copy_from_slice(&long_length(length));
            at += 5;
        }
    }
    let bounds = Bounds {
        key: at..at + key.len(),
        end: at + key.len() + value.len(),
    };
    bytes[bounds.key.clone()].copy_from_slice(key);
    bytes[bounds.key.end..bounds.end].copy_from_slice(value);
    bounds
}

fn long_length(length: usize) -> [u8; 5] {
    let [a, b, c, d] = (length as u32).to_le_bytes();
    [LONG, a, b, c, d]
}

/// Where a record's parts are. The value lies between the key and the end.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    pub key: Range<usize>,
    pub end: usize,
}

impl Bounds {
    /// Reads the record at `bytes[at..]`. The engine wrote these bytes, and a checksum has guarded
    /// them since.
    #[inline(always)]
    pub fn read(bytes: &[u8], at: usize) -> Self {
        let (key, at) = read_length(bytes, at);
        let (value, at) = read_length(bytes, at);
        Self {
            key: at..at + key,
            end: at + key + value,
        }
    }
}

/// The length at `bytes[at..]`, and where it ends.
#[inline(always)]
fn read_length(bytes: &[u8], at: usize) -> (usize, usize) {
    match bytes[at] {
        LONG => {
            let long = [bytes[at + 1], bytes[at + 2], bytes[at + 3], bytes[at + 4]];
            (u32::from_le_bytes(long) as usize, at + 5)
        }
        short => (short.into(), at + 1),
    }
}

/// A cursor over sorted records. It starts before the first.
pub struct Records<'a> {
    source: Box<dyn Frames + 'a>,
    frame: Vec<u8>,
    start: usize,
    bounds: Bounds,
    count: u64,
}

impl<'a> Records<'a> {
    pub(super) fn new(source: Box<dyn Frames + 'a>) -> Self {
        Self {
            source,
            frame: Vec::new(),
            start: 0,
            bounds: Bounds::default(),
            count: 0,
        }
    }

    /// Moves to the next record, and says whether there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        if self.bounds.end == self.frame.len() && !self.next_frame()? {
            return Ok(false);
        }
        self.start = self.bounds.end;
        self.bounds = Bounds::read(&self.frame, self.start);
        self.count += 1;
        Ok(true)
    }

    /// The current record's key.
    #[inline(always)]
    pub fn key(&self) -> &[u8] {
        &self.frame[self.bounds.key.clone()]
    }

    /// The current record's value.
    #[inline(always)]
    pub fn value(&self) -> &[u8] {
        &self.frame[self.bounds.key.end..self.bounds.end]
    }

    /// How many records have been reached.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The current record as it lies in its frame.
    #[inline(always)]
    pub(super) fn encoded(&self) -> &[u8] {
        &self.frame[self.start..self.bounds.end]
    }

    /// The current key's prefix.
    #[inline(always)]
    pub(super) fn prefix(&self) -> u128 {
        super::prefix::prefix::<15>(&self.frame[self.bounds.key.start..], self.bounds.key.len())
    }

    #[inline(never)]
    fn next_frame(&mut self) -> Result<bool> {
        self.frame.clear();
        // One huge record must not keep its memory for the rest of a merge.
        self.frame.shrink_to(4 * FRAME_BYTES);
        self.bounds = Bounds::default();
        self.source
            .fill(&mut self.frame)
            .inspect_err(|_| self.frame.clear())?;
        Ok(!self.frame.is_empty())
    }
}
