//! The last few minutes of work. Daemons keep only totals, so rates come from sampling those.

use std::collections::{HashMap, VecDeque};
use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use protocol::now_ms;
use serde::Serialize;
use tokio::time::{Instant, MissedTickBehavior};

use super::Cluster;
use crate::Site;
use crate::figures::Figure;

/// Longer than a heartbeat, so that steady work draws a level line.
const PERIOD: Duration = Duration::from_secs(5);
const SAMPLES: usize = 60;
/// A chart's height, in its own units. Each sample is one unit wide.
const HEIGHT: f64 = 100.0;

#[derive(Default)]
pub(crate) struct Throughput {
    samples: Mutex<VecDeque<Sample>>,
    /// The most blocks that have been short of replicas since none was.
    repair_peak: AtomicU64,
}

/// The rates over the period that ended at `time_ms`.
#[derive(Clone, Serialize)]
pub(super) struct Sample {
    time_ms: u64,
    written_bytes_per_second: u64,
    read_bytes_per_second: u64,
    mapped_records_per_second: u64,
}

/// The totals at one moment.
struct Totals {
    time: Instant,
    /// What each datanode has written and read.
    datanodes: HashMap<String, [u64; 2]>,
    mapped_records: Option<u64>,
}

impl Throughput {
    /// Samples until the process ends.
    pub async fn follow(site: Arc<Site>) {
        let mut ticks = tokio::time::interval(PERIOD);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut last = None;
        loop {
            ticks.tick().await;
            let totals = Totals::of(&Cluster::survey(&site).await);
            if let Some(last) = &last {
                let mut samples = site.throughput.samples.lock();
                if samples.len() == SAMPLES {
                    samples.pop_front();
                }
                samples.push_back(totals.since(last));
            }
            last = Some(totals);
        }
    }

    pub(super) fn samples(&self) -> Vec<Sample> {
        self.samples.lock().iter().cloned().collect()
    }

    /// How far repair has come, given how many blocks are still `short` of replicas.
    pub(super) fn repaired_blocks(&self, short: u64) -> u64 {
        if short == 0 {
            self.repair_peak.store(0, Ordering::Relaxed);
        }
        let peak = self.repair_peak.fetch_max(short, Ordering::Relaxed);
        peak.saturating_sub(short)
    }
}

impl Totals {
    fn of(cluster: &Cluster) -> Self {
        let datanodes = cluster.nodes.iter().filter_map(|node| {
            let datanode = node.datanode.as_ref()?;
            let totals = [datanode.written_bytes, datanode.read_bytes];
            Some((node.name.clone(), totals))
        });
        let jobs = cluster.jobs.as_ref().ok();
        Self {
            time: Instant::now(),
            datanodes: datanodes.collect(),
            mapped_records: jobs.map(|jobs| jobs.mapped_records),
        }
    }

    /// A daemon that was unknown, or has restarted and so counts from zero, adds nothing.
    fn since(&self, last: &Self) -> Sample {
        let rate = |gain: u64| (gain as f64 / (self.time - last.time).as_secs_f64()).ceil() as u64;
        let moved = |way: usize| {
            let gains = self.datanodes.iter().filter_map(|(name, totals)| {
                Some(totals[way].saturating_sub(last.datanodes.get(name)?[way]))
            });
            rate(gains.fold(0, u64::saturating_add))
        };
        let records = self.mapped_records.zip(last.mapped_records);
        let records = records.map_or(0, |(now, before)| now.saturating_sub(before));
        Sample {
            time_ms: now_ms(),
            written_bytes_per_second: moved(0),
            read_bytes_per_second: moved(1),
            mapped_records_per_second: rate(records),
        }
    }
}

/// One rate over time, with the newest sample at the right edge.
pub(super) struct Chart {
    pub title: &'static str,
    pub tone: &'static str,
    pub latest: String,
    pub peak: Option<String>,
    /// An SVG path with a column for each sample.
    pub columns: String,
}

impl Chart {
    pub const VIEW_BOX: &str = "0 0 60 100";

    pub fn all(samples: &[Sample]) -> [Self; 3] {
        let chart = |title, tone, rate: fn(&Sample) -> u64, write: fn(u64) -> String| {
            let rates: Vec<_> = samples.iter().map(rate).collect();
            let peak = rates.iter().copied().max().filter(|peak| *peak > 0);
            let per_second = |rate| format!("{}/s", write(rate));
            Self {
                title,
                tone,
                latest: per_second(rates.last().copied().unwrap_or(0)),
                peak: peak.map(per_second),
                columns: columns(&rates, peak.unwrap_or(1)),
            }
        };
        let written = |sample: &Sample| sample.written_bytes_per_second;
        let read = |sample: &Sample| sample.read_bytes_per_second;
        let mapped = |sample: &Sample| sample.mapped_records_per_second;
        [
            chart("Written to datanodes", "reduce", written, Figure::size),
            chart("Read from datanodes", "combine", read, Figure::size),
            chart("Records mapped", "map", mapped, Figure::brief),
        ]
    }
}

fn columns(rates: &[u64], peak: u64) -> String {
    let mut path = String::new();
    let places = (0..SAMPLES).rev().zip(rates.iter().rev());
    for (x, rate) in places.filter(|(_, rate)| **rate > 0) {
        let height = (HEIGHT * *rate as f64 / peak as f64).max(2.0);
        let _ = write!(path, "M{x}.1 {HEIGHT}v-{height:.1}h.8V{HEIGHT}z");
    }
    path
}

#[test]
fn a_daemon_that_joins_or_restarts_makes_no_spike() {
    let totals = |time, nodes: &[(&str, u64)], mapped_records| Totals {
        time,
        datanodes: (nodes.iter().map(|&(name, n)| (name.to_owned(), [n, 0]))).collect(),
        mapped_records,
    };
    let start = Instant::now();
    let before = totals(start, &[("steady", 100), ("restarts", 900)], None);
    let nodes = [("steady", 600), ("restarts", 10), ("joins", 7000)];
    let sample = totals(start + PERIOD, &nodes, Some(50)).since(&before);
    assert_eq!(sample.written_bytes_per_second, 100);
    assert_eq!(sample.mapped_records_per_second, 0);
}
