//! A node: a datanode and a tasktracker that share a name.

use protocol::hdfs::{AdminState, DatanodeInfo, DiskReport};
use protocol::jobs::TrackerReport;
use protocol::now_ms;
use serde::Serialize;

use crate::figures::{Figure, Percent};

/// More slots than this are drawn as one bar.
const MAX_DRAWN_SLOTS: u32 = 32;

#[derive(Serialize)]
pub(super) struct Node {
    pub name: String,
    pub state: NodeState,
    pub datanode: Option<Datanode>,
    pub tasktracker: Option<Tasktracker>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum NodeState {
    Live,
    Dead,
    DatanodeDead,
    TasktrackerDead,
    Decommissioning,
    Decommissioned,
}

#[derive(Serialize)]
pub(super) struct Datanode {
    pub is_live: bool,
    pub address: String,
    pub rack: String,
    pub heard_ms: u64,
    pub capacity_bytes: u64,
    pub used_bytes: u64,
    pub free_bytes: u64,
    pub replicas: u64,
    pub incoming_copies: u64,
    /// While it is leaving.
    pub blocks_to_drain: Option<u64>,
    pub read_bytes: u64,
    pub written_bytes: u64,
    pub disks: Vec<Disk>,
}

#[derive(Serialize)]
pub(super) struct Disk {
    pub path: String,
    pub state: String,
    pub cause: Option<String>,
    pub capacity_bytes: u64,
    pub used_bytes: u64,
    pub free_bytes: u64,
    pub replicas: u64,
}

#[derive(Serialize)]
pub(super) struct Tasktracker {
    pub is_live: bool,
    pub heard_ms: u64,
    pub slots: u32,
    pub busy_slots: u32,
}

impl Node {
    pub fn new(
        name: String,
        datanode: Option<(DatanodeInfo, bool)>,
        tracker: Option<TrackerReport>,
    ) -> Self {
        let service = datanode.as_ref().map(|(info, _)| info.admin_state);
        let service = service.and_then(|state| AdminState::try_from(state).ok());
        let stores = datanode.as_ref().map(|(_, is_live)| *is_live);
        let computes = tracker.as_ref().map(|tracker| tracker.alive);
        let state = match (service, stores, computes) {
            (Some(AdminState::Decommissioned), ..) => NodeState::Decommissioned,
            (_, Some(false), Some(false)) => NodeState::Dead,
            (_, Some(false), _) => NodeState::DatanodeDead,
            (Some(AdminState::Decommissioning), ..) => NodeState::Decommissioning,
            (_, _, Some(false)) => NodeState::TasktrackerDead,
            _ => NodeState::Live,
        };
        Self {
            name,
            state,
            datanode: datanode.map(|(info, is_live)| Datanode::new(info, is_live)),
            tasktracker: tracker.map(|tracker| Tasktracker {
                is_live: tracker.alive,
                heard_ms: tracker.heard_ms,
                slots: tracker.slots,
                busy_slots: tracker.running,
            }),
        }
    }
}

impl NodeState {
    pub fn label(self) -> &'static str {
        match self {
            Self::Live => "Live",
            Self::Dead => "Dead",
            Self::DatanodeDead => "Datanode dead",
            Self::TasktrackerDead => "Tasktracker dead",
            Self::Decommissioning => "Decommissioning",
            Self::Decommissioned => "Decommissioned",
        }
    }

    pub fn tone(self) -> &'static str {
        match self {
            Self::Live => "good",
            Self::Dead => "bad",
            Self::DatanodeDead | Self::TasktrackerDead => "warning",
            Self::Decommissioning => "running",
            Self::Decommissioned => "unknown",
        }
    }
}

impl Datanode {
    fn new(info: DatanodeInfo, is_live: bool) -> Self {
        let vitals = info.vitals.unwrap_or_default();
        Self {
            is_live,
            address: info.id.transfer_address(),
            rack: info.location,
            heard_ms: info.last_update,
            capacity_bytes: info.capacity,
            used_bytes: info.dfs_used,
            free_bytes: info.remaining,
            replicas: info.num_blocks.into(),
            incoming_copies: info.incoming_copies.unwrap_or(0),
            blocks_to_drain: info.blocks_to_drain,
            read_bytes: vitals.bytes_read,
            written_bytes: vitals.bytes_written,
            disks: vitals.disks.into_iter().map(Disk::new).collect(),
        }
    }

    pub fn silence_ms(&self) -> u64 {
        now_ms().saturating_sub(self.heard_ms)
    }

    pub fn drained(&self) -> Percent {
        let left = self.blocks_to_drain.unwrap_or(0);
        self.replicas.saturating_sub(left).of(self.replicas)
    }
}

impl Disk {
    fn new(report: DiskReport) -> Self {
        Self {
            state: report.condition().to_lowercase(),
            path: report.path,
            cause: report.cause,
            capacity_bytes: report.capacity,
            used_bytes: report.used,
            free_bytes: report.remaining,
            replicas: report.replicas,
        }
    }

    pub fn is_healthy(&self) -> bool {
        self.state == "healthy"
    }
}

impl Tasktracker {
    pub fn silence_ms(&self) -> u64 {
        now_ms().saturating_sub(self.heard_ms)
    }

    /// Whether each slot is busy, unless there are too many to draw.
    pub fn drawn_slots(&self) -> Option<Vec<bool>> {
        let slots = (0..self.slots).map(|slot| slot < self.busy_slots);
        (self.slots <= MAX_DRAWN_SLOTS).then(|| slots.collect())
    }
}
