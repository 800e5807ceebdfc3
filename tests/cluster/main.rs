//! Starting, stopping and naming a cluster, through the real binary.

#[path = "../common/mod.rs"]
mod common;

mod demo;
mod full_disk;
mod hadoop_names;
mod help;
mod lifecycle;
mod refusals;
mod stored;
