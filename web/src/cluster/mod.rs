//! The cluster as a whole: what its two masters say of it, for people and for monitors.

mod health;
mod metrics;
mod node;
mod throughput;

pub(crate) use metrics::{Readiness, metrics, readiness};
pub(crate) use throughput::Throughput;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use askama::Template;
use protocol::Result;
use protocol::hdfs::DatanodeInfo;
use protocol::hdfs::calls::{DatanodeReportType, FsStats, GetFsStats, SafeModeAction, SetSafeMode};
use protocol::jobs::TrackerReport;
use protocol::jobs::calls::{FindJobs, FoundJobs};
use serde::Serialize;

use crate::figures::Figure;
use crate::jobs::{Gist, JobCounts, JobSummary};
use crate::page::{Page, Visit};
use crate::{GLANCE, Site};
use health::Health;
use node::{Disk, Node, NodeState};
use throughput::{Chart, Sample};

/// How many jobs the overview lists, running ones first.
const RECENT_JOBS: usize = 8;

/// `/`.
#[derive(Template, Serialize)]
#[template(path = "overview.html")]
pub(crate) struct Overview {
    fs: String,
    health: Health,
    daemons: Vec<Daemons>,
    storage: Option<Storage>,
    slots: Option<Slots>,
    job_counts: Option<JobCounts>,
    /// `None` if the jobtracker is down, or the visitor may not use jobs.
    jobs: Option<Vec<JobSummary>>,
    throughput: Vec<Sample>,
}

/// `/nodes`.
#[derive(Template, Serialize)]
#[template(path = "nodes.html")]
pub(crate) struct Nodes {
    health: Health,
    storage: Option<Storage>,
    nodes: Vec<Node>,
}

impl Page for Overview {
    async fn load(visit: &Visit) -> Result<Self> {
        let may_use_jobs = visit.visitor.may_use_jobs;
        let cluster = Cluster::survey(&visit.site).await;
        let jobs = cluster.jobs.as_ref().ok().filter(|_| may_use_jobs);
        Ok(Self {
            fs: format!("hdfs://{}", visit.site.namenode),
            health: Health::of(&cluster),
            daemons: cluster.daemons().into(),
            slots: cluster.slots(),
            job_counts: cluster.jobs.as_ref().ok().map(JobCounts::of),
            jobs: jobs.map(|found| found.jobs.iter().map(JobSummary::of).collect()),
            storage: cluster.storage.ok(),
            throughput: visit.site.throughput.samples(),
        })
    }
}

impl Overview {
    fn is_new(&self) -> bool {
        self.health.problems.is_empty() && self.jobs.as_ref().is_some_and(Vec::is_empty)
    }

    fn charts(&self) -> [Chart; 3] {
        Chart::all(&self.throughput)
    }
}

impl Page for Nodes {
    async fn load(visit: &Visit) -> Result<Self> {
        let cluster = Cluster::survey(&visit.site).await;
        Ok(Self {
            health: Health::of(&cluster),
            storage: cluster.storage.ok(),
            nodes: cluster.nodes,
        })
    }
}

/// One look at the cluster. Either master may be down.
struct Cluster {
    storage: Result<Storage>,
    jobs: Result<FoundJobs>,
    nodes: Vec<Node>,
}

#[derive(Serialize)]
struct Storage {
    capacity_bytes: u64,
    used_bytes: u64,
    free_bytes: u64,
    replicas: u64,
    missing_blocks: u64,
    corrupt_blocks: u64,
    under_replicated_blocks: u64,
    /// How many blocks have got their replicas back since none was last short.
    repaired_blocks: u64,
    is_repair_waiting: bool,
    is_in_safe_mode: bool,
}

#[derive(Serialize)]
struct Slots {
    total: u32,
    busy: u32,
}

/// The daemons of one role. While their master is down, nothing is known of them.
#[derive(Serialize)]
struct Daemons {
    role: &'static str,
    live: Option<usize>,
    total: usize,
    #[serde(skip)]
    duty: &'static str,
}

impl Cluster {
    /// Asks as the daemon's own user, for what the namenode tells any user.
    async fn survey(site: &Arc<Site>) -> Self {
        let (files, tasks) = tokio::join!(
            site.ask("namenode", GLANCE, ask_namenode),
            site.ask("jobtracker", GLANCE, ask_jobtracker),
        );
        // Shorter names first, so that `node10` follows `node9`.
        let mut by_name = BTreeMap::<_, (Option<_>, Option<_>)>::new();
        let key = |name: &str| (name.len(), name.to_owned());
        let storage = files.map(|(storage, datanodes)| {
            for (datanode, is_live) in datanodes {
                let node = by_name.entry(key(datanode.node_name())).or_default();
                node.0 = Some((datanode, is_live));
            }
            storage
        });
        let jobs = tasks.map(|(jobs, trackers)| {
            for tracker in trackers {
                let node = by_name.entry(key(&tracker.node)).or_default();
                node.1 = Some(tracker);
            }
            jobs
        });
        let nodes = by_name.into_iter();
        let nodes =
            nodes.map(|((_, name), (datanode, tracker))| Node::new(name, datanode, tracker));
        Self {
            storage,
            jobs,
            nodes: nodes.collect(),
        }
    }

