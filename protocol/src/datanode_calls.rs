//! What a datanode asks of the namenode, and the commands that come back.
//!
//! A datanode [`Register`]s with every replica it has. From then on it keeps one [`Heartbeat`]
//! waiting for commands, and sends its changes in order, one [`Report`] at a time. If any call
//! fails it registers again: that replaces all the namenode knew of it, so nothing is ever resent.
//! It does the same when a disk fails or returns.
//! Before it lists its replicas, it finishes the command under way and drops the rest. Otherwise it
//! could list one that it is about to delete, and have the others deleted as surplus.
//!
//! The namenode itself leads the recovery of a block whose writer has gone, and truncation:
//! [`Command::Freeze`] learns each replica's length, and [`Command::Recover`] cuts them to one.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::control::Call;
use crate::hdfs::Vitals;

/// The longest that the namenode holds a [`Heartbeat`] for which it has no commands.
pub const HEARTBEAT_HOLD: Duration = Duration::from_secs(3);

/// One version of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    /// The block's id, never reused.
    pub id: u64,
    /// The generation stamp, which grows whenever a pipeline is rebuilt or a block recovered.
    pub stamp: u64,
    /// The length in bytes.
    pub length: u64,
}

/// A datanode's copy of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replica {
    /// The stamp and length on disk.
    pub block: Block,
    /// How far its writing has come.
    pub state: ReplicaState,
}

/// How far a replica's writing has come. Recovery trusts earlier variants over later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ReplicaState {
    /// Whole and durable.
    Finalized,
    /// Opened by a pipeline since the datanode started, so it has every acknowledged byte.
    BeingWritten,
    /// Found unfinished when the datanode started, so it may have lost its end.
    Interrupted,
}

/// Who a datanode is, and where it listens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Datanode {
    /// Made once, and kept on each of the datanode's disks. It is also its storage id.
    pub uuid: String,
    /// The name it shares with the tasktracker beside it.
    pub name: String,
    /// The rack it stands in, such as `/rack1`.
    pub rack: String,
    /// The address that clients dial.
    pub ip: String,
    /// The host name that clients dial if they prefer names.
    pub host: String,
    /// The port of the block transfer protocol.
    pub transfer_port: u16,
    /// The port of `ClientDatanodeProtocol`.
    pub ipc_port: u16,
}

/// A datanode's disk space, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// The size of its file systems.
    pub capacity: u64,
    /// What its replicas take.
    pub used: u64,
    /// What it may still write.
    pub remaining: u64,
}

/// Names one registration. A call with an outdated one is refused as `NotFound`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session(pub u64);

/// Joins the cluster, with a full block report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Register {
    /// The cluster that its replicas belong to, or `None` the first time. Another cluster's id is
    /// refused as `InvalidArgument`.
    pub cluster_id: Option<String>,
    /// Who calls.
    pub datanode: Datanode,
    /// Its disk space.
    pub usage: Usage,
    /// Its disks, and its traffic.
    pub vitals: Vitals,
    /// Every replica it holds. Whatever changes after this list was made goes in a [`Report`].
    pub replicas: Vec<Replica>,
    /// Those of them that it has found to fail their checksums.
    pub corrupt: Vec<Block>,
}

/// The answer to [`Register`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Registered {
    /// The cluster's id, which is also the block pool id that clients send.
    pub cluster_id: String,
    /// What to show in later calls.
    pub session: Session,
}

impl Call for Register {
    const PATH: &'static str = "/v1/datanodes/register";
    type Reply = Registered;
}

/// Says that the datanode lives. Answered as soon as there are commands, to be obeyed in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    /// Who calls.
    pub session: Session,
    /// Its disk space.
    pub usage: Usage,
    /// Its disks, and its traffic.
    pub vitals: Vitals,
}

impl Call for Heartbeat {
    const PATH: &'static str = "/v1/datanodes/heartbeat";
    type Reply = Vec<Command>;
}

/// An incremental block report. A client's `complete` waits for it, so it is sent at once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// Who calls.
    pub session: Session,
    /// Its disk space.
    pub usage: Usage,
    /// Its disks, and its traffic.
    pub vitals: Vitals,
    /// What happened, oldest first.
    pub changes: Vec<Change>,
}

impl Call for Report {
    const PATH: &'static str = "/v1/datanodes/report";
    type Reply = ();
}

/// Something that happened to a replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    /// It is whole and durable, after a write, a copy or a [`Command::Recover`].
    Finalized(Block),
    /// The replica of this block id is gone. Every [`Command::Delete`] is answered with this.
    Deleted(u64),
    /// It fails its checksums. The datanode keeps it until it is told to delete it.
    Corrupt(Block),
    /// It was read through and is sound: on a [`Command::Verify`], or after it was called corrupt.
    Verified(Block),
    /// A [`Command::Copy`] of this block id failed.
    CopyFailed(u64),
    /// The answer to [`Command::Freeze`].
    Frozen {
        /// The block's id.
        id: u64,
        /// The command's stamp.
        recovery_stamp: u64,
        /// The replica as it now stays, or `None` if the datanode has none.
        replica: Option<Replica>,
    },
}

/// What the namenode wants done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    /// Delete the replica of this block id, whatever its stamp and state.
    Delete(u64),
    /// Send a finalized replica to another datanode, which reports it.
    Copy {
        /// The replica to send.
        block: Block,
        /// Where to.
        target: Datanode,
    },
    /// Read a replica through, and report it as verified, corrupt or deleted.
    Verify(Block),
    /// Stop the replica's writer, and refuse later ones whose stamp is below `recovery_stamp`.
    Freeze {
        /// The block's id.
        id: u64,
        /// The stamp that the recovered block will have.
        recovery_stamp: u64,
    },
    /// Cut the frozen replica to this length, give it this stamp and finalize it. Ignored if the
    /// replica has a later stamp, or was frozen for one.
    Recover(Block),
}
