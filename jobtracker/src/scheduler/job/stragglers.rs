//! Which attempts are slow enough to be worth a backup.
//!
//! The measure is the time that the phase's finished tasks took. An attempt's own fraction is not
//! used: a script that hangs has often been given all its input.

use protocol::jobs::{AttemptId, TaskKind};

use super::{ATTEMPTS_PER_RUN, Job};
use crate::scheduler::nodes::{NodeId, Nodes};
use crate::scheduler::task::Attempt;

/// What an attempt may take beyond twice the usual time. Short jobs thus never have backups.
const GRACE_MS: u64 = 5_000;
/// How many backups a job asks for after one review.
const MAX_STRAGGLERS: usize = 32;

impl Job {
    pub fn find_stragglers(&mut self, now_ms: u64) {
        let running = self.running().filter_map(|id| self.attempt(id));
        let late = running.filter(|it| self.may_back_up(it) && self.is_late(it, now_ms));
        self.stragglers = late.map(|it| it.report.id).take(MAX_STRAGGLERS).collect();
    }

    /// Those of the last review that still want a backup.
    pub fn stragglers(&self) -> impl Iterator<Item = AttemptId> {
        let still = |id: &AttemptId| self.attempt(*id).is_some_and(|it| self.may_back_up(it));
        self.stragglers.iter().copied().filter(still)
    }

    /// Picks among `candidates` a node that the straggler's task has not had trouble on.
    pub fn backup_node(
        &self,
        straggler: AttemptId,
        candidates: impl Iterator<Item = NodeId>,
        nodes: &Nodes,
    ) -> Option<NodeId> {
        let (slow, task) = (self.attempt(straggler)?.node, straggler.task);
        let usable = self.blacklist.usable(nodes);
        let is_untried = |node| node != slow && self.task(task).failed_on().all(|it| it != node);
        let mut candidates = candidates.filter(|node| usable.contains(*node) && is_untried(*node));
        match task.kind {
            TaskKind::Map => self.queue.nearest(task.index, candidates, nodes),
            TaskKind::Reduce => candidates.next(),
        }
    }

    /// Learns the usual time from an attempt that has just succeeded.
    pub(super) fn time(&mut self, id: AttemptId, now_ms: u64) {
        let took_ms = self.attempt(id).map_or(0, |it| self.worked_ms(it, now_ms));
        let input_bytes = self.input_bytes(id.task);
        self.phase_mut(id.task.kind).pace.add(took_ms, input_bytes);
        if id.task.kind == TaskKind::Map {
            self.last_map_ms = now_ms;
        }
    }

    /// How long an attempt has had all its input.
    fn worked_ms(&self, attempt: &Attempt, now_ms: u64) -> u64 {
        let ready_ms = match attempt.report.id.task.kind {
            TaskKind::Map => 0,
            TaskKind::Reduce => self.last_map_ms,
        };
        now_ms.saturating_sub(attempt.report.started_ms.max(ready_ms))
    }

    fn may_back_up(&self, attempt: &Attempt) -> bool {
        let task = attempt.report.id.task;
        // Without a staging folder nothing would keep a second attempt's output apart.
        let is_allowed = self.limits.backups[task.kind as usize] && self.staging.is_some();
        let has_input = task.kind == TaskKind::Map || self.phase(TaskKind::Map).is_done();
        // One backup each, since a task that is slow in itself would otherwise fill the cluster.
        let next = self.next_attempt(task).number;
        let is_latest = attempt.report.id.number + 1 == next;
        let is_first =
            is_latest && !attempt.report.is_backup && !next.is_multiple_of(ATTEMPTS_PER_RUN);
        is_allowed && has_input && is_first && attempt.is_live() && self.verdict.is_none()
    }

    fn is_late(&self, attempt: &Attempt, now_ms: u64) -> bool {
        let task = attempt.report.id.task;
        let pace = &self.phase(task.kind).pace;
        let usual_ms = pace.usual_ms(self.input_bytes(task));
        usual_ms.is_some_and(|usual_ms| {
            self.worked_ms(attempt, now_ms).saturating_sub(GRACE_MS) / 2 > usual_ms
        })
    }
}
