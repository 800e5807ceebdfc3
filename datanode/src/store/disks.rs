//! The disks under the store: which takes a new replica, and how they leave service and return.
//!
//! A disk that cannot be written still serves what it has. One that cannot be read, or is no longer
//! where it was, has failed: its replicas leave the catalog, and nothing on it is touched.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{mem, thread};

use parking_lot::{Mutex, RwLock};
use protocol::datanode_calls::{Replica, ReplicaState, Usage};
use protocol::hdfs::{DiskReport, DiskState};
use protocol::replica::ReplicaFile;
use protocol::{Error, Result};
use tracing::{info, warn};

use super::directory::Directory;
use super::survey::Found;
use super::{Entry, Store};

/// Nothing tells a process that a disk has been mounted or mended.
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// A disk with this much room takes its turn with the others: several blocks may be arriving.
const AMPLE_BYTES: u64 = 1 << 30;

/// A disk's place in `dfs.datanode.data.dir`.
pub type DiskId = u8;

pub struct Disk {
    path: PathBuf,
    state: RwLock<State>,
    /// Replicas of blocks that the catalog has another replica of.
    spares: Mutex<Vec<Replica>>,
}

#[derive(Clone)]
enum State {
    Writable(Arc<Directory>),
    ReadOnly(Arc<Directory>, Error),
    Failed(Error),
}

impl Disk {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            state: RwLock::new(State::Failed(Error::other("it has not been opened"))),
            spares: Mutex::default(),
        }
    }

    pub fn directory(&self) -> Result<Arc<Directory>> {
        match &*self.state.read() {
            State::Writable(directory) | State::ReadOnly(directory, _) => Ok(Arc::clone(directory)),
            State::Failed(cause) => Err(Error::other(format!(
                "the disk {} has failed: {cause}",
                self.path.display()
            ))),
        }
    }

    fn next_spare(&self) -> Option<Replica> {
        self.spares.lock().pop()
    }

    fn set_state(&self, state: State) {
        let old = mem::replace(&mut *self.state.write(), state.clone());
        self.announce(&old, &state);
    }

    fn announce(&self, old: &State, new: &State) {
        let path = self.path.display();
        match (old, new) {
            (State::Writable(_), State::Writable(_))
            | (State::ReadOnly(..), State::ReadOnly(..)) => {}
            (State::Failed(old), State::Failed(cause)) if old == cause => {}
            (_, State::Writable(_)) => info!("the disk {path} is in service"),
            (_, State::ReadOnly(_, cause)) => warn!("the disk {path} is read-only: {cause}"),
            (_, State::Failed(cause)) => warn!("the disk {path} has failed: {cause}"),
        }
    }
}

impl State {
    fn of(directory: Arc<Directory>) -> Self {
        match directory.try_writing() {
            Ok(()) => Self::Writable(directory),
            Err(cause) => Self::ReadOnly(directory, cause),
        }
    }
}

impl Store {
    pub fn disks(&self) -> impl Iterator<Item = (DiskId, &Path)> {
        (0..=DiskId::MAX).zip(self.disks.iter().map(|disk| &*disk.path))
    }

    pub fn is_writable(&self, id: DiskId) -> bool {
        matches!(*self.disk(id).state.read(), State::Writable(_))
    }

    /// The datanode's space, and each disk's. Disks that share a file system count it once.
    pub fn space(&self) -> (Usage, Vec<DiskReport>) {
        let (mut usage, mut devices, mut reports) = (Usage::default(), Vec::new(), Vec::new());
        for (id, path) in self.disks() {
            let state = self.disk(id).state.read().clone();
            let (replicas, used) = self.catalog.holdings(id);
            let mut report = DiskReport {
                path: path.display().to_string(),
                used,
                replicas,
                ..DiskReport::default()
            };
            let state = match state {
                State::Writable(directory) => {
                    (report.capacity, report.remaining) = directory.space(self.reserved_bytes);
                    if !devices.contains(&directory.device()) {
                        devices.push(directory.device());
                        usage.capacity += report.capacity;
                        usage.remaining += report.remaining;
                    }
                    match report.remaining {
                        0 => DiskState::Full,
                        _ => DiskState::Healthy,
                    }
                }
                State::ReadOnly(directory, cause) => {
                    (report.capacity, _) = directory.space(self.reserved_bytes);
                    usage.capacity = usage.capacity.saturating_add(used);
                    report.cause = Some(cause.to_string());
                    DiskState::ReadOnly
                }
                State::Failed(cause) => {
                    report.cause = Some(cause.to_string());
                    DiskState::Failed
                }
            };
            report.state = state as i32;
            usage.used = usage.used.saturating_add(used);
            reports.push(report);
        }
        (usage, reports)
    }

