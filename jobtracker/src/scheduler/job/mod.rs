//! One job, from submission to its outcome.
//!
//! ```text
//! running ──(all done, a task failed for good, or killed)──► stopping ──(no attempt runs)──► finishing
//! ```
//!
//! A job waits in `stopping` so that no attempt is still writing when its output is published or
//! removed.

mod attempts;
mod stragglers;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use protocol::jobs::tracker::{MapOutputs, Order};
use protocol::jobs::worker::MapOutputLocation;
use protocol::jobs::{
    AttemptId, Counters, JobDetails, JobFailure, JobId, JobReport, JobSpec, JobState, Split,
    TaskId, TaskKind, Wait,
};
use protocol::{Result, Settings};

use super::Action;
use super::blacklist::Blacklist;
use super::locality::MapQueue;
use super::nodes::{NodeId, Nodes};
use super::task::{Attempt, Phase};

const MAP_OUTPUTS_PER_CALL: usize = 10_000;
/// Each run of a job numbers its attempts from the next multiple of this, as in Hadoop, because
/// those of the last run may have left files, or still be writing them.
const ATTEMPTS_PER_RUN: u32 = 1_000;

/// A job that has passed every check.
#[derive(Debug)]
pub struct Submission {
    /// Its name for as long as it is listed.
    pub id: JobId,
    /// What the client submitted.
    pub spec: Arc<JobSpec>,
    /// One for each map.
    pub splits: Arc<[Split]>,
    /// Those of its settings.
    pub limits: Limits,
    /// The URI of the folder under which attempts write.
    pub staging: Option<String>,
    /// When the first jobtracker took it.
    pub submitted_ms: u64,
    /// How many jobtrackers have run the job before this one.
    pub restarts: u32,
}

/// The settings of a job that the scheduler obeys.
#[derive(Debug)]
pub struct Limits {
    map_attempts: usize,
    reduce_attempts: usize,
    counters: usize,
    /// How many tasks fail on a node before the job avoids it.
    node_failures: usize,
    /// The share of maps that finish before any reducer starts.
    slow_start: f64,
    /// Whether slow maps, and slow reducers, get a backup.
    backups: [bool; 2],
}

/// How a job has ended, unless publishing its output fails.
#[derive(Debug)]
pub struct Outcome {
    /// Its last report.
    pub report: JobReport,
    /// All its attempts.
    pub details: JobDetails,
    /// The one attempt of each task whose files are output.
    pub winners: Vec<AttemptId>,
}

impl Limits {
    /// Reads them, or names the one that is malformed.
    pub fn of(settings: &Settings) -> Result<Self> {
        Ok(Self {
            map_attempts: settings.parse_or("mapreduce.map.maxattempts", 4)?,
            reduce_attempts: settings.parse_or("mapreduce.reduce.maxattempts", 4)?,
            counters: Counters::limit(settings)?,
            node_failures: settings.parse_or("mapreduce.job.maxtaskfailures.per.tracker", 3)?,
            slow_start: settings.parse_or("mapreduce.job.reduce.slowstart.completedmaps", 0.0)?,
            backups: [
                settings.flag_or("mapreduce.map.speculative", true)?,
                settings.flag_or("mapreduce.reduce.speculative", true)?,
            ],
        })
    }
}

pub struct Job {
    pub id: JobId,
    pub queue: MapQueue,
    pub blacklist: Blacklist,
    /// Waiting reducers that have never failed.
    pub fresh_reducers: BTreeSet<u32>,
    /// Orders jobs by when they last got a slot.
    pub last_launch: u64,
    spec: Arc<JobSpec>,
    splits: Arc<[Split]>,
    limits: Limits,
    staging: Option<String>,
    submitted_ms: u64,
    /// The number of each task's first attempt under this jobtracker.
    first_attempt: u32,
    stage: Stage,
    /// How the job will end, once that is decided.
    verdict: Option<(JobState, Option<JobFailure>)>,
    phases: [Phase; 2],
    /// Running attempts, with their totals so far.
    running: BTreeMap<AttemptId, Counters>,
    outputs: Vec<MapOutputLocation>,
    /// When a map last succeeded.
    last_map_ms: u64,
    stragglers: Vec<AttemptId>,
    /// Attempts that are yet to be sent their [`Order::Kill`].
    doomed: Vec<(NodeId, AttemptId)>,
    opened_on: BTreeSet<NodeId>,
    /// Reducers that were evicted once do not start early again.
    was_evicted: bool,
    counters: Counters,
    notes: Vec<String>,
    failed_attempts: Vec<(AttemptId, String)>,
    shown: Shown,
    revision: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Running,
    Stopping,
    Finishing,
}

