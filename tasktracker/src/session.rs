//! The tasktracker's side of its conversation with the jobtracker: orders in, updates out.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use client::jobs::{KillSwitch, MapOutputLog};
use protocol::control::{Call, blocking};
use protocol::jobs::tracker::{self, Assignment, GetMapOutputs, Order, Poll, Report, Update};
use protocol::jobs::worker::MapOutputLocation;
use protocol::jobs::{AttemptId, JobId, JobSpec, TaskKind};
use protocol::{Error, ErrorKind, Result};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use crate::{TaskTracker, attempt};

/// Attempts wait once this many updates are unsent.
const QUEUED_UPDATES: usize = 1024;
const FIRST_RETRY: Duration = Duration::from_millis(10);
const SLOWEST_RETRY: Duration = Duration::from_millis(250);

/// A job that has run an attempt here, and has not ended.
pub struct OpenJob {
    pub spec: Arc<JobSpec>,
    pub maps: u32,
    pub outputs: MapOutputLog,
}

/// Registers, works until the jobtracker no longer knows the session, and starts over.
pub async fn serve(tracker: &Arc<TaskTracker>, ready: impl FnOnce()) -> Result<()> {
    let mut ready = Some(ready);
    loop {
        let id = register(tracker).await?;
        tracing::info!(jobtracker = tracker.jobtracker, "registered");
        if let Some(ready) = ready.take() {
            ready();
        }
        let (updates, unsent) = mpsc::channel(QUEUED_UPDATES);
        let mut session = Session {
            tracker: tracker.clone(),
            id,
            updates,
            attempts: JoinSet::new(),
            switches: HashMap::new(),
            feeds: HashMap::new(),
        };
        let Err(error) = tokio::select! {
            ended = session.take_orders() => ended,
            ended = report(tracker, id, unsent) => ended,
        };
        tracing::warn!(%error, "dropping all work");
        session.end().await;
    }
}

/// No attempt is running. A disk that cannot be cleared does not keep the node away.
async fn register(tracker: &Arc<TaskTracker>) -> Result<tracker::Session> {
    let warn = |error: &Error| tracing::warn!(%error, "cannot clean up");
    let (before, after) = (tracker.clone(), tracker.clone());
    let abandoned = blocking(move || before.dirs.abandon_jobs()).await;
    let mut offer = tracker.offer.clone();
    offer.abandoned = abandoned.inspect_err(warn).unwrap_or_default();
    let id = call(tracker, &offer).await?;
    let removed = blocking(move || after.dirs.remove_jobs()).await;
    removed.unwrap_or_else(|error| warn(&error));
    Ok(id)
}

struct Session {
    tracker: Arc<TaskTracker>,
    id: tracker::Session,
    updates: mpsc::Sender<(AttemptId, Update)>,
    attempts: JoinSet<AttemptId>,
    switches: HashMap<AttemptId, Arc<KillSwitch>>,
    /// What follows the map outputs of each job that has had a reducer here.
    feeds: HashMap<JobId, AbortHandle>,
}

impl Session {
    async fn take_orders(&mut self) -> Result<Infallible> {
        let (session, mut received) = (self.id, 0);
        loop {
            for order in call(&self.tracker, &Poll { session, received }).await? {
                received += 1;
                self.obey(order)?;
            }
            while let Some(ended) = self.attempts.try_join_next() {
                // After a panic nobody would report the attempt, so a new session is the way out.
                self.switches.remove(&ended.map_err(Error::other)?);
            }
        }
    }

