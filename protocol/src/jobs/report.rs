//! What the jobtracker tells of jobs, attempts and tasktrackers. Times are milliseconds since the
//! epoch. The job history stores these types by field name, so a new field needs a default.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AttemptId, Counters, JobId, JobSpec, Split};
use crate::Error;

/// A job at a glance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobReport {
    /// Which job this is.
    pub id: JobId,
    /// Its name.
    pub name: String,
    /// Who submitted it.
    pub user: String,
    /// Whether and how it has ended.
    pub state: JobState,
    /// When it was submitted.
    pub submitted_ms: u64,
    /// When it ended.
    pub finished_ms: Option<u64>,
    /// Its map tasks.
    pub maps: PhaseReport,
    /// Its reduce tasks.
    pub reduces: PhaseReport,
    /// Why none of its tasks is running, if it has some to run.
    pub waiting: Option<Wait>,
    /// The full URI of its output folder.
    pub output: Option<String>,
    /// The totals of its successful and running attempts.
    pub counters: Counters,
    /// The first few distinct things that its tasks wanted the user to know.
    pub notes: Vec<String>,
    /// Its first few failed attempts, each with its message.
    pub failed_attempts: Vec<(AttemptId, String)>,
    /// Why it failed.
    pub failure: Option<JobFailure>,
    /// Grows when the state, a percentage, `waiting` or `failed_attempts` changes.
    pub revision: u64,
}

/// Whether and how a job has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JobState {
    /// It is waiting, running tasks, publishing or cleaning up.
    Running,
    /// Its output is published.
    Succeeded,
    /// It failed, and left no output.
    Failed,
    /// It was killed, and left no output.
    Killed,
}

/// A job's maps, or its reducers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PhaseReport {
    /// How many tasks there are.
    pub total: u32,
    /// How many hold a slot.
    pub running: u32,
    /// How many have succeeded.
    pub done: u32,
    /// From 0 to 100.
    pub percent: u8,
}

/// What a job is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    /// The cluster has no live tasktracker.
    Tasktracker,
    /// Other jobs hold every slot.
    Slot,
    /// Slots are free, but not where its tasks should run.
    Node,
    /// Its tasks are done, and the namenode is down or in safe mode.
    Namenode,
}

/// Why a job failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobFailure {
    /// The attempt whose failure ended the job.
    pub attempt: Option<AttemptId>,
    /// The user's own error first. Its kind is `AlreadyExists` if another job took the output folder.
    pub error: Error,
}

/// All that is known of a job besides its [`JobReport`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobDetails {
    /// What was submitted.
    pub spec: Arc<JobSpec>,
    /// Each map's input.
    pub splits: Arc<[Split]>,
    /// Every attempt, in the order of their ids.
    pub attempts: Vec<AttemptReport>,
}

/// One attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptReport {
    /// Which attempt this is.
    pub id: AttemptId,
    /// The node that ran it.
    pub node: Arc<str>,
    /// How near a map ran to its input.
    pub locality: Option<Locality>,
    /// Whether it was started beside a slow attempt of the same task.
    pub is_backup: bool,
    /// Whether and how it has ended.
    pub state: AttemptState,
    /// When it was assigned.
    pub started_ms: u64,
    /// When it ended.
    pub finished_ms: Option<u64>,
    /// From 0 to 1.
    pub fraction: f32,
    /// The task's own words, or why it failed or was killed.
    pub message: String,
    /// How many records it has read.
    pub input_records: i64,
    /// How many bytes it has read from its split, or fetched from the maps.
    #[serde(default)]
    pub input_bytes: i64,
    /// How many records it has written.
    pub output_records: i64,
}

/// Whether and how an attempt has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AttemptState {
    /// It holds a slot.
    Running,
    /// It is its task's winner.
    Succeeded,
    /// It counts against its task's limit.
    Failed,
    /// It ended, or its output was lost, through no fault of its own.
    Killed,
}

/// How near a map ran to its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Locality {
    /// On a node with a replica.
    Node,
    /// In the rack of such a node.
    Rack,
    /// Anywhere else.
    Other,
}

/// One tasktracker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrackerReport {
    /// The name that it shares with the datanode beside it.
    pub node: String,
    /// The `host:port` of its shuffle service.
    pub address: String,
    /// How many tasks it runs at once.
    pub slots: u32,
    /// How many it is running.
    pub running: u32,
    /// Whether it is given tasks.
    pub alive: bool,
    /// When it last called.
    pub heard_ms: u64,
}

/// The end of what an attempt printed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttemptLogs {
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl fmt::Display for JobFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.error.message().trim_end())?;
        match self.attempt {
            Some(attempt) => write!(f, "\nTo replay the task: howdah job -rerun {attempt}"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

impl fmt::Display for AttemptState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Tasktracker => "a tasktracker: none is running (`howdah start` starts them)",
            Self::Slot => "a slot: other jobs hold them all",
            Self::Node => "a slot beside its input, or away from where it failed",
            Self::Namenode => "the namenode, to publish its output",
        })
    }
}
