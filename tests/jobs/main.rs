//! The jobtracker and tasktrackers, through the real binary.

mod bounds;
mod commit;
#[path = "../common/mod.rs"]
mod common;
mod control;
mod harness;
mod recovery;
mod restarts;
mod scheduling;
mod workers;
