//! The I/O at each end of a job: checking and recording it, then publishing and cleaning up.
//!
//! ```text
//! record ─► make staging ─► run ─► record the winners ─► publish ─► remove staging ─► record the end
//! ```
//!
//! Each change to the file system follows a record from which it can be repeated or undone, so the
//! next jobtracker takes a job up wherever this one stopped.

use std::sync::Arc;
use std::time::Duration;

use client::fs::FileSystems;
use client::jobs::{Staging, TaskLimits};
use protocol::control::blocking;
use protocol::jobs::calls::Submit;
use protocol::jobs::{
    AttemptId, Counters, JobDetails, JobFailure, JobId, JobReport, JobSpec, JobState, MAX_MAPS,
    MAX_REDUCERS, PhaseReport, ShippedFile,
};
use protocol::{Context, Error, ErrorKind, Result};
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep};

use crate::history::{Record, Summary};
use crate::scheduler::{Event, Limits, Submission};
use crate::state::{JobTracker, RunningJob};

const MAX_RUNNING_JOBS: usize = 1_000;
const FIRST_RETRY: Duration = Duration::from_millis(50);
const SLOWEST_RETRY: Duration = Duration::from_secs(1);

type Shared = Arc<JobTracker>;

/// Answers once the job is on record. The job runs on whether or not the caller stays.
pub async fn submit(tracker: Shared, submit: Submit) -> Result<JobId> {
    let submitted = tokio::spawn(async move {
        let record = admit(&tracker, submit).await?;
        let JobReport { id, name, user, .. } = record.summary.report.clone();
        tracing::info!(job = %id, ?name, ?user, "submitted");
        take_up(tracker, record);
        Ok(id)
    });
    submitted.await.map_err(Error::other)?
}

/// Lists a recorded job at once, and does whatever is left of it in the background.
pub fn take_up(tracker: Shared, mut record: Record) {
    if record.summary.has_ended() {
        return drop(tokio::spawn(tidy(tracker, record)));
    }
    let job = record.summary.report.id;
    tracker.tokens.begin(job);
    let (finish, outcome) = oneshot::channel();
    let running = RunningJob {
        spec: record.details.spec.clone(),
        recorded: JobReport {
            state: JobState::Running,
            finished_ms: None,
            ..record.summary.report.clone()
        },
        needs_sweep: false,
        is_held_up: false,
        killed: Arc::default(),
        revised: Arc::default(),
        map_finished: Arc::default(),
        finish: Some(finish),
    };
    tracker.state.lock().jobs.insert(job, running);
    if record.summary.report.state == JobState::Running {
        match submission(&record) {
            Ok(it) => tracker.handle(&mut tracker.state.lock(), Event::Submit(it)),
            Err(error) => fail(&mut record.summary.report, error),
        }
    }
    tokio::spawn(async move {
        let mut winners = Vec::new();
        if record.summary.report.state == JobState::Running {
            let Ok(outcome) = outcome.await else { return };
            (record.summary.report, record.details) = (outcome.report, outcome.details);
            winners = outcome.winners;
        }
        conclude(&tracker, record, winners).await;
        retire(&tracker, job);
    });
}

/// Removes a job's staging folder again, which a node that was given up may have made anew.
pub fn sweep(tracker: &Shared, job: JobId) {
    if let Some(running) = tracker.state.lock().jobs.get_mut(&job) {
        running.needs_sweep = true;
        return;
    }
    let tracker = tracker.clone();
    tokio::task::spawn_blocking(move || match tracker.history.load(job) {
        Ok(mut record) if record.summary.has_ended() && record.summary.staging.is_some() => {
            record.summary.is_tidy = false;
            record_end(&tracker, &record);
            tokio::spawn(tidy(tracker, record));
        }
        Ok(_) => {}
        Err(error) => tracing::warn!(%job, %error, "cannot look for leftovers"),
    });
}

fn retire(tracker: &Shared, job: JobId) {
    tracker.tokens.end(job);
    let mut state = tracker.state.lock();
    tracker.handle(&mut state, Event::Finished(job));
    let Some(running) = state.jobs.remove(&job) else {
        return;
    };
    drop(state);
    running.revised.notify_waiters();
    running.map_finished.notify_waiters();
    if running.needs_sweep {
        sweep(tracker, job);
    }
}

