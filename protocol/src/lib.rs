//! What crosses a wire between Howdah's processes.
//!
//! Clients speak HDFS's own protocols. Everything between daemons is MessagePack over HTTP
//! ([`control`]). Two promises hold for every decoder here: bytes from outside never cause a panic
//! or an unbounded allocation, and an [`Error`] keeps its kind from one process to the next.

pub mod admin_calls;
pub mod checksum;
pub mod control;
pub mod datanode_calls;
pub mod disk;
mod error;
pub mod hdfs;
pub mod http;
mod invocation;
pub mod ipc;
pub mod jobs;
pub mod net;
pub mod os;
pub mod replica;
pub mod settings;
pub mod shuffle;
pub mod tls;
pub mod transfer;
pub mod trust;

pub use error::{Context, Error, ErrorKind, Result};
pub use invocation::{HADOOP_COMMANDS, invoked_as_howdah, invoked_name};
pub use settings::Settings;

/// The time, in milliseconds since the epoch.
pub fn now_ms() -> u64 {
    let since_epoch = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_epoch.as_millis() as u64
}
