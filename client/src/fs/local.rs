//! The local disk, as `file://`. Symbolic links are followed, and no `.crc` files are kept.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, BufReader, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use parking_lot::Mutex;
use protocol::{Context, Error, ErrorKind, Result};
use rustix::fs::{Access, AtFlags, CWD, RenameFlags, Timespec, Timestamps, UTIME_OMIT};
use rustix::io::Errno;

use super::{
    BlockLocation, ChecksumMode, ContentSummary, CreateOptions, FileChecksum, FileReader,
    FileStatus, FileSystem, FileWriter, ListPage, ServerDefaults, Space, path,
};

/// Hadoop's `fs.local.block.size`, which sets the size of a local file's splits.
const BLOCK_SIZE: u64 = 32 << 20;
const BUFFER_BYTES: usize = 64 << 10;

/// The local file system. Like `cp`, it leaves write-back to the kernel, unless a writer calls
/// [`FileWriter::hsync`].
#[derive(Debug)]
pub struct LocalFs {
    working_dir: String,
    /// The names of each pair of user and group ids. A look-up may go to a directory service.
    owners: Mutex<HashMap<(u32, u32), (String, String)>>,
}

impl LocalFs {
    /// The local file system, seen from the process's working directory.
    pub fn new() -> Result<Self> {
        let working_dir = std::env::current_dir().context(|| "the working directory")?;
        Ok(Self {
            working_dir: utf8(working_dir.as_os_str())?.to_owned(),
            owners: Mutex::default(),
        })
    }

    fn describe(&self, path: String, metadata: &Metadata) -> FileStatus {
        let (uid, gid) = (metadata.uid(), metadata.gid());
        let (owner, group) = self
            .owners
            .lock()
            .entry((uid, gid))
            .or_insert_with(|| {
                let owner =
                    uzers::get_user_by_uid(uid).map(|user| user.name().display().to_string());
                let group =
                    uzers::get_group_by_gid(gid).map(|group| group.name().display().to_string());
                (
                    owner.unwrap_or(uid.to_string()),
                    group.unwrap_or(gid.to_string()),
                )
            })
            .clone();
        let millis = |seconds: i64, nanos: i64| {
            (seconds
                .saturating_mul(1000)
                .saturating_add(nanos / 1_000_000))
            .max(0) as u64
        };
        FileStatus {
            path,
            is_dir: metadata.is_dir(),
            length: metadata.len(),
            replication: 1,
            block_size: BLOCK_SIZE,
            modified_ms: millis(metadata.mtime(), metadata.mtime_nsec()),
            accessed_ms: millis(metadata.atime(), metadata.atime_nsec()),
            permission: (metadata.mode() & 0o1777) as u16,
            owner,
            group,
            file_id: metadata.ino(),
            children: 0,
        }
    }
}

impl FileSystem for LocalFs {
    fn uri(&self) -> &str {
        "file://"
    }

    fn is_local(&self) -> bool {
        true
    }

    fn working_dir(&self) -> &str {
        &self.working_dir
    }

    fn status(&self, path: &str) -> Result<Option<FileStatus>> {
        let metadata = if_present(fs::metadata(path)).context(|| path)?;
        Ok(metadata.map(|metadata| self.describe(path.to_owned(), &metadata)))
    }

