//! The calls of job clients and of tasktrackers.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Extension, Path, State};
use axum::response::Response;
use axum::routing::{get, post};
use futures_util::TryStreamExt;
use protocol::control::{self, Call, CallRouter, blocking};
use protocol::jobs::calls::{
    FILE_ROUTE, FindJobs, FoundJobs, GetDetails, GetLogs, GetReport, HasFile, KillJob, ListJobs,
    ListTrackers, Submit,
};
use protocol::jobs::tracker::{GetMapOutputs, MapOutputs, Order, Poll, Register, Report, Session};
use protocol::jobs::{AttemptLogs, JobDetails, JobId, JobReport, TrackerReport};
use protocol::settings::keys;
use protocol::trust::Claims;
use protocol::{Error, ErrorKind, Result};
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::lifecycle;
use crate::scheduler::Event;
use crate::state::JobTracker;

type Shared = Arc<JobTracker>;

pub fn router(tracker: Shared) -> Router {
    Router::new()
        .route(FILE_ROUTE, get(download).put(upload))
        .call(has_file)
        .route(Submit::PATH, post(submit))
        .call(get_report)
        .call(get_details)
        .call(list_jobs)
        .call(find_jobs)
        .call(list_trackers)
        .call(kill_job)
        .call(get_logs)
        .call(register)
        .call(poll)
        .call(report)
        .call(get_map_outputs)
        .with_state(tracker)
}

async fn download(State(tracker): State<Shared>, Path(digest): Path<String>) -> Response {
    control::stream(move || tracker.files.read(&digest)).await
}

async fn upload(State(tracker): State<Shared>, Path(digest): Path<String>, body: Body) -> Response {
    let in_use = tracker.state.lock().files_in_use();
    let body = body.into_data_stream().map_err(std::io::Error::other);
    let body = SyncIoBridge::new(StreamReader::new(body));
    control::reply(blocking(move || tracker.files.store(&digest, body, &in_use)).await)
}

async fn submit(
    State(tracker): State<Shared>,
    token: Option<Extension<Claims>>,
    body: Bytes,
) -> Response {
    let submitted = async {
        let mut submit: Submit = control::decode(&body)?;
        if let Some(Extension(claims)) = token {
            submit.spec.user = claims.user;
        }
        // Tasks are given a token of their own, and nothing that leads to their submitter's rights.
        submit.spec.settings.remove(keys::SECRET_FILE);
        submit.spec.settings.remove(keys::TOKEN_FILE);
        lifecycle::submit(tracker, submit).await
    };
    control::reply(submitted.await)
}

async fn has_file(tracker: Shared, call: HasFile) -> Result<bool> {
    blocking(move || Ok(tracker.files.verify(&call.digest).is_ok())).await
}

async fn get_report(tracker: Shared, GetReport { job, after }: GetReport) -> Result<JobReport> {
    let look = |state: &mut crate::state::State, is_old| {
        let Some((running, report)) = state.jobs.get(&job).zip(state.report(job)) else {
            return tracker.history.report(job).map(Ok);
        };
        let is_news = is_old || after != Some(report.revision);
        Ok(is_news
            .then_some(report)
            .ok_or_else(|| running.revised.clone()))
    };
    tracker.long_poll(look).await
}

async fn get_details(tracker: Shared, GetDetails(job): GetDetails) -> Result<JobDetails> {
    if let Some(details) = tracker.state.lock().scheduler.details(job) {
        return Ok(details);
    }
    blocking(move || Ok(tracker.history.load(job)?.details)).await
}

async fn list_jobs(tracker: Shared, _: ListJobs) -> Result<Vec<JobReport>> {
    let state = tracker.state.lock();
    let mut reports = tracker.history.reports();
    reports.retain(|report| !state.jobs.contains_key(&report.id));
    reports.extend(state.jobs.keys().filter_map(|job| state.report(*job)));
    reports.sort_by_key(|report| std::cmp::Reverse(report.id));
    Ok(reports)
}

async fn find_jobs(tracker: Shared, wanted: FindJobs) -> Result<FoundJobs> {
    let state = tracker.state.lock();
    let running = state.jobs.keys().filter_map(|job| state.report(*job));
    Ok(tracker.history.find(running.collect(), &wanted))
}

async fn list_trackers(tracker: Shared, _: ListTrackers) -> Result<Vec<TrackerReport>> {
    Ok(tracker.state.lock().scheduler.trackers().collect())
}

async fn kill_job(tracker: Shared, KillJob(job): KillJob) -> Result<()> {
    let mut state = tracker.state.lock();
    tracker.handle(&mut state, Event::Kill(job));
    if let Some(running) = state.jobs.get(&job) {
        running.killed.notify_one();
    }
    Ok(())
}

async fn get_logs(tracker: Shared, call: GetLogs) -> Result<AttemptLogs> {
    let holder = {
        let state = tracker.state.lock();
        let mut trackers = state.scheduler.trackers();
        trackers.find(|it| it.alive && it.node == call.node)
    };
    let down = || format!("the logs are on {}, whose tasktracker is down", call.node);
    let holder = holder.ok_or_else(|| Error::new(ErrorKind::Retriable, down()))?;
    let logs = tracker.control.call(&holder.address, &call).await;
    logs.map_err(|error| match error.kind() {
        ErrorKind::Unreachable => Error::new(ErrorKind::Retriable, down()),
        _ => error,
    })
}

async fn register(tracker: Shared, mut offer: Register) -> Result<Session> {
    for job in std::mem::take(&mut offer.abandoned) {
        lifecycle::sweep(&tracker, job);
    }
    Ok(tracker.register(offer))
}

async fn poll(tracker: Shared, Poll { session, received }: Poll) -> Result<Vec<Order>> {
    tracker.handle(&mut tracker.state.lock(), Event::Report(session, vec![]));
    let mut open = OpenPoll(&tracker, Some(session));
    let orders = tracker.long_poll(|state, is_old| {
        let mailbox = state.mailbox(session)?;
        let orders = Some(mailbox.after(received)).filter(|it| is_old || !it.is_empty());
        Ok(orders.ok_or_else(|| mailbox.filled.clone()))
    });
    let orders = orders.await;
    open.1 = None;
    orders
}

/// The server drops a handler whose caller has gone, which is the first sign of a dead tasktracker.
struct OpenPoll<'a>(&'a JobTracker, Option<Session>);

impl Drop for OpenPoll<'_> {
    fn drop(&mut self) {
        if let Self(tracker, Some(session)) = self {
            tracker.handle(&mut tracker.state.lock(), Event::Disconnected(*session));
        }
    }
}

async fn report(tracker: Shared, Report { session, updates }: Report) -> Result<()> {
    let mut state = tracker.state.lock();
    state.mailbox(session)?;
    tracker.handle(&mut state, Event::Report(session, updates));
    Ok(())
}

async fn get_map_outputs(tracker: Shared, call: GetMapOutputs) -> Result<MapOutputs> {
    let outputs = tracker.long_poll(|state, is_old| {
        let outputs = state.scheduler.map_outputs(call.job, call.received);
        let running = state.jobs.get(&call.job).zip(outputs);
        let (running, outputs) = running.ok_or_else(|| not_running(call.job))?;
        let outputs = Some(outputs).filter(|it| is_old || !it.locations.is_empty());
        Ok(outputs.ok_or_else(|| running.map_finished.clone()))
    });
    outputs.await
}

fn not_running(job: JobId) -> Error {
    Error::new(ErrorKind::NotFound, format!("{job} is not running"))
}
