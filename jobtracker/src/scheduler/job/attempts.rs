//! What happens to a job when one of its attempts starts, advances, ends or loses its output.

use client::jobs::Staging;
use protocol::jobs::tracker::{Assignment, Order};
use protocol::jobs::worker::{Failure, MapOutputLocation, Progress};
use protocol::jobs::{
    AttemptId, AttemptReport, AttemptState, Counter, Counters, JobFailure, JobState, Locality,
    TaskId, TaskKind,
};
use protocol::{Error, ErrorKind};

use super::{ATTEMPTS_PER_RUN, Job};
use crate::scheduler::Action;
use crate::scheduler::nodes::{NodeId, Nodes};
use crate::scheduler::task::{Attempt, PhaseCounters, Task};

/// How many notes, and how many failed attempts, a job's report carries.
const REPORTED: usize = 12;
/// How often a map runs again for unreadable output before that counts as its failure.
const FREE_RERUNS: usize = 8;

impl Job {
    /// Records a new attempt of a task that has left its queue, or a backup for one that runs, and
    /// returns the orders for `node`.
    pub fn launch(
        &mut self,
        task: TaskId,
        node: NodeId,
        nodes: &Nodes,
        now_ms: u64,
    ) -> impl Iterator<Item = Order> + use<> {
        let id = self.next_attempt(task);
        let is_backup = std::mem::replace(&mut self.task_mut(task).is_placed, true);
        let is_map = task.kind == TaskKind::Map;
        let locality = is_map.then(|| self.queue.locality(task.index, node, nodes));
        if is_map {
            self.queue.started(node, now_ms);
        }
        if let Some(locality) = locality.filter(|_| !is_backup) {
            let counter = match locality {
                Locality::Node => Counter::DATA_LOCAL_MAPS,
                Locality::Rack => Counter::RACK_LOCAL_MAPS,
                Locality::Other => Counter::OTHER_LOCAL_MAPS,
            };
            self.counters.count(counter, 1);
        }
        self.counters
            .count(PhaseCounters::of(task.kind).launched, 1);
        self.running.insert(id, Counters::default());
        self.phase_mut(task.kind).running += 1;
        let report = AttemptReport {
            id,
            node: nodes[node].name.clone(),
            locality,
            is_backup,
            state: AttemptState::Running,
            started_ms: now_ms,
            finished_ms: None,
            fraction: 0.0,
            message: String::new(),
            input_records: 0,
            input_bytes: 0,
            output_records: 0,
        };
        let attempts = &mut self.task_mut(task).attempts;
        // Nearly every task has one attempt, where `push` would make room for four.
        attempts.reserve_exact(1);
        attempts.push(Attempt {
            report,
            node,
            doom: None,
            was_unreadable: false,
        });

        let open = self.opened_on.insert(node).then(|| Order::OpenJob {
            job: self.id,
            spec: self.spec.clone(),
            maps: self.splits.len() as u32,
        });
        let staging = self.staging.as_deref();
        open.into_iter().chain([Order::Run(Assignment {
            attempt: id,
            split: is_map.then(|| self.splits[task.index as usize].clone()),
            output_dir: staging.map(|staging| Staging::attempt_dir(staging, id)),
        })])
    }

    pub fn is_running_on(&self, id: AttemptId, node: NodeId) -> bool {
        self.running.contains_key(&id) && self.attempt(id).is_some_and(|it| it.node == node)
    }

    /// Takes the latest word of a running attempt.
    pub fn advance(&mut self, id: AttemptId, progress: Progress) {
        if let Err(error) = progress.counters.check_limit(self.limits.counters) {
            return self.fail(id, error);
        }
        progress.notes.into_iter().for_each(|note| self.note(note));
        let counted = PhaseCounters::of(id.task.kind);
        let attempt = self.attempt_mut(id);
        attempt.report.fraction = attempt.report.fraction.max(progress.fraction).min(1.0);
        attempt.report.message = progress.status;
        attempt.report.input_records = progress.counters.total(counted.input_records);
        attempt.report.input_bytes = progress.counters.total(counted.input_bytes);
        attempt.report.output_records = progress.counters.total(counted.output_records);
        self.phase_mut(id.task.kind).recount(id.task.index);
        self.running.insert(id, progress.counters);
    }

    /// Ends a running attempt, and says whether reducers have a new output to fetch.
    pub fn end(
        &mut self,
        id: AttemptId,
        failure: Option<Failure>,
        nodes: &Nodes,
        now_ms: u64,
    ) -> bool {
        let doom = self.attempt_mut(id).doom;
        let totals = self.stop(id, doom.is_none() && failure.is_none(), now_ms);
        match (doom, failure) {
            (Some(doom), _) => self.record_kill(id, doom.to_owned(), nodes),
            (None, Some(failure)) => {
                self.blame_node(id, nodes);
                self.record_failure(id, failure, nodes);
            }
            (None, None) => return self.record_success(id, &totals, nodes, now_ms),
        }
        false
    }

