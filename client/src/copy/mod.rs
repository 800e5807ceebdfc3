//! What the shell's copies and `distcp` share: moving bytes, many files at a time, so that no
//! half-written file ever has its final name.

mod preserve;
mod pump;
mod staged;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use protocol::{Error, ErrorKind, Result};

pub(crate) use preserve::Preserve;
pub(crate) use pump::pump;
pub(crate) use staged::{Naming, Staged};

/// A small file's time goes into waiting for syncs, which the daemons group, so it pays to have
/// many in flight whatever the number of cores.
pub(crate) const SMALL_FILES_AT_ONCE: usize = 64;
/// A few large files fill a disk or a link, and each holds buffers.
const LARGE_FILES_AT_ONCE: usize = 4;
const LARGE_FILE_BYTES: u64 = 4 << 20;

/// Runs `copy` on every file, given with its length, and returns the failures in order. `threads`
/// is the user's choice of how many at once.
pub(crate) fn copy_all<T: Sync>(
    files: &[T],
    length: impl Fn(&T) -> u64,
    threads: Option<usize>,
    copy: impl Fn(&T, &ProgressBar) -> Result<()> + Sync,
) -> Vec<Error> {
    let progress = progress_bar(files.iter().map(&length).sum());
    let (large, small): (Vec<_>, Vec<_>) = files
        .iter()
        .partition(|file| length(file) >= LARGE_FILE_BYTES);
    let run = |files: &[&T], default| {
        in_parallel(files, threads.unwrap_or(default), |file| {
            copy(file, &progress)
        })
    };
    let mut failures = run(&small, SMALL_FILES_AT_ONCE);
    if !failures.iter().any(is_fatal) {
        failures.extend(run(&large, LARGE_FILES_AT_ONCE));
    }
    failures
}

/// Runs `work` on every task and returns the failures in order. Losing the cluster ends the run.
pub(crate) fn in_parallel<T: Sync>(
    tasks: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<()> + Sync,
) -> Vec<Error> {
    let next = AtomicUsize::new(0);
    let failures = parking_lot::Mutex::new(Vec::new());
    let worker = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(task) = tasks.get(index) else { break };
            if let Err(error) = work(task) {
                if is_fatal(&error) {
                    next.store(tasks.len(), Ordering::Relaxed);
                }
                failures.lock().push((index, error));
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads.min(tasks.len()) {
            // Under a limit on processes, fewer threads do the same work.
            thread::Builder::new().spawn_scoped(scope, worker).ok();
        }
        worker();
    });
    let mut failures = failures.into_inner();
    failures.sort_by_key(|(index, _)| *index);
    failures.into_iter().map(|(_, error)| error).collect()
}

fn is_fatal(error: &Error) -> bool {
    error.kind() == ErrorKind::Unreachable
}

/// Drawn only on a terminal, and never under Hadoop's names, whose output other tools parse.
fn progress_bar(total_bytes: u64) -> ProgressBar {
    if !protocol::invoked_as_howdah() {
        return ProgressBar::hidden();
    }
    let style =
        ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}");
    ProgressBar::new(total_bytes)
        .with_style(style.expect("a valid template"))
        .with_finish(ProgressFinish::AndClear)
}