async fn admit(tracker: &Shared, submit: Submit) -> Result<Record> {
    let Submit { spec, splits } = &submit;
    if splits.len() as u64 > MAX_MAPS || spec.reducers > MAX_REDUCERS {
        return Err(Error::invalid(format!(
            "the job has {} maps and {} reducers; the limits are {MAX_MAPS} and {MAX_REDUCERS}",
            splits.len(),
            spec.reducers
        )));
    }
    if tracker.state.lock().jobs.len() >= MAX_RUNNING_JOBS {
        let message = format!("{MAX_RUNNING_JOBS} jobs are running already, which is the limit");
        return Err(Error::new(ErrorKind::Retriable, message));
    }
    ShippedFile::check_links(&spec.files)?;
    Limits::of(&spec.settings)?;
    TaskLimits::of(&spec.settings)?;
    let (tokens, tracker, id) = (&tracker.tokens, tracker.clone(), tracker.next_job_id());
    tokens.begin(id);
    let mut record = first_record(id, submit, tracker.now_ms());
    blocking(move || {
        let spec = &record.details.spec;
        tracker.files.secure(spec.digests())?;
        let staging = spec.output.as_ref().map(|output| {
            let (fs, path) = file_systems(spec).resolve(output)?;
            Staging::plan(fs, &path, id, &spec.settings)
        });
        let staging = staging.transpose()?;
        record.summary.staging = staging.as_ref().map(Staging::uri);
        tracker.history.save(&record)?;
        if let Some(staging) = staging
            && let Err(error) = staging.make()
        {
            if staging.remove().is_err_and(|error| is_passing(&error)) {
                fail(&mut record.summary.report, error.clone());
                record_end(&tracker, &record);
                tokio::spawn(tidy(tracker, record));
            } else {
                tracker.history.discard(id);
            }
            return Err(error);
        }
        Ok(record)
    })
    .await
    .inspect_err(|_| tokens.end(id))
}

/// Publishes a job that has succeeded, and puts any job in the history.
async fn conclude(tracker: &Shared, mut record: Record, winners: Vec<AttemptId>) {
    if record.summary.report.state == JobState::Succeeded
        && let Err(error) = publish_when_possible(tracker, &mut record, winners.into()).await
    {
        fail(&mut record.summary.report, error);
    }
    record.summary.publishing = None;
    let tracker = tracker.clone();
    let ended = blocking(move || {
        let JobReport { id, state, .. } = record.summary.report;
        tracing::info!(job = %id, %state, "ended");
        if state != JobState::Succeeded {
            // Or a crash would leave a job on record as running or publishing, without its folder.
            record_end(&tracker, &record);
        }
        record.summary.is_tidy = remove_staging(&record).is_ok();
        record_end(&tracker, &record);
        if record.summary.has_leftovers() {
            tokio::spawn(tidy(tracker, record));
        }
        Ok(())
    });
    if let Err(error) = ended.await {
        tracing::warn!(%error, "cannot end a job");
    }
}

/// Waits for a namenode that is down or takes no changes, until the job is killed or has waited
/// long enough.
async fn publish_when_possible(
    tracker: &Shared,
    record: &mut Record,
    winners: Arc<[AttemptId]>,
) -> Result<()> {
    let patience = TaskLimits::of(&record.details.spec.settings)?.outage;
    let deadline = Instant::now() + patience;
    let mut pause = FIRST_RETRY;
    loop {
        pause = SLOWEST_RETRY.min(pause * 2);
        let (shared, mut tried, winners) = (tracker.clone(), record.clone(), winners.clone());
        let published;
        (published, *record) =
            blocking(move || Ok((publish(&shared, &mut tried, &winners), tried))).await?;
        let error = match published {
            Err(error) if is_passing(&error) => error,
            published => return published,
        };
        let report = &mut record.summary.report;
        let killed = hold_up(tracker, report.id, &error);
        let gave_up = tokio::select! {
            () = sleep(pause) => match Instant::now() < deadline {
                true => continue,
                false => Err(error).context(|| format!("waited {patience:?} to publish the output")),
            },
            () = killed.notified() => {
                report.state = JobState::Killed;
                Ok(())
            }
        };
        // The last step may have been taken, and only its answer lost.
        if record.summary.publishing.is_some() {
            let doubt = "The job ended as it published its output, which is either whole or absent";
            report.notes.push(doubt.to_owned());
        }
        return gave_up;
    }
}

/// Shows that a job waits for the namenode, and returns the signal that it has been killed.
fn hold_up(tracker: &JobTracker, job: JobId, error: &Error) -> Arc<Notify> {
    let mut state = tracker.state.lock();
    let Some(running) = state.jobs.get_mut(&job) else {
        return Arc::default();
    };
    if !std::mem::replace(&mut running.is_held_up, true) {
        tracing::warn!(%job, %error, "waiting for the namenode");
        running.revised.notify_waiters();
    }
    running.killed.clone()
}