    fn list(&self, path: &str) -> Result<Vec<FileStatus>> {
        let metadata = fs::metadata(path).context(|| path)?;
        if !metadata.is_dir() {
            return Ok(vec![self.describe(path.to_owned(), &metadata)]);
        }
        refuse_loop(path, &metadata)?;
        let mut entries = Vec::new();
        for entry in fs::read_dir(path).context(|| path)? {
            let name = entry.context(|| path)?.file_name();
            // A dangling link, or an entry deleted just now, has no status.
            entries.extend(self.status(&path::join(path, utf8(&name).context(|| path)?))?);
        }
        entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    fn list_page(&self, path: &str, start_after: &str) -> Result<ListPage> {
        let mut entries = self.list(path)?;
        entries.retain(|entry| path::name(&entry.path) > start_after);
        Ok(ListPage {
            entries,
            remaining: 0,
        })
    }

    fn list_located(&self, path: &str) -> Result<Vec<(FileStatus, Vec<BlockLocation>)>> {
        let locate = |entry: FileStatus| {
            let whole = (!entry.is_dir && entry.length > 0).then(|| BlockLocation {
                range: 0..entry.length,
                nodes: Vec::new(),
                addresses: Vec::new(),
            });
            (entry, Vec::from_iter(whole))
        };
        Ok(self.list(path)?.into_iter().map(locate).collect())
    }

    fn open(&self, path: &str) -> Result<Box<dyn FileReader>> {
        let file = File::open(path).context(|| path)?;
        let metadata = file.metadata().context(|| path)?;
        if metadata.is_dir() {
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("Path is not a file: {path}"),
            ));
        }
        let length = metadata.len();
        Ok(Box::new(BufReader::with_capacity(
            BUFFER_BYTES,
            LocalFile { file, length },
        )))
    }

    fn create(&self, path: &str, options: &CreateOptions) -> Result<Box<dyn FileWriter>> {
        if let Some(parent) = path::parent(path).filter(|_| options.create_parents) {
            self.mkdirs(parent, None)?;
        }
        let file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .create_new(!options.overwrite)
            .mode(options.permission.map_or(0o666, u32::from))
            .open(path)
            .context(|| path)?;
        if let Some(permission) = options.permission {
            self.set_permission(path, permission)?;
        }
        Ok(Box::new(BufWriter::with_capacity(BUFFER_BYTES, file)))
    }

    fn append(&self, path: &str) -> Result<Box<dyn FileWriter>> {
        let file = OpenOptions::new()
            .append(true)
            .open(path)
            .context(|| path)?;
        Ok(Box::new(BufWriter::with_capacity(BUFFER_BYTES, file)))
    }

    fn truncate(&self, path: &str, length: u64) -> Result<bool> {
        let file = OpenOptions::new().write(true).open(path).context(|| path)?;
        if length > file.metadata()?.len() {
            return Err(Error::invalid(format!(
                "{path}: cannot truncate to a larger size"
            )));
        }
        file.set_len(length).context(|| path)?;
        Ok(true)
    }

    fn concat(&self, _target: &str, _sources: &[String]) -> Result<()> {
        Err(Error::new(
            ErrorKind::Unsupported,
            "the local file system does not support concat",
        ))
    }

    fn mkdirs(&self, path: &str, permission: Option<u16>) -> Result<()> {
        if self.status(path)?.is_some_and(|status| status.is_dir) {
            return Ok(());
        }
        fs::create_dir_all(path).context(|| path)?;
        permission.map_or(Ok(()), |permission| self.set_permission(path, permission))
    }

    fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let flags = if overwrite {
            RenameFlags::empty()
        } else {
            RenameFlags::NOREPLACE
        };
        let renamed = match rustix::fs::renameat_with(CWD, from, CWD, to, flags) {
            // NFS has no such flag. The kernel has by now seen that `to` is absent.
            Err(Errno::INVAL) => fs::rename(from, to),
            result => result.map_err(io::Error::from),
        };
        renamed.context(|| format!("rename {from} to {to}"))
    }

    fn delete(&self, path: &str, recursive: bool) -> Result<bool> {
        let Some(metadata) = if_present(fs::symlink_metadata(path)).context(|| path)? else {
            return Ok(false);
        };
        let removed = match (metadata.is_dir(), recursive) {
            (false, _) => fs::remove_file(path),
            (true, false) => fs::remove_dir(path),
            (true, true) => fs::remove_dir_all(path),
        };
        removed.map(|()| true).context(|| path)
    }

    fn set_permission(&self, path: &str, permission: u16) -> Result<()> {
        fs::set_permissions(path, Permissions::from_mode(permission.into())).context(|| path)
    }

    fn set_owner(&self, path: &str, owner: Option<&str>, group: Option<&str>) -> Result<()> {
        let id = |name: &str, known: Option<u32>| {
            known
                .or(name.parse().ok())
                .ok_or_else(|| Error::invalid(format!("{path}: no user or group is named {name}")))
        };
        let uid = owner.map(|name| id(name, uzers::get_user_by_name(name).map(|user| user.uid())));
        let gid = group.map(|name| {
            id(
                name,
                uzers::get_group_by_name(name).map(|group| group.gid()),
            )
        });
        std::os::unix::fs::chown(path, uid.transpose()?, gid.transpose()?).context(|| path)
    }

    fn set_times(
        &self,
        path: &str,
        modified_ms: Option<u64>,
        accessed_ms: Option<u64>,
    ) -> Result<()> {
        let time = |millis: Option<u64>| match millis {
            Some(millis) => Timespec {
                tv_sec: (millis / 1000) as _,
                tv_nsec: (millis % 1000 * 1_000_000) as _,
            },
            None => Timespec {
                tv_sec: 0,
                tv_nsec: UTIME_OMIT,
            },
        };
        let times = Timestamps {
            last_access: time(accessed_ms),
            last_modification: time(modified_ms),
        };
        rustix::fs::utimensat(CWD, path, &times, AtFlags::empty())
            .map_err(io::Error::from)
            .context(|| path)
    }

    fn set_replication(&self, path: &str, _replication: u16) -> Result<bool> {
        Ok(self.status(path)?.is_some_and(|status| !status.is_dir))
    }

    fn check_access(&self, path: &str, access: u8) -> Result<()> {
        rustix::fs::access(path, Access::from_bits_truncate(access.into()))
            .map_err(io::Error::from)
            .context(|| path)
    }

    fn content_summary(&self, path: &str) -> Result<ContentSummary> {
        let mut summary = ContentSummary::default();
        let mut pending =
            vec![self.describe(path.to_owned(), &fs::metadata(path).context(|| path)?)];
        while let Some(entry) = pending.pop() {
            if entry.is_dir {
                summary.directories += 1;
                pending.extend(self.list(&entry.path)?);
            } else {
                summary.files += 1;
                summary.length += entry.length;
            }
        }
        summary.space_consumed = summary.length;
        Ok(summary)
    }

    fn checksum(&self, _path: &str, _mode: ChecksumMode) -> Result<Option<FileChecksum>> {
        Ok(None)
    }

    fn space(&self, path: &str) -> Result<Space> {
        let disk = rustix::fs::statvfs(path)
            .map_err(io::Error::from)
            .context(|| path)?;
        Ok(Space {
            capacity: disk.f_blocks * disk.f_frsize,
            used: disk.f_blocks.saturating_sub(disk.f_bfree) * disk.f_frsize,
            remaining: disk.f_bavail * disk.f_frsize,
        })
    }

    fn server_defaults(&self) -> Result<ServerDefaults> {
        Ok(ServerDefaults {
            block_size: BLOCK_SIZE,
            replication: 1,
            ..ServerDefaults::default()
        })
    }
}