    /// Ends a running attempt that failed through no fault of its own.
    pub fn interrupt(&mut self, id: AttemptId, cause: String, nodes: &Nodes, now_ms: u64) {
        self.stop(id, false, now_ms);
        self.record_kill(id, cause, nodes);
    }

    /// Has an early reducer killed.
    pub fn evict(&mut self, id: AttemptId) {
        self.was_evicted = true;
        self.doom(id, "it gave its slot to a waiting task");
    }

    /// Has a running attempt killed. Even if it succeeds first, it cannot win.
    pub(super) fn doom(&mut self, id: AttemptId, cause: &'static str) {
        let attempt = self.attempt_mut(id);
        if attempt.doom.is_none() {
            attempt.doom = Some(cause);
            let node = attempt.node;
            self.doomed.push((node, id));
            self.phase_mut(id.task.kind).recount(id.task.index);
        }
    }

    /// Runs a map again because a reducer on `reader` cannot read `map`, unless that is old news.
    /// The map is not at fault, but output that is never readable must end the job.
    pub fn lose_output(
        &mut self,
        map: AttemptId,
        reader: NodeId,
        error: &Error,
        nodes: &Nodes,
    ) -> Option<Action> {
        let attempt = self
            .attempt(map)
            .filter(|_| map.task.kind == TaskKind::Map)?;
        let holder = attempt.node;
        if attempt.report.state == AttemptState::Succeeded {
            self.phase_mut(TaskKind::Map).done -= 1;
            let message = format!("a reducer could not fetch this map's output: {error}");
            self.attempt_mut(map).was_unreadable = true;
            self.blame_node(map, nodes);
            let attempts = self.task(map.task).attempts.iter();
            if attempts.filter(|it| it.was_unreadable).count() <= FREE_RERUNS {
                self.record_kill(map, message, nodes);
            } else {
                let fatal = false;
                self.record_failure(map, Failure { message, fatal }, nodes);
            }
        }
        // Damage shows only in the merge, so each later reducer would take the file and fail in
        // turn. A file that the network failed to carry stays, for the reducers that have it.
        let is_damaged = error.kind() == ErrorKind::Corrupt || reader == holder;
        let session = nodes[holder].session.filter(|_| is_damaged)?;
        Some(Action::Send(session, Order::DropOutput(map)))
    }

    /// Runs again what was running on `node`, and the maps whose output was there.
    pub fn lose_node(&mut self, node: NodeId, nodes: &Nodes, now_ms: u64) {
        self.queue.node_changed(node, nodes);
        self.blacklist.forgive(node);
        if !self.opened_on.remove(&node) {
            return;
        }
        let cause = format!("the tasktracker of {} was lost", nodes[node].name);
        let running = self.running().filter(|id| self.is_running_on(*id, node));
        for id in running.collect::<Vec<_>>() {
            self.interrupt(id, cause.clone(), nodes, now_ms);
        }
        if self.verdict.is_none() && self.spec.reducers > 0 {
            let maps = self.phase(TaskKind::Map).tasks.iter();
            let held = |it: &&Attempt| it.node == node;
            let lost = maps.filter_map(|map| Some(map.standing_winner().filter(held)?.report.id));
            for id in lost.collect::<Vec<_>>() {
                self.phase_mut(TaskKind::Map).done -= 1;
                self.record_kill(id, cause.clone(), nodes);
            }
        }
    }

    /// Takes an attempt off its slot, and returns its totals.
    fn stop(&mut self, id: AttemptId, succeeded: bool, now_ms: u64) -> Counters {
        let attempt = self.attempt_mut(id);
        attempt.report.finished_ms = Some(now_ms);
        let took_ms = now_ms.saturating_sub(attempt.report.started_ms);
        let node = attempt.node;
        let phase = self.phase_mut(id.task.kind);
        phase.running -= 1;
        phase.recount(id.task.index);
        if id.task.kind == TaskKind::Map {
            self.queue.ended(node, succeeded.then_some(took_ms), now_ms);
        }
        let millis = PhaseCounters::of(id.task.kind).millis;
        self.counters.count(millis, took_ms);
        self.running.remove(&id).unwrap_or_default()
    }

