//! The status page: the cluster's health in a sentence, its nodes and its jobs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

use indicatif::HumanBytes;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use protocol::control::blocking;
use protocol::hdfs::DatanodeInfo;
use protocol::hdfs::calls::{DatanodeReportType, FsStats, GetFsStats};
use protocol::jobs::{JobReport, JobState, TrackerReport};
use protocol::{Error, Result, now_ms};
use tokio::time::timeout;

use crate::Site;
use crate::visitor::Visitor;

/// A daemon that hangs must not take the page with it.
const PATIENCE: Duration = Duration::from_secs(3);

const MAX_JOBS: usize = 100;

pub(crate) async fn page(State(site): State<Arc<Site>>, visitor: Visitor) -> Response {
    // Jobs are listed with the cluster's secret, which other users cannot read.
    if !visitor.may_use_jobs {
        let refusal = "Only the cluster's owner and root may see its status.\n";
        return (StatusCode::FORBIDDEN, refusal).into_response();
    }
    let (storage, compute) = tokio::join!(
        ask(&site, move |site| Storage::of(site, &visitor.name)),
        ask(&site, Compute::of),
    );
    match Overview::new(&site, storage, compute).render() {
        Ok(page) => Html(page).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

async fn ask<T: Send + 'static>(
    site: &Arc<Site>,
    question: impl FnOnce(&Site) -> Result<T> + Send + 'static,
) -> Result<T> {
    let site = Arc::clone(site);
    let answer = timeout(PATIENCE, blocking(move || question(&site))).await;
    answer.map_err(|_| Error::other(format!("nothing came back in {PATIENCE:?}")))?
}

struct Storage {
    stats: FsStats,
    live: Vec<DatanodeInfo>,
    dead: Vec<DatanodeInfo>,
}

impl Storage {
    fn of(site: &Site, user: &str) -> Result<Self> {
        let hdfs = site.hdfs(user)?;

        Ok(Self {
            stats: hdfs.call(&GetFsStats {})?,
            live: hdfs.datanodes(DatanodeReportType::Live)?,
            dead: hdfs.datanodes(DatanodeReportType::Dead)?,
        })
    }
}

struct Compute {
    trackers: Vec<TrackerReport>,
    jobs: Vec<JobReport>,
}

impl Compute {
    fn of(site: &Site) -> Result<Self> {
        let client = site.jobs.clone()?;
        Ok(Self {
            trackers: client.trackers()?,
            jobs: client.list()?,
        })
    }
}

#[derive(Template, Default)]
#[template(path = "overview.html")]
struct Overview {
    namenode: String,
    problems: Vec<String>,
    stats: Option<FsStats>,
    /// Not the sum: local nodes share one disk.
    least_free: u64,
    /// By name, shorter ones first, so that `node10` follows `node9`.
    nodes: BTreeMap<(usize, String), Node>,
    /// The newest, or `None` if the jobtracker is down.
    jobs: Option<Vec<JobReport>>,
    older_jobs: usize,
}

#[derive(Default)]
struct Node {
    /// The datanode, and whether it is alive.
    datanode: Option<(DatanodeInfo, bool)>,
    tasktracker: Option<TrackerReport>,
}

impl Overview {
    fn new(site: &Site, storage: Result<Storage>, compute: Result<Compute>) -> Self {
        let mut page = Self {
            namenode: site.namenode.clone(),
            ..Self::default()
        };
        match storage {
            Ok(storage) => page.add_storage(storage),
            Err(error) => page.problems.push(format!("The namenode is down: {error}")),
        }
        match compute {
            Ok(compute) => page.add_compute(compute),
            Err(error) => page
                .problems
                .push(format!("The jobtracker is down: {error}")),
        }
        page
    }

    fn add_storage(&mut self, Storage { stats, live, dead }: Storage) {
        if stats.missing_blocks > 0 {
            let count = stats.missing_blocks;
            self.problems.push(format!(
                "Blocks with no live replica: {count}. `howdah fsck /` names their files."
            ));
        }
        self.least_free = live.iter().map(|node| node.remaining).min().unwrap_or(0);
        if live.is_empty() {
            self.problems.push("No datanode is running.".to_owned());
        }
        for (datanodes, is_alive) in [(dead, false), (live, true)] {
            for datanode in datanodes {
                let name = datanode.node_name().to_owned();
                if !is_alive {
                    self.problems
                        .push(format!("The datanode of {name} is down."));
                }
                self.node(name).datanode = Some((datanode, is_alive));
            }
        }
        self.stats = Some(stats);
    }

    fn add_compute(&mut self, Compute { trackers, mut jobs }: Compute) {
        for tracker in trackers {
            let name = tracker.node.clone();
            if !tracker.alive {
                self.problems
                    .push(format!("The tasktracker of {name} is down."));
            }
            self.node(name).tasktracker = Some(tracker);
        }
        jobs.sort_by_key(|job| job.state != JobState::Running);
        self.older_jobs = jobs.len().saturating_sub(MAX_JOBS);
        jobs.truncate(MAX_JOBS);
        self.jobs = Some(jobs);
    }

    fn node(&mut self, name: String) -> &mut Node {
        self.nodes.entry((name.len(), name)).or_default()
    }

    fn has_running_job(&self) -> bool {
        self.jobs
            .iter()
            .flatten()
            .any(|job| job.state == JobState::Running)
    }

    fn submitted(job: &JobReport) -> String {
        let time = Timestamp::from_millisecond(job.submitted_ms.cast_signed()).unwrap_or_default();
        time.to_zoned_datetime(TimeZone::system())
            .strftime("%b %-d, %H:%M:%S")
            .to_string()
    }

    fn elapsed(job: &JobReport) -> String {
        match job
            .finished_ms
            .unwrap_or_else(now_ms)
            .saturating_sub(job.submitted_ms)
        {
            ms @ ..1000 => format!("{ms} ms"),
            ms @ ..60_000 => format!("{}.{} s", ms / 1000, ms / 100 % 10),
            ms => format!("{} min {} s", ms / 60_000, ms / 1000 % 60),
        }
    }
}
