//! What a running task knows, and what it reports.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use client::fs::FileSystems;
use parking_lot::Mutex;
use protocol::jobs::worker::{Progress, Task};
use protocol::jobs::{AttemptId, Counter};
use protocol::{Context, Result, Settings, control};

use crate::input::{InputFormat, InputSplit, Planner};

/// How many different warnings a task may give.
const MAX_NOTES: usize = 10;
/// The longest status, as in Hadoop.
const STATUS_CHARS: usize = 512;

/// A running task's settings, files and counters. Clones are cheap, and share them.
#[derive(Clone)]
pub struct TaskContext {
    shared: Arc<Shared>,
    /// Which of the map's splits is being read.
    current: usize,
}

struct Shared {
    task: Task,
    splits: Vec<InputSplit>,
    file_systems: Arc<FileSystems>,
    progress: Mutex<Progress>,
    advanced: AtomicBool,
}

impl TaskContext {
    /// `file_systems` holds the task's settings.
    pub(crate) fn new(task: Task, file_systems: Arc<FileSystems>) -> Result<Self> {
        let mut splits = Vec::new();
        if let Some(split) = &task.split {
            let mut first: InputSplit = control::decode(&split.payload)?;
            splits = std::mem::take(&mut first.packed);
            splits.insert(0, first);
        }
        let shared = Arc::new(Shared {
            splits,
            task,
            file_systems,
            progress: Mutex::default(),
            advanced: AtomicBool::new(false),
        });
        Ok(Self { shared, current: 0 })
    }

    /// The job's settings.
    pub fn settings(&self) -> &Settings {
        self.shared.file_systems.settings()
    }

    /// The file systems, as the job's user.
    pub fn file_systems(&self) -> &FileSystems {
        &self.shared.file_systems
    }

    /// A map's input. A reducer has none.
    pub fn split(&self) -> Option<&InputSplit> {
        self.shared.splits.get(self.current)
    }

    /// Which attempt this is.
    pub fn attempt(&self) -> AttemptId {
        self.shared.task.attempt
    }

    /// The number of a map's split or a reducer's partition, from 0.
    pub fn index(&self) -> u32 {
        let place = self.split().and_then(|split| split.place);
        place.map_or(self.attempt().task.index, |(index, _)| index)
    }

    /// How many maps the job has. For a map, each of the small files that share one counts.
    pub fn maps(&self) -> u32 {
        let place = self.split().and_then(|split| split.place);
        place.map_or(self.shared.task.maps, |(_, count)| count)
    }

    /// How many reducers the job has.
    pub fn reducers(&self) -> u32 {
        self.shared.task.job.reducers
    }

    /// The directory that holds the files shipped with the job.
    pub fn work_dir(&self) -> &Path {
        &self.shared.task.work_dir
    }

    /// Where the file shipped under `name` is.
    pub fn side_file(&self, name: &str) -> PathBuf {
        self.work_dir().join(name)
    }

    /// Calls `each` with every record that `format` finds in `paths`. It suits a small table that
    /// each task needs whole.
    pub fn read_all<F: InputFormat>(
        &self,
        format: &F,
        paths: &str,
        mut each: impl FnMut(F::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let planner = Planner {
            file_systems: self.file_systems(),
            settings: self.settings(),
            paths: &[paths.to_owned()],
            warns: false,
        };
        for split in format.splits(&planner)? {
            let read = format.read(self, &split, &mut each);
            read.context(|| &split.uri)?;
        }
        Ok(())
    }

    /// A directory for temporary files, which is removed when the attempt ends.
    pub fn scratch_dir(&self) -> &Path {
        &self.shared.task.scratch_dir
    }

    /// The directory of the attempt's `stdout` and `stderr`.
    pub fn log_dir(&self) -> &Path {
        &self.shared.task.log_dir
    }

    /// The URI of the directory whose files join the job's output if this attempt wins.
    pub fn output_dir(&self) -> Option<&str> {
        self.shared.task.output_dir.as_deref()
    }

    /// Adds `amount` to one of the job's own counters.
    pub fn increment(&self, group: &str, name: &str, amount: i64) {
        self.update(|progress| progress.counters.add(group, name, amount));
    }

    /// Fails if the task has more counters than a job may have.
    pub fn check_counters(&self) -> Result<()> {
        let limit = protocol::jobs::Counters::limit(self.settings())?;
        self.shared.progress.lock().counters.check_limit(limit)
    }

    /// Adds `amount` to one of Hadoop's counters.
    pub fn count(&self, counter: Counter, amount: u64) {
        self.update(|progress| progress.counters.count(counter, amount));
    }

    /// Tells whoever submitted the job of a surprise. The same words are shown once for the job.
    pub fn warn(&self, message: &str) {
        self.update(|Progress { notes, .. }| {
            if notes.len() < MAX_NOTES && !notes.iter().any(|note| note == message) {
                notes.push(message.to_owned());
            }
        });
    }

    /// Says what the task is doing, for job listings.
    pub fn set_status(&self, status: &str) {
        self.update(|progress| progress.status = status.chars().take(STATUS_CHARS).collect());
    }

    /// Says how much of the task is done, from 0 to 1.
    pub fn set_fraction(&self, fraction: f32) {
        let done = self.current as f32 + fraction.min(1.0);
        self.update(|progress| progress.fraction = done / self.shared.splits.len().max(1) as f32);
    }

    /// Restarts the task's time-out. Reading, writing and counting do so too.
    #[inline]
    pub fn progress(&self) {
        self.shared.advanced.store(true, Relaxed);
    }

    /// Moves on to the map's next split, if it has one.
    pub(crate) fn next_split(&mut self) -> bool {
        let has_next = self.current + 1 < self.shared.splits.len();
        self.current += usize::from(has_next);
        has_next
    }

    /// Whether the task has advanced since this was last asked.
    pub(crate) fn take_advanced(&self) -> bool {
        self.shared.advanced.swap(false, Relaxed)
    }

    pub(crate) fn report(&self) -> Progress {
        self.shared.progress.lock().clone()
    }

    pub(crate) fn map_output(&self) -> &Path {
        &self.shared.task.map_output
    }

    fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut self.shared.progress.lock());
        self.progress();
    }
}
