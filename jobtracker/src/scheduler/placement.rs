//! Filling free slots, fairly among jobs.
//!
//! A reducer is *early* while its job still has maps to finish. It may fetch on a slot that no
//! other task wants, and gives that slot up when one does, so reducers can never block the maps
//! that they wait for. A backup comes between the two: it takes no slot that a task wants, but it
//! does take an early reducer's.

use std::cmp::Reverse;

use protocol::jobs::{AttemptId, JobId, TaskId, TaskKind};

use super::blacklist::Usable;
use super::job::Job;
use super::locality::Choice;
use super::nodes::NodeId;
use super::{Action, Scheduler};

/// How many of a job's retries are tried against the free slots after each event.
const RETRIES_CONSIDERED: usize = 32;
/// How often running attempts are checked for stragglers.
const REVIEW_PERIOD_MS: u64 = 1_000;

impl Scheduler {
    pub(super) fn place_tasks(&mut self, now_ms: u64) {
        self.patience_ends_ms = None;
        self.review(now_ms);
        self.fill_slots(Job::wanted_slots, now_ms);
        match self.jobs.values().map(Job::wanted_slots).sum() {
            0 => {
                self.back_up_stragglers(now_ms);
                self.fill_slots(Job::early_reducers, now_ms);
            }
            wanted => self.evict_early_reducers(wanted),
        }
    }

    /// Gives each free slot to the job that holds the fewest and, among equals, has waited longest.
    fn fill_slots(&mut self, demand: fn(&Job) -> usize, now_ms: u64) {
        if !self.nodes.has_free_slot() {
            return;
        }
        let turn = |job: &Job| Reverse((job.running().len(), job.last_launch, job.id));
        let jobs = self.jobs.values().filter(|job| demand(job) > 0);
        let mut turns: std::collections::BinaryHeap<_> = jobs.map(turn).collect();
        while let Some(Reverse((.., id))) = turns.pop().filter(|_| self.nodes.has_free_slot()) {
            if let Some(job) = self.launch_next(id, now_ms).filter(|job| demand(job) > 0) {
                turns.push(turn(job));
            }
        }
    }

    /// Starts one of the job's tasks, unless it would rather wait.
    fn launch_next(&mut self, id: JobId, now_ms: u64) -> Option<&Job> {
        let (job, nodes) = (self.jobs.get_mut(&id)?, &self.nodes);
        let usable = job.blacklist.usable(nodes);
        let mut placed = place_retry(job, TaskKind::Map, &usable);
        if placed.is_none() {
            match job.queue.choose(&usable, self.locality_wait_ms, now_ms) {
                Choice::Run(map, node) => placed = Some((job.task_id(TaskKind::Map, map), node)),
                Choice::Wait(until_ms) => {
                    let deadlines = [self.patience_ends_ms, until_ms];
                    self.patience_ends_ms = deadlines.into_iter().flatten().min();
                }
            }
        }
        if placed.is_none() && job.waiting_maps() == 0 {
            placed = place_retry(job, TaskKind::Reduce, &usable).or_else(|| {
                let node = usable.free().next()?;
                let reducer = job.fresh_reducers.pop_first()?;
                Some((job.task_id(TaskKind::Reduce, reducer), node))
            });
        }
        let (task, node) = placed?;
        self.launch(task, node, now_ms)
    }

    fn launch(&mut self, task: TaskId, node: NodeId, now_ms: u64) -> Option<&Job> {
        let (job, nodes) = (self.jobs.get_mut(&task.job)?, &mut self.nodes);
        let session = nodes[node].session?;
        nodes.occupy(node);
        self.launches += 1;
        job.last_launch = self.launches;
        let orders = job.launch(task, node, nodes, now_ms);
        self.actions
            .extend(orders.map(|order| Action::Send(session, order)));
        Some(job)
    }

    fn evict_early_reducers(&mut self, wanted: usize) {
        let early = self.jobs.values().flat_map(Job::running_early_reducers);
        let (leaving, mut staying): (Vec<_>, Vec<_>) = early.partition(|it| it.doom.is_some());
        let count = wanted.saturating_sub(leaving.len());
        if count == 0 {
            return;
        }
        // First those on a node that a map wants, then those with the least work to lose.
        staying.sort_by_cached_key(|attempt| {
            let wanted = self.jobs.values().any(|job| job.queue.wants(attempt.node));
            Reverse((wanted, attempt.report.started_ms))
        });
        let evicted = staying.iter().take(count);
        for attempt in evicted.map(|it| it.report.id).collect::<Vec<_>>() {
            self.evict(attempt);
        }
    }

    fn evict(&mut self, reducer: AttemptId) {
        if let Some(job) = self.jobs.get_mut(&reducer.task.job) {
            job.evict(reducer);
        }
    }

    /// A straggler is known by the events that do not come, so it takes a clock to find one.
    fn review(&mut self, now_ms: u64) {
        if self.review_ms.take_if(|due_ms| *due_ms <= now_ms).is_some() {
            let jobs = self.jobs.values_mut();
            jobs.for_each(|job| job.find_stragglers(now_ms));
        }
        if !self.jobs.is_empty() {
            self.review_ms.get_or_insert(now_ms + REVIEW_PERIOD_MS);
        }
    }

    fn back_up_stragglers(&mut self, now_ms: u64) {
        let stragglers: Vec<_> = self.jobs.values().flat_map(Job::stragglers).collect();
        for straggler in stragglers {
            let (job, nodes) = (&self.jobs[&straggler.task.job], &self.nodes);
            if let Some(node) = job.backup_node(straggler, nodes.free(), nodes) {
                self.launch(straggler.task, node, now_ms);
                continue;
            }
            let early = self.jobs.values().flat_map(Job::running_early_reducers);
            let early: Vec<_> = early.collect();
            // One leaves at a time, so that no more lose their work than there are backups.
            if early.iter().all(|it| it.doom.is_none())
                && let Some(node) =
                    job.backup_node(straggler, early.iter().map(|it| it.node), nodes)
                && let Some(reducer) = early.iter().find(|it| it.node == node)
            {
                self.evict(reducer.report.id);
            }
        }
    }
}

/// Takes a task that has failed before, for a node where it has not, as long as there is one.
/// Otherwise one broken node, always free, would use up every attempt.
fn place_retry(job: &mut Job, kind: TaskKind, usable: &Usable) -> Option<(TaskId, NodeId)> {
    let mut retries = job.phase(kind).retries.iter().take(RETRIES_CONSIDERED);
    let (index, node) = retries.find_map(|&index| {
        let task = &job.phase(kind).tasks[index as usize];
        let tried = |node| task.failed_on().any(|failed| failed == node);
        let tried_all = usable.live().all(tried);
        let mut candidates = usable.free().filter(|node| tried_all || !tried(*node));
        let node = match kind {
            TaskKind::Map => job.queue.nearest(index, candidates, usable.nodes),
            TaskKind::Reduce => candidates.next(),
        };
        Some((index, node?))
    })?;
    job.phase_mut(kind).retries.remove(&index);
    Some((job.task_id(kind, index), node))
}
