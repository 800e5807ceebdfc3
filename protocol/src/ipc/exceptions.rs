//! Error kinds as Java exception classes, which clients match by full name.

use crate::{Error, ErrorKind};

/// A kind is sent as the first class listed for it. The others come from Apache HDFS.
#[rustfmt::skip]
const CLASSES: &[(ErrorKind, &str)] = &[
    (ErrorKind::NotFound, "java.io.FileNotFoundException"),
    (ErrorKind::AlreadyExists, "org.apache.hadoop.fs.FileAlreadyExistsException"),
    (ErrorKind::ParentNotDirectory, "org.apache.hadoop.fs.ParentNotDirectoryException"),
    (ErrorKind::NotEmpty, "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException"),
    (ErrorKind::AccessDenied, "org.apache.hadoop.security.AccessControlException"),
    (ErrorKind::InvalidArgument, "org.apache.hadoop.HadoopIllegalArgumentException"),
    (ErrorKind::InvalidArgument, "org.apache.hadoop.fs.InvalidPathException"),
    (ErrorKind::InvalidArgument, "java.lang.IllegalArgumentException"),
    (ErrorKind::AlreadyBeingCreated, "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException"),
    (ErrorKind::AlreadyBeingCreated, "org.apache.hadoop.hdfs.protocol.RecoveryInProgressException"),
    (ErrorKind::SafeMode, "org.apache.hadoop.hdfs.server.namenode.SafeModeException"),
    (ErrorKind::NotReplicatedYet, "org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException"),
    (ErrorKind::ReplicaNotFound, "org.apache.hadoop.hdfs.server.datanode.ReplicaNotFoundException"),
    (ErrorKind::NoSuchMethod, "org.apache.hadoop.ipc.RpcNoSuchMethodException"),
    (ErrorKind::Unsupported, "java.lang.UnsupportedOperationException"),
    (ErrorKind::Retriable, "org.apache.hadoop.ipc.RetriableException"),
];

/// The full name of the Java exception that stands for `kind`.
pub fn exception_class(kind: ErrorKind) -> &'static str {
    let known = CLASSES.iter().find(|(known, _)| *known == kind);
    known.map_or("java.io.IOException", |(_, class)| class)
}

/// The error for an exception that a server sent, less its stack trace.
pub fn remote_error(class: &str, message: &str) -> Error {
    let known = CLASSES.iter().find(|(_, known)| *known == class);
    let kind = known.map_or(ErrorKind::Io, |&(kind, _)| kind);
    Error::new(kind, message.lines().next().unwrap_or(class))
}
