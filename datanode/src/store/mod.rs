//! The replicas on a datanode's disks, and who may change them.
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
mod disks;
mod identity;
mod integrity;
mod log;
mod mounts;
mod shared_sync;
mod survey;
mod writer;

pub use catalog::Catalog;
pub use disks::DiskId;
pub use identity::is_disk;
pub use survey::Survey;
pub use writer::Writer;

use std::collections::VecDeque;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use protocol::checksum::Checksum;
use protocol::datanode_calls::{Block, Change, Replica, ReplicaState};
use protocol::replica::ReplicaFile;
use protocol::{Error, ErrorKind, Result};
use tracing::warn;

use catalog::Entry;
use directory::Directory;
use disks::Disk;
use identity::Identity;
use integrity::read_through;

/// Blocks share locks by id. Ids are consecutive, so blocks in use at one time rarely meet.
const LOCKS: usize = 4096;

pub struct Store {
    cluster_id: String,
    identity: Identity,
    disks: Vec<Disk>,
    next_disk: AtomicUsize,
    /// What replicas must leave free on each disk, if a setting says.
    reserved_bytes: Option<u64>,
    catalog: Catalog,
    /// The blocks that were last verified for an append, and when.
    appended: Mutex<VecDeque<(u64, Instant)>>,
    locks: Box<[Mutex<()>]>,
}

impl Store {
    /// Finds the replicas of `cluster_id`. Only those that were being written are read.
    pub fn open(survey: Survey, cluster_id: String, reserved_bytes: Option<u64>) -> Result<Self> {
        let (paths, found): (Vec<_>, Vec<_>) = survey.disks.into_iter().unzip();
        let store = Self {
            identity: Identity {
                cluster_id: Some(cluster_id.clone()),
                ..survey.identity
            },
            cluster_id,
            disks: paths.into_iter().map(Disk::new).collect(),
            next_disk: AtomicUsize::new(0),
            reserved_bytes,
            catalog: Catalog::default(),
            appended: Mutex::default(),
            locks: (0..LOCKS).map(|_| Mutex::new(())).collect(),
        };
        for (id, found) in (0..=DiskId::MAX).zip(found) {
            store.take_up(id, found);
        }
        if store.disks.iter().all(|disk| disk.directory().is_err()) {
            store.require_all_disks()?;
        }
        Ok(store)
    }

    pub fn cluster_id(&self) -> &str {
        &self.cluster_id
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Opens the replica of `block`, or of a later version of it, at the length it has now.
    pub fn open_reader(&self, block: Block) -> Result<(Replica, ReplicaFile)> {
        let _lock = self.lock(block.id);
        let entry = self.find(block.id, block.stamp)?;
        Ok((entry.replica, self.open_file(entry, false)?))
    }

    /// How much of `block` every datanode of its pipeline has.
    pub fn visible_length(&self, block: Block) -> Result<u64> {
        let entry = self.find(block.id, block.stamp);
        // A reader takes it that a block which no datanode has is empty.
        Ok(entry
            .or_else(|error| self.require_all_disks().and(Err(error)))?
            .visible)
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
            self.forget(old);
        }
        let replica = being_written(Block {
            id,
            stamp,
            length: 0,
        });
        let mut failure = Error::other("the datanode has no disk with room");
        for directory in self.choose_disks() {
            let created = directory
                .create(replica)
                .map_err(Error::from)
                .and_then(|file| {
                    ReplicaFile::create(file, &self.cluster_id, id, checksum)
                        .inspect_err(|_| directory.remove(replica))
                });
            match created {
                Ok(file) => return Writer::new(self, directory, replica, file, 0),
                Err(error) => failure = error,
            }
            directory.doubt();
        }
        Err(failure)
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
        let mut file = self.open_file(old, true)?;
        let directory = self.directory_of(old)?;
        // So far its bytes may be durable only in the log, under the name that it now gives up.
        file.sync()?;
        file.truncate(length)?;
        file.promise()?;
        let replica = being_written(Block {
            stamp: new_stamp,
            ..old.replica.block
        });
        directory.rename(old.replica, replica)?;
        let visible = old.visible.max(*lengths.start());
        let writer = Writer::new(self, Arc::clone(&directory), replica, file, visible)?;
        // The file must not outgrow a name that a power cut could bring back.
        directory.sync()?;
        Ok(writer)
    }

