//! The folder of replica files.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use protocol::datanode_calls::{Replica, Usage};
use protocol::disk::create_private_dir;
use protocol::{Context, Error, Result, replica};
use tracing::warn;

pub struct Directory {
    path: PathBuf,
    handle: File,
    /// How many syncs have been asked for.
    asked: AtomicU64,
    /// How many of those are done. Held while syncing.
    done: Mutex<u64>,
}

impl Directory {
    pub fn open(datanode_dir: &Path, cluster_id: &str) -> Result<Self> {
        let path = replica::directory(datanode_dir, cluster_id);
        create_private_dir(&path)?;
        let handle = File::open(&path).context(|| format!("cannot open {}", path.display()))?;
        // An earlier process may have died between a rename and its sync.
        handle.sync_all()?;
        Ok(Self {
            path,
            handle,
            asked: AtomicU64::new(0),
            done: Mutex::new(0),
        })
    }

    /// The replicas, by their names. Other files are left alone.
    pub fn list(&self) -> Result<Vec<Replica>> {
        let mut replicas = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            replicas.extend(
                entry?
                    .file_name()
                    .to_str()
                    .and_then(replica::parse_file_name),
            );
        }
        Ok(replicas)
    }

    /// The size and free space of the file system. One that cannot say has no room.
    pub fn space(&self) -> Usage {
        rustix::fs::fstatvfs(&self.handle).map_or_else(
            |_| Usage::default(),
            |space| Usage {
                capacity: space.f_blocks * space.f_frsize,
                used: 0,
                remaining: space.f_bavail * space.f_frsize,
            },
        )
    }

    pub fn create(&self, replica: Replica) -> io::Result<File> {
        File::create_new(self.path_of(replica))
    }

    pub fn file(&self, replica: Replica, writable: bool) -> io::Result<File> {
        let path = self.path_of(replica);
        File::options().read(true).write(writable).open(path)
    }

    pub fn rename(&self, from: Replica, to: Replica) -> io::Result<()> {
        fs::rename(self.path_of(from), self.path_of(to))
    }

    /// Not synced: a replica that a power cut brings back is reported, and judged again.
    pub fn remove(&self, replica: Replica) -> Result<()> {
        match fs::remove_file(self.path_of(replica)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => Ok(removed?),
        }
    }

    /// Keeps a file that cannot be served, under a name that is never listed.
    pub fn set_aside(&self, replica: Replica, reason: &Error) -> Result<()> {
        let path = self.path_of(replica);
        let aside = path.with_added_extension(format!("set-aside-{}", protocol::now_ms()));
        warn!("keeping {}, since {reason}", aside.display());
        Ok(fs::rename(path, aside)?)
    }

    /// Makes the names so far durable. Callers that queue behind one sync share the next.
    pub fn sync(&self) -> Result<()> {
        let ticket = self.asked.fetch_add(1, Ordering::SeqCst);
        let mut done = self.done.lock();
        if *done <= ticket {
            let asked = self.asked.load(Ordering::SeqCst);
            self.handle.sync_all()?;
            *done = asked;
        }
        Ok(())
    }

    fn path_of(&self, replica: Replica) -> PathBuf {
        self.path.join(replica::file_name(replica))
    }
}
