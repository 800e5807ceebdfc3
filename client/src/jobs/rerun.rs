//! `job -rerun`: one task again, in the foreground, with its output thrown away.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use protocol::jobs::tracker::{MapOutputs, Update};
use protocol::jobs::worker::{Failure, MapOutputLocation, Task};
use protocol::jobs::{AttemptId, Counters, JobDetails, TaskId, TaskKind};
use protocol::settings::keys;
use protocol::{Result, Settings};

use super::{FileCache, JobClient, KillSwitch, MapOutputLog, TaskLimits, Worker, log};
use crate::fs::Temporary;

/// How often the task's logs are copied to the terminal.
const ECHO_PERIOD: Duration = Duration::from_millis(100);

/// Replays `attempt`, and returns its counters or its failure. A reducer's input is recomputed,
/// which gives the same bytes as before and works however long ago the job ended.
pub(super) fn rerun(
    client: &JobClient,
    settings: &Settings,
    details: &JobDetails,
    attempt: AttemptId,
) -> Result<Counters, Failure> {
    let (_scratch, dir) = Temporary::local_dir("howdah-rerun-")?;
    let mut replay = Replay::new(client, settings, details, &dir)?;
    if attempt.task.kind == TaskKind::Reduce {
        let maps = details.splits.len();
        let message = format_args!("Running {maps} map tasks again, for the reducer's input");
        log("INFO", "mapreduce.Job", message);
        replay.recompute_maps(attempt)?;
    }
    let task = replay.prepare(attempt)?;
    let log_dir = task.log_dir.clone();
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel();
        scope.spawn(move || echo(&log_dir, &ended));
        replay.run(task)
    })
}

struct Replay<'a> {
    details: &'a JobDetails,
    dir: &'a Path,
    cache: FileCache,
    executable: PathBuf,
    node_settings: Settings,
    outputs: MapOutputLog,
    worker: Option<Worker>,
}

impl<'a> Replay<'a> {
    fn new(
        client: &JobClient,
        settings: &Settings,
        details: &'a JobDetails,
        dir: &'a Path,
    ) -> Result<Self> {
        let cache = FileCache::new(&dir.join("files"))?;
        let executable = cache.fetch(&details.spec, client)?;
        let mut node_settings = Settings::default();
        // The job's own token has ended, so the task reads with the rights of whoever replays it.
        if let Some(path) = settings.get(keys::TOKEN_FILE) {
            node_settings.set(keys::TOKEN_FILE, path);
        }
        Ok(Self {
            details,
            dir,
            cache,
            executable: executable.map_or_else(std::env::current_exe, Ok)?,
            node_settings,
            outputs: MapOutputLog::default(),
            worker: None,
        })
    }

    fn recompute_maps(&mut self, reducer: AttemptId) -> Result<(), Failure> {
        let mut locations = Vec::new();
        for index in 0..self.details.splits.len() as u32 {
            let (job, kind) = (reducer.task.job, TaskKind::Map);
            let (task, number) = (TaskId { job, kind, index }, 0);
            let task = self.prepare(AttemptId { task, number })?;
            locations.push(MapOutputLocation {
                attempt: task.attempt,
                address: String::new(),
                local: Some(task.map_output.clone()),
                nearby: None,
            });
            self.run(task)?;
        }
        let complete = true;
        self.outputs.append(MapOutputs {
            locations,
            complete,
        });
        Ok(())
    }

    fn prepare(&self, attempt: AttemptId) -> Result<Task> {
        let JobDetails { spec, splits, .. } = self.details;
        let dir = self.dir.join(attempt.to_string());
        let output_dir = format!("file://{}/output", dir.display());
        let split = splits.get(attempt.task.index as usize);
        let task = Task {
            attempt,
            job: spec.clone(),
            maps: splits.len() as u32,
            split: split
                .filter(|_| attempt.task.kind == TaskKind::Map)
                .cloned(),
            output_dir: spec.output.as_ref().map(|_| output_dir),
            node_settings: self.node_settings.clone(),
            work_dir: dir.join("work"),
            scratch_dir: dir.join("scratch"),
            map_output: dir.join("map-output"),
            log_dir: dir.join("logs"),
        };
        self.cache.prepare(&task).map(|()| task)
    }

    fn run(&mut self, task: Task) -> Result<Counters, Failure> {
        let (limits, kill) = (TaskLimits::of(&task.job.settings)?, KillSwitch::default());
        let start = || Worker::start(&self.executable, limits, &kill);
        let worker = self.worker.take().map_or_else(start, Ok)?;
        let mut unreadable = None;
        let ending = worker.run(task, limits, &self.outputs, &kill, |update| {
            if let Update::FetchFailed(_, error) = update {
                unreadable = Some(error.into());
                kill.pull();
            }
        });
        self.worker = ending.worker;
        let failure = unreadable.or(ending.failure);
        failure.map_or(Ok(ending.progress.counters), Err)
    }
}

/// Copies the task's logs to our own streams as they grow, until `ended` is disconnected.
fn echo(log_dir: &Path, ended: &mpsc::Receiver<()>) -> io::Result<()> {
    let open = |name| {
        let mut options = fs::OpenOptions::new();
        options
            .read(true)
            .append(true)
            .create(true)
            .open(log_dir.join(name))
    };
    let [mut stdout, mut stderr]: [File; 2] = [open("stdout")?, open("stderr")?];
    loop {
        let is_last = ended.recv_timeout(ECHO_PERIOD) != Err(RecvTimeoutError::Timeout);
        io::copy(&mut stdout, &mut io::stdout())?;
        io::copy(&mut stderr, &mut io::stderr())?;
        if is_last {
            return io::stdout().flush();
        }
    }
}