    fn daemons(&self) -> [Daemons; 4] {
        let role = |role, duty, is_known: bool, lives: Vec<bool>| Daemons {
            role,
            live: is_known.then(|| lives.iter().filter(|is_live| **is_live).count()),
            total: lives.len(),
            duty,
        };
        let (files, jobs) = (self.storage.is_ok(), self.jobs.is_ok());
        let serving = self.nodes.iter();
        let serving = serving.filter(|node| node.state != NodeState::Decommissioned);
        let datanodes = serving.filter_map(|node| Some(node.datanode.as_ref()?.is_live));
        let trackers = self.nodes.iter().flat_map(|node| &node.tasktracker);
        let trackers = trackers.map(|tracker| tracker.is_live);
        [
            role("namenode", "Knows each file's blocks", true, vec![files]),
            role("datanode", "Stores blocks", files, datanodes.collect()),
            role("jobtracker", "Gives out tasks", true, vec![jobs]),
            role("tasktracker", "Runs tasks", jobs, trackers.collect()),
        ]
    }

    /// Whether some datanode in service has a disk that takes new blocks.
    fn takes_blocks(&self) -> bool {
        let datanodes = self.nodes.iter().filter_map(|node| {
            let is_serving = matches!(node.state, NodeState::Live | NodeState::TasktrackerDead);
            node.datanode.as_ref().filter(|_| is_serving)
        });
        datanodes.flat_map(|it| &it.disks).any(Disk::is_healthy)
    }

    fn slots(&self) -> Option<Slots> {
        let trackers = self.nodes.iter().flat_map(|node| &node.tasktracker);
        let live = trackers.filter(|tracker| tracker.is_live);
        self.jobs.is_ok().then(|| Slots {
            total: live.clone().map(|tracker| tracker.slots).sum(),
            busy: live.map(|tracker| tracker.busy_slots).sum(),
        })
    }
}

impl Storage {
    fn blocks_in_repair(&self) -> u64 {
        self.repaired_blocks + self.under_replicated_blocks
    }
}

impl Daemons {
    fn is_master(&self) -> bool {
        ["namenode", "jobtracker"].contains(&self.role)
    }

    fn tone(&self) -> &'static str {
        match self.live {
            None => "unknown",
            Some(0) => "bad",
            Some(live) if live < self.total => "warning",
            Some(_) => "good",
        }
    }
}

/// Also lists the datanodes, each with whether it is live. The live come last.
fn ask_namenode(site: &Site) -> Result<(Storage, Vec<(DatanodeInfo, bool)>)> {
    let hdfs = site.hdfs(&site.own_user)?;
    let stats: FsStats = hdfs.call(&GetFsStats {})?;
    let safe_mode = hdfs.call(&SetSafeMode {
        action: SafeModeAction::Get as i32,
        checked: false,
    })?;
    let dead = hdfs.datanodes(DatanodeReportType::Dead)?;
    let live = hdfs.datanodes(DatanodeReportType::Live)?;

    // Nodes on one host whose disks are the same size share those disks, as local nodes do.
    let mut seen = HashSet::new();
    let disks = live.iter();
    let disks = disks.filter(|node| seen.insert((&node.id.ip_addr, node.capacity)));
    let (capacity_bytes, free_bytes) = disks.fold((0_u64, 0_u64), |(capacity, free), node| {
        let capacity = capacity.saturating_add(node.capacity);
        (capacity, free.saturating_add(node.remaining))
    });
    let storage = Storage {
        capacity_bytes,
        used_bytes: stats.used,
        free_bytes,
        replicas: live.iter().map(|node| u64::from(node.num_blocks)).sum(),
        missing_blocks: stats.missing_blocks,
        corrupt_blocks: stats.corrupt_blocks,
        under_replicated_blocks: stats.under_replicated,
        repaired_blocks: site.throughput.repaired_blocks(stats.under_replicated),
        is_repair_waiting: stats.is_repair_waiting == Some(true),
        is_in_safe_mode: safe_mode.result,
    };
    let dead = dead.into_iter().map(|node| (node, false));
    let live = live.into_iter().map(|node| (node, true));
    Ok((storage, dead.chain(live).collect()))
}

fn ask_jobtracker(site: &Site) -> Result<(FoundJobs, Vec<TrackerReport>)> {
    let client = site.jobs.clone()?;
    let recent = FindJobs {
        limit: RECENT_JOBS,
        ..FindJobs::default()
    };
    Ok((client.find(&recent)?, client.trackers()?))
}
