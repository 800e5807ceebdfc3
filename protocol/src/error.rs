//! The one error type, whose kind survives every wire.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// The result of anything in Howdah that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as far as a caller can act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// A path, job or attempt does not exist.
    NotFound,
    /// A path exists where none may.
    AlreadyExists,
    /// A file stands where a path needs a directory.
    ParentNotDirectory,
    /// A directory has children.
    NotEmpty,
    /// The caller may not do this.
    AccessDenied,
    /// The request is wrong, and would be wrong again.
    InvalidArgument,
    /// Another client holds the file's lease.
    AlreadyBeingCreated,
    /// The namenode takes no changes for now.
    SafeMode,
    /// Too few replicas of the previous block are reported.
    NotReplicatedYet,
    /// A datanode does not have the replica.
    ReplicaNotFound,
    /// Bytes fail their checksum or do not follow their format.
    Corrupt,
    /// The server does not have this call.
    NoSuchMethod,
    /// Howdah does not have this feature.
    Unsupported,
    /// The same request may succeed later.
    Retriable,
    /// No daemon answers at the address.
    Unreachable,
    /// The reader of our output has gone.
    BrokenPipe,
    /// Anything else.
    Io,
}

/// A failure: its kind, and one line that names the cause.
// Boxed, because per-record functions return `Result` and it should fit a register.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<(ErrorKind, String)>);

impl Error {
    /// An error of `kind`.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new((kind, message.to_string())))
    }

    /// An [`ErrorKind::InvalidArgument`].
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    /// An [`ErrorKind::Corrupt`].
    pub fn corrupt(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, message)
    }

    /// An [`ErrorKind::Io`].
    pub fn other(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Io, message)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// The cause, for a person.
    pub fn message(&self) -> &str {
        &self.0.1
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

const IO_KINDS: [(io::ErrorKind, ErrorKind); 10] = [
    (io::ErrorKind::NotFound, ErrorKind::NotFound),
    (io::ErrorKind::AlreadyExists, ErrorKind::AlreadyExists),
    (io::ErrorKind::NotADirectory, ErrorKind::ParentNotDirectory),
    (io::ErrorKind::DirectoryNotEmpty, ErrorKind::NotEmpty),
    (io::ErrorKind::PermissionDenied, ErrorKind::AccessDenied),
    (io::ErrorKind::InvalidInput, ErrorKind::InvalidArgument),
    (io::ErrorKind::InvalidData, ErrorKind::Corrupt),
    (io::ErrorKind::Unsupported, ErrorKind::Unsupported),
    (io::ErrorKind::ConnectionRefused, ErrorKind::Unreachable),
    (io::ErrorKind::BrokenPipe, ErrorKind::BrokenPipe),
];

impl From<io::Error> for Error {
    /// An `Error` that travelled through `Read` or `Write` comes back as it was.
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| {
            let known = IO_KINDS.iter().find(|(io, _)| *io == error.kind());
            Self::new(known.map_or(ErrorKind::Io, |&(_, kind)| kind), error)
        })
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let known = IO_KINDS.iter().find(|(_, kind)| *kind == error.kind());
        Self::new(known.map_or(io::ErrorKind::Other, |&(io, _)| io), error)
    }
}

macro_rules! invalid_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::invalid(error)
            }
        }
    )*};
}

invalid_from!(
    std::num::ParseIntError,
    std::num::ParseFloatError,
    std::str::Utf8Error
);

/// Says what was being done when an error arose, and keeps its kind.
pub trait Context<T> {
    /// Puts `what()` and a colon before the message.
    fn context<D: fmt::Display>(self, what: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context<D: fmt::Display>(self, what: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|error| {
            let error = error.into();
            Error::new(error.kind(), format_args!("{}: {error}", what()))
        })
    }
}
