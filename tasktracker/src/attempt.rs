//! One attempt, on a thread of its own.

use std::thread;
use std::time::{Duration, Instant};

use client::jobs::{KillSwitch, TaskLimits, Worker};
use protocol::jobs::tracker::{Assignment, Update};
use protocol::jobs::worker::{Failure, Progress, Task};
use protocol::net;

use crate::TaskTracker;
use crate::session::OpenJob;

const RETRY_PERIOD: Duration = Duration::from_millis(250);

/// Runs an attempt, and tells of it until it is over.
pub fn run(
    tracker: &TaskTracker,
    job: &OpenJob,
    assignment: Assignment,
    kill: &KillSwitch,
    tell: impl Fn(Update),
) {
    let attempt = assignment.attempt;
    let namenodes = namenodes(&assignment);
    let patience = TaskLimits::of(&job.spec.settings).map_or(Duration::ZERO, |it| it.outage);
    let ended = run_in_worker(tracker, job, assignment, kill, &tell);
    let (progress, failure) = ended.unwrap_or_else(|failure| (Progress::default(), Some(failure)));
    let succeeded = failure.is_none();
    // The next task can be on its way while this one is cleared up.
    tell(match failure {
        Some(failure) if !failure.fatal && outlasts_outage(&namenodes, patience, kill) => {
            Update::Interrupted(format!("the namenode was down: {}", failure.message))
        }
        failure => Update::Ended(progress, failure),
    });
    if let Err(error) = tracker.dirs.clean_attempt(attempt, succeeded) {
        tracing::warn!(%attempt, %error, "cannot clean up");
    }
}

fn run_in_worker(
    tracker: &TaskTracker,
    job: &OpenJob,
    assignment: Assignment,
    kill: &KillSwitch,
    tell: impl Fn(Update),
) -> Result<(Progress, Option<Failure>), Failure> {
    let (attempt, dirs) = (assignment.attempt, &tracker.dirs);
    let mut task = Task {
        attempt,
        job: job.spec.clone(),
        maps: job.maps,
        split: assignment.split,
        output_dir: assignment.output_dir,
        node_settings: tracker.node_settings.clone(),
        work_dir: dirs.work(attempt),
        scratch_dir: dirs.scratch(attempt),
        map_output: dirs.map_output(attempt),
        log_dir: dirs.logs(attempt),
    };
    let limits = TaskLimits::of(&job.spec.settings)?;
    let shipped = tracker.cache.fetch(&job.spec, &tracker.downloads)?;
    tracker.cache.prepare(&task)?;
    tracker.tokens.give(&mut task)?;

    let executable = shipped.as_ref().unwrap_or(&tracker.built_in);
    let warm = tracker.pool.take(&job.spec.program);
    let worker = warm.map_or_else(|| Worker::start(executable, limits, kill), Ok)?;
    let ending = worker.run(task, limits, &job.outputs, kill, tell);
    if let Some(worker) = ending.worker {
        tracker.pool.put(job.spec.program.clone(), worker);
    }
    Ok((ending.progress, ending.failure))
}

/// The addresses of the namenodes that hold an attempt's input and output.
fn namenodes(assignment: &Assignment) -> Vec<String> {
    let input = assignment.split.as_ref().map(|split| &split.description);
    let uris = input.into_iter().chain(&assignment.output_dir);
    let authorities = uris.filter_map(|uri| uri.strip_prefix("hdfs://")?.split('/').next());
    authorities.map(net::namenode_address).collect()
}

/// Says whether one of `namenodes` was down, once it is back. Every retry would fail meanwhile,
/// whatever language the task is in, and use up its attempts in a moment.
fn outlasts_outage(namenodes: &[String], patience: Duration, kill: &KillSwitch) -> bool {
    let (started, mut was_down) = (Instant::now(), false);
    while !kill.is_pulled() && started.elapsed() < patience {
        if namenodes.iter().all(|address| net::dial(address).is_ok()) {
            return was_down;
        }
        if !std::mem::replace(&mut was_down, true) {
            tracing::warn!("waiting for the namenode");
        }
        thread::sleep(RETRY_PERIOD);
    }
    false
}
