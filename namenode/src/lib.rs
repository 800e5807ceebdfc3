//! Howdah's namespace, leases, block placement and repair.
//!
//! The namenode promises three things.
//!
//! - A change that any caller has seen, in any reply, survives a power cut.
//! - A closed file has a durable replica of each block, and gains more until it has as many as it
//!   asks for or one on every datanode.
//! - No replica is deleted without a known reason.
//!
//! All decisions are taken by [`Namenode`], a state machine with no sockets, disks or clock: calls
//! and the [`Time`] go in; replies, [`Transaction`]s and commands for datanodes come out.
//! [`Storage`] keeps the transactions, and [`run`] joins the two to the network.

mod blocks;
mod config;
mod namespace;
mod server;
mod state;
mod storage;
mod table;

pub use config::Config;
pub use server::run;
pub use state::{CallId, Image, Namenode, Origin, Time, Transaction, User};
pub use storage::{Checkpoint, Journal, Snapshots, Storage};
