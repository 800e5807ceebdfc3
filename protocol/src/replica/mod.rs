//! A replica on disk, which its datanode writes and the tasks beside that datanode read.
//!
//! A replica is one file, so that a small block costs one creation and one sync. The name carries
//! what changes: `blk_ID_STAMP.open` while it is written, and `blk_ID_STAMP_LENGTH` once it is
//! durable. So a rename commits each change of state, and a block report needs only a listing.
//!
//! The file alternates index pages with the chunks whose CRCs they hold. It can grow without end,
//! and its data stays aligned to pages. The header takes the place of the first 16 CRCs:
//!
//! ```text
//! | header, 1008 CRCs | 1008 chunks | 1024 CRCs | 1024 chunks | 1024 CRCs | ...
//! |     4096 bytes    |             | 4096 bytes|
//!
//! header: version (1) | checksum type (1) | chunk size (4) | block id (8) | cluster (16) | CRC32 (4)
//! then, in an open replica that has been synced: the length synced (8) | CRC32 (4)
//! ```
//!
//! Numbers are big-endian, and `cluster` is the start of the BLAKE3 hash of the cluster's id.

mod disks;
mod file;
mod header;
mod writing;

pub use disks::{disk_list, disks};
pub use file::{ReplicaFile, Run};

use std::path::{Path, PathBuf};

use crate::datanode_calls::{Block, Replica, ReplicaState};

/// The folder on a datanode's disk that holds the replicas of one cluster.
pub fn directory(disk: &Path, cluster_id: &str) -> PathBuf {
    disk.join(format!("replicas-{cluster_id}"))
}

/// The name of a replica's file.
pub fn file_name(replica: Replica) -> String {
    let Block { id, stamp, length } = replica.block;
    match replica.state {
        ReplicaState::Finalized => format!("blk_{id}_{stamp}_{length}"),
        _ => format!("blk_{id}_{stamp}.open"),
    }
}

/// The replica that a file's name stands for. An open one is `Interrupted`, with no length yet.
pub fn parse_file_name(name: &str) -> Option<Replica> {
    let (id, rest) = name.strip_prefix("blk_")?.split_once('_')?;
    let (state, (stamp, length)) = match rest.strip_suffix(".open") {
        Some(stamp) => (ReplicaState::Interrupted, (stamp, "0")),
        None => (ReplicaState::Finalized, rest.split_once('_')?),
    };
    let block = Block {
        id: id.parse().ok()?,
        stamp: stamp.parse().ok()?,
        length: length.parse().ok()?,
    };
    Some(Replica { block, state }).filter(|replica| file_name(*replica) == name)
}
