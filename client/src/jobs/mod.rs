//! Submitting, watching and controlling jobs, and the parts of running one that the daemons share
//! with commands that run tasks in the foreground.

mod cache;
mod command;
mod commit;
mod console;
mod rerun;
mod ship;
mod worker;

pub use cache::{FileCache, copy_verified, prune};
pub use command::{USAGE, main};
pub use commit::Staging;
pub use console::{counter_report, log, log_outcome};
pub use ship::split_link;
pub use worker::{Ending, KillSwitch, MapOutputLog, TaskLimits, Worker, tail};

use std::thread;
use std::time::{Duration, Instant};

use protocol::control::{BlockingClient, Call};
use protocol::jobs::calls::{
    FindJobs, FoundJobs, GetDetails, GetLogs, GetReport, KillJob, ListJobs, ListTrackers, Submit,
};
use protocol::jobs::{
    AttemptLogs, AttemptReport, JobDetails, JobId, JobReport, JobSpec, JobState, Split,
    TrackerReport,
};
use protocol::settings::keys;
use protocol::trust::Credential;
use protocol::{Error, ErrorKind, Result, Settings};

use console::Console;

/// How long a client that follows a job waits for its jobtracker to come back.
const PATIENCE: Duration = Duration::from_secs(10 * 60);
const RETRY_PERIOD: Duration = Duration::from_millis(250);

/// A connection to the jobtracker. Clones share it.
#[derive(Clone, Debug)]
pub struct JobClient {
    control: BlockingClient,
    address: String,
    /// The `host:port` of the cluster's site.
    site: Option<String>,
}

impl JobClient {
    /// A client of the jobtracker that `settings` name.
    pub fn new(settings: &Settings) -> Result<Self> {
        let address = match settings.get(keys::JOBTRACKER_ADDRESS) {
            None => Err(no_cluster("no cluster is running")),
            Some("local") => Err(Error::invalid("with -jt local there is no jobtracker")),
            Some(address) => Ok(address.to_owned()),
        }?;
        let control = BlockingClient::new(Credential::load(settings)?, settings)?;
        let site = settings.get(keys::HTTP_ADDRESS).map(str::to_owned);
        Ok(Self {
            control,
            address,
            site,
        })
    }

    /// Starts a job whose program and files have been shipped. An existing output folder is an
    /// `AlreadyExists` error.
    pub fn submit(&self, spec: JobSpec, splits: Vec<Split>) -> Result<JobId> {
        self.call(&Submit { spec, splits })
    }

    /// The URL of a job's page, if the settings say where the cluster's site is.
    pub fn page(&self, job: JobId) -> Option<String> {
        let site = protocol::http::base_url(self.site.as_ref()?);
        Some(format!("{site}/jobs/{job}"))
    }

    /// Says on standard error that a job has been submitted, and where to see it.
    pub fn announce(&self, job: JobId) {
        console::log_submission(job, self.page(job));
    }

    /// Shows a job's progress on standard error until it ends, then its counters and any failure.
    pub fn watch(&self, job: JobId) -> Result<JobReport> {
        let mut console = Console::new(job);
        let report = self.follow(job, |report| console.show(report));
        drop(console);
        report.inspect(log_outcome)
    }

    /// Waits in silence until a job ends.
    pub fn wait(&self, job: JobId) -> Result<JobReport> {
        self.follow(job, |_| ())
    }

    /// Every running and remembered job, newest first.
    pub fn list(&self) -> Result<Vec<JobReport>> {
        self.call(&ListJobs)
    }

    /// Some of those, and how many there are.
    pub fn find(&self, wanted: &FindJobs) -> Result<FoundJobs> {
        self.call(wanted)
    }

    /// Every tasktracker that has registered, dead ones included.
    pub fn trackers(&self) -> Result<Vec<TrackerReport>> {
        self.call(&ListTrackers)
    }

    /// A job as it is now.
    pub fn status(&self, job: JobId) -> Result<JobReport> {
        self.call(&GetReport { job, after: None })
    }

    /// A job's report. With `after`, it waits a while for another revision than that. The job
    /// outlives its jobtracker, so this also waits for one that is down.
    pub fn report(&self, job: JobId, after: Option<u64>) -> Result<JobReport> {
        let mut down_since = None;
        loop {
            let error = match self.call(&GetReport { job, after }) {
                Err(error) if error.kind() == ErrorKind::Unreachable => error,
                reply => return reply,
            };
            let down_since = down_since.get_or_insert_with(|| {
                let message = format_args!("Job {job} is waiting for the jobtracker: {error}");
                log("WARN", "mapreduce.Job", message);
                Instant::now()
            });
            if down_since.elapsed() > PATIENCE {
                return Err(error);
            }
            thread::sleep(RETRY_PERIOD);
        }
    }

    /// A job's settings, splits and attempts.
    pub fn details(&self, job: JobId) -> Result<JobDetails> {
        self.call(&GetDetails(job))
    }

    /// Kills a job and waits until it has cleaned up. One that was already ending keeps its state.
    pub fn kill(&self, job: JobId) -> Result<JobReport> {
        self.call(&KillJob(job))?;
        // A jobtracker that restarts before the job has stopped must be told again.
        self.follow(job, |_| drop(self.call(&KillJob(job))))
    }

    /// The end of what an attempt printed.
    pub fn logs(&self, attempt: &AttemptReport) -> Result<AttemptLogs> {
        let (attempt, node) = (attempt.id, attempt.node.to_string());
        self.call(&GetLogs { attempt, node })
    }

    fn follow(&self, job: JobId, mut show: impl FnMut(&JobReport)) -> Result<JobReport> {
        let mut after = None;
        loop {
            let report = self.report(job, after)?;
            show(&report);
            if report.state != JobState::Running {
                return Ok(report);
            }
            after = Some(report.revision);
        }
    }

    fn call<C: Call>(&self, call: &C) -> Result<C::Reply> {
        let reply = self.control.call(&self.address, call);
        reply.map_err(|error| match error.kind() {
            ErrorKind::Unreachable if !error.message().contains("howdah start") => {
                no_cluster(error.message())
            }
            _ => error,
        })
    }
}

fn no_cluster(cause: &str) -> Error {
    let message = format!("{cause}; `howdah start` starts a cluster");
    Error::new(ErrorKind::Unreachable, message)
}