    /// Obeys [`Command::Freeze`](protocol::datanode_calls::Command::Freeze).
    pub fn freeze(&self, id: u64, recovery_stamp: u64) -> Result<()> {
        let _lock = self.lock(id);
        let entry = self.catalog.get(id);
        if let Some(entry) = entry.filter(|entry| entry.replica.block.stamp < recovery_stamp) {
            self.catalog.put(Entry {
                turn: None,
                frozen_for: entry.frozen_for.max(recovery_stamp),
                ..entry
            })?;
        }
        self.catalog.note(Change::Frozen {
            id,
            recovery_stamp,
            replica: entry.map(|entry| entry.replica),
        });
        Ok(())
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
        let mut file = self.open_file(entry, true)?;
        let directory = self.directory_of(entry)?;
        // The new stamp outdates every replica that is away, so this one must be sound.
        read_through(&file, block.length, |_| {}).inspect_err(|error| self.suspect(old, error))?;
        // Under an open name, a crash leaves a replica that is measured again at the next start.
        let open = Replica {
            state: ReplicaState::Interrupted,
            ..old
        };
        if old.state == ReplicaState::Finalized {
            file.sync()?;
            directory.rename(old, open)?;
            self.catalog.put(Entry {
                replica: open,
                ..entry
            })?;
            directory.sync()?;
        }
        file.truncate(block.length)
            .inspect_err(|error| self.suspect(old, error))?;
        self.finalize(&directory, &mut file, open, block)
    }

    /// Obeys [`Command::Delete`](protocol::datanode_calls::Command::Delete).
    pub fn delete(&self, id: u64) {
        let _lock = self.lock(id);
        if let Some(entry) = self.catalog.get(id) {
            self.forget(entry);
        }
        self.catalog.note(Change::Deleted(id));
    }

    /// Makes `open` durable as `block`, and tells the namenode.
    fn finalize(
        &self,
        directory: &Directory,
        file: &mut ReplicaFile,
        open: Replica,
        block: Block,
    ) -> Result<()> {
        let finalized = Replica {
            block,
            state: ReplicaState::Finalized,
        };
        file.withdraw_promise()?;
        let logged = directory.log.record(file.file(), block);
        if logged.is_none() {
            file.sync().inspect_err(|_| directory.doubt())?;
        }
        directory.rename(open, finalized)?;
        let synced = logged.map_or_else(|| directory.sync(), |_| Ok(()));
        self.catalog
            .put(Entry::at_rest(finalized, directory.disk))?;
        synced?;
        self.catalog.note(Change::Finalized(block));
        Ok(())
    }

    fn forget(&self, entry: Entry) {
        if let Ok(directory) = self.directory_of(entry) {
            directory.remove(entry.replica);
            if entry.is_corrupt {
                directory.unmark(entry.replica);
            }
        }
        self.catalog.remove(entry.replica.block.id);
    }

    fn find(&self, id: u64, min_stamp: u64) -> Result<Entry> {
        let entry = self.catalog.get(id);
        let entry = entry.filter(|entry| entry.replica.block.stamp >= min_stamp);
        entry.ok_or_else(|| not_found(id))
    }

    /// Opens a replica's file. If that is gone or is not ours, the namenode hears of the loss.
    fn open_file(&self, entry: Entry, writable: bool) -> Result<ReplicaFile> {
        let (replica, directory) = (entry.replica, self.directory_of(entry)?);
        let Block { id, length, .. } = replica.block;
        match directory.file(replica, writable) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && directory.is_in_place() => {
                warn!("blk_{id} has vanished");
            }
            file => match ReplicaFile::open(file?, &self.cluster_id, id, length) {
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    directory.set_aside(replica, &error);
                }
                opened => return opened.inspect_err(|error| self.suspect(replica, error)),
            },
        }
        directory.unmark(replica);
        self.catalog.remove(id);
        self.catalog.note(Change::Deleted(id));
        Err(not_found(id))
    }

    fn directory_of(&self, entry: Entry) -> Result<Arc<Directory>> {
        self.disk(entry.disk).directory()
    }

    fn require_all_disks(&self) -> Result<()> {
        self.disks
            .iter()
            .try_for_each(|disk| disk.directory().map(drop))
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
