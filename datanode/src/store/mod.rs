//! The replicas in a datanode's directory, and who may change them.
//!
//! ```text
//!  create               finalize, recover
//! ───────► BeingWritten ─────────────────► Finalized
//!           │       ▲   ◄─────────────────     ▲
//!   restart │       │ reopen    reopen         │ recover
//!           ▼       │                          │
//!          Interrupted ────────────────────────┘
//! ```
//!
//! Whatever touches a replica's file holds that block's lock, and leaves the [`Catalog`] in step
//! with the disk. A replica has at most one writer. Reopening, freezing or deleting it takes the
//! turn away, and the old writer's next step fails.

mod catalog;
mod directory;
mod writer;

pub use catalog::Catalog;
pub use writer::Writer;

use std::io;
use std::ops::RangeInclusive;
use std::path::Path;

use parking_lot::{Mutex, MutexGuard};
use protocol::checksum::Checksum;
use protocol::datanode_calls::{Block, Change, Replica, ReplicaState, Usage};
use protocol::replica::ReplicaFile;
use protocol::{Error, ErrorKind, Result};
use tracing::warn;

use catalog::Entry;
use directory::Directory;

/// Blocks share locks by id. Ids are consecutive, so blocks in use at one time rarely meet.
const LOCKS: usize = 4096;

pub struct Store {
    cluster_id: String,
    directory: Directory,
    catalog: Catalog,
    locks: Box<[Mutex<()>]>,
}

impl Store {
    /// Finds the replicas of `cluster_id`. Only those that were being written are read.
    pub fn open(datanode_dir: &Path, cluster_id: String) -> Result<Self> {
        let store = Self {
            directory: Directory::open(datanode_dir, &cluster_id)?,
            cluster_id,
            catalog: Catalog::default(),
            locks: (0..LOCKS).map(|_| Mutex::new(())).collect(),
        };
        let mut replicas = store.directory.list()?;
        replicas.sort_unstable_by_key(|replica| (u64::MAX - replica.block.stamp, replica.state));
        for replica in replicas {
            match store.examine(replica) {
                Ok(Some(replica)) => store.catalog.put(Entry::at_rest(replica)),
                Ok(None) => store.directory.remove(replica)?,
                Err(error) => store.directory.set_aside(replica, &error)?,
            }
        }
        Ok(store)
    }

    pub fn cluster_id(&self) -> &str {
        &self.cluster_id
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn usage(&self) -> Usage {
        Usage {
            used: self.catalog.used_bytes(),
            ..self.directory.space()
        }
    }

    /// Opens the replica of `block`, or of a later version of it, at the length it has now.
    pub fn open_reader(&self, block: Block) -> Result<(Replica, ReplicaFile)> {
        let _lock = self.lock(block.id);
        let replica = self.find(block.id, block.stamp)?.replica;
        Ok((replica, self.open_file(replica, false)?))
    }

    /// How much of `block` every datanode of its pipeline has.
    pub fn visible_length(&self, block: Block) -> Result<u64> {
        Ok(self.find(block.id, block.stamp)?.visible)
    }

    /// Starts a replica. It takes the place of one with an older stamp, or of a copy that broke off.
    pub fn create(&self, id: u64, stamp: u64, checksum: Checksum) -> Result<Writer<'_>> {
        let _lock = self.lock(id);
        if let Some(old) = self.catalog.get(id) {
            let is_stale = old.replica.block.stamp < stamp
                || old.replica.block.stamp == stamp
                    && old.replica.state == ReplicaState::Interrupted;
            if !is_stale || stamp < old.frozen_for {
                let message = format!("the datanode already has blk_{id}");
                return Err(Error::new(ErrorKind::AlreadyExists, message));
            }
            self.forget(old.replica)?;
        }
        let replica = being_written(Block {
            id,
            stamp,
            length: 0,
        });
        let file = self.directory.create(replica)?;
        let file = ReplicaFile::create(file, &self.cluster_id, id, checksum);
        let file = file.or_else(|error| self.directory.remove(replica).and(Err(error)))?;
        Ok(Writer::new(self, replica, file, 0))
    }

