//! One attempt, on a thread of its own.

use client::jobs::{KillSwitch, TaskLimits, Worker};
use protocol::jobs::tracker::{Assignment, Update};
use protocol::jobs::worker::{Failure, Progress, Task};

use crate::TaskTracker;
use crate::session::OpenJob;

/// Runs an attempt, and tells of it until its [`Update::Ended`].
pub fn run(
    tracker: &TaskTracker,
    job: &OpenJob,
    assignment: Assignment,
    kill: &KillSwitch,
    tell: impl Fn(Update),
) {
    let attempt = assignment.attempt;
    let ended = run_in_worker(tracker, job, assignment, kill, &tell);
    let (progress, failure) = ended.unwrap_or_else(|failure| (Progress::default(), Some(failure)));
    let succeeded = failure.is_none();
    // The next task can be on its way while this one is cleared up.
    tell(Update::Ended(progress, failure));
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
    let task = Task {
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

    let executable = shipped.as_ref().unwrap_or(&tracker.built_in);
    let warm = tracker.pool.take(&job.spec.program);
    let worker = warm.map_or_else(|| Worker::start(executable, limits, kill), Ok)?;
    let ending = worker.run(task, limits, &job.outputs, kill, tell);
    if let Some(worker) = ending.worker {
        tracker.pool.put(job.spec.program.clone(), worker);
    }
    Ok((ending.progress, ending.failure))
}
