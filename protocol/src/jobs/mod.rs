//! What job clients, the jobtracker, tasktrackers and workers say to one another.

pub mod calls;
mod counters;
mod ids;
mod report;
mod spec;
pub mod tracker;
pub mod worker;

pub use counters::{Counter, Counters};
pub use ids::{AttemptId, JobId, TaskId, TaskKind};
pub use report::{
    AttemptLogs, AttemptReport, AttemptState, JobDetails, JobFailure, JobReport, JobState,
    Locality, PhaseReport, TrackerReport, Wait,
};
pub use spec::{JobSpec, Program, ShippedFile, ShippedKind, Split};

/// The most maps that a job may have.
pub const MAX_MAPS: u64 = 1_000_000;
/// The most reducers that a job may have.
pub const MAX_REDUCERS: u32 = 100_000;
