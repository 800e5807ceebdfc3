//! The conversation between a tasktracker and the jobtracker.
//!
//! A tasktracker registers, then keeps one [`Poll`] open for orders and sends each [`Report`] as
//! soon as it has news. Either call may be repeated safely. A `NotFound` error means that the
//! session is over: the tasktracker drops all its work and registers again.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::worker::{Failure, MapOutputLocation, Progress};
use super::{AttemptId, JobId, JobSpec, Split};
use crate::Error;
use crate::control::Call;

/// One registration of one tasktracker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Session {
    /// When the jobtracker started, as in [`JobId`].
    pub tracker: u64,
    /// Counts that jobtracker's registrations.
    pub number: u64,
}

/// Offers a node's slots, and ends any earlier session of that node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Register {
    /// The name that it shares with the datanode beside it.
    pub node: String,
    /// The node's rack.
    pub rack: String,
    /// The `host:port` of its shuffle service.
    pub address: String,
    /// How many tasks it runs at once.
    pub slots: u32,
    /// The jobs whose work it dropped with its last session. Their attempts are dead now, but may
    /// have written after their jobs ended.
    #[serde(default)]
    pub abandoned: Vec<JobId>,
}

impl Call for Register {
    const PATH: &'static str = "/v1/trackers/register";
    type Reply = Session;
}

/// A long poll for orders, which is also the tasktracker's sign of life.
#[derive(Debug, Serialize, Deserialize)]
pub struct Poll {
    /// The caller.
    pub session: Session,
    /// How many orders the session has received.
    pub received: u64,
}

impl Call for Poll {
    const PATH: &'static str = "/v1/trackers/poll";
    type Reply = Vec<Order>;
}

/// From the jobtracker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    /// Comes before the job's first attempt on this tasktracker.
    OpenJob {
        /// The job.
        job: JobId,
        /// What was submitted.
        spec: Arc<JobSpec>,
        /// How many map tasks it has.
        maps: u32,
    },
    /// Run an attempt. Its slot is taken until its [`Update::Ended`].
    Run(Assignment),
    /// End an attempt, if it is still running.
    Kill(AttemptId),
    /// Delete a map's damaged output. A reducer that is still told of it then waits for the next.
    DropOutput(AttemptId),
    /// The job runs nothing more, so its map outputs can go.
    CloseJob(JobId),
}

/// What differs from one attempt of a job to the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// The attempt.
    pub attempt: AttemptId,
    /// A map's input.
    pub split: Option<Split>,
    /// The full URI of the directory for its part files.
    pub output_dir: Option<String>,
}

/// News of attempts, oldest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    /// The caller.
    pub session: Session,
    /// What has happened to which attempt.
    pub updates: Vec<(AttemptId, Update)>,
}

impl Call for Report {
    const PATH: &'static str = "/v1/trackers/report";
    type Reply = ();
}

/// What has happened to an attempt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Update {
    /// It has advanced.
    Progress(Progress),
    /// It cannot read the output of this map attempt.
    FetchFailed(AttemptId, Error),
    /// It is over, and nothing of it is still running.
    Ended(Progress, Option<Failure>),
    /// Like [`Self::Ended`], after a failure whose cause lay elsewhere and has passed.
    Interrupted(String),
}

/// A long poll for the outputs of a job's maps, in the order in which they finished.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetMapOutputs {
    /// The job.
    pub job: JobId,
    /// How many the caller has received.
    pub received: usize,
}

impl Call for GetMapOutputs {
    const PATH: &'static str = "/v1/trackers/map-outputs";
    type Reply = MapOutputs;
}

/// The answer to [`GetMapOutputs`].
#[derive(Debug, Serialize, Deserialize)]
pub struct MapOutputs {
    /// The next outputs.
    pub locations: Vec<MapOutputLocation>,
    /// Whether reducers now have all that they need, so that their time-outs count.
    pub complete: bool,
}
