//! The conversation between a tasktracker and a worker process.
//!
//! The tasktracker starts the worker with [`WORKER_ENV`] set and a Unix socket as its standard
//! input. The worker calls [`crate::os::adopt_descendants`], and writes its [`VERSION`] as a big-endian `u32`. From then on each message
//! is a big-endian `u32` length and MessagePack. A worker runs one task at a time, and takes
//! another after [`FromWorker::Ended`].

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{AttemptId, Counters, JobSpec, Split};
use crate::control::{MAX_BODY_BYTES, decode, encode};
use crate::{Error, ErrorKind, Result, Settings};

/// The version of these messages and of the shuffle. Job executables embed theirs.
pub const VERSION: u32 = 2;

/// The environment variable that makes a job's executable a worker.
pub const WORKER_ENV: &str = "HOWDAH_WORKER";

/// From the tasktracker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToWorker {
    /// Run this attempt.
    Run(Box<Task>),
    /// More maps have finished, for a running reducer. A later attempt of a map replaces an earlier
    /// one. These may still arrive after the reducer has ended.
    MapOutputs(Vec<MapOutputLocation>),
}

/// One attempt, with all that its worker needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    /// Which attempt this is.
    pub attempt: AttemptId,
    /// Its job.
    pub job: Arc<JobSpec>,
    /// How many map tasks the job has.
    pub maps: u32,
    /// A map's input.
    pub split: Option<Split>,
    /// The full URI of the directory for this attempt's part files. It does not exist yet.
    pub output_dir: Option<String>,
    /// The node's name, datanode directory and the job's token file, which override the job's settings.
    pub node_settings: Settings,
    /// The working directory, with the job's files linked into it.
    pub work_dir: PathBuf,
    /// An empty directory for spills, removed when the attempt ends.
    pub scratch_dir: PathBuf,
    /// Where a map writes its sorted output, as a [`crate::shuffle::MapOutput`].
    pub map_output: PathBuf,
    /// An existing directory for the attempt's `stdout` and `stderr`.
    pub log_dir: PathBuf,
}

/// Where a finished map's output is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MapOutputLocation {
    /// The attempt that wrote it.
    pub attempt: AttemptId,
    /// The `host:port` of its tasktracker's shuffle service.
    pub address: String,
    /// Its file, if it is on the reducer's own tasktracker.
    pub local: Option<PathBuf>,
    /// Its file, if it is on another tasktracker of the reducer's host, which may delete it.
    pub nearby: Option<PathBuf>,
}

/// From the worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromWorker {
    /// The attempt has advanced, which restarts its time-out.
    Progress(Progress),
    /// A reducer cannot read this map's output, and waits to be told where to try next.
    FetchFailed(AttemptId, Error),
    /// The attempt is over, and its files are closed.
    Ended(Progress, Option<Failure>),
}

/// How far an attempt has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// From 0 to 1.
    pub fraction: f32,
    /// The task's own words.
    pub status: String,
    /// Totals so far.
    pub counters: Counters,
    /// What the user should know, which the client prints once as a warning when the job ends.
    pub notes: Vec<String>,
}

/// Why an attempt failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// The user's own error first, then the input. It may have several lines.
    pub message: String,
    /// Another attempt would fail in the same way, so the job fails at once.
    pub fatal: bool,
}

impl From<Error> for Failure {
    /// An `InvalidArgument` would be wrong again, and so is fatal.
    fn from(error: Error) -> Self {
        Self {
            message: error.to_string(),
            fatal: error.kind() == ErrorKind::InvalidArgument,
        }
    }
}

/// Writes one message.
pub fn send(socket: &mut impl Write, message: &impl Serialize) -> Result<()> {
    let body = encode(message)?;
    let length = u32::try_from(body.len()).map_err(Error::invalid)?;
    Ok(socket.write_all(&[&length.to_be_bytes(), &body[..]].concat())?)
}

/// Reads one message, or `None` if the other side has closed the socket.
pub fn receive<T: DeserializeOwned>(socket: &mut impl Read) -> Result<Option<T>> {
    let mut length = [0; 4];
    match socket.read_exact(&mut length) {
        Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    }
    let length = u32::from_be_bytes(length) as usize;
    if length > MAX_BODY_BYTES {
        return Err(Error::corrupt(format!(
            "a worker message of {length} bytes"
        )));
    }
    let mut body = vec![0; length];
    socket.read_exact(&mut body)?;
    decode(&body).map(Some)
}
