//! Names of jobs, tasks and attempts, spelled as Hadoop spells them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// `job_1700000000000_0001`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId {
    /// When the jobtracker started, in milliseconds since the epoch.
    pub tracker: u64,
    /// Counts that jobtracker's jobs from 1.
    pub number: u32,
}

/// The two phases of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TaskKind {
    /// Reads one split.
    Map,
    /// Reads one partition of every map's output.
    Reduce,
}

/// `task_1700000000000_0001_m_000000`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId {
    /// The task's job.
    pub job: JobId,
    /// Map or reduce.
    pub kind: TaskKind,
    /// A map's split or a reducer's partition, from 0.
    pub index: u32,
}

/// `attempt_1700000000000_0001_m_000000_0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId {
    /// The task attempted.
    pub task: TaskId,
    /// Counts the task's attempts from 0.
    pub number: u32,
}

impl TaskKind {
    /// The `m` or `r` in ids and in the names of part files.
    pub fn letter(self) -> char {
        match self {
            Self::Map => 'm',
            Self::Reduce => 'r',
        }
    }
}

impl TaskId {
    fn write(&self, prefix: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let JobId { tracker, number } = self.job;
        let letter = self.kind.letter();
        write!(
            f,
            "{prefix}_{tracker}_{number:04}_{letter}_{:06}",
            self.index
        )
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job_{}_{:04}", self.tracker, self.number)
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write("task", f)
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.task.write("attempt", f)?;
        write!(f, "_{}", self.number)
    }
}

impl FromStr for JobId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let id = match text.split('_').collect::<Vec<_>>()[..] {
            ["job", tracker, number] => parse_job(tracker, number),
            _ => None,
        };
        id.ok_or_else(|| Error::invalid(format!("{text:?} is not a job id")))
    }
}

impl FromStr for AttemptId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_attempt(text).ok_or_else(|| Error::invalid(format!("{text:?} is not an attempt id")))
    }
}

fn parse_job(tracker: &str, number: &str) -> Option<JobId> {
    let (tracker, number) = (tracker.parse().ok()?, number.parse().ok()?);
    Some(JobId { tracker, number })
}

fn parse_attempt(text: &str) -> Option<AttemptId> {
    let fields: Vec<_> = text.split('_').collect();
    let ["attempt", tracker, job, kind, index, number] = fields[..] else {
        return None;
    };
    let kind = match kind {
        "m" => TaskKind::Map,
        "r" => TaskKind::Reduce,
        _ => return None,
    };
    let (job, index) = (parse_job(tracker, job)?, index.parse().ok()?);
    let (task, number) = (TaskId { job, kind, index }, number.parse().ok()?);
    Some(AttemptId { task, number })
}
