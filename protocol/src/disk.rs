//! What every daemon does with its directory: lock it, and replace small files safely.

use std::fs::{DirBuilder, File, Permissions, TryLockError};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use tempfile::{NamedTempFile, TempDir};

use crate::{Context, Error, ErrorKind, Result};

/// Keeps other processes out of a directory until it is dropped or this process ends.
#[derive(Debug)]
#[must_use = "dropping the lock releases it"]
pub struct DirLock {
    _dir: File,
}

impl DirLock {
    /// Creates `dir` if need be and locks it, or says at once, as `Retriable`, that it is in use.
    pub fn acquire(dir: &Path) -> Result<Self> {
        create_private_dir(dir)?;
        let what = || format!("cannot lock {}", dir.display());
        let file = File::open(dir).context(what)?;
        match file.try_lock() {
            Ok(()) => Ok(Self { _dir: file }),
            Err(TryLockError::Error(error)) => Err(error).context(what),
            Err(TryLockError::WouldBlock) => Err(Error::new(
                ErrorKind::Retriable,
                "another process is using it",
            ))
            .context(what),
        }
    }
}

/// Durably creates `dir` and its missing parents, for their owner alone.
pub fn create_private_dir(dir: &Path) -> Result<()> {
    let is_missing = |dir: &&Path| !dir.as_os_str().is_empty() && !dir.exists();
    let missing: Vec<_> = dir.ancestors().take_while(is_missing).collect();
    let created = DirBuilder::new().recursive(true).mode(0o700).create(dir);
    created.context(|| format!("cannot create {}", dir.display()))?;
    missing.into_iter().map(parent_of).try_for_each(sync_dir)
}

/// A folder among the machine's temporary files, closed to its other users whatever the umask.
pub fn private_temp_dir(prefix: &str) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    let private = Permissions::from_mode(0o700);
    Ok(builder.prefix(prefix).permissions(private).tempdir()?)
}

/// Replaces the file at `path` with a private one. A crash leaves the old bytes or the new.
pub fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let mut file = NamedTempFile::new_in(parent_of(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map_err(|failed| failed.error)?;
        sync_dir(parent_of(path))
    };
    write().context(|| format!("cannot write {}", path.display()))
}

/// Makes the creation, renaming and removal of `dir`'s entries durable.
pub fn sync_dir(dir: &Path) -> Result<()> {
    let synced = File::open(dir).and_then(|dir| dir.sync_all());
    synced.context(|| format!("cannot sync {}", dir.display()))
}

fn parent_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|dir| !dir.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_temporary_folder_is_its_owners_alone() {
        let dir = private_temp_dir("howdah-test-").unwrap();
        let mode = dir.path().metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o700);
    }
}
