//! Files and folders that do not outlive this process, even if it is interrupted.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;
use std::{io, thread};

use parking_lot::{Mutex, RwLock};
use protocol::{Error, Result, disk};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::{FileSystem, LocalFs};

/// How long an interrupt waits for a namenode that may be the reason for it.
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(3);
/// A folder cannot be removed while a task that still runs adds a file to it.
const CLEAN_UP_TRIES: usize = 5;

/// This process's temporary paths, by file system and path, for an interrupt to remove.
static UNFINISHED: Mutex<BTreeMap<(String, String), Arc<dyn FileSystem>>> =
    Mutex::new(BTreeMap::new());
/// Shared while a temporary path comes or goes. An interrupt takes it for good.
static CHANGING: RwLock<()> = RwLock::new(());
static INTERRUPTS: LazyLock<Result<()>> = LazyLock::new(|| Ok(clean_up_on_interrupt()?));

/// A file or folder that is removed on drop, SIGINT or SIGTERM, unless it has been renamed.
pub struct Temporary {
    fs: Arc<dyn FileSystem>,
    path: String,
}

impl Temporary {
    /// Takes charge of the path that `create` makes and names.
    pub fn create<T>(
        fs: &Arc<dyn FileSystem>,
        create: impl FnOnce() -> Result<(String, T)>,
    ) -> Result<(Self, T)> {
        INTERRUPTS.clone()?;
        Self::uninterrupted(|| {
            let ((path, created), fs) = (create()?, Arc::clone(fs));
            let temporary = Self { fs, path };
            let fs = Arc::clone(&temporary.fs);
            UNFINISHED.lock().insert(temporary.key(), fs);
            Ok((temporary, created))
        })
    }

    /// Takes charge of whatever is, or will be, at `path`.
    pub fn claim(fs: &Arc<dyn FileSystem>, path: String) -> Result<Self> {
        Self::create(fs, || Ok((path, ()))).map(|(temporary, ())| temporary)
    }

    /// Makes a folder among the machine's temporary files, and gives its path too.
    pub fn local_dir(prefix: &str) -> Result<(Self, PathBuf)> {
        Self::create(&(Arc::new(LocalFs::new()?) as _), || {
            let dir = disk::private_temp_dir(prefix)?;
            let path = dir.path().to_str().map(str::to_owned);
            let path = path.ok_or_else(|| Error::invalid("TMPDIR is not UTF-8"))?;
            Ok((path, dir.keep()))
        })
    }

    /// Runs `work` wholly before an interrupt's clean-up, or not at all. It must not nest.
    pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
        let _changing = CHANGING.read();
        work()
    }

    /// Its path.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Gives it the name under which it stays.
    pub fn rename(&self, target: &str, overwrite: bool) -> Result<()> {
        Self::uninterrupted(|| {
            self.fs.rename(&self.path, target, overwrite)?;
            UNFINISHED.lock().remove(&self.key());
            Ok(())
        })
    }

    /// Removes it now, for a caller that wants to hear of a failure.
    pub fn remove(&self) -> Result<()> {
        Self::uninterrupted(|| {
            let unfinished = UNFINISHED.lock().remove(&self.key());
            unfinished.map_or(Ok(()), |fs| fs.delete(&self.path, true).map(drop))
        })
    }

    fn key(&self) -> (String, String) {
        (self.fs.uri().to_owned(), self.path.clone())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        // The failure that led here is the one to report.
        self.remove().ok();
    }
}

fn clean_up_on_interrupt() -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::Builder::new().spawn(move || {
        let Some(signal) = signals.forever().next() else {
            return;
        };
        let (done, wait) = mpsc::sync_channel(1);
        thread::spawn(move || {
            std::mem::forget(CHANGING.write());
            for ((_, path), fs) in &*UNFINISHED.lock() {
                (0..CLEAN_UP_TRIES).find(|_| fs.delete(path, true).is_ok());
            }
            done.send(()).ok();
        });
        wait.recv_timeout(CLEAN_UP_LIMIT).ok();
        signal_hook::low_level::emulate_default_handler(signal).ok();
    })?;
    Ok(())
}
