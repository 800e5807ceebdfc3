//! A daemon's log: its stderr, which under `howdah start` is a file of bounded size.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// At this size `NAME.log` becomes `NAME.log.1`, in place of the one before.
const MAX_BYTES: i64 = 16 << 20;

/// Logs to stderr. `file` is where that leads, if the daemon is to keep it small.
pub fn init(file: Option<PathBuf>) {
    let file = Mutex::new(file);
    let writer = move || {
        if let Ok(Some(path)) = file.lock().as_deref() {
            // On failure the line still goes to the old file.
            drop(roll_if_full(path));
        }
        io::stderr()
    };
    let logger = tracing_subscriber::fmt().with_ansi(io::stderr().is_terminal());
    logger.with_writer(writer).init();
}

pub fn open(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}

/// Moves stderr itself, so that a panic's message is in the new file too.
fn roll_if_full(path: &Path) -> io::Result<()> {
    if rustix::fs::fstat(io::stderr())?.st_size >= MAX_BYTES {
        if path.exists() {
            fs::rename(path, path.with_added_extension("1"))?;
        }
        rustix::stdio::dup2_stderr(open(path)?)?;
    }
    Ok(())
}