    fn obey(&mut self, order: Order) -> Result<()> {
        match order {
            Order::OpenJob { job, spec, maps } => {
                let outputs = MapOutputLog::default();
                let open = Arc::new(OpenJob {
                    spec,
                    maps,
                    outputs,
                });
                self.tracker.jobs.lock().insert(job, open);
            }
            Order::Run(assignment) => self.start(assignment)?,
            Order::Kill(attempt) => self.switches.get(&attempt).iter().for_each(|it| it.pull()),
            Order::DropOutput(map) => {
                let output = self.tracker.dirs.map_output(map);
                // Each reducer that meets the damage has it deleted, so it may be gone.
                tokio::task::spawn_blocking(|| std::fs::remove_file(output).ok());
            }
            Order::CloseJob(job) => {
                self.tracker.jobs.lock().remove(&job);
                self.feeds.remove(&job).iter().for_each(AbortHandle::abort);
                let tracker = self.tracker.clone();
                tokio::task::spawn_blocking(move || {
                    if let Err(error) = tracker.dirs.remove_job(job) {
                        tracing::warn!(%job, %error, "cannot clean up");
                    }
                });
            }
        }
        Ok(())
    }

    fn start(&mut self, assignment: Assignment) -> Result<()> {
        let (tracker, id) = (self.tracker.clone(), assignment.attempt);
        let job = tracker.jobs.lock().get(&id.task.job).cloned();
        let job = job.ok_or_else(|| Error::corrupt(format!("{id} came before its job")))?;
        if id.task.kind == TaskKind::Reduce {
            self.feeds.entry(id.task.job).or_insert_with(|| {
                tokio::spawn(follow_maps(tracker.clone(), id.task.job, job.clone())).abort_handle()
            });
        }
        let kill = self.switches.entry(id).or_default().clone();
        let updates = self.updates.clone();
        self.attempts.spawn_blocking(move || {
            // Once the session is over, nobody wants the news.
            let tell = |update| drop(updates.blocking_send((id, update)));
            attempt::run(&tracker, &job, assignment, &kill, tell);
            id
        });
        Ok(())
    }

    async fn end(mut self) {
        self.feeds.values().for_each(AbortHandle::abort);
        self.switches.values().for_each(|switch| switch.pull());
        while self.attempts.join_next().await.is_some() {}
        self.tracker.jobs.lock().clear();
    }
}

/// Sends updates as they come. Those that gather during one call share the next.
async fn report(
    tracker: &TaskTracker,
    session: tracker::Session,
    mut unsent: mpsc::Receiver<(AttemptId, Update)>,
) -> Result<Infallible> {
    loop {
        let mut updates = Vec::new();
        unsent.recv_many(&mut updates, QUEUED_UPDATES).await;
        call(tracker, &Report { session, updates }).await?;
    }
}

async fn follow_maps(tracker: Arc<TaskTracker>, job: JobId, open: Arc<OpenJob>) {
    let mut received = 0;
    while let Ok(mut outputs) = call(&tracker, &GetMapOutputs { job, received }).await {
        received += outputs.locations.len();
        let (tracker, open) = (tracker.clone(), open.clone());
        let added = blocking(move || {
            outputs
                .locations
                .iter_mut()
                .for_each(|it| find_file(&tracker, it));
            open.outputs.append(outputs);
            Ok(())
        });
        if let Err(error) = added.await {
            tracing::warn!(%job, %error, "cannot follow the maps");
        }
    }
}

/// Spares reducers the fetching of output that is on this host.
fn find_file(tracker: &TaskTracker, location: &mut MapOutputLocation) {
    let [theirs, ours] = [&location.address, &tracker.offer.address].map(|it| it.rsplit_once(':'));
    if theirs == ours {
        location.local = Some(tracker.dirs.map_output(location.attempt));
    } else if theirs.map(|(host, _)| host) == ours.map(|(host, _)| host) {
        location.nearby = tracker
            .dirs
            .nearby_output(&tracker.neighbours, location.attempt);
    }
}

/// Repeats a call for as long as the jobtracker does not answer.
async fn call<C: Call>(tracker: &TaskTracker, call: &C) -> Result<C::Reply> {
    let mut pause = FIRST_RETRY;
    loop {
        match tracker.control.call(&tracker.jobtracker, call).await {
            Err(error) if error.kind() == ErrorKind::Unreachable => {
                if pause == FIRST_RETRY {
                    tracing::warn!(%error, "waiting for the jobtracker");
                }
            }
            reply => return reply,
        }
        tokio::time::sleep(pause).await;
        pause = SLOWEST_RETRY.min(pause * 2);
    }
}
