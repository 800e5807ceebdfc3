//! A reducer's input: its partition of every map's output, fetched and merged.
//!
//! Output on the reducer's own host is read where it lies. The rest is copied to a scratch file, so
//! memory does not depend on its size. Runs are merged in the order of their maps, whatever order
//! they arrived in.

use std::fs;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use protocol::control::BlockingClient;
use protocol::jobs::worker::MapOutputLocation;
use protocol::jobs::{AttemptId, Counter};
use protocol::shuffle::{self, MapOutput};
use protocol::trust::Credential;
use protocol::{Context, Error, Result};

use super::Order;
use super::merge::merge;
use super::read_ahead::read_ahead;
use super::records::{Frames, Records};
use super::runs::{RunReader, RunWriter};
use crate::{TaskContext, keys};

/// The share of a reducer's progress that is fetching, as in Hadoop's reports.
const FETCH_SHARE: f32 = 1.0 / 3.0;

/// Below this, a merge is over before a thread would pay.
const READ_AHEAD_BYTES: u64 = 1 << 20;

/// News of finished maps.
pub trait MapOutputs: Sync {
    /// Waits for more.
    fn next(&self) -> Result<Vec<MapOutputLocation>>;

    /// Reports output that cannot be read, so that the map runs again. Gives `error` back if it
    /// will not.
    fn failed(&self, map: AttemptId, error: Error) -> Result<()>;
}

/// A sorted run in a local file.
struct Run {
    path: Arc<Path>,
    range: Range<u64>,
    /// The map whose bytes these are, unless they were merged here.
    map: Option<AttemptId>,
    /// The most of it that a merge holds at once.
    held: usize,
}

impl Run {
    fn new(path: &Arc<Path>, range: Range<u64>, map: Option<AttemptId>) -> Self {
        Self {
            path: Arc::clone(path),
            held: (range.end - range.start) as usize,
            range,
            map,
        }
    }
}

/// What one merge may take.
#[derive(Clone, Copy)]
struct MergeLimits {
    runs: usize,
    bytes: usize,
}

impl MergeLimits {
    /// How many of the first `runs` one merge takes. Two are always allowed.
    fn take(self, runs: &[Run]) -> usize {
        let mut held = 0;
        let fitting = runs.iter().take(self.runs).take_while(|run| {
            held += run.held;
            held <= self.bytes
        });
        fitting.count().max(2).min(runs.len())
    }
}

/// Waits for every map, and gives the task's partition to `reduce`, in order.
pub fn with_partition(
    task: &TaskContext,
    outputs: &dyn MapOutputs,
    order: &Order,
    reduce: impl FnOnce(Records<'_>) -> Result<()>,
) -> Result<()> {
    let path: Arc<Path> = task.scratch_dir().join("fetched").into();
    let mut scratch = Scratch {
        task,
        outputs,
        writer: RunWriter::create(&path)?,
        path,
        client: None,
    };
    let mut runs = scratch.fetch_all()?;
    if task.settings().flag_or(keys::REVERSE_VALUES, false)? {
        runs.reverse();
    }
    let limits = MergeLimits {
        runs: task
            .settings()
            .parse_or(keys::SORT_FACTOR, 256_usize)?
            .max(2),
        // The rest is for the merged frame, and the reducer's own.
        bytes: super::budget(task.settings())? / 2,
    };
    scratch.weigh(&mut runs, limits)?;
    while limits.take(&runs) < runs.len() {
        runs = scratch.merge_pass(runs, limits, order)?;
        scratch.weigh(&mut runs, limits)?;
    }

    let total: u64 = runs.iter().map(|run| run.range.end - run.range.start).sum();
    let has_spare_core = || {
        thread::available_parallelism().is_ok_and(|cores| cores.get() > task.reducers() as usize)
    };
    let (mut merged, mut read) = (scratch.merged(runs, order)?, 0);
    let merged = Box::new(move |frame: &mut Vec<u8>| {
        merged.fill(frame)?;
        read += frame.len();
        task.set_fraction(FETCH_SHARE + (1.0 - FETCH_SHARE) * read as f32 / total.max(1) as f32);
        Ok(())
    });
    if total >= READ_AHEAD_BYTES && has_spare_core() {
        thread::scope(|scope| reduce(Records::new(read_ahead(scope, merged))))
    } else {
        reduce(Records::new(merged))
    }
}

struct Scratch<'a> {
    task: &'a TaskContext,
    outputs: &'a dyn MapOutputs,
    path: Arc<Path>,
    writer: RunWriter,
    client: Option<BlockingClient>,
}