/// What a watching client displays.
#[derive(Default, PartialEq)]
struct Shown {
    percents: [u8; 2],
    waiting: Option<Wait>,
    failures: usize,
}

impl Job {
    pub fn new(submission: Submission, nodes: &mut Nodes, now_ms: u64) -> Self {
        let (maps, reducers) = (submission.splits.len(), submission.spec.reducers);
        let restarted = "The jobtracker restarted, so the job's tasks ran again";
        let notes = Vec::from_iter((submission.restarts > 0).then(|| restarted.to_owned()));
        Self {
            id: submission.id,
            queue: MapQueue::new(&submission.splits, nodes, now_ms),
            blacklist: Blacklist::new(submission.limits.node_failures),
            fresh_reducers: (0..reducers).collect(),
            last_launch: 0,
            spec: submission.spec,
            splits: submission.splits,
            limits: submission.limits,
            staging: submission.staging,
            submitted_ms: submission.submitted_ms,
            first_attempt: submission.restarts * ATTEMPTS_PER_RUN,
            stage: Stage::Running,
            verdict: None,
            phases: [Phase::new(maps), Phase::new(reducers as usize)],
            running: BTreeMap::new(),
            outputs: Vec::new(),
            last_map_ms: 0,
            stragglers: Vec::new(),
            doomed: Vec::new(),
            opened_on: BTreeSet::new(),
            was_evicted: false,
            counters: Counters::default(),
            notes,
            failed_attempts: Vec::new(),
            shown: Shown::default(),
            revision: 0,
        }
    }

    pub fn kill(&mut self) {
        self.decide(JobState::Killed, None);
    }

    /// Moves on to the next stage if it can, and announces what has changed.
    pub fn settle(&mut self, nodes: &Nodes, now_ms: u64, actions: &mut Vec<Action>) {
        let send = |node: NodeId, order| Some(Action::Send(nodes[node].session?, order));
        if self.phase(self.last_phase()).is_done() {
            self.decide(JobState::Succeeded, None);
        }
        if self.stage == Stage::Running && self.verdict.is_some() {
            self.stage = Stage::Stopping;
            for id in self.running().collect::<Vec<_>>() {
                self.doom(id, "its job ended");
            }
        }
        let doomed = self.doomed.drain(..);
        actions.extend(doomed.filter_map(|(node, id)| send(node, Order::Kill(id))));
        let shown = Shown {
            percents: self.phases.each_ref().map(|phase| phase.report().percent),
            waiting: self.waiting(nodes),
            failures: self.failed_attempts.len(),
        };
        if shown != self.shown {
            self.shown = shown;
            self.revision += 1;
            actions.push(Action::Revised(self.id));
        }
        if self.stage == Stage::Stopping && self.running.is_empty() {
            self.stage = Stage::Finishing;
            let close = |node: &NodeId| send(*node, Order::CloseJob(self.id));
            actions.extend(self.opened_on.iter().filter_map(close));
            actions.push(Action::Finish(Box::new(self.outcome(now_ms))));
        }
    }

    pub fn waiting_maps(&self) -> usize {
        self.queue.len() + self.phase(TaskKind::Map).retries.len()
    }

    /// How many tasks could do real work now.
    pub fn wanted_slots(&self) -> usize {
        match self.verdict {
            Some(_) => 0,
            None if self.phase(TaskKind::Map).is_done() => self.waiting_reducers(),
            None if self.phase(self.last_phase()).is_done() => 0,
            None => self.waiting_maps(),
        }
    }

    /// How many reducers would start early on a spare slot.
    pub fn early_reducers(&self) -> usize {
        let done = f64::from(self.phase(TaskKind::Map).done);
        let too_soon = done < self.limits.slow_start * self.splits.len() as f64;
        if self.verdict.is_some() || self.was_evicted || too_soon {
            return 0;
        }
        self.waiting_reducers()
    }

