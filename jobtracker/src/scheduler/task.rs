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
    /// The sum of the tasks' [`Task::permille`].
    pub running_permille: u64,
    pub pace: Pace,
}

/// The totals of a phase's successful attempts.
#[derive(Default)]
pub struct Pace {
    attempts: u32,
    took_ms: u64,
    input_bytes: f64,
}

/// A task has at most two live attempts, a straggler and its backup. The first to succeed wins.
#[derive(Default)]
pub struct Task {
    pub attempts: Vec<Attempt>,
    /// The latest attempt to succeed, even if its map output has been lost since.
    pub winner: Option<AttemptId>,
    /// Whether it has left its queue.
    pub is_placed: bool,
    /// How far its foremost live attempt has come.
    permille: u16,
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
    pub input_bytes: Counter,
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
            pace: Pace::default(),
        }
    }

    /// Counts a task's progress anew, after a change in one of its attempts.
    pub fn recount(&mut self, index: u32) {
        let task = &mut self.tasks[index as usize];
        let permille = task.live().map(Attempt::permille).max().unwrap_or(0);
        self.running_permille -= u64::from(std::mem::replace(&mut task.permille, permille));
        self.running_permille += u64::from(permille);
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

impl Pace {
    pub fn add(&mut self, took_ms: u64, input_bytes: u64) {
        self.attempts += 1;
        self.took_ms += took_ms;
        self.input_bytes += input_bytes as f64;
    }

    /// The mean time so far, and more in proportion for more input than the mean.
    pub fn usual_ms(&self, input_bytes: u64) -> Option<u64> {
        let mean_ms = self.took_ms.checked_div(self.attempts.into())?;
        let mean_bytes = f64::max(self.input_bytes / f64::from(self.attempts), 1.0);
        Some((mean_ms as f64 * f64::max(input_bytes as f64 / mean_bytes, 1.0)) as u64)
    }
}

impl Task {
    pub fn live(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|attempt| attempt.is_live())
    }

    /// The winner, unless its map output has been lost.
    pub fn standing_winner(&self) -> Option<&Attempt> {
        let mut attempts = self.attempts.iter();
        attempts.find(|it| it.report.state == AttemptState::Succeeded)
    }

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

    /// Whether it runs, and may still win.
    pub fn is_live(&self) -> bool {
        self.report.finished_ms.is_none() && self.doom.is_none()
    }

    fn permille(&self) -> u16 {
        ((self.report.fraction * 1000.0) as u16).min(1000)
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
                input_bytes: Counter::BYTES_READ,
                output_records: Counter::MAP_OUTPUT_RECORDS,
            },
            TaskKind::Reduce => Self {
                launched: Counter::TOTAL_LAUNCHED_REDUCES,
                failed: Counter::NUM_FAILED_REDUCES,
                killed: Counter::NUM_KILLED_REDUCES,
                millis: Counter::MILLIS_REDUCES,
                input_records: Counter::REDUCE_INPUT_RECORDS,
                input_bytes: Counter::REDUCE_SHUFFLE_BYTES,
                output_records: Counter::REDUCE_OUTPUT_RECORDS,
            },
        }
    }
}
