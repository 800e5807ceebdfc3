//! What an operator asks of the namenode beyond HDFS's own protocol. These need the cluster's secret.

/// A `GET` of this gives the whole namespace, with every change acknowledged so far.
pub const EXPORT_PATH: &str = "/v1/admin/export";