    /// Takes over a replica whose stamp and length are in the ranges, and gives it the last stamp.
    pub fn reopen(
        &self,
        id: u64,
        stamps: RangeInclusive<u64>,
        lengths: RangeInclusive<u64>,
    ) -> Result<Writer<'_>> {
        let _lock = self.lock(id);
        let old = self.find(id, *stamps.start())?;
        let (Block { stamp, length, .. }, new_stamp) = (old.replica.block, *stamps.end());
        if new_stamp < stamp.max(old.frozen_for) {
            return Err(superseded(id));
        }
        if !lengths.contains(&length) {
            let message = format!("the replica of blk_{id} has {length} bytes, not {lengths:?}");
            return Err(Error::other(message));
        }
        let mut file = self.open_file(old.replica, true)?;
        file.truncate(length)?;
        let replica = being_written(Block {
            stamp: new_stamp,
            ..old.replica.block
        });
        self.directory.rename(old.replica, replica)?;
        let writer = Writer::new(self, replica, file, old.visible.max(*lengths.start()));
        // The file must not outgrow a name that a power cut could bring back.
        self.directory.sync()?;
        Ok(writer)
    }

    /// Obeys [`Command::Freeze`](protocol::datanode_calls::Command::Freeze).
    pub fn freeze(&self, id: u64, recovery_stamp: u64) {
        let _lock = self.lock(id);
        let entry = self.catalog.get(id);
        if let Some(entry) = entry.filter(|entry| entry.replica.block.stamp < recovery_stamp) {
            self.catalog.put(Entry {
                turn: None,
                frozen_for: entry.frozen_for.max(recovery_stamp),
                ..entry
            });
        }
        self.catalog.note(Change::Frozen {
            id,
            recovery_stamp,
            replica: entry.map(|entry| entry.replica),
        });
    }

    /// Obeys [`Command::Recover`](protocol::datanode_calls::Command::Recover).
    pub fn recover(&self, block: Block) -> Result<()> {
        let _lock = self.lock(block.id);
        let entry = self.find(block.id, 0)?;
        let old = entry.replica;
        if block.stamp < old.block.stamp.max(entry.frozen_for) {
            return Ok(());
        }
        if block.length > old.block.length {
            return Err(Error::other(format!(
                "the replica has only {} bytes",
                old.block.length
            )));
        }
        let mut file = self.open_file(old, true)?;
        // Under an open name, a crash leaves a replica that is measured again at the next start.
        let open = Replica {
            state: ReplicaState::Interrupted,
            ..old
        };
        if old.state == ReplicaState::Finalized {
            self.directory.rename(old, open)?;
            self.catalog.put(Entry {
                replica: open,
                ..entry
            });
            self.directory.sync()?;
        }
        file.truncate(block.length)
            .inspect_err(|error| self.suspect(old, error))?;
        self.finalize(&mut file, open, block)
    }

    /// Obeys [`Command::Delete`](protocol::datanode_calls::Command::Delete).
    pub fn delete(&self, id: u64) -> Result<()> {
        let _lock = self.lock(id);
        if let Some(entry) = self.catalog.get(id) {
            self.forget(entry.replica)?;
        }
        self.catalog.note(Change::Deleted(id));
        Ok(())
    }

    /// What a file found at the start holds, or `None` if it was created and never written.
    fn examine(&self, mut replica: Replica) -> Result<Option<Replica>> {
        let id = replica.block.id;
        if self.catalog.get(id).is_some() {
            return Err(Error::other("the block has a newer replica here"));
        }
        if replica.state == ReplicaState::Interrupted {
            let file = self.directory.file(replica, false)?;
            if file.metadata()?.len() == 0 {
                return Ok(None);
            }
            replica.block.length = ReplicaFile::salvage(file, &self.cluster_id, id)?.length();
        }
        Ok(Some(replica))
    }

    /// Makes `open` durable as `block`, and tells the namenode.
    fn finalize(&self, file: &mut ReplicaFile, open: Replica, block: Block) -> Result<()> {
        let finalized = Replica {
            block,
            state: ReplicaState::Finalized,
        };
        file.sync()?;
        self.directory.rename(open, finalized)?;
        let synced = self.directory.sync();
        self.catalog.put(Entry::at_rest(finalized));
        synced.map(|()| self.catalog.note(Change::Finalized(block)))
    }

    fn forget(&self, replica: Replica) -> Result<()> {
        self.directory.remove(replica)?;
        self.catalog.remove(replica.block.id);
        Ok(())
    }

    fn find(&self, id: u64, min_stamp: u64) -> Result<Entry> {
        let entry = self.catalog.get(id);
        let entry = entry.filter(|entry| entry.replica.block.stamp >= min_stamp);
        entry.ok_or_else(|| not_found(id))
    }

    /// Opens a replica's file. If that is gone or is not ours, the namenode hears of the loss.
    fn open_file(&self, replica: Replica, writable: bool) -> Result<ReplicaFile> {
        let Block { id, length, .. } = replica.block;
        match self.directory.file(replica, writable) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => warn!("blk_{id} has vanished"),
            file => match ReplicaFile::open(file?, &self.cluster_id, id, length) {
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    self.directory.set_aside(replica, &error)?;
                }
                opened => return opened.inspect_err(|error| self.suspect(replica, error)),
            },
        }
        self.catalog.remove(id);
        self.catalog.note(Change::Deleted(id));
        Err(not_found(id))
    }

    /// Tells the namenode if `error` shows that `replica` is damaged.
    pub fn suspect(&self, replica: Replica, error: &Error) {
        if error.kind() == ErrorKind::Corrupt {
            self.catalog.condemn(replica.block);
        }
    }

    fn lock(&self, id: u64) -> MutexGuard<'_, ()> {
        self.locks[id as usize % LOCKS].lock()
    }
}

fn being_written(block: Block) -> Replica {
    let state = ReplicaState::BeingWritten;
    Replica { block, state }
}

fn not_found(id: u64) -> Error {
    Error::new(
        ErrorKind::ReplicaNotFound,
        format!("Replica not found for blk_{id}"),
    )
}

fn superseded(id: u64) -> Error {
    Error::other(format!(
        "blk_{id} has been deleted, or taken over by a recovery"
    ))
}
