//! Partitions that follow one another in key order, cut where a sample of the keys says.

use std::sync::Arc;

use parking_lot::Mutex;
use protocol::jobs::{Split, TaskKind};
use protocol::{Error, Result, Settings};

use super::Submission;
use super::local::LocalJob;
use crate::engine::{Collector, Order, Partitioner, Shuffle, prefix};
use crate::keys;
use crate::task::catch_panic;

/// In how many places the input is sampled. Sorted input has only this many different ranges.
const PLACES: u64 = 32;
/// With this many samples each, partitions of shuffled keys differ in size by a few percent.
const SAMPLES_PER_PARTITION: usize = 2000;
const MAX_SAMPLES: usize = 100_000;
/// A key's start is a good enough cut, where keys sort by their bytes.
const MAX_CUT_BYTES: usize = 256;

/// Runs the mapper here on the start of many pieces of the input, and gives the setting that
/// [`partitioner`] reads.
pub(super) fn cut_points(submission: &Submission<'_>, splits: &[Split]) -> Result<String> {
    let (job, partitions) = (submission.job, submission.reducer_count()? as usize);
    let piece = splits
        .iter()
        .map(|split| split.length)
        .sum::<u64>()
        .div_ceil(PLACES);
    let pieces = submission
        .clone()
        .set(keys::SPLIT_MIN, 1)
        .set(keys::SPLIT_MAX, piece)
        .splits(false)?;
    let stride = pieces.len().div_ceil(2 * PLACES as usize).max(1);
    let pieces: Vec<Split> = pieces.into_iter().step_by(stride).collect();
    let count = pieces.len();
    let per_piece = (SAMPLES_PER_PARTITION * partitions)
        .min(MAX_SAMPLES)
        .div_ceil(count.max(1));

    let (local, order) = (
        LocalJob::new(submission, pieces)?,
        job.shuffle(&submission.settings)?.order,
    );
    let kept = if matches!(order, Order::Bytes) {
        MAX_CUT_BYTES
    } else {
        usize::MAX
    };
    let samples = Arc::new(Mutex::new(Vec::<Vec<u8>>::new()));
    for index in 0..count {
        let (task, taken) = (
            local.task(TaskKind::Map, index as u32)?,
            Arc::clone(&samples),
        );
        let enough = samples.lock().len() + per_piece;
        // A partitioner sees every key, and its error stops the map.
        let partitioner: Partitioner = Arc::new(move |key, _| {
            let mut taken = taken.lock();
            taken.push(key[..key.len().min(kept)].to_vec());
            if taken.len() < enough {
                Ok(0)
            } else {
                Err(Error::other("enough samples"))
            }
        });
        let shuffle = Shuffle {
            partitioner,
            // Under a comparator keys are not grouped, so each reaches the partitioner at once.
            order: Order::By(Arc::new(<[u8]>::cmp)),
            combiner: None,
        };
        let mut collector = Collector::create(&task, shuffle, task.map_output())?;
        // A mapper that fails here fails in the job too, where the failure is explained.
        let _ = catch_panic(|| {
            task.split()
                .map_or(Ok(()), |split| job.map(&task, split, Some(&mut collector)))
        });
    }

    let mut samples = samples.lock();
    samples.sort_by(|a, b| order.compare(a, b));
    let cuts =
        (1..partitions).filter_map(|partition| samples.get(partition * samples.len() / partitions));
    Ok(cuts.map(|cut| hex::encode(cut) + ",").collect())
}

/// Sends a key to the last partition that begins at or before it.
pub(crate) fn partitioner(settings: &Settings, order: &Order) -> Result<Partitioner> {
    let cuts = settings
        .get(keys::CUT_POINTS)
        .unwrap_or_default()
        .split_terminator(',');
    let cuts: Vec<Vec<u8>> = cuts
        .map(hex::decode)
        .collect::<Result<_, _>>()
        .map_err(Error::invalid)?;
    // Most keys are placed by their prefixes alone. Under a comparator all prefixes are equal.
    let order = order.clone();
    let rank = |key: &[u8], order: &Order| match order {
        Order::Bytes => prefix::<15>(key, key.len()),
        Order::By(_) => 0,
    };
    let ranks: Vec<u128> = cuts.iter().map(|cut| rank(cut, &order)).collect();
    Ok(Arc::new(move |key, _| {
        let own = rank(key, &order);
        let mut passed = ranks.partition_point(|&cut| cut < own);
        if ranks.get(passed) == Some(&own) {
            passed += cuts[passed..].partition_point(|cut| order.compare(cut, key).is_le());
        }
        Ok(passed as u32)
    }))
}
