//! Shipped programs and files, each stored as it came, under the digest of its bytes.
//!
//! A job outlives a power cut, so its files are synced before it is recorded.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use client::jobs::{copy_verified, prune};
use protocol::{Context, Error, Result, disk};
use tempfile::NamedTempFile;

/// Past these, files go that no running job needs. Until then they spare uploads and serve reruns.
const MAX_BYTES: u64 = 4 << 30;
const MAX_FILES: usize = 10_000;
/// Time enough for a client to upload the rest of its job and submit it.
const GRACE: Duration = Duration::from_secs(60 * 60);

pub struct FileStore {
    dir: PathBuf,
}

impl FileStore {
    pub fn open(dir: &Path) -> Result<Self> {
        disk::create_private_dir(dir)?;
        let dir = dir.to_owned();
        Ok(Self { dir })
    }

    pub fn read(&self, digest: &str) -> Result<File> {
        File::open(self.path(digest)?).context(|| format!("the shipped file {digest}"))
    }

    /// Makes sure that a new job's files are here, and that a power cut leaves them here.
    pub fn secure<'a>(&self, digests: impl Iterator<Item = &'a str>) -> Result<()> {
        let kept: Vec<()> = digests.map(|it| self.keep(it)).collect::<Result<_>>()?;
        if kept.is_empty() {
            return Ok(());
        }
        disk::sync_dir(&self.dir)
    }

    /// Fails if a file is not here or has rotted, so that it is sent again.
    pub fn verify(&self, digest: &str) -> Result<()> {
        self.keep(digest)?;
        copy_verified(self.read(digest)?, &mut io::sink(), digest)
    }

    /// Stores `bytes` if they match `digest`, and makes room among the files not `in_use`.
    pub fn store(&self, digest: &str, bytes: impl Read, in_use: &HashSet<String>) -> Result<()> {
        let path = self.path(digest)?;
        let mut file = NamedTempFile::new_in(&self.dir)?;
        copy_verified(bytes, file.as_file_mut(), digest)?;
        file.as_file().sync_data()?;
        file.persist(path).map_err(|failed| failed.error)?;
        let spare = |name: &str, age| age < GRACE || in_use.contains(name);
        prune(&self.dir, MAX_BYTES, MAX_FILES, spare)
    }

    /// Marks a file as just used, and fails if it is not here.
    fn keep(&self, digest: &str) -> Result<()> {
        Ok(self.read(digest)?.set_modified(SystemTime::now())?)
    }

    fn path(&self, digest: &str) -> Result<PathBuf> {
        let digest = blake3::Hash::from_hex(digest).map_err(Error::invalid)?;
        Ok(self.dir.join(digest.to_string()))
    }
}
