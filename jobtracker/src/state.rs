//! The scheduler behind a lock, and the mailboxes and long polls through which its actions leave.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use protocol::jobs::tracker::{Order, Register, Session};
use protocol::jobs::{JobId, JobReport, JobSpec, Wait};
use protocol::trust::Secret;
use protocol::{Error, ErrorKind, Result, Settings, control};
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use crate::files::FileStore;
use crate::history::{History, Record};
use crate::scheduler::{Action, Event, Outcome, Scheduler};
use crate::tokens::TaskTokens;

/// How long a poll is held with nothing to say. It is well within a tasktracker's expiry.
const LONG_POLL: Duration = Duration::from_secs(3);

pub struct JobTracker {
    pub state: Mutex<State>,
    pub history: History,
    pub files: FileStore,
    pub control: control::Client,
    pub tokens: TaskTokens,
    /// Time is counted from these, so that setting the clock expires nobody.
    started: Instant,
    started_ms: u64,
    alarm_moved: Notify,
}

pub struct State {
    pub scheduler: Scheduler,
    pub jobs: HashMap<JobId, RunningJob>,
    pub mailboxes: HashMap<Session, Mailbox>,
    jobs_submitted: u32,
    registrations: u64,
    alarm_ms: Option<u64>,
}

/// Who waits for news of a job.
pub struct RunningJob {
    pub spec: Arc<JobSpec>,
    /// Its report if the scheduler has none, as when only publishing is left after a restart.
    pub recorded: JobReport,
    /// Whether to remove its staging folder once more, after it has ended.
    pub needs_sweep: bool,
    /// Whether its publication waits for the namenode, which `killed` cuts short.
    pub is_held_up: bool,
    pub killed: Arc<Notify>,
    pub revised: Arc<Notify>,
    pub map_finished: Arc<Notify>,
    pub finish: Option<oneshot::Sender<Box<Outcome>>>,
}

/// A session's orders, kept until a later poll shows that they arrived.
#[derive(Default)]
pub struct Mailbox {
    orders: VecDeque<Order>,
    delivered: u64,
    pub filled: Arc<Notify>,
}

impl JobTracker {
    /// Also returns the jobs that the last jobtracker left unfinished.
    pub fn open(dir: &Path, settings: &Settings, secret: Secret) -> Result<(Self, Vec<Record>)> {
        let now_ms = protocol::now_ms();
        let (history, unfinished) = History::open(&dir.join("history"), settings)?;
        let locality_wait_ms: u32 = settings.parse_or("howdah.locality.wait.ms", 250)?;
        let state = State {
            scheduler: Scheduler::new(locality_wait_ms.into()),
            jobs: HashMap::new(),
            mailboxes: HashMap::new(),
            jobs_submitted: 0,
            registrations: 0,
            alarm_ms: None,
        };
        let tracker = Self {
            state: Mutex::new(state),
            history,
            files: FileStore::open(&dir.join("files"))?,
            control: control::Client::new(secret, settings)?,
            tokens: TaskTokens::new(now_ms),
            started: Instant::now(),
            started_ms: now_ms,
            alarm_moved: Notify::new(),
        };
        Ok((tracker, unfinished))
    }

    pub fn now_ms(&self) -> u64 {
        self.started_ms + self.started.elapsed().as_millis() as u64
    }

    /// Gives the scheduler an event, and carries out its actions.
    pub fn handle(&self, state: &mut State, event: Event) {
        for action in state.scheduler.handle(event, self.now_ms()) {
            state.carry_out(action);
        }
        let wake_ms = state.scheduler.wake_ms();
        if wake_ms.unwrap_or(u64::MAX) < state.alarm_ms.unwrap_or(u64::MAX) {
            state.alarm_ms = wake_ms;
            self.alarm_moved.notify_one();
        }
    }

