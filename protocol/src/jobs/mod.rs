//! What job clients, the jobtracker, tasktrackers and workers say to one another.

mod counters;
mod ids;
mod spec;
pub mod worker;

pub use counters::{Counter, Counters};
pub use ids::{AttemptId, JobId, TaskId, TaskKind};
pub use spec::{JobSpec, Program, ShippedFile, ShippedKind, Split};