fn publish(tracker: &JobTracker, record: &mut Record, winners: &[AttemptId]) -> Result<()> {
    let Some(staging) = staging(record)? else {
        return Ok(());
    };
    if record.summary.publishing.is_none() {
        record.summary.publishing = Some(staging.written(winners)?);
        // Not a cause to wait and go on from, whatever its kind.
        tracker.history.save(record).map_err(Error::other)?;
    }
    staging.publish(record.summary.publishing.as_deref().unwrap_or_default())
}

fn record_end(tracker: &JobTracker, record: &Record) {
    let JobReport { id, state, .. } = record.summary.report;
    if let Err(error) = tracker.history.save(record) {
        tracing::warn!(job = %id, %error, "cannot record the job's end");
        // Only the record of a publication leads to the same end again.
        if state != JobState::Succeeded || record.summary.staging.is_none() {
            tracker.history.discard(id);
        }
    }
}

/// Removes an ended job's staging folder. After a refusal, the next jobtracker tries again.
async fn tidy(tracker: Shared, mut record: Record) {
    let job = record.summary.report.id;
    let tidied = patiently(move || {
        remove_staging(&record)?;
        record.summary.is_tidy = true;
        tracker.history.save(&record)
    });
    if let Err(error) = tidied.await {
        tracing::warn!(%job, %error, "cannot remove the staging folder");
    }
}

fn remove_staging(record: &Record) -> Result<()> {
    staging(record)?.map_or(Ok(()), |staging| staging.remove())
}

/// Repeats blocking `work` for as long as the namenode is down or takes no changes.
async fn patiently(mut work: impl FnMut() -> Result<()> + Send + 'static) -> Result<()> {
    let mut pause = FIRST_RETRY;
    loop {
        let result;
        (result, work) = blocking(move || Ok((work(), work))).await?;
        match result {
            Err(error) if is_passing(&error) => {
                if pause == FIRST_RETRY {
                    tracing::warn!(%error, "waiting for the namenode");
                }
            }
            result => return result,
        }
        sleep(pause).await;
        pause = SLOWEST_RETRY.min(pause * 2);
    }
}

fn is_passing(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Unreachable | ErrorKind::Retriable | ErrorKind::SafeMode
    )
}

fn first_record(id: JobId, Submit { spec, splits }: Submit, now_ms: u64) -> Record {
    let phase = |total| PhaseReport {
        total,
        ..PhaseReport::default()
    };
    let report = JobReport {
        id,
        name: spec.name.clone(),
        user: spec.user.clone(),
        state: JobState::Running,
        submitted_ms: now_ms,
        finished_ms: None,
        maps: phase(splits.len() as u32),
        reduces: phase(spec.reducers),
        waiting: None,
        output: spec.output.clone(),
        counters: Counters::default(),
        notes: Vec::new(),
        failed_attempts: Vec::new(),
        failure: None,
        revision: 0,
    };
    Record {
        summary: Summary {
            report,
            staging: None,
            is_tidy: false,
            restarts: 0,
            publishing: None,
        },
        details: JobDetails {
            spec: Arc::new(spec),
            splits: splits.into(),
            attempts: Vec::new(),
        },
    }
}

fn submission(Record { summary, details }: &Record) -> Result<Submission> {
    Ok(Submission {
        id: summary.report.id,
        spec: details.spec.clone(),
        splits: details.splits.clone(),
        limits: Limits::of(&details.spec.settings)?,
        staging: summary.staging.clone(),
        submitted_ms: summary.report.submitted_ms,
        restarts: summary.restarts,
    })
}

fn fail(report: &mut JobReport, error: Error) {
    let attempt = None;
    (report.state, report.failure) = (JobState::Failed, Some(JobFailure { attempt, error }));
    report.finished_ms.get_or_insert_with(protocol::now_ms);
}

fn staging(Record { summary, details }: &Record) -> Result<Option<Staging>> {
    let (spec, file_systems) = (&details.spec, file_systems(&details.spec));
    let (Some(output), Some(dir)) = (&spec.output, &summary.staging) else {
        return Ok(None);
    };
    let ((fs, output), (_, dir)) = (file_systems.resolve(output)?, file_systems.resolve(dir)?);
    Staging::at(fs, &output, &dir, summary.report.id, &spec.settings).map(Some)
}

/// The file systems as the job's user sees them.
fn file_systems(spec: &JobSpec) -> FileSystems {
    FileSystems::new(spec.settings.clone(), spec.user.clone())
}
