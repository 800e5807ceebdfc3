//! Whether replicas still pass their checksums.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use protocol::datanode_calls::{Block, Change, Replica, ReplicaState};
use protocol::replica::ReplicaFile;
use protocol::transfer::PACKET_BYTES;
use protocol::{Error, ErrorKind, Result};

use super::{DiskId, Entry, Store, not_found};

/// So that a run of small appends does not read the whole block for each.
const TRUSTED_FOR: Duration = Duration::from_secs(60);
const MAX_TRUSTED: usize = 1024;

impl Store {
    /// Verifies a replica that is to get a new stamp, after which no absent one can mend it.
    pub fn verify_for_append(&self, block: Block) -> Result<()> {
        let is_trusted = |&(id, at): &(u64, Instant)| id == block.id && at.elapsed() < TRUSTED_FOR;
        if !self.appended.lock().iter().any(is_trusted) {
            self.verify(block, |_| {})?;
            let mut appended = self.appended.lock();
            appended.truncate(MAX_TRUSTED);
            appended.push_front((block.id, Instant::now()));
        }
        Ok(())
    }

    /// Reads a replica through, and marks it or clears its mark. `pace` is told of each read first.
    pub fn verify(&self, block: Block, pace: impl FnMut(usize)) -> Result<Replica> {
        let (replica, file) = self.open_reader(block)?;
        let read = read_through(&file, file.length(), pace);
        let _lock = self.lock(block.id);
        // It may have been deleted meanwhile, and a new copy must get neither blame nor credit.
        if file.file().metadata()?.nlink() == 0 {
            return Err(not_found(block.id));
        }
        read.inspect_err(|error| self.suspect(replica, error))?;
        let entry = self.find(block.id, 0)?;
        if entry.is_corrupt && entry.replica == replica {
            self.directory_of(entry)?.unmark(replica);
            self.catalog.put(Entry {
                is_corrupt: false,
                ..entry
            })?;
            self.catalog.note(Change::Verified(replica.block));
        }
        Ok(replica)
    }

    /// Takes in that work on `replica` failed. Its disk is checked, and if `error` shows damage,
    /// the replica is marked and the namenode told.
    pub fn suspect(&self, replica: Replica, error: &Error) {
        let entry = self.catalog.get(replica.block.id);
        let Some(Ok(directory)) = entry.map(|entry| self.directory_of(entry)) else {
            return;
        };
        directory.doubt();
        if error.kind() == ErrorKind::Corrupt {
            // On disk first, so that what the namenode has heard outlives any restart.
            directory.mark(replica);
            self.catalog.condemn(replica.block);
        }
    }

    /// Deals with a second replica of a block, as when a disk returns after its blocks were copied
    /// again. It goes if the cataloged one proves sound, and takes its place if that does not.
    pub(super) fn settle_spare(&self, disk: DiskId, spare: Replica) -> Result<()> {
        let (id, directory) = (spare.block.id, self.disk(disk).directory()?);
        let verified = self.verify(spare.block, |_| {});
        let _lock = self.lock(id);
        let is_finalized = |replica: Replica| replica.state == ReplicaState::Finalized;
        match self.catalog.get(id) {
            Some(held) if held.disk == disk && held.replica == spare => {}
            Some(held) if verified == Ok(held.replica) && is_finalized(held.replica) => {
                directory.remove(spare);
            }
            Some(held) if !(held.is_corrupt && held.replica == spare) => {}
            held if is_finalized(spare) => {
                let file = directory.file(spare, false)?;
                let file = ReplicaFile::open(file, &self.cluster_id, id, spare.block.length)?;
                read_through(&file, file.length(), |_| {})?;
                if let Some(corrupt) = held {
                    self.forget(corrupt);
                }
                directory.unmark(spare);
                self.catalog.put(Entry::at_rest(spare, disk))?;
                self.catalog.note(Change::Deleted(id));
                self.catalog.note(Change::Finalized(spare.block));
            }
            _ => {}
        }
        Ok(())
    }
}

/// Verifies the chunks that hold the first `length` bytes.
pub(super) fn read_through(
    file: &ReplicaFile,
    length: u64,
    mut pace: impl FnMut(usize),
) -> Result<()> {
    let (mut data, mut sums) = (Vec::new(), Vec::new());
    file.runs(file.widen(0..length)?, PACKET_BYTES)
        .try_for_each(|run| {
            pace(run.bytes);
            data.resize(run.bytes, 0);
            file.read(run.offset, &mut data, &mut sums)
        })
}
