//! Shipped files on the machine that runs tasks: fetched once, verified, unpacked, and linked into
//! each working directory.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use formats::Codec;
use parking_lot::Mutex;
use protocol::jobs::calls::file_path;
use protocol::jobs::worker::Task;
use protocol::jobs::{JobSpec, Program, ShippedFile, ShippedKind};
use protocol::{Context, Error, Result};

use super::JobClient;
use super::ship::{digest_of, pack_files};
use crate::fs::FileSystems;

/// Past these, entries go that no running job needs.
const MAX_BYTES: u64 = 10 << 30;
const MAX_ENTRIES: usize = 10_000;

/// A folder of shipped files. An entry appears whole, in one rename, and never changes.
pub struct FileCache {
    dir: PathBuf,
    /// By a digest's first byte, so that tasks which want one file fetch it once.
    locks: [Mutex<()>; 256],
}

impl FileCache {
    /// A cache in `dir`, which is created and must hold nothing else.
    pub fn new(dir: &Path) -> Result<Self> {
        fs::create_dir_all(dir).context(|| dir.display())?;
        Ok(Self {
            dir: std::path::absolute(dir)?,
            locks: std::array::from_fn(|_| Mutex::new(())),
        })
    }

    /// Fetches what is missing of a job's files and program, and returns the program's path if it
    /// is shipped.
    pub fn fetch(&self, job: &JobSpec, client: &JobClient) -> Result<Option<PathBuf>> {
        let fetch = |digest: &str, kind| {
            let open = || client.control.get(&client.address, &file_path(digest));
            self.insert(digest, kind, open)
        };
        for file in &job.files {
            fetch(&file.digest, file.kind).context(|| &file.link)?;
        }
        match &job.program {
            Program::BuiltIn | Program::Java => Ok(None),
            Program::Shipped { digest } => fetch(digest, ShippedKind::File).map(Some),
        }
    }

    /// Like [`JobClient::ship_files`], for a job that runs with no daemons.
    pub fn add_files(
        &self,
        files: &[String],
        archives: &[String],
        file_systems: &FileSystems,
    ) -> Result<Vec<ShippedFile>> {
        pack_files(files, archives, file_systems, |mut file, kind| {
            let digest = digest_of(&mut file)?;
            self.insert(&digest, kind, || Ok(file)).map(|_| digest)
        })
    }

    /// Makes an attempt's directories, with its job's cached files in the working one.
    pub fn prepare(&self, task: &Task) -> Result<()> {
        for dir in [&task.work_dir, &task.scratch_dir, &task.log_dir] {
            fs::create_dir_all(dir).context(|| format!("cannot create {}", dir.display()))?;
        }
        self.link(&task.job.files, &task.work_dir)
    }

    /// Makes cached files appear in `work_dir`.
    fn link(&self, files: &[ShippedFile], work_dir: &Path) -> Result<()> {
        ShippedFile::check_links(files)?;
        for file in files {
            let entry = self.entry(&file.digest, file.kind)?.1;
            let link = work_dir.join(&file.link);
            if let Some(parent) = link.parent().filter(|parent| *parent != work_dir) {
                fs::create_dir_all(parent)?;
            }
            let linked = match file.kind {
                // Python follows a symbolic link, and would then miss the modules beside a script.
                ShippedKind::File => fs::hard_link(entry, link),
                _ => symlink(entry, link),
            };
            linked.context(|| format!("cannot link {}", file.link))?;
        }
        Ok(())
    }

    /// Brings the cache within its bounds, sparing the digests `in_use`.
    pub fn prune(&self, in_use: &HashSet<String>) -> Result<()> {
        prune(&self.dir, MAX_BYTES, MAX_ENTRIES, |name, _| {
            let digest = name.split('.').next().unwrap_or_default();
            name.starts_with('.') || in_use.contains(digest)
        })
    }