    /// Looks after one disk until the process ends. A disk that hangs holds up only its own thread.
    pub fn watch(&self, id: DiskId) {
        let disk = self.disk(id);
        loop {
            let due = Instant::now() + CHECK_EVERY;
            while Instant::now() < due
                && let Some(spare) = disk.next_spare()
            {
                if let Err(error) = self.settle_spare(id, spare) {
                    warn!(
                        "keeping a second replica of blk_{}: {error}",
                        spare.block.id
                    );
                }
            }
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let state = disk.state.read().clone();
            let was_read_only = matches!(state, State::ReadOnly(..));
            if let State::Writable(directory) = &state
                && let Err(error) = directory.log.retire()
            {
                warn!(
                    "cannot sync the replicas on {}: {error}",
                    disk.path.display()
                );
                directory.doubt();
            }
            match state {
                State::Writable(directory)
                    if !directory.take_doubt() && directory.is_in_place() => {}
                State::Writable(directory) | State::ReadOnly(directory, _) => {
                    match directory.try_reading() {
                        Ok(()) => disk.set_state(State::of(directory)),
                        Err(cause) => self.detach(id, cause),
                    }
                }
                State::Failed(_) => self.take_up(id, Found::at(&disk.path, false)),
            }
            if was_read_only && self.is_writable(id) {
                self.find_leftovers(id);
            }
        }
    }

    pub(super) fn disk(&self, id: DiskId) -> &Disk {
        &self.disks[usize::from(id)]
    }

    /// The disks to try for a new replica: those with ample room in turn, then the rest by room.
    pub(super) fn choose_disks(&self) -> Vec<Arc<Directory>> {
        let mut disks = Vec::new();
        for disk in &self.disks {
            if let State::Writable(directory) = &*disk.state.read()
                && let (_, room @ 1..) = directory.space(self.reserved_bytes)
            {
                disks.push((Reverse(room.min(AMPLE_BYTES)), Arc::clone(directory)));
            }
        }
        disks.sort_by_key(|&(room, _)| room);
        let ample = disks.partition_point(|&(room, _)| room == Reverse(AMPLE_BYTES));
        let turn = self.next_disk.fetch_add(1, Ordering::Relaxed);
        disks[..ample].rotate_left(turn % ample.max(1));
        disks.into_iter().map(|(_, directory)| directory).collect()
    }

    /// Puts a disk in service, or notes why it cannot be.
    pub(super) fn take_up(&self, id: DiskId, found: Result<Found>) {
        if let Err(cause) = found.and_then(|found| self.attach(id, found)) {
            self.disk(id).set_state(State::Failed(cause));
        }
    }

    fn attach(&self, id: DiskId, found: Found) -> Result<()> {
        let disk = self.disk(id);
        found.require_part_of(&self.identity, &disk.path)?;
        if found.identity.as_ref() != Some(&self.identity) {
            self.identity.write(&disk.path)?;
        }
        let directory = Arc::new(Directory::open(
            id,
            &disk.path,
            found.lock,
            &self.cluster_id,
        )?);
        let mut entries = Vec::new();
        for entry in directory.list()? {
            match self.measure(&directory, entry.replica) {
                Ok(Some(replica)) => entries.push(Entry {
                    is_corrupt: entry.is_corrupt,
                    ..Entry::at_rest(replica, id)
                }),
                Ok(None) => directory.remove(entry.replica),
                Err(error) => directory.set_aside(entry.replica, &error),
            }
        }
        let state = State::of(directory);
        // Nobody sees the disk back without its replicas, or them without it.
        let mut current = disk.state.write();
        let spares = self.catalog.open_disk(id, entries);
        disk.announce(&current, &state);
        *current = state;
        drop(current);
        for spare in spares {
            self.disk(spare.disk).spares.lock().push(spare.replica);
        }
        Ok(())
    }

    /// Replicas that could not be deleted while the disk was read-only are judged again.
    fn find_leftovers(&self, id: DiskId) {
        let disk = self.disk(id);
        let mut found = disk
            .directory()
            .and_then(|directory| directory.list())
            .unwrap_or_default();
        found.retain(|found| {
            let held = self.catalog.get(found.replica.block.id);
            held.is_none_or(|held| held.disk != id)
        });
        disk.spares
            .lock()
            .extend(found.iter().map(|entry| entry.replica));
    }

    fn detach(&self, id: DiskId, cause: Error) {
        self.disk(id).set_state(State::Failed(cause));
        self.disk(id).spares.lock().clear();
        self.catalog.close_disk(id);
    }

    /// What a file that was found holds, or `None` if it was created and never written.
    fn measure(&self, directory: &Directory, mut replica: Replica) -> Result<Option<Replica>> {
        if replica.state == ReplicaState::Interrupted {
            let file = directory.file(replica, false)?;
            if file.metadata()?.len() == 0 {
                return Ok(None);
            }
            let salvaged = ReplicaFile::salvage(file, &self.cluster_id, replica.block.id)?;
            // Synced bytes cannot be torn. If they do not verify, they have rotted, and still count.
            replica.block.length = salvaged.length().max(salvaged.promised()?);
        }
        Ok(Some(replica))
    }
}
