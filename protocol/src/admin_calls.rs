//! What an operator asks of the namenode beyond HDFS's own protocol. These need the cluster's secret.

use serde::{Deserialize, Serialize};

use crate::control::Call;

/// A `GET` of this gives the whole namespace, with every change acknowledged so far.
pub const EXPORT_PATH: &str = "/v1/admin/export";

/// Takes a datanode out of service, or puts it back. The namenode remembers which.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decommission {
    /// Its name, or its `host:port`.
    pub node: String,
    /// False to put it back.
    pub is_leaving: bool,
}

impl Call for Decommission {
    const PATH: &'static str = "/v1/admin/decommission";
    type Reply = ();
}

/// Starts a round of moves from full datanodes to empty ones, once the last round is over. If that
/// takes long, it is refused as `Retriable`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Balance {
    /// How far, as a share of its capacity, a datanode's use may lie from the cluster's.
    pub threshold: f64,
}

/// The answer to [`Balance`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Round {
    /// How many bytes must move before every datanode is within the threshold.
    pub bytes_left: u64,
    /// How many this round moves.
    pub bytes_moving: u64,
}

impl Call for Balance {
    const PATH: &'static str = "/v1/admin/balance";
    type Reply = Round;
}
