//! Running a job on this process's threads, with no daemons: `-jt local`, and tests.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{fs, thread};

use client::fs::{FileSystems, Temporary};
use client::jobs::{self, FileCache, Staging};
use parking_lot::Mutex;
use protocol::jobs::worker::{MapOutputLocation, Progress, Task};
use protocol::jobs::{
    AttemptId, JobFailure, JobId, JobReport, JobSpec, JobState, PhaseReport, Split, TaskId,
    TaskKind,
};
use protocol::{Error, Result, Settings};

use super::Submission;
use crate::engine::MapOutputs;
use crate::{JobDefinition, TaskContext, task};

/// A job with its files in place. As in Hadoop's local runner, a task is tried once.
pub(super) struct LocalJob {
    id: JobId,
    spec: Arc<JobSpec>,
    splits: Vec<Split>,
    file_systems: Arc<FileSystems>,
    dir: PathBuf,
    cache: FileCache,
    staging: Option<(Staging, Temporary)>,
    /// Removes `dir`.
    _scratch: Temporary,
}

impl LocalJob {
    pub fn new(submission: &Submission<'_>, splits: Vec<Split>) -> Result<Self> {
        let (mut spec, driver) = (submission.spec()?, submission.driver);
        let file_systems = Arc::new(FileSystems::new(spec.settings.clone(), spec.user.clone()));
        let (scratch, dir) = Temporary::local_dir("howdah-local-")?;
        let cache = FileCache::new(&dir.join("files"))?;
        spec.files = cache.add_files(&submission.files, &driver.options.archives, &file_systems)?;
        Ok(Self {
            id: JobId {
                tracker: fastrand::u64(1 << 40..1 << 43),
                number: 1,
            },
            file_systems,
            spec: Arc::new(spec),
            splits,
            dir,
            cache,
            staging: None,
            _scratch: scratch,
        })
    }

    /// Claims a place for the output.
    pub fn staged(mut self) -> Result<Self> {
        if let Some(output) = &self.spec.output {
            let (fs, path) = self.file_systems.resolve(output)?;
            let (temporary, staging) = Temporary::create(&fs, || {
                let staging = Staging::create(Arc::clone(&fs), &path, self.id)?;
                Ok((staging.path().to_owned(), staging))
            })?;
            self.staging = Some((staging, temporary));
        }
        Ok(self)
    }

    pub fn run(self, job: &dyn JobDefinition, quiet: bool) -> JobReport {
        if !quiet {
            jobs::log(
                "INFO",
                "mapreduce.Job",
                format_args!("Running job: {}", self.id),
            );
        }
        let totals = Mutex::new(Progress::default());
        let result = self.run_and_publish(job, &totals);
        let Progress {
            counters, notes, ..
        } = totals.into_inner();
        let phase = |kind| PhaseReport {
            total: self.count(kind),
            ..PhaseReport::default()
        };
        let report = JobReport {
            id: self.id,
            name: self.spec.name.clone(),
            user: self.spec.user.clone(),
            state: if result.is_ok() {
                JobState::Succeeded
            } else {
                JobState::Failed
            },
            submitted_ms: 0,
            finished_ms: None,
            maps: phase(TaskKind::Map),
            reduces: phase(TaskKind::Reduce),
            waiting: None,
            output: self.spec.output.clone(),
            counters,
            notes,
            failed_attempts: Vec::new(),
            failure: result.err().map(|error| JobFailure {
                attempt: None,
                error,
            }),
            revision: 0,
        };
        if !quiet {
            jobs::log_outcome(&report);
        }
        report
    }

