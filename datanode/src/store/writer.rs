//! One pipeline's turn at writing a replica.

use std::num::NonZeroU64;
use std::sync::Arc;

use parking_lot::MutexGuard;
use protocol::checksum::Checksum;
use protocol::datanode_calls::Replica;
use protocol::replica::ReplicaFile;
use protocol::transfer::Packet;
use protocol::{Result, os};

use super::{Directory, Entry, Store, superseded};

/// The disk is set to work each time this much has arrived.
const WRITE_BACK_BYTES: u64 = 4 << 20;

/// A writer that is dropped leaves its replica for a recovery.
pub struct Writer<'a> {
    store: &'a Store,
    directory: Arc<Directory>,
    id: u64,
    turn: NonZeroU64,
    file: ReplicaFile,
    /// The position in the file up to which write-back has been started.
    written_back: u64,
    is_name_durable: bool,
}

impl<'a> Writer<'a> {
    /// Takes the turn. The caller holds the block's lock.
    pub(super) fn new(
        store: &'a Store,
        directory: Arc<Directory>,
        replica: Replica,
        file: ReplicaFile,
        visible: u64,
    ) -> Result<Self> {
        let turn = store.catalog.new_turn();
        store.catalog.put(Entry {
            visible,
            turn: Some(turn),
            ..Entry::at_rest(replica, directory.disk)
        })?;
        Ok(Self {
            store,
            directory,
            id: replica.block.id,
            turn,
            file,
            written_back: 0,
            is_name_durable: false,
        })
    }

    pub fn length(&self) -> u64 {
        self.file.length()
    }

    /// Stores a packet that has passed `checksum`.
    pub fn append(&mut self, packet: &Packet, checksum: Checksum) -> Result<()> {
        let (lock, mut entry) = self.claim()?;
        let appended = self.file.append(packet, checksum);
        appended.inspect_err(|error| self.store.suspect(entry.replica, error))?;
        entry.replica.block.length = self.file.length();
        self.store.catalog.put(entry)?;
        drop(lock);

        let settled = self.file.settled_bytes();
        if settled >= self.written_back + WRITE_BACK_BYTES {
            os::start_write_back(self.file.file(), self.written_back..settled);
            self.written_back = settled;
        }
        Ok(())
    }

    /// Shows readers the first `length` bytes, which the whole pipeline now has.
    pub fn acknowledge(&self, length: u64) {
        if let Ok((_lock, mut entry)) = self.claim() {
            entry.visible = length.clamp(entry.visible, self.file.length());
            // If the disk has just failed, the writer's next step says so.
            self.store.catalog.put(entry).ok();
        }
    }

    /// Makes the bytes so far durable.
    pub fn sync(&mut self) -> Result<()> {
        self.file.sync().inspect_err(|_| self.directory.doubt())?;
        // After the turn, a recovery may have cut the file. The writer's next step says so.
        if let Ok(_turn) = self.claim() {
            self.file.promise()?;
        }
        if !self.is_name_durable {
            self.directory.sync()?;
            self.is_name_durable = true;
        }
        Ok(())
    }

    /// Makes the replica whole and durable, and ends the turn.
    pub fn finalize(&mut self) -> Result<()> {
        let (_lock, Entry { replica, .. }) = self.claim()?;
        self.store
            .finalize(&self.directory, &mut self.file, replica, replica.block)
    }

    /// Removes a replica that nobody was promised, unless the turn has ended.
    pub fn discard(self) {
        if let Ok((_lock, entry)) = self.claim() {
            self.store.forget(entry);
        }
    }

    /// Locks the block, if it is still this writer's turn.
    fn claim(&self) -> Result<(MutexGuard<'a, ()>, Entry)> {
        let lock = self.store.lock(self.id);
        let entry = self.store.catalog.get(self.id);
        let entry = entry.filter(|entry| entry.turn == Some(self.turn));
        Ok((lock, entry.ok_or_else(|| superseded(self.id))?))
    }
}
