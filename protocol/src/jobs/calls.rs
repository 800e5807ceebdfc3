//! What job clients ask of the jobtracker.

use serde::{Deserialize, Serialize};

use super::{
    AttemptId, AttemptLogs, JobDetails, JobId, JobReport, JobSpec, JobState, Split, TrackerReport,
};
use crate::control::Call;

/// The route of a shipped file, which is uploaded with `PUT` and fetched with `GET`.
pub const FILE_ROUTE: &str = "/v1/files/{digest}";

/// The URL path of a shipped file.
pub fn file_path(digest: &str) -> String {
    format!("/v1/files/{digest}")
}

/// Asks whether a file has been uploaded already, and keeps it for a while if so.
#[derive(Debug, Serialize, Deserialize)]
pub struct HasFile {
    /// The BLAKE3 digest of its bytes, in hex.
    pub digest: String,
}

impl Call for HasFile {
    const PATH: &'static str = "/v1/jobs/has-file";
    type Reply = bool;
}

/// Starts a job whose files have been uploaded.
#[derive(Debug, Serialize, Deserialize)]
pub struct Submit {
    /// The job.
    pub spec: JobSpec,
    /// One for each map task.
    pub splits: Vec<Split>,
}

impl Call for Submit {
    const PATH: &'static str = "/v1/jobs/submit";
    type Reply = JobId;
}

/// Asks for a job's report.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetReport {
    /// The job.
    pub job: JobId,
    /// Makes this a long poll for a revision after this one.
    pub after: Option<u64>,
}

impl Call for GetReport {
    const PATH: &'static str = "/v1/jobs/report";
    type Reply = JobReport;
}

/// Asks for a job's settings, splits and attempts.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetDetails(pub JobId);

impl Call for GetDetails {
    const PATH: &'static str = "/v1/jobs/details";
    type Reply = JobDetails;
}

/// Asks for every running and remembered job, newest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListJobs;

impl Call for ListJobs {
    const PATH: &'static str = "/v1/jobs/list";
    type Reply = Vec<JobReport>;
}

/// Asks for some of the jobs: running ones first, then the newest.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FindJobs {
    /// Their state, if it matters.
    pub state: Option<JobState>,
    /// A part of their name, user or id, in any case.
    pub text: String,
    /// How many to pass over.
    pub skip: usize,
    /// The most to return.
    pub limit: usize,
}

/// The answer to [`FindJobs`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FoundJobs {
    /// The jobs.
    pub jobs: Vec<JobReport>,
    /// How many there are, whatever the `skip` and the `limit`.
    pub matching: usize,
    /// How many running and remembered jobs there are in all, indexed by [`JobState`].
    pub by_state: [usize; 4],
    /// How many records maps have read since the jobtracker started.
    pub mapped_records: u64,
}

impl Call for FindJobs {
    const PATH: &'static str = "/v1/jobs/find";
    type Reply = FoundJobs;
}

/// Asks for every tasktracker that has registered, by name.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListTrackers;

impl Call for ListTrackers {
    const PATH: &'static str = "/v1/jobs/trackers";
    type Reply = Vec<TrackerReport>;
}

/// Starts to kill a job, unless it is already ending.
#[derive(Debug, Serialize, Deserialize)]
pub struct KillJob(pub JobId);

impl Call for KillJob {
    const PATH: &'static str = "/v1/jobs/kill";
    type Reply = ();
}

/// Asks for an attempt's logs. The jobtracker passes this on to the node's tasktracker.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetLogs {
    /// The attempt.
    pub attempt: AttemptId,
    /// The node that ran it.
    pub node: String,
}

impl Call for GetLogs {
    const PATH: &'static str = "/v1/jobs/logs";
    type Reply = AttemptLogs;
}
