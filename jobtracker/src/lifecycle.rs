//! The I/O at each end of a job: checking and recording it, then publishing and cleaning up.

use std::sync::Arc;
use std::time::Duration;

use client::fs::FileSystems;
use client::jobs::Staging;
use protocol::control::blocking;
use protocol::jobs::calls::Submit;
use protocol::jobs::{JobFailure, JobId, JobSpec, JobState, MAX_MAPS, MAX_REDUCERS, ShippedFile};
use protocol::{Error, ErrorKind, Result};
use tokio::sync::oneshot;

use crate::history::Summary;
use crate::scheduler::{Event, Limits, Outcome, Submission};
use crate::state::{JobTracker, RunningJob};

const MAX_RUNNING_JOBS: usize = 1_000;

/// Answers once the job is on record. The job runs on whether or not the caller stays.
pub async fn submit(tracker: Arc<JobTracker>, submit: Submit) -> Result<JobId> {
    let (accepted, answer) = oneshot::channel();
    tokio::spawn(async move {
        match admit(&tracker, submit).await {
            Ok((submission, staging)) => run(tracker, submission, staging, accepted).await,
            Err(error) => drop(accepted.send(Err(error))),
        }
    });
    answer.await.map_err(Error::other)?
}

/// Removes an ended job's staging folder, for which the namenode may have to come back first.
pub async fn remove_leftovers(tracker: Arc<JobTracker>, job: JobId) {
    for retry in 0..20 {
        let tracker = tracker.clone();
        let removed = blocking(move || {
            let (mut summary, details) = tracker.history.load(job)?;
            if let Some(staging) = summary.staging.take() {
                let (fs, path) = file_systems(&details.spec).resolve(&staging)?;
                Staging::remove_at(&*fs, &path)?;
            }
            tracker.history.save(&summary, &details)
        });
        match removed.await {
            Ok(()) => return,
            Err(error) => tracing::warn!(%job, %error, "cannot remove the staging folder yet"),
        }
        tokio::time::sleep(Duration::from_millis(100 << retry)).await;
    }
}

async fn admit(tracker: &Arc<JobTracker>, submit: Submit) -> Result<(Submission, Option<Staging>)> {
    let Submit { spec, splits } = submit;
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
    let limits = Limits::of(&spec.settings)?;
    client::jobs::TaskLimits::of(&spec.settings)?;
    let (tracker, id) = (tracker.clone(), tracker.next_job_id());
    blocking(move || {
        spec.digests().try_for_each(|it| tracker.files.keep(it))?;
        let staging = spec.output.as_ref().map(|output| {
            let (fs, path) = file_systems(&spec).resolve(output)?;
            Staging::for_job(fs, &path, id, &spec.settings)
        });
        let staging = staging.transpose()?;
        let submission = Submission {
            id,
            spec: Arc::new(spec),
            splits: splits.into(),
            limits,
            staging: staging.as_ref().map(Staging::uri),
        };
        Ok((submission, staging))
    })
    .await
}

async fn run(
    tracker: Arc<JobTracker>,
    submission: Submission,
    staging: Option<Staging>,
    accepted: oneshot::Sender<Result<JobId>>,
) {
    let job = submission.id;
    tracing::info!(%job, name = ?submission.spec.name, user = ?submission.spec.user, "submitted");
    let (finish, outcome) = oneshot::channel();
    let record = {
        let mut state = tracker.state.lock();
        let running = RunningJob {
            spec: submission.spec.clone(),
            revised: Arc::default(),
            map_finished: Arc::default(),
            finish: Some(finish),
        };
        state.jobs.insert(job, running);
        tracker.handle(&mut state, Event::Submit(submission));
        state
            .scheduler
            .report(job)
            .zip(state.scheduler.details(job))
    };
    // Tasks are already starting. This record lets the next jobtracker clean up after a crash.
    if let Some((report, details)) = record {
        let (tracker, staging) = (tracker.clone(), staging.as_ref().map(Staging::uri));
        let saved = blocking(move || tracker.history.save(&Summary { report, staging }, &details));
        if let Err(error) = saved.await {
            tracing::warn!(%job, %error, "cannot record the job");
        }
    }
    let _ = accepted.send(Ok(job));

    let Ok(outcome) = outcome.await else { return };
    let concluded = blocking({
        let tracker = tracker.clone();
        move || conclude(&tracker, *outcome, staging)
    });
    match concluded.await {
        Ok(Leftovers::None) => {}
        Ok(Leftovers::Staging) => drop(tokio::spawn(remove_leftovers(tracker.clone(), job))),
        Err(error) => tracing::warn!(%job, %error, "cannot record the job's end"),
    }
    let mut state = tracker.state.lock();
    tracker.handle(&mut state, Event::Finished(job));
    if let Some(running) = state.jobs.remove(&job) {
        running.revised.notify_waiters();
        running.map_finished.notify_waiters();
    }
}

enum Leftovers {
    None,
    Staging,
}

fn conclude(tracker: &JobTracker, outcome: Outcome, staging: Option<Staging>) -> Result<Leftovers> {
    let mut report = outcome.report;
    if let Some(staging) = &staging
        && report.state == JobState::Succeeded
        && let Err(error) = staging.publish(&outcome.winners)
    {
        let attempt = None;
        (report.state, report.failure) = (JobState::Failed, Some(JobFailure { attempt, error }));
    }
    tracing::info!(job = %report.id, state = %report.state, "ended");
    let staging = staging.filter(|staging| staging.remove().is_err());
    let staging = staging.as_ref().map(Staging::uri);
    let leftovers = staging
        .as_ref()
        .map_or(Leftovers::None, |_| Leftovers::Staging);
    tracker
        .history
        .save(&Summary { report, staging }, &outcome.details)?;
    Ok(leftovers)
}

/// The file systems as the job's user sees them.
fn file_systems(spec: &JobSpec) -> FileSystems {
    FileSystems::new(spec.settings.clone(), spec.user.clone())
}