struct LocalFile {
    file: File,
    length: u64,
}

impl io::Read for LocalFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }
}

impl io::Seek for LocalFile {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

impl FileReader for BufReader<LocalFile> {
    fn length(&self) -> u64 {
        self.get_ref().length
    }

    fn expect_end(&mut self, _offset: u64) {}
}

impl FileWriter for BufWriter<File> {
    fn hflush(&mut self) -> Result<()> {
        Ok(self.flush()?)
    }

    fn hsync(&mut self) -> Result<()> {
        self.flush()?;
        Ok(self.get_ref().sync_data()?)
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        self.hflush()
    }
}

/// A link to a directory above it would give a walk no end.
fn refuse_loop(dir: &str, metadata: &Metadata) -> Result<()> {
    let identity = |metadata: &Metadata| (metadata.dev(), metadata.ino());
    let is_same = |above: &&Path| {
        fs::metadata(above).is_ok_and(|above| identity(&above) == identity(metadata))
    };
    let dir = Path::new(dir);
    if dir.is_symlink()
        && let Some(above) = dir.ancestors().skip(1).find(is_same)
    {
        return Err(Error::invalid(format!(
            "{} is a link back to {}",
            dir.display(),
            above.display()
        )));
    }
    Ok(())
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Ok(None),
        _ => Err(error),
    })
}

fn utf8(name: &OsStr) -> Result<&str> {
    name.to_str()
        .ok_or_else(|| Error::invalid(format!("the name {name:?} is not UTF-8")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rename_replaces_nothing_unless_asked() {
        let dir = tempfile::tempdir().unwrap();
        let at = |name| path::join(dir.path().to_str().unwrap(), name);
        let local = LocalFs::new().unwrap();
        fs::write(at("a"), "a").unwrap();
        fs::write(at("b"), "b").unwrap();
        local.mkdirs(&at("full/x"), None).unwrap();
        local.mkdirs(&at("empty"), None).unwrap();
        for (from, to) in [("a", "b"), ("full", "empty")] {
            let error = local.rename(&at(from), &at(to), false).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::AlreadyExists);
        }
        local.rename(&at("a"), &at("b"), true).unwrap();
        assert_eq!(fs::read(at("b")).unwrap(), b"a");
    }
}
