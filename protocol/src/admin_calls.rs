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