    /// Wakes the scheduler at the times that it asks for.
    pub async fn keep_time(self: Arc<Self>) {
        loop {
            let Some(alarm_ms) = self.state.lock().alarm_ms else {
                self.alarm_moved.notified().await;
                continue;
            };
            let alarm = self.started + Duration::from_millis(alarm_ms - self.started_ms);
            let moved = tokio::time::timeout_at(alarm, self.alarm_moved.notified());
            if moved.await.is_err() {
                let mut state = self.state.lock();
                state.alarm_ms = None;
                self.handle(&mut state, Event::Wake);
            }
        }
    }

    /// Answers with the first reply of `look` that is news, or with any once the poll is old.
    /// `look` is told which it is, and otherwise names the signal to wait for.
    pub async fn long_poll<T>(
        &self,
        mut look: impl FnMut(&mut State, bool) -> Result<Result<T, Arc<Notify>>>,
    ) -> Result<T> {
        let deadline = Instant::now() + LONG_POLL;
        loop {
            let news = {
                let mut state = self.state.lock();
                match look(&mut state, Instant::now() >= deadline)? {
                    Ok(reply) => return Ok(reply),
                    // Made under the lock, so that no signal slips between looking and waiting.
                    Err(signal) => signal.notified_owned(),
                }
            };
            let _ = tokio::time::timeout_at(deadline, news).await;
        }
    }

    pub fn next_job_id(&self) -> JobId {
        let mut state = self.state.lock();
        state.jobs_submitted += 1;
        JobId {
            tracker: self.started_ms,
            number: state.jobs_submitted,
        }
    }

    pub fn register(&self, offer: Register) -> Session {
        let mut state = self.state.lock();
        state.registrations += 1;
        let session = Session {
            tracker: self.started_ms,
            number: state.registrations,
        };
        tracing::info!(offer.node, offer.slots, "tasktracker registered");
        state.mailboxes.insert(session, Mailbox::default());
        self.handle(&mut state, Event::Register(session, offer));
        session
    }
}

impl State {
    /// A running job at a glance.
    pub fn report(&self, job: JobId) -> Option<JobReport> {
        let running = self.jobs.get(&job)?;
        let report = self.scheduler.report(job);
        let mut report = report.unwrap_or_else(|| running.recorded.clone());
        if running.is_held_up {
            (report.waiting, report.revision) = (Some(Wait::Namenode), report.revision + 1);
        }
        Some(report)
    }

    pub fn mailbox(&mut self, session: Session) -> Result<&mut Mailbox> {
        let over = || Error::new(ErrorKind::NotFound, "the session is over; register again");
        self.mailboxes.get_mut(&session).ok_or_else(over)
    }

    /// The digests of the files that running jobs need.
    pub fn files_in_use(&self) -> HashSet<String> {
        let digests = self.jobs.values().flat_map(|job| job.spec.digests());
        digests.map(str::to_owned).collect()
    }

    fn carry_out(&mut self, action: Action) -> Option<()> {
        match action {
            Action::Send(session, order) => {
                let mailbox = self.mailboxes.get_mut(&session)?;
                mailbox.orders.push_back(order);
                mailbox.filled.notify_waiters();
            }
            Action::EndSession(session) => {
                tracing::warn!(session = session.number, "tasktracker lost");
                self.mailboxes.remove(&session)?.filled.notify_waiters();
            }
            Action::Revised(job) => self.jobs.get(&job)?.revised.notify_waiters(),
            Action::MapFinished(job) => self.jobs.get(&job)?.map_finished.notify_waiters(),
            Action::Finish(outcome) => {
                let finish = self.jobs.get_mut(&outcome.report.id)?.finish.take()?;
                finish.send(outcome).ok()?;
            }
        }
        Some(())
    }
}

impl Mailbox {
    /// Forgets the first `received` orders of the session, and returns the rest.
    pub fn after(&mut self, received: u64) -> Vec<Order> {
        while self.delivered < received && self.orders.pop_front().is_some() {
            self.delivered += 1;
        }
        self.orders.iter().cloned().collect()
    }
}