    fn record_success(
        &mut self,
        id: AttemptId,
        totals: &Counters,
        nodes: &Nodes,
        now_ms: u64,
    ) -> bool {
        let rival = self.task(id.task).live().next();
        if let Some(rival) = rival.map(|it| it.report.id) {
            self.doom(rival, "another attempt finished first");
        }
        self.time(id, now_ms);
        let attempt = self.attempt_mut(id);
        (attempt.report.state, attempt.report.fraction) = (AttemptState::Succeeded, 1.0);
        let node = attempt.node;
        self.phase_mut(id.task.kind).done += 1;
        // A map that runs again for its lost output has been counted already.
        if self.task_mut(id.task).winner.replace(id).is_none() && self.verdict.is_none() {
            self.counters.merge(totals);
            if let Err(error) = self.counters.check_limit(self.limits.counters) {
                self.fail(id, error);
            }
        }
        let is_fetched = id.task.kind == TaskKind::Map && self.spec.reducers > 0;
        if is_fetched {
            self.outputs.push(MapOutputLocation {
                attempt: id,
                address: nodes[node].address().to_owned(),
                local: None,
                nearby: None,
            });
        }
        is_fetched
    }

    fn record_kill(&mut self, id: AttemptId, cause: String, nodes: &Nodes) {
        let report = &mut self.attempt_mut(id).report;
        (report.state, report.message) = (AttemptState::Killed, cause);
        self.counters
            .count(PhaseCounters::of(id.task.kind).killed, 1);
        self.requeue(id, nodes);
    }

    fn record_failure(&mut self, id: AttemptId, failure: Failure, nodes: &Nodes) {
        let report = &mut self.attempt_mut(id).report;
        (report.state, report.message) = (AttemptState::Failed, failure.message.clone());
        self.counters
            .count(PhaseCounters::of(id.task.kind).failed, 1);
        if self.failed_attempts.len() < REPORTED {
            self.failed_attempts.push((id, failure.message.clone()));
        }
        let allowed = match id.task.kind {
            TaskKind::Map => self.limits.map_attempts,
            TaskKind::Reduce => self.limits.reduce_attempts,
        };
        let task = self.task(id.task);
        if failure.fatal || task.failures() >= allowed && task.live().next().is_none() {
            self.fail(id, Error::other(failure.message));
        }
        self.requeue(id, nodes);
    }

    fn requeue(&mut self, ended: AttemptId, nodes: &Nodes) {
        let (task, state) = (ended.task, self.task_mut(ended.task));
        let is_covered = state.live().next().or(state.standing_winner()).is_some();
        if is_covered || !std::mem::take(&mut state.is_placed) {
            return;
        }
        if self.task(task).attempts.len() >= ATTEMPTS_PER_RUN as usize {
            let message = format!("{task} has had {ATTEMPTS_PER_RUN} attempts, which is the limit");
            self.fail(ended, Error::other(message));
        } else if self.task(task).failed_on().next().is_some() {
            self.phase_mut(task.kind).retries.insert(task.index);
        } else if task.kind == TaskKind::Map {
            self.queue.push(task.index, nodes);
        } else {
            self.fresh_reducers.insert(task.index);
        }
    }

    fn blame_node(&mut self, id: AttemptId, nodes: &Nodes) {
        let node = self.attempt_mut(id).node;
        if self.blacklist.blame(node, id.task) && !self.blacklist.usable(nodes).contains(node) {
            let name = &nodes[node].name;
            self.note(format!(
                "Tasks kept failing on {name}, so the job avoided it"
            ));
        }
    }

    fn note(&mut self, note: String) {
        if self.notes.len() < REPORTED && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn fail(&mut self, attempt: AttemptId, error: Error) {
        let attempt = Some(attempt);
        self.decide(JobState::Failed, Some(JobFailure { attempt, error }));
    }

    /// Looks up an id that may have come from outside.
    pub(super) fn attempt(&self, id: AttemptId) -> Option<&Attempt> {
        let task = self.phase(id.task.kind).tasks.get(id.task.index as usize)?;
        let attempt = task
            .attempts
            .get(id.number.checked_sub(self.first_attempt)? as usize);
        attempt.filter(|attempt| attempt.report.id == id)
    }

    pub(super) fn attempt_mut(&mut self, id: AttemptId) -> &mut Attempt {
        let index = id.number - self.first_attempt;
        &mut self.task_mut(id.task).attempts[index as usize]
    }

    pub(super) fn task(&self, id: TaskId) -> &Task {
        &self.phase(id.kind).tasks[id.index as usize]
    }

    fn task_mut(&mut self, id: TaskId) -> &mut Task {
        &mut self.phase_mut(id.kind).tasks[id.index as usize]
    }
}
