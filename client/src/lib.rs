//! Howdah's file-system and job client, and the `dfs` shell.
//!
//! The file-system client speaks HDFS's own protocols, so it serves Apache HDFS as well. Every byte
//! that it returns has passed its checksum, and a file in HDFS is durable once
//! [`fs::FileWriter::close`] returns. All calls block; async callers use a blocking thread.

pub mod admin;
pub mod balancer;
mod copy;
pub mod dfsadmin;
pub mod distcp;
pub mod fs;
pub mod fsck;
pub mod hdfs;
pub mod jobs;
pub mod options;
pub mod shell;
