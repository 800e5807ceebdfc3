//! Which task runs where, as a synchronous state machine: an [`Event`] and the time go in, and
//! [`Action`]s come out. It has no sockets, disks or clock, so a simulation can drive it.
//!
//! Any event may arrive twice or late. News of an attempt counts only while that attempt is
//! running, and only from the session that it was assigned to.

mod blacklist;
mod job;
mod locality;
mod nodes;
mod placement;
mod task;
#[cfg(test)]
mod tests;

pub use job::{Limits, Outcome, Submission};

use std::collections::BTreeMap;

use protocol::jobs::tracker::{MapOutputs, Order, Register, Session, Update};
use protocol::jobs::{AttemptId, JobDetails, JobId, JobReport, TrackerReport};

use job::Job;
use nodes::{NodeId, Nodes};

/// How long a tasktracker may be silent.
const EXPIRY_MS: u64 = 15_000;
/// How long it has to call again after its connection breaks, which usually means that it died.
const RECONNECT_MS: u64 = 1_000;

/// Something that has happened.
#[derive(Debug)]
pub enum Event {
    /// A client has submitted a job.
    Submit(Submission),
    /// A client wants a job killed.
    Kill(JobId),
    /// The job's [`Action::Finish`] has been carried out.
    Finished(JobId),
    /// A tasktracker offers its slots.
    Register(Session, Register),
    /// A tasktracker has called, with any news of its attempts.
    Report(Session, Vec<(AttemptId, Update)>),
    /// A tasktracker's open connection broke.
    Disconnected(Session),
    /// The time that [`Scheduler::wake_ms`] asked for has come.
    Wake,
}

impl Event {
    /// Whether it frees no slot and no task. Each node sends a stream of these, and placing tasks
    /// may look at each node, so doing that for them would cost the square of the cluster's size.
    fn is_routine(&self) -> bool {
        let is_progress = |(_, update): &(_, Update)| matches!(update, Update::Progress(_));
        matches!(self, Self::Report(_, updates) if updates.iter().all(is_progress))
    }
}

/// Something to be done.
#[derive(Debug)]
pub enum Action {
    /// Deliver an order, after all earlier ones for that session.
    Send(Session, Order),
    /// Refuse the session's calls from now on.
    EndSession(Session),
    /// The job's report has a new revision.
    Revised(JobId),
    /// The job has a new map output.
    MapFinished(JobId),
    /// Nothing of the job is running: publish its output if it succeeded, and clean up.
    Finish(Box<Outcome>),
}

/// The state of every tasktracker and running job.
pub struct Scheduler {
    nodes: Nodes,
    jobs: BTreeMap<JobId, Job>,
    locality_wait_ms: u64,
    /// When a map will have waited long enough for a local slot.
    patience_ends_ms: Option<u64>,
    /// When to look for stragglers.
    review_ms: Option<u64>,
    launches: u64,
    actions: Vec<Action>,
}

impl Scheduler {
    /// A scheduler whose maps wait `locality_wait_ms` for a busy node that has their input.
    pub fn new(locality_wait_ms: u64) -> Self {
        Self {
            nodes: Nodes::default(),
            jobs: BTreeMap::new(),
            locality_wait_ms,
            patience_ends_ms: None,
            review_ms: None,
            launches: 0,
            actions: Vec::new(),
        }
    }

    /// Takes one event, and returns what follows from it.
    pub fn handle(&mut self, event: Event, now_ms: u64) -> Vec<Action> {
        let is_routine = event.is_routine();
        match event {
            Event::Submit(submission) => {
                let job = Job::new(submission, &mut self.nodes, now_ms);
                self.jobs.insert(job.id, job);
            }
            Event::Kill(job) => self.jobs.get_mut(&job).into_iter().for_each(Job::kill),
            Event::Finished(job) => drop(self.jobs.remove(&job)),
            Event::Register(session, offer) => self.register(session, offer, now_ms),
            Event::Report(session, updates) => {
                if let Some(node) = self.nodes.hear(session, now_ms, now_ms + EXPIRY_MS) {
                    for (attempt, update) in updates {
                        self.update(node, attempt, update, now_ms);
                    }
                }
            }
            Event::Disconnected(session) => self.nodes.doubt(session, now_ms + RECONNECT_MS),
            Event::Wake => {
                while let Some(node) = self.nodes.expired(now_ms) {
                    self.lose(node, now_ms);
                }
            }
        }
        if !is_routine {
            self.place_tasks(now_ms);
        }
        for job in self.jobs.values_mut() {
            job.settle(&self.nodes, now_ms, &mut self.actions);
        }
        std::mem::take(&mut self.actions)
    }

    /// When [`Event::Wake`] is next due.
    pub fn wake_ms(&self) -> Option<u64> {
        let deadlines = [
            self.nodes.next_expiry_ms(),
            self.patience_ends_ms,
            self.review_ms,
        ];
        deadlines.into_iter().flatten().min()
    }

    /// A running job at a glance.
    pub fn report(&self, job: JobId) -> Option<JobReport> {
        self.jobs.get(&job).map(Job::report)
    }

    /// A running job's settings, splits and attempts.
    pub fn details(&self, job: JobId) -> Option<JobDetails> {
        self.jobs.get(&job).map(Job::details)
    }

    /// A running job's map outputs after the first `received`.
    pub fn map_outputs(&self, job: JobId, received: usize) -> Option<MapOutputs> {
        self.jobs.get(&job).map(|job| job.map_outputs(received))
    }

    /// Every tasktracker that has registered, by name.
    pub fn trackers(&self) -> impl Iterator<Item = TrackerReport> {
        self.nodes.reports()
    }

    fn register(&mut self, session: Session, offer: Register, now_ms: u64) {
        let node = self.nodes.intern(&offer.node);
        self.lose(node, now_ms);
        let expires_ms = now_ms + EXPIRY_MS;
        self.nodes.join(node, session, offer, now_ms, expires_ms);
        for job in self.jobs.values_mut() {
            job.queue.node_changed(node, &self.nodes);
        }
    }

    fn lose(&mut self, node: NodeId, now_ms: u64) {
        if let Some(session) = self.nodes.lose(node) {
            self.actions.push(Action::EndSession(session));
            for job in self.jobs.values_mut() {
                job.lose_node(node, &self.nodes, now_ms);
            }
        }
    }

    fn update(&mut self, node: NodeId, attempt: AttemptId, update: Update, now_ms: u64) {
        let job = self.jobs.get_mut(&attempt.task.job);
        let Some(job) = job.filter(|job| job.is_running_on(attempt, node)) else {
            return;
        };
        match update {
            Update::Progress(progress) => job.advance(attempt, progress),
            Update::FetchFailed(map, error) => {
                let action = job.lose_output(map, node, &error, &self.nodes);
                self.actions.extend(action);
            }
            Update::Interrupted(cause) => {
                self.nodes.release(node);
                job.interrupt(attempt, cause, &self.nodes, now_ms);
            }
            Update::Ended(progress, failure) => {
                self.nodes.release(node);
                job.advance(attempt, progress);
                if job.end(attempt, failure, &self.nodes, now_ms) {
                    self.actions.push(Action::MapFinished(job.id));
                }
            }
        }
    }
}
