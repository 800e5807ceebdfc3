//! The records of a job's tasks and their attempts.

use std::collections::BTreeSet;

use protocol::jobs::{AttemptId, AttemptReport, AttemptState, Counter, PhaseReport, TaskKind};

use super::nodes::NodeId;

/// A job's maps, or its reducers.
pub struct Phase {
    pub tasks: Vec<Task>,
    /// Waiting tasks that have failed before, or whose output was unreadable.
    pub retries: BTreeSet<u32>,
    pub running: u32,
    pub done: u32,
    /// The sum of the running attempts' [`Attempt::permille`].
    pub running_permille: u64,
}

/// A task is waiting, running or done as its last attempt says.
#[derive(Default)]
pub struct Task {
    pub attempts: Vec<Attempt>,
    /// The latest attempt to succeed, even if its map output has been lost since.
    pub winner: Option<AttemptId>,
}

pub struct Attempt {
    pub report: AttemptReport,
    pub node: NodeId,
    /// Why it has been ordered killed.
    pub doom: Option<&'static str>,
    /// Whether a reducer could not fetch its output.
    pub was_unreadable: bool,
}

/// The built-in counters that differ between maps and reducers.
pub struct PhaseCounters {
    pub launched: Counter,
    pub failed: Counter,
    pub killed: Counter,
    pub millis: Counter,
    pub input_records: Counter,
    pub output_records: Counter,
}

impl Phase {
    pub fn new(tasks: usize) -> Self {
        Self {
            tasks: std::iter::repeat_with(Task::default).take(tasks).collect(),
            retries: BTreeSet::new(),
            running: 0,
            done: 0,
            running_permille: 0,
        }
    }

    pub fn is_done(&self) -> bool {
        self.done as usize == self.tasks.len()
    }

    pub fn report(&self) -> PhaseReport {
        let permille = u64::from(self.done) * 1000 + self.running_permille;
        let percent = permille.checked_div(self.tasks.len() as u64 * 10);
        PhaseReport {
            total: self.tasks.len() as u32,
            running: self.running,
            done: self.done,
            percent: percent.unwrap_or(0) as u8,
        }
    }
}

impl Task {
    pub fn failures(&self) -> usize {
        self.attempts.iter().filter(|it| it.has_failed()).count()
    }

    /// The node of each attempt that failed, or whose output was unreadable.
    pub fn failed_on(&self) -> impl Iterator<Item = NodeId> {
        let failed = |attempt: &&Attempt| attempt.has_failed() || attempt.was_unreadable;
        self.attempts.iter().filter(failed).map(|it| it.node)
    }
}

impl Attempt {
    fn has_failed(&self) -> bool {
        self.report.state == AttemptState::Failed
    }

    pub fn permille(&self) -> u64 {
        ((self.report.fraction * 1000.0) as u64).min(1000)
    }
}

impl PhaseCounters {
    pub fn of(kind: TaskKind) -> Self {
        match kind {
            TaskKind::Map => Self {
                launched: Counter::TOTAL_LAUNCHED_MAPS,
                failed: Counter::NUM_FAILED_MAPS,
                killed: Counter::NUM_KILLED_MAPS,
                millis: Counter::MILLIS_MAPS,
                input_records: Counter::MAP_INPUT_RECORDS,
                output_records: Counter::MAP_OUTPUT_RECORDS,
            },
            TaskKind::Reduce => Self {
                launched: Counter::TOTAL_LAUNCHED_REDUCES,
                failed: Counter::NUM_FAILED_REDUCES,
                killed: Counter::NUM_KILLED_REDUCES,
                millis: Counter::MILLIS_REDUCES,
                input_records: Counter::REDUCE_INPUT_RECORDS,
                output_records: Counter::REDUCE_OUTPUT_RECORDS,
            },
        }
    }
}
