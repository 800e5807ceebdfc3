//! The folder of replica files on one disk.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use protocol::datanode_calls::{Replica, ReplicaState};
use protocol::disk::{DirLock, create_private_dir};
use protocol::{Context, Error, Result, replica};
use tracing::warn;

use super::identity::Identity;
use super::log::Log;
use super::shared_sync::SharedSync;
use super::{DiskId, Entry};

/// Before a replica's name, it names an empty file which says that the replica is corrupt.
const MARK: &str = "corrupt-";
const PROBE: &str = "probe";
/// Unless a setting says otherwise, a hundredth of a disk is left free, up to this much. A namenode
/// that shares the disk could not even journal a deletion without it.
const MAX_DEFAULT_RESERVE: u64 = 1 << 30;

pub struct Directory {
    pub disk: DiskId,
    path: PathBuf,
    handle: File,
    /// The folder's device and inode.
    place: (u64, u64),
    /// Whether something has failed since the disk was last checked.
    is_in_doubt: AtomicBool,
    sync: SharedSync,
    pub log: Log,
    _lock: DirLock,
}

impl Directory {
    pub fn open(disk: DiskId, root: &Path, lock: DirLock, cluster_id: &str) -> Result<Self> {
        let path = replica::directory(root, cluster_id);
        create_private_dir(&path)?;
        let handle = File::open(&path).context(|| format!("cannot open {}", path.display()))?;
        let metadata = handle.metadata()?;
        Ok(Self {
            disk,
            log: Log::open(path.clone())?,
            path,
            handle,
            place: (metadata.dev(), metadata.ino()),
            is_in_doubt: AtomicBool::new(false),
            sync: SharedSync::default(),
            _lock: lock,
        })
    }

    /// The replicas, by their names. Other files are left alone.
    pub fn list(&self) -> Result<Vec<Entry>> {
        let (mut entries, mut marks) = (Vec::new(), HashSet::new());
        for file in fs::read_dir(&self.path)? {
            let name = file?.file_name();
            let name = name.to_str().unwrap_or_default();
            marks.extend(name.strip_prefix(MARK).map(str::to_owned));
            let replica = replica::parse_file_name(name);
            entries.extend(replica.map(|replica| Entry::at_rest(replica, self.disk)));
        }
        if !marks.is_empty() {
            for entry in &mut entries {
                entry.is_corrupt = marks.remove(&replica::file_name(entry.replica));
            }
        }
        let strays = marks
            .iter()
            .filter_map(|name| replica::parse_file_name(name));
        strays.for_each(|replica| self.unmark(replica));
        Ok(entries)
    }

    pub fn device(&self) -> u64 {
        self.place.0
    }

    /// The size of the file system, and what replicas may still take. One that cannot say has no room.
    pub fn space(&self, reserved_bytes: Option<u64>) -> (u64, u64) {
        rustix::fs::fstatvfs(&self.handle).map_or((0, 0), |space| {
            let (size, free) = (
                space.f_blocks * space.f_frsize,
                space.f_bavail * space.f_frsize,
            );
            let reserved = reserved_bytes.unwrap_or(MAX_DEFAULT_RESERVE.min(size / 100));
            (size, free.saturating_sub(reserved))
        })
    }

    pub fn create(&self, replica: Replica) -> io::Result<File> {
        File::create_new(self.path_of(replica))
    }

    pub fn file(&self, replica: Replica, writable: bool) -> io::Result<File> {
        let path = self.path_of(replica);
        let file = File::options().read(true).write(writable).open(path);
        file.inspect_err(|_| self.doubt())
    }

    pub fn rename(&self, from: Replica, to: Replica) -> io::Result<()> {
        fs::rename(self.path_of(from), self.path_of(to)).inspect_err(|_| self.doubt())
    }

    /// Not synced, and cannot fail: a replica that stays is reported at the next start, and judged again.
    pub fn remove(&self, replica: Replica) {
        self.remove_file(&self.path_of(replica));
    }

    /// Keeps a file that cannot be served, under a name that is never listed.
    pub fn set_aside(&self, replica: Replica, reason: &Error) {
        let path = self.path_of(replica);
        let aside = path.with_added_extension(format!("set-aside-{}", protocol::now_ms()));
        let kept = fs::rename(&path, &aside).map_or(path, |()| aside);
        warn!("keeping {}, since {reason}", kept.display());
    }

    /// Records that a finalized replica is corrupt, if the disk still lets us.
    pub fn mark(&self, replica: Replica) {
        if replica.state == ReplicaState::Finalized
            && File::create_new(self.mark_of(replica)).is_ok()
        {
            self.sync().ok();
        }
    }

    pub fn unmark(&self, replica: Replica) {
        self.remove_file(&self.mark_of(replica));
    }

    /// Makes the names so far durable. Callers that queue behind one sync share the next.
    pub fn sync(&self) -> io::Result<()> {
        self.sync
            .run(|| self.handle.sync_all())
            .inspect_err(|_| self.doubt())
    }

    /// Has the disk checked soon.
    pub fn doubt(&self) {
        self.is_in_doubt.store(true, Ordering::Relaxed);
    }

    pub fn take_doubt(&self) -> bool {
        self.is_in_doubt.swap(false, Ordering::Relaxed)
    }

    /// Whether its path still leads to it. This does not wake the disk.
    pub fn is_in_place(&self) -> bool {
        let found = self.path.metadata();
        found.is_ok_and(|found| (found.dev(), found.ino()) == self.place)
    }

    pub fn try_reading(&self) -> Result<()> {
        let identity = Identity::read(self.path.parent().unwrap_or(&self.path))?;
        if identity.is_none() || !self.is_in_place() {
            return Err(Error::other("its files are gone"));
        }
        Ok(())
    }

    /// A disk that is merely full passes. This also syncs the names that an earlier process left.
    pub fn try_writing(&self) -> Result<()> {
        let path = self.path.join(PROBE);
        let written = File::create(&path).and_then(|mut file| {
            fs::remove_file(&path)?;
            file.write_all(PROBE.as_bytes())?;
            file.sync_data()
        });
        match self.sync().and(written) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::StorageFull | ErrorKind::QuotaExceeded
                ) =>
            {
                Ok(())
            }
            written => written.context(|| format!("cannot write {}", path.display())),
        }
    }

    fn remove_file(&self, path: &Path) {
        if let Err(error) = fs::remove_file(path)
            && error.kind() != ErrorKind::NotFound
        {
            warn!("cannot remove {}: {error}", path.display());
            self.doubt();
        }
    }

    fn path_of(&self, replica: Replica) -> PathBuf {
        self.path.join(replica::file_name(replica))
    }

    fn mark_of(&self, replica: Replica) -> PathBuf {
        self.path
            .join(MARK.to_owned() + &replica::file_name(replica))
    }
}
