//! A file that gets its name only once it is whole.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;
use std::{io, thread};

use parking_lot::{Mutex, RwLock};
use protocol::{Error, ErrorKind, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::fs::{CreateOptions, FileSystem, FileWriter};

/// What marks an unfinished copy. Jobs skip such files.
const COPYING_SUFFIX: &str = "._COPYING_";
/// How long an interrupt waits for a namenode that may be the reason for it.
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(3);

/// This process's temporary files, by file system and path, for an interrupt to remove.
static UNFINISHED: Mutex<BTreeMap<(String, String), Arc<dyn FileSystem>>> =
    Mutex::new(BTreeMap::new());
/// Shared while a temporary file comes or goes. An interrupt takes it for good.
static CHANGING: RwLock<()> = RwLock::new(());
static INTERRUPTS: LazyLock<Result<()>> = LazyLock::new(|| Ok(clean_up_on_interrupt()?));

/// A temporary file beside its target. Unless published, it is removed on drop, SIGINT or SIGTERM.
pub(crate) struct Staged {
    fs: Arc<dyn FileSystem>,
    temporary: String,
    target: String,
    overwrite: bool,
}

impl Staged {
    /// Creates the temporary file. `options.overwrite` applies to the target.
    pub fn create(
        fs: &Arc<dyn FileSystem>,
        target: &str,
        options: &CreateOptions,
    ) -> Result<(Self, Box<dyn FileWriter>)> {
        INTERRUPTS.clone()?;
        let _changing = CHANGING.read();
        let exclusive = CreateOptions {
            overwrite: false,
            ..options.clone()
        };
        let mut temporary = format!("{target}{COPYING_SUFFIX}");
        let writer = match fs.create(&temporary, &exclusive) {
            // A killed copy left it, or a live one has it and would publish our half-written bytes.
            Err(error) if is_taken(&error) => {
                temporary = format!("{target}.{:08x}{COPYING_SUFFIX}", fastrand::u32(..));
                fs.create(&temporary, &exclusive)
            }
            created => created,
        }?;
        let staged = Self {
            fs: Arc::clone(fs),
            temporary,
            target: target.to_owned(),
            overwrite: options.overwrite,
        };
        UNFINISHED.lock().insert(staged.key(), Arc::clone(fs));
        Ok((staged, writer))
    }

    /// The temporary file's path.
    pub fn path(&self) -> &str {
        &self.temporary
    }

    /// Gives the closed file its name, in one step.
    pub fn publish(self) -> Result<()> {
        let _changing = CHANGING.read();
        self.fs
            .rename(&self.temporary, &self.target, self.overwrite)?;
        UNFINISHED.lock().remove(&self.key());
        let usual = format!("{}{COPYING_SUFFIX}", self.target);
        if self.temporary != usual {
            // The copy that held the usual name has lost, if it lives. Ours stands either way.
            self.fs.delete(&usual, false).ok();
        }
        Ok(())
    }

    fn key(&self) -> (String, String) {
        (self.fs.uri().to_owned(), self.temporary.clone())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _changing = CHANGING.read();
        if UNFINISHED.lock().remove(&self.key()).is_some() {
            // The failure that led here is the one to report.
            self.fs.delete(&self.temporary, false).ok();
        }
    }
}

fn is_taken(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::AlreadyExists | ErrorKind::AlreadyBeingCreated
    )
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
                fs.delete(path, false).ok();
            }
            done.send(()).ok();
        });
        wait.recv_timeout(CLEAN_UP_LIMIT).ok();
        signal_hook::low_level::emulate_default_handler(signal).ok();
    })?;
    Ok(())
}
