//! `/metrics` and `/healthz`. Neither names a file, a job or a user.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use tokio::sync::Mutex;

use super::node::{Datanode, Disk, Tasktracker};
use super::{Cluster, Storage};
use crate::Site;
use crate::jobs::JobCounts;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A metric's name and help, and how to read it off a `T`. A name ending in `_total` is a counter.
type Gauge<T> = (&'static str, &'static str, fn(&T) -> u64);

#[rustfmt::skip]
const STORAGE: &[Gauge<Storage>] = &[
    ("capacity_bytes", "The size of the live datanodes' disks", |it| it.capacity_bytes),
    ("used_bytes", "What replicas take", |it| it.used_bytes),
    ("free_bytes", "What is left for replicas", |it| it.free_bytes),
    ("missing_blocks", "Blocks with no live replica", |it| it.missing_blocks),
    ("corrupt_blocks", "Blocks with a corrupt replica", |it| it.corrupt_blocks),
    ("under_replicated_blocks", "Blocks with too few replicas", |it| it.under_replicated_blocks),
    ("safe_mode", "Whether the namenode refuses changes", |it| it.is_in_safe_mode.into()),
];

#[rustfmt::skip]
const DATANODE: &[Gauge<Datanode>] = &[
    ("datanode_up", "Whether the datanode is live", |it| it.is_live.into()),
    ("datanode_replicas", "How many replicas it holds", |it| it.replicas),
    ("datanode_blocks_to_drain", "Blocks to copy before it can leave", |it| it.blocks_to_drain.unwrap_or(0)),
    ("datanode_read_bytes_total", "What it has sent since it started", |it| it.read_bytes),
    ("datanode_written_bytes_total", "What it has stored since it started", |it| it.written_bytes),
];

#[rustfmt::skip]
const DISK: &[Gauge<Disk>] = &[
    ("disk_healthy", "Whether the disk takes new replicas", |it| it.is_healthy().into()),
    ("disk_capacity_bytes", "Its size", |it| it.capacity_bytes),
    ("disk_used_bytes", "What its replicas take", |it| it.used_bytes),
    ("disk_free_bytes", "What is left on it", |it| it.free_bytes),
];

#[rustfmt::skip]
const TASKTRACKER: &[Gauge<Tasktracker>] = &[
    ("tasktracker_up", "Whether the tasktracker is live", |it| it.is_live.into()),
    ("tasktracker_slots", "How many tasks it can run at once", |it| it.slots.into()),
    ("tasktracker_busy_slots", "How many it is running", |it| it.busy_slots.into()),
];

const MASTER: &[Gauge<bool>] = &[("up", "Whether the daemon answers", |it| (*it).into())];
const JOBS: &[Gauge<usize>] = &[("jobs", "Running and remembered jobs", |it| *it as u64)];

pub(crate) async fn metrics(State(site): State<Arc<Site>>) -> Response {
    let mut registry = Registry::with_prefix("howdah");
    registry.register_collector(Box::new(Scrape::of(&Cluster::survey(&site).await)));
    let mut body = String::new();
    match text::encode(&mut body, &registry) {
        Ok(()) => ([(header::CONTENT_TYPE, OPEN_METRICS)], body).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// Whether the cluster was ready when it was last looked at, and when that look ended.
#[derive(Default)]
pub(crate) struct Readiness(Mutex<Option<(bool, Instant)>>);

/// Strangers may ask this, so it gives no cause, and those who ask together share one look.
pub(crate) async fn readiness(State(site): State<Arc<Site>>) -> (StatusCode, &'static str) {
    let asked = Instant::now();
    let mut last = site.readiness.0.lock().await;
    if last.is_none_or(|(_, ended)| ended < asked) {
        *last = Some((is_ready(&site).await, Instant::now()));
    }
    match *last {
        Some((true, _)) => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    }
}

/// Whether files can be written and, if the cluster has a jobtracker, whether jobs can run.
async fn is_ready(site: &Arc<Site>) -> bool {
    let cluster = Cluster::survey(site).await;
    let [.., tasktrackers] = cluster.daemons().map(|it| it.live > Some(0));
    let takes_changes = cluster.storage.as_ref().is_ok_and(|it| !it.is_in_safe_mode);
    takes_changes && cluster.takes_blocks() && (tasktrackers || site.jobs.is_err())
}

type Labels = Vec<(&'static str, String)>;

#[derive(Debug, Default)]
struct Scrape(Vec<Family>);

#[derive(Debug)]
struct Family {
    name: &'static str,
    help: &'static str,
    values: Vec<(Labels, u64)>,
}

impl Scrape {
    fn of(cluster: &Cluster) -> Self {
        let mut scrape = Self::default();
        let label = |name, value: &str| vec![(name, value.to_owned())];
        let masters = [
            (label("role", "namenode"), &cluster.storage.is_ok()),
            (label("role", "jobtracker"), &cluster.jobs.is_ok()),
        ];
        scrape.add(MASTER, masters);
        scrape.add(STORAGE, cluster.storage.iter().map(|it| (Vec::new(), it)));

        let nodes = || cluster.nodes.iter().map(|it| (label("node", &it.name), it));
        let datanodes = || nodes().filter_map(|(node, it)| Some((node, it.datanode.as_ref()?)));
        scrape.add(DATANODE, datanodes());
        let disks = datanodes().flat_map(|(node, datanode)| {
            let labels = move |disk: &Disk| [node.clone(), label("disk", &disk.path)].concat();
            datanode.disks.iter().map(move |disk| (labels(disk), disk))
        });
        scrape.add(DISK, disks);
        let trackers = nodes().filter_map(|(node, it)| Some((node, it.tasktracker.as_ref()?)));
        scrape.add(TASKTRACKER, trackers);

        if let Ok(jobs) = &cluster.jobs {
            let counts = JobCounts::of(jobs).by_state();
            scrape.add(JOBS, counts.iter().map(|it| (label("state", it.0), &it.1)));
        }
        scrape
    }

    fn add<'a, T: 'a>(
        &mut self,
        gauges: &[Gauge<T>],
        subjects: impl IntoIterator<Item = (Labels, &'a T)>,
    ) {
        let subjects = Vec::from_iter(subjects);
        for &(name, help, read) in gauges {
            let values = subjects
                .iter()
                .map(|(labels, it)| (labels.clone(), read(it)));
            let values = values.collect();
            self.0.push(Family { name, help, values });
        }
    }
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for Family { name, help, values } in &self.0 {
            // The encoder puts a counter's suffix back.
            let counter = name.strip_suffix("_total");
            let kind = counter.map_or(MetricType::Gauge, |_| MetricType::Counter);
            let mut family =
                encoder.encode_descriptor(counter.unwrap_or(name), help, None, kind)?;
            for (labels, value) in values {
                let mut metric = family.encode_family(labels)?;
                match counter {
                    Some(_) => metric.encode_counter::<NoLabelSet, _, u64>(value, None)?,
                    None => metric.encode_gauge(value)?,
                }
            }
        }
        Ok(())
    }
}
