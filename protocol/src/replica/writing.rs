//! Changing a replica, so that a crash at any point keeps every byte that was synced.
//!
//! The danger is a partial last chunk, whose CRC is replaced in place. The rule is that the CRC on
//! disk always matches *some* start of the chunk on disk, no shorter than what was synced.
//! [`ReplicaFile::salvage`] looks for that start.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::file::INDEX_BYTES;
use super::{ReplicaFile, Run, header};
use crate::checksum::Checksum;
use crate::transfer::{PACKET_BYTES, Packet};
use crate::{Error, Result};

impl ReplicaFile {
    /// Makes an empty replica of the empty `file`.
    pub fn create(file: File, cluster_id: &str, block_id: u64, checksum: Checksum) -> Result<Self> {
        file.write_all_at(&header::encode(cluster_id, block_id, checksum), 0)?;
        Ok(Self::empty(file, checksum))
    }

    /// Opens a replica whose writing was interrupted, at the length up to which it is intact.
    pub fn salvage(file: File, cluster_id: &str, block_id: u64) -> Result<Self> {
        let file_bytes = file.metadata()?.len();
        let mut replica = Self::open(file, cluster_id, block_id, 0)?;
        let checksum = replica.checksum;
        let (mut length, mut data, mut sums) = (0, Vec::new(), Vec::new());
        let runs = replica.runs(0..file_bytes, PACKET_BYTES);
        for run in runs.take_while(|run| run.data_at < file_bytes) {
            let bytes = run.bytes.min((file_bytes - run.data_at) as usize);
            data.resize(bytes, 0);
            replica.read_sums(Run { bytes, ..run }, &mut sums)?;
            replica.read_unverified(run, &mut data)?;
            let intact = checksum.intact_bytes(&data, &sums);
            length += intact as u64;
            if intact < bytes {
                let (data, sum) = (&data[intact..], &sums[checksum.sums_bytes(intact)..]);
                let matches = |bytes: &usize| checksum.intact_bytes(&data[..*bytes], sum) > 0;
                let mut starts = 1..data.len().min(checksum.chunk_bytes());
                length += starts.rfind(matches).unwrap_or(0) as u64;
                break;
            }
        }
        replica.set_length(length)?;
        Ok(replica)
    }

    /// Notes how much was just synced, so that after a restart damage to it is not taken for a
    /// torn write. The note needs no sync of its own: an earlier one is still true.
    pub fn promise(&self) -> Result<()> {
        match self.durable {
            0 => Ok(()),
            durable => self.write_promise(&header::encode_promise(durable)),
        }
    }

    /// How many bytes are noted as synced.
    pub fn promised(&self) -> Result<u64> {
        let mut note = [0; header::PROMISE_BYTES];
        self.file.read_at(&mut note, header::BYTES as u64)?;
        Ok(header::decode_promise(note))
    }

    /// Drops the note, so that finalized replicas of a block are equal.
    pub fn withdraw_promise(&self) -> Result<()> {
        match self.promised()? {
            0 => Ok(()),
            _ => self.write_promise(&[0; header::PROMISE_BYTES]),
        }
    }

    /// Adds the new bytes of a packet that has passed `checksum`.
    ///
    /// Writers resend bytes after a flush or a failure, so a packet may start before the end.
    pub fn append(&mut self, packet: &Packet, checksum: Checksum) -> Result<()> {
        let (offset, length) = (packet.header.offset, self.length);
        let held = length.checked_sub(offset).ok_or_else(|| {
            Error::invalid(format!(
                "a packet at byte {offset} leaves a gap after {length}"
            ))
        })?;
        let Some(new @ [_, ..]) = packet.data.get(held as usize..) else {
            return Ok(());
        };
        if checksum == self.checksum && offset == checksum.chunk_start(offset) {
            let whole_chunks = (checksum.chunk_start(length) - offset) as usize;
            return self.write(new, &packet.sums[checksum.sums_bytes(whole_chunks)..]);
        }
        // The packet's chunks are not the replica's.
        let mut chunks = self.read_partial_chunk(length)?;
        chunks.extend_from_slice(new);
        let mut sums = Vec::new();
        self.checksum.compute(&chunks, &mut sums);
        self.write(new, &sums)
    }

    /// Drops all that the file holds beyond `length` bytes of the block.
    pub fn truncate(&mut self, length: u64) -> Result<()> {
        if self.promised()? > length {
            self.withdraw_promise()?;
            self.file.sync_data()?;
        }
        let last_byte = self.runs(length.saturating_sub(1)..length, 0).next();
        if let Some(last_byte) = last_byte.filter(|_| length != self.length) {
            let mut sum = Vec::new();
            self.checksum
                .compute(&self.read_partial_chunk(length)?, &mut sum);
            self.file.write_all_at(&sum, last_byte.sums_at)?;
            self.file.sync_data()?;
        }
        let end = last_byte.map_or(header::BYTES as u64, |last_byte| last_byte.data_at + 1);
        self.file.set_len(end)?;
        self.set_length(length)
    }

    /// How much of the file no append will change, since it comes before the last index page.
    pub fn settled_bytes(&self) -> u64 {
        let next_byte = self.runs(self.length..self.length + 1, 0).next();
        next_byte.map_or(0, |run| run.sums_at - run.sums_at % INDEX_BYTES)
    }

    /// Returns once all that is written is on disk.
    pub fn sync(&mut self) -> Result<()> {
        self.durable = self.length;
        Ok(self.file.sync_data()?)
    }

    fn write_promise(&self, note: &[u8]) -> Result<()> {
        Ok(self.file.write_all_at(note, header::BYTES as u64)?)
    }

    /// Appends `data`. The `sums` start with that of the chunk which its first byte joins.
    fn write(&mut self, data: &[u8], sums: &[u8]) -> Result<()> {
        let (start, end) = (self.length, self.length + data.len() as u64);
        for run in self.runs(start..end, usize::MAX) {
            let part = &data[(run.offset - start) as usize..][..run.bytes];
            self.file.write_all_at(part, run.data_at)?;
        }
        let first_chunk = self.checksum.chunk_start(start);
        if first_chunk < self.durable {
            self.file.sync_data()?;
        }
        // Backwards, so that if the disk fills up, the CRC that is replaced still fits our length.
        let runs: Vec<_> = self.runs(first_chunk..end, usize::MAX).collect();
        for run in runs.into_iter().rev() {
            let skipped = self
                .checksum
                .sums_bytes((run.offset - first_chunk) as usize);
            let part = &sums[skipped..][..self.checksum.sums_bytes(run.bytes)];
            self.file.write_all_at(part, run.sums_at)?;
        }
        let tail_bytes = (end - self.checksum.chunk_start(end)) as usize;
        self.tail_sum = sums[sums.len() - self.checksum.sums_bytes(tail_bytes)..].to_vec();
        self.length = end;
        Ok(())
    }
}