    /// The context of one task, with its directories made.
    pub fn task(&self, kind: TaskKind, index: u32) -> Result<TaskContext> {
        let attempt = self.attempt(kind, index);
        let dir = self.task_dir(attempt);
        let task = Task {
            attempt,
            job: Arc::clone(&self.spec),
            maps: self.count(TaskKind::Map),
            split: (kind == TaskKind::Map).then(|| self.splits[index as usize].clone()),
            output_dir: self
                .staging
                .as_ref()
                .map(|(staging, _)| Staging::attempt_dir(&staging.uri(), attempt)),
            node_settings: Settings::default(),
            work_dir: dir.join("work"),
            map_output: self.map_output(attempt),
            log_dir: dir.join("scratch"),
            scratch_dir: dir.join("scratch"),
        };
        Temporary::uninterrupted(|| self.cache.prepare(&task))?;
        TaskContext::new(task, Arc::clone(&self.file_systems))
    }

    fn run_and_publish(&self, job: &dyn JobDefinition, totals: &Mutex<Progress>) -> Result<()> {
        let phases = [TaskKind::Map, TaskKind::Reduce];
        phases
            .into_iter()
            .try_for_each(|kind| self.run_phase(job, kind, totals))?;
        let winners: Vec<_> = phases
            .into_iter()
            .flat_map(|kind| self.attempts(kind))
            .collect();
        // An interrupt must not remove some of the files that are being published.
        self.staging.iter().try_for_each(|(staging, _)| {
            Temporary::uninterrupted(|| staging.publish(&staging.written(&winners)?))
        })
    }

    fn run_phase(
        &self,
        job: &dyn JobDefinition,
        kind: TaskKind,
        totals: &Mutex<Progress>,
    ) -> Result<()> {
        let (next, count, failure) = (AtomicU32::new(0), self.count(kind), Mutex::new(None));
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        thread::scope(|scope| {
            for _ in 0..cores.min(count as usize) {
                scope.spawn(|| {
                    while let index = next.fetch_add(1, Relaxed)
                        && index < count
                        && failure.lock().is_none()
                    {
                        if let Err(error) = self.run_task(job, kind, index, totals) {
                            failure.lock().get_or_insert(error);
                        }
                    }
                });
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    fn run_task(
        &self,
        job: &dyn JobDefinition,
        kind: TaskKind,
        index: u32,
        totals: &Mutex<Progress>,
    ) -> Result<()> {
        let task = self.task(kind, index)?;
        task::run(job, &task, self).map_err(|failure| Error::other(failure.message))?;
        fs::remove_dir_all(self.task_dir(task.attempt()))?;
        let (
            Progress {
                counters,
                mut notes,
                ..
            },
            mut totals,
        ) = (task.report(), totals.lock());
        totals.counters.merge(&counters);
        notes.retain(|note| !totals.notes.contains(note));
        totals.notes.extend(notes);
        Ok(())
    }

    fn count(&self, kind: TaskKind) -> u32 {
        match kind {
            TaskKind::Map => self.splits.len() as u32,
            TaskKind::Reduce => self.spec.reducers,
        }
    }

    fn attempts(&self, kind: TaskKind) -> impl Iterator<Item = AttemptId> {
        (0..self.count(kind)).map(move |index| self.attempt(kind, index))
    }

    fn attempt(&self, kind: TaskKind, index: u32) -> AttemptId {
        AttemptId {
            task: TaskId {
                job: self.id,
                kind,
                index,
            },
            number: 0,
        }
    }

    fn task_dir(&self, attempt: AttemptId) -> PathBuf {
        self.dir.join(attempt.to_string())
    }

    fn map_output(&self, attempt: AttemptId) -> PathBuf {
        self.dir.join(format!("{attempt}.out"))
    }
}

impl MapOutputs for LocalJob {
    fn next(&self) -> Result<Vec<MapOutputLocation>> {
        let location = |attempt| MapOutputLocation {
            attempt,
            address: String::new(),
            local: Some(self.map_output(attempt)),
            nearby: None,
        };
        Ok(self.attempts(TaskKind::Map).map(location).collect())
    }

    fn failed(&self, _: AttemptId, error: Error) -> Result<()> {
        Err(error)
    }
}

impl Drop for LocalJob {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.staging.as_ref().map(|(_, folder)| folder.remove()) {
            jobs::log(
                "WARN",
                "mapreduce.Job",
                format_args!("cannot clean up: {error}"),
            );
        }
    }
}