impl<'a> Scratch<'a> {
    fn fetch_all(&mut self) -> Result<Vec<Run>> {
        let maps = self.task.maps() as usize;
        let mut fetched: Vec<Option<Vec<Run>>> = (0..maps).map(|_| None).collect();
        let mut count = 0;
        while count < maps {
            for location in self.outputs.next()? {
                let Some(slot @ None) = fetched.get_mut(location.attempt.task.index as usize)
                else {
                    continue;
                };
                match self.fetch(&location) {
                    Ok(runs) => (*slot, count) = (Some(runs), count + 1),
                    Err(error) => {
                        // If our own disk is at fault, running the map again would not help.
                        self.writer.flush()?;
                        self.task.count(Counter::FAILED_SHUFFLE, 1);
                        self.outputs.failed(location.attempt, error)?;
                    }
                }
                self.task
                    .set_fraction(FETCH_SHARE * count as f32 / maps as f32);
            }
        }
        let runs: Vec<Run> = fetched.into_iter().flatten().flatten().collect();
        let bytes = runs.iter().map(|run| run.range.end - run.range.start).sum();
        self.task.count(Counter::REDUCE_SHUFFLE_BYTES, bytes);
        self.task.count(Counter::SHUFFLED_MAPS, maps as u64);
        self.task.count(Counter::MERGED_MAP_OUTPUTS, maps as u64);
        Ok(runs)
    }

    fn fetch(&mut self, location: &MapOutputLocation) -> Result<Vec<Run>> {
        // With a link of our own, the output outlives its tasktracker, as a copy would.
        let linked = location.nearby.as_ref().and_then(|nearby| {
            let link = self.task.scratch_dir().join(location.attempt.to_string());
            fs::hard_link(nearby, &link).ok().map(|()| link)
        });
        let (path, ranges) = match location.local.as_ref().or(linked.as_ref()) {
            Some(path) => (
                path.as_path().into(),
                MapOutput::open(path, self.task.index())?.segments,
            ),
            None => (self.path.clone(), self.download(location)?),
        };
        let run = |range| Run::new(&path, range, Some(location.attempt));
        Ok(ranges.into_iter().map(run).collect())
    }

    fn download(&mut self, location: &MapOutputLocation) -> Result<Vec<Range<u64>>> {
        let client = match &self.client {
            Some(client) => client,
            None => {
                let settings = self.task.settings();
                self.client
                    .insert(BlockingClient::new(Credential::load(settings)?, settings)?)
            }
        };
        let mut body = client.get(
            &location.address,
            &shuffle::path(location.attempt, self.task.index()),
        )?;
        let mut ranges = Vec::new();
        loop {
            let mut length = [0; 8];
            body.read_exact(&mut length)?;
            match u64::from_le_bytes(length) {
                0 => return Ok(ranges),
                length => ranges.push(self.writer.copy_run(&mut body, length)?),
            }
            self.task.progress();
        }
    }

    /// Finds each run's largest frame, unless whole runs would fit. A frame may be one huge record.
    fn weigh(&mut self, runs: &mut [Run], limits: MergeLimits) -> Result<()> {
        if held(runs) > limits.bytes {
            self.writer.flush()?;
            for run in runs {
                // The merge reports a file that cannot be opened, and blames its map.
                let reader = RunReader::open(&run.path, run.range.clone());
                run.held = reader.map_or(0, RunReader::largest_frame);
                self.task.progress();
            }
        }
        Ok(())
    }

    /// Merges neighbours. If only their number is too great, it merges no more than it must.
    fn merge_pass(
        &mut self,
        runs: Vec<Run>,
        limits: MergeLimits,
        order: &Order,
    ) -> Result<Vec<Run>> {
        let kept = if held(&runs) > limits.bytes {
            1
        } else {
            limits.runs
        };
        let (mut excess, mut runs, mut merged) = (runs.len() - kept, runs.into_iter(), Vec::new());
        while excess > 0 && runs.len() > 1 {
            let count = limits.take(runs.as_slice()).min(excess + 1);
            let group: Vec<Run> = runs.by_ref().take(count).collect();
            excess -= group.len() - 1;
            let mut records = self.merged(group, order)?;
            let range = self.writer.write_run(&mut *records)?;
            merged.push(Run::new(&self.path, range, None));
        }
        merged.extend(runs);
        Ok(merged)
    }

    fn merged(&mut self, runs: Vec<Run>, order: &Order) -> Result<Box<dyn Frames + 'a>> {
        self.writer.flush()?;
        let (task, outputs) = (self.task, self.outputs);
        let open = |Run {
                        path, range, map, ..
                    }|
         -> Result<Box<dyn Frames + 'a>> {
            let blame = move |error: &Error| {
                map.into_iter()
                    .for_each(|map| drop(outputs.failed(map, error.clone())))
            };
            let what = |path: &Path| format!("map output {}", path.display());
            let mut reader = RunReader::open(&path, range)
                .context(|| what(&path))
                .inspect_err(blame)?;
            Ok(Box::new(move |frame: &mut Vec<u8>| {
                task.progress();
                reader
                    .fill(frame)
                    .context(|| what(&path))
                    .inspect_err(blame)
            }))
        };
        merge(runs.into_iter().map(open).collect::<Result<_>>()?, order)
    }
}

fn held(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.held).sum()
}