    pub fn running_early_reducers(&self) -> impl Iterator<Item = &Attempt> {
        let early = !self.phase(TaskKind::Map).is_done();
        let reducers = self.running().rev();
        let reducers = reducers.take_while(move |id| early && id.task.kind == TaskKind::Reduce);
        reducers.filter_map(|id| self.attempt(id))
    }

    pub fn running(&self) -> impl ExactSizeIterator<Item = AttemptId> + DoubleEndedIterator {
        self.running.keys().copied()
    }

    pub fn task_id(&self, kind: TaskKind, index: u32) -> TaskId {
        let job = self.id;
        TaskId { job, kind, index }
    }

    pub fn phase(&self, kind: TaskKind) -> &Phase {
        &self.phases[kind as usize]
    }

    pub fn phase_mut(&mut self, kind: TaskKind) -> &mut Phase {
        &mut self.phases[kind as usize]
    }

    pub fn report(&self) -> JobReport {
        let mut counters = self.counters.clone();
        let mut counted = None;
        for (AttemptId { task, .. }, totals) in &self.running {
            // A backup goes over the same records as the attempt before it.
            if self.task(*task).winner.is_none() && counted.replace(task) != Some(task) {
                counters.merge(totals);
            }
        }
        JobReport {
            id: self.id,
            name: self.spec.name.clone(),
            user: self.spec.user.clone(),
            state: JobState::Running,
            submitted_ms: self.submitted_ms,
            finished_ms: None,
            maps: self.phase(TaskKind::Map).report(),
            reduces: self.phase(TaskKind::Reduce).report(),
            waiting: self.shown.waiting,
            output: self.spec.output.clone(),
            counters,
            notes: self.notes.clone(),
            failed_attempts: self.failed_attempts.clone(),
            failure: None,
            revision: self.revision,
        }
    }

    pub fn details(&self) -> JobDetails {
        let tasks = self.phases.iter().flat_map(|phase| &phase.tasks);
        let attempts = tasks.flat_map(|task| &task.attempts);
        JobDetails {
            spec: self.spec.clone(),
            splits: self.splits.clone(),
            attempts: attempts.map(|attempt| attempt.report.clone()).collect(),
        }
    }

    pub fn map_outputs(&self, received: usize) -> MapOutputs {
        let rest = self.outputs.get(received..).unwrap_or_default();
        MapOutputs {
            locations: rest.iter().take(MAP_OUTPUTS_PER_CALL).cloned().collect(),
            complete: rest.len() <= MAP_OUTPUTS_PER_CALL && self.phase(TaskKind::Map).is_done(),
        }
    }

    /// The first verdict stands.
    fn decide(&mut self, state: JobState, failure: Option<JobFailure>) {
        self.verdict.get_or_insert((state, failure));
    }

    /// The phase that writes the output.
    fn last_phase(&self) -> TaskKind {
        match self.spec.reducers {
            0 => TaskKind::Map,
            _ => TaskKind::Reduce,
        }
    }

    fn next_attempt(&self, task: TaskId) -> AttemptId {
        let number = self.first_attempt + self.task(task).attempts.len() as u32;
        AttemptId { task, number }
    }

    /// That of a reducer is not known.
    fn input_bytes(&self, task: TaskId) -> u64 {
        match task.kind {
            TaskKind::Map => self.splits[task.index as usize].length,
            TaskKind::Reduce => 0,
        }
    }

    fn waiting_reducers(&self) -> usize {
        self.fresh_reducers.len() + self.phase(TaskKind::Reduce).retries.len()
    }

    fn waiting(&self, nodes: &Nodes) -> Option<Wait> {
        if !self.running.is_empty() || self.wanted_slots() == 0 {
            None
        } else if nodes.slots() == 0 {
            Some(Wait::Tasktracker)
        } else if nodes.has_free_slot() {
            Some(Wait::Node)
        } else {
            Some(Wait::Slot)
        }
    }

    fn outcome(&self, now_ms: u64) -> Outcome {
        let mut report = self.report();
        if let Some(verdict) = self.verdict.clone() {
            (report.state, report.failure) = verdict;
        }
        report.finished_ms = Some(now_ms);
        report.revision += 1;
        let tasks = self.phases.iter().flat_map(|phase| &phase.tasks);
        Outcome {
            report,
            details: self.details(),
            winners: tasks.filter_map(|task| task.winner).collect(),
        }
    }
}
