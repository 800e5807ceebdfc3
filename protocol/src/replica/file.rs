//! Where a replica's bytes lie in its file, and how to read them.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rustix::io::Errno;

use super::header;
use crate::checksum::Checksum;
use crate::{Error, Result};

pub(super) const INDEX_BYTES: u64 = 4096;
const SLOTS: u64 = INDEX_BYTES / 4;
const HEADER_SLOTS: u64 = 16;

/// An open replica. It keeps the length it was opened with, even as another handle appends.
#[derive(Debug)]
pub struct ReplicaFile {
    pub(super) file: File,
    pub(super) checksum: Checksum,
    pub(super) length: u64,
    /// The CRC of the last chunk if that is partial, since an append replaces the one on disk.
    pub(super) tail_sum: Vec<u8>,
    /// How much of the replica may have been promised to survive a power cut.
    pub(super) durable: u64,
}

/// Bytes of a block that lie side by side in the file.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// Where they start in the block.
    pub offset: u64,
    /// How many they are.
    pub bytes: usize,
    /// Where they start in the file.
    pub data_at: u64,
    pub(super) sums_at: u64,
}

impl ReplicaFile {
    /// Checks that `file` is this cluster's replica of the block, and takes `length` bytes of it.
    ///
    /// A damaged file is `Corrupt`; that of another cluster or a newer release is `Unsupported`.
    pub fn open(file: File, cluster_id: &str, block_id: u64, length: u64) -> Result<Self> {
        let mut header = [0; header::BYTES];
        read_at(&file, &mut header, 0)?;
        let mut replica = Self::empty(file, header::decode(header, cluster_id, block_id)?);
        replica.set_length(length)?;
        Ok(replica)
    }

    pub(super) fn empty(file: File, checksum: Checksum) -> Self {
        Self {
            file,
            checksum,
            length: 0,
            tail_sum: Vec::new(),
            durable: 0,
        }
    }

    /// The file, to send runs from.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// The checksum that the replica was created with.
    pub fn checksum(&self) -> Checksum {
        self.checksum
    }

    /// How many bytes of the block it holds.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// The whole chunks that hold `range`, which must lie in the replica.
    pub fn widen(&self, range: Range<u64>) -> Result<Range<u64>> {
        if range.start > range.end || range.end > self.length {
            let (Range { start, end }, length) = (range, self.length);
            let message = format!("bytes {start} to {end} are not in a replica of {length}");
            return Err(Error::invalid(message));
        }
        let end = range
            .end
            .next_multiple_of(self.checksum.chunk_bytes() as u64);
        Ok(self.checksum.chunk_start(range.start)..end.min(self.length))
    }

    /// Cuts `range` into runs. Those from a chunk's start have at most `max_bytes`, or one chunk.
    pub fn runs(&self, range: Range<u64>, max_bytes: usize) -> impl Iterator<Item = Run> + use<> {
        let chunk = self.checksum.chunk_bytes() as u64;
        let max_bytes = self.checksum.chunk_start(max_bytes as u64).max(chunk);
        let first_byte = move |segment: u64| (segment * SLOTS).saturating_sub(HEADER_SLOTS) * chunk;
        let mut offset = range.start;
        std::iter::from_fn(move || {
            let slot = offset / chunk + HEADER_SLOTS;
            let segment = slot / SLOTS;
            let end = range.end.min(first_byte(segment + 1));
            let run = Run {
                offset,
                bytes: end.saturating_sub(offset).min(max_bytes) as usize,
                data_at: offset + (segment + 1) * INDEX_BYTES,
                sums_at: first_byte(segment) + segment * INDEX_BYTES + slot % SLOTS * 4,
            };
            offset += run.bytes as u64;
            (run.bytes > 0).then_some(run)
        })
    }

    /// Fills `data` with the verified whole chunks at `offset`.
    pub fn read(&self, offset: u64, mut data: &mut [u8], sums: &mut Vec<u8>) -> Result<()> {
        for run in self.runs(offset..offset + data.len() as u64, usize::MAX) {
            let (part, rest) = data.split_at_mut(run.bytes);
            self.read_sums(run, sums)?;
            self.read_unverified(run, part)?;
            self.checksum.verify(run.offset, part, sums)?;
            data = rest;
        }
        Ok(())
    }

    /// Replaces `sums` with those of a run of whole chunks.
    pub fn read_sums(&self, run: Run, sums: &mut Vec<u8>) -> Result<()> {
        sums.resize(self.checksum.sums_bytes(run.bytes), 0);
        let is_last = run.offset + run.bytes as u64 == self.length;
        let known = if is_last { &self.tail_sum[..] } else { &[] };
        let stored = sums.len() - known.len();
        sums[stored..].copy_from_slice(known);
        read_at(&self.file, &mut sums[..stored], run.sums_at)
    }

    /// Fills `data` with a run's bytes, for a reader that verifies them itself.
    pub fn read_unverified(&self, run: Run, data: &mut [u8]) -> Result<()> {
        read_at(&self.file, data, run.data_at)
    }

    /// The verified bytes from the start of the chunk that holds `offset`, up to `offset`.
    pub fn read_partial_chunk(&self, offset: u64) -> Result<Vec<u8>> {
        let chunk = self.widen(offset..offset)?;
        let mut data = vec![0; (chunk.end - chunk.start) as usize];
        self.read(chunk.start, &mut data, &mut Vec::new())?;
        data.truncate((offset - chunk.start) as usize);
        Ok(data)
    }

    pub(super) fn set_length(&mut self, length: u64) -> Result<()> {
        if length > self.file.metadata()?.len() {
            return Err(cut_short());
        }
        (self.length, self.durable) = (length, length);
        self.tail_sum.clear();
        if let Some(run) = self
            .runs(self.checksum.chunk_start(length)..length, 0)
            .next()
        {
            self.tail_sum.resize(self.checksum.sums_bytes(run.bytes), 0);
            read_at(&self.file, &mut self.tail_sum, run.sums_at)?;
        }
        Ok(())
    }
}

fn read_at(file: &File, buffer: &mut [u8], position: u64) -> Result<()> {
    match file.read_exact_at(buffer, position) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(cut_short()),
        // A bad sector loses the bytes as surely as a flipped bit.
        Err(error) if Errno::from_io_error(&error) == Some(Errno::IO) => Err(Error::corrupt(error)),
        read => Ok(read?),
    }
}

fn cut_short() -> Error {
    Error::corrupt("the replica's file is cut short")
}