    fn insert<R: Read>(
        &self,
        digest: &str,
        kind: ShippedKind,
        open: impl FnOnce() -> Result<R>,
    ) -> Result<PathBuf> {
        let (lock, entry) = self.entry(digest, kind)?;
        let _alone = lock.lock();
        if let Ok(present) = File::open(&entry) {
            present.set_modified(SystemTime::now())?;
            return Ok(entry);
        }
        let staging = tempfile::tempdir_in(&self.dir)?;
        let (packed, unpacked) = (
            staging.path().join("packed"),
            staging.path().join("unpacked"),
        );
        let mut file = File::create_new(&packed)?;
        copy_verified(open()?, &mut file, digest)?;
        if kind == ShippedKind::File {
            file.set_permissions(Permissions::from_mode(0o555))?;
            drop(file);
            fs::rename(packed, &entry)?;
        } else {
            file.rewind()?;
            unpack(file, kind, &unpacked).map_err(cannot_unpack)?;
            fs::rename(unpacked, &entry)?;
        }
        Ok(entry)
    }

    fn entry(&self, digest: &str, kind: ShippedKind) -> Result<(&Mutex<()>, PathBuf)> {
        let digest = blake3::Hash::from_hex(digest).map_err(Error::invalid)?;
        let lock = &self.locks[usize::from(digest.as_bytes()[0])];
        Ok((lock, self.dir.join(format!("{digest}.{kind:?}"))))
    }
}

/// Copies all of `from`, and fails unless it has the BLAKE3 `digest`.
pub fn copy_verified(mut from: impl Read, to: &mut impl Write, digest: &str) -> Result<()> {
    let (mut hasher, mut buffer) = (blake3::Hasher::new(), vec![0; 256 << 10]);
    while let length @ 1.. = from.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
    }
    if *hasher.finalize().to_hex() != *digest {
        let message = format!("a shipped file does not match its digest {digest}");
        return Err(Error::corrupt(message));
    }
    Ok(())
}

/// Removes the entries of `dir` that changed longest ago, until it is within both bounds. `spare`
/// is given an entry's name and age, and may keep it.
pub fn prune(
    dir: &Path,
    max_bytes: u64,
    max_entries: usize,
    spare: impl Fn(&str, Duration) -> bool,
) -> Result<()> {
    let mut entries = Vec::new();
    // Entries may vanish meanwhile.
    for entry in fs::read_dir(dir)?.flatten() {
        if let Ok(changed) = entry.metadata().and_then(|it| it.modified()) {
            entries.push((changed, size_of_tree(&entry.path()), entry.file_name()));
        }
    }
    entries.sort();
    let mut bytes: u64 = entries.iter().map(|(_, size, _)| size).sum();
    let mut count = entries.len();
    for (changed, size, name) in entries {
        if bytes <= max_bytes && count <= max_entries {
            break;
        }
        let age = changed.elapsed().unwrap_or_default();
        if !spare(&name.to_string_lossy(), age) {
            // Moved away first, so that nobody finds half an entry.
            let bin = tempfile::tempdir_in(dir)?;
            if fs::rename(dir.join(name), bin.path().join("entry")).is_ok() {
                (bytes, count) = (bytes - size, count - 1);
            }
        }
    }
    Ok(())
}

fn size_of_tree(root: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(root).into_iter().flatten();
    entries
        .flat_map(|it| it.metadata())
        .map(|it| it.len())
        .sum()
}

/// Both libraries refuse to write outside `into`, whether by `..`, an absolute name or a link.
fn unpack(archive: File, kind: ShippedKind, into: &Path) -> io::Result<()> {
    fs::create_dir(into)?;
    let archive = BufReader::with_capacity(256 << 10, archive);
    match kind {
        ShippedKind::Zip => zip::ZipArchive::new(archive)?.extract(into)?,
        ShippedKind::TarGz => tar::Archive::new(Codec::Gzip.decoder(archive)?).unpack(into)?,
        ShippedKind::Tar | ShippedKind::File => tar::Archive::new(archive).unpack(into)?,
    }
    // As in Hadoop, files are executable and read-only. Folders stay writable, to be removed.
    for entry in walkdir::WalkDir::new(into) {
        let entry = entry?;
        if !entry.path_is_symlink() {
            let mode = if entry.file_type().is_dir() {
                0o755
            } else {
                0o555
            };
            fs::set_permissions(entry.path(), Permissions::from_mode(mode))?;
        }
    }
    Ok(())
}

/// A damaged archive would fail on every node, and so fails its job. A full disk is this node's.
fn cannot_unpack(error: io::Error) -> Error {
    let message = format!("cannot unpack the archive: {error}");
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::other(message),
        _ => Error::invalid(message),
    }
}

#[cfg(test)]
mod tests;
