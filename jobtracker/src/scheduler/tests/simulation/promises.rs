//! What the scheduler says, held against what has really happened on the simulated nodes.
//!
//! Besides this, the nodes themselves refuse more tasks than they have slots, an attempt number
//! that has been used, and an order about a job that is not open.

use std::collections::BTreeSet;

use protocol::jobs::{AttemptReport, AttemptState, Counter, JobState};

use super::Simulation;
use crate::scheduler::Outcome;

impl Simulation {
    /// Holds after every event.
    pub(super) fn check_running_jobs(&self) {
        let trackers: Vec<_> = self.scheduler.trackers().collect();
        let place =
            |attempt: &AttemptReport| trackers.iter().position(|it| *it.node == *attempt.node);
        let mut running = vec![0; trackers.len()];
        for details in self
            .restarts
            .keys()
            .filter_map(|job| self.scheduler.details(*job))
        {
            self.check_attempts(&details.attempts);
            for attempt in &details.attempts {
                if attempt.state == AttemptState::Running {
                    running[place(attempt).unwrap()] += 1;
                }
            }
        }
        for (tracker, running) in trackers.iter().zip(running) {
            assert_eq!(tracker.running, running, "a slot is miscounted");
            assert!(running <= tracker.slots * u32::from(tracker.alive));
        }
    }

    /// Holds when a job ends.
    pub(super) fn check_outcome(&self, outcome: &Outcome) {
        let (report, winners) = (&outcome.report, &outcome.winners);
        self.check_attempts(&outcome.details.attempts);
        let known = self.trackers.iter().filter(|it| self.knows(it));
        let mut running = known.flat_map(|it| it.running.keys());
        let is_quiet = running.all(|attempt| attempt.task.job != report.id);
        assert!(is_quiet, "a job ended while an attempt could still write");
        if report.state == JobState::Succeeded {
            let tasks: BTreeSet<_> = winners.iter().map(|winner| winner.task).collect();
            let total = (report.maps.total + report.reduces.total) as usize;
            assert_eq!((tasks.len(), winners.len()), (total, total));
            assert!(winners.iter().all(|winner| self.succeeded.contains(winner)));
            let records = report.counters.total(Counter::MAP_INPUT_RECORDS);
            assert_eq!(
                records,
                i64::from(report.maps.total),
                "each map counts once"
            );
        }
    }

    fn check_attempts(&self, attempts: &[AttemptReport]) {
        for attempts in attempts.chunk_by(|a, b| a.id.task == b.id.task) {
            let mut won = attempts
                .iter()
                .filter(|it| it.state == AttemptState::Succeeded);
            let is_true = won.next().is_none_or(|it| self.succeeded.contains(&it.id));
            assert!(is_true, "an attempt won that did not succeed");
            assert!(won.next().is_none(), "two attempts of a task won");
            let mut backups = attempts.windows(2).filter(|pair| pair[1].is_backup);
            assert!(backups.all(|pair| pair[0].node != pair[1].node));
        }
    }
}
