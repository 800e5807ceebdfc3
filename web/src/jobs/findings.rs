//! Why a job is slow, in sentences. Each speaks only when its cause is large enough to matter.

use protocol::jobs::{
    AttemptReport, AttemptState, Counter, JobDetails, JobReport, JobState, Locality, TaskKind,
};

use super::attempts::took_ms;
use super::flow::Skew;
use crate::figures::{Figure, median};

/// A delay that a person would notice.
const NOTICEABLE_MS: u64 = 1000;
const MANY_RECORDS: u64 = 100_000;
const MANY_MAPS: usize = 100;
const SMALL_SPLIT_BYTES: u64 = 1 << 20;
/// Reading this much from other nodes takes a noticeable time.
const MANY_BYTES: u64 = 128 << 20;

/// The tasks' own notes come first.
pub(super) fn findings(
    report: &JobReport,
    details: &JobDetails,
    skew: Option<&Skew>,
) -> Vec<String> {
    let attempts = &details.attempts;
    let found = [
        queueing(report, attempts),
        retries(report, attempts),
        straggler(attempts),
        skew.filter(|_| report.state == JobState::Succeeded)
            .and_then(uneven),
        no_combiner(report),
        small_splits(details),
        remote_maps(details),
    ];
    let notes = report.notes.iter().cloned();
    notes.chain(found.into_iter().flatten()).collect()
}

fn queueing(report: &JobReport, attempts: &[AttemptReport]) -> Option<String> {
    let first_ms = attempts.iter().map(|it| it.started_ms).min()?;
    let waited_ms = first_ms.saturating_sub(report.submitted_ms);
    let waited = waited_ms.duration();
    (waited_ms >= NOTICEABLE_MS).then(|| format!("The job waited {waited} for its first slot."))
}

fn retries(report: &JobReport, attempts: &[AttemptReport]) -> Option<String> {
    let failed = attempts
        .iter()
        .filter(|it| it.state == AttemptState::Failed);
    let count = failed.clone().count();
    (count > 0 && report.state != JobState::Failed).then(|| {
        let (count, lost) = (count.counted("attempt"), failed.map(took_ms).sum::<u64>());
        let lost = lost.duration();
        format!("{count} failed, which cost {lost}. A task that fails is tried again.")
    })
}

fn straggler(attempts: &[AttemptReport]) -> Option<String> {
    let maps = attempts
        .iter()
        .filter(|it| it.id.task.kind == TaskKind::Map);
    let done = maps
        .clone()
        .filter(|it| it.state == AttemptState::Succeeded);
    let mut times: Vec<_> = done.map(took_ms).collect();
    let usual_ms = median(&mut times);
    let slowest = maps.max_by_key(|it| took_ms(it))?;
    let (slowest_ms, task, node) = (took_ms(slowest), slowest.id.task.index, &slowest.node);
    (times.len() >= 2 && slowest_ms >= 3 * usual_ms + NOTICEABLE_MS).then(|| {
        let (slowest, usual) = (slowest_ms.duration(), usual_ms.duration());
        format!(
            "Map {task} ran for {slowest} on {node}, where most took {usual}. \
             Nothing is reduced until every map has ended."
        )
    })
}

fn uneven(skew: &Skew) -> Option<String> {
    let largest = skew.largest.first()?;
    let is_uneven = largest.records >= MANY_RECORDS && largest.records / 2 > skew.median_records;
    is_uneven.then(|| {
        let (task, share, all) = (largest.task, skew.share(largest), skew.reducers.grouped());
        format!(
            "Reducer {task}, one of {all}, got {share} of the records. \
             All records with one key go to one reducer, so look for a very common key."
        )
    })
}

fn no_combiner(report: &JobReport) -> Option<String> {
    let total = |counter| u64::try_from(report.counters.total(counter)).unwrap_or(0);
    let records = total(Counter::REDUCE_INPUT_RECORDS);
    let results = total(Counter::REDUCE_OUTPUT_RECORDS);
    let would_help = records >= MANY_RECORDS && (1..=records / 10).contains(&results);
    let has_none = total(Counter::COMBINE_INPUT_RECORDS) == 0;
    (would_help && has_none && report.state == JobState::Succeeded).then(|| {
        let (records, results) = (records.grouped(), results.counted("result"));
        format!(
            "{records} records were shuffled to make {results}. \
             If the reducer sums or counts, a combiner would save most of that."
        )
    })
}

fn small_splits(details: &JobDetails) -> Option<String> {
    let mut lengths: Vec<_> = details.splits.iter().map(|split| split.length).collect();
    let usual = median(&mut lengths);
    (lengths.len() >= MANY_MAPS && (1..SMALL_SPLIT_BYTES).contains(&usual)).then(|| {
        let (maps, usual) = (lengths.len().grouped(), usual.size());
        format!(
            "The input is {maps} splits of about {usual}. \
             Each needs a map of its own, so fewer and larger files would be quicker."
        )
    })
}

fn remote_maps(details: &JobDetails) -> Option<String> {
    let remote = details.attempts.iter().filter_map(|it| {
        let is_remote = it.locality? != Locality::Node && it.state == AttemptState::Succeeded;
        let split = details.splits.get(it.id.task.index as usize)?;
        (is_remote && !split.nodes.is_empty()).then_some(split.length)
    });
    let (count, bytes) = (remote.clone().count(), remote.fold(0, u64::saturating_add));
    (bytes >= MANY_BYTES && count * 4 >= details.splits.len()).then(|| {
        let (maps, bytes) = (count.counted("map"), bytes.size());
        format!("{maps} ran on nodes with no replica of their input, and fetched {bytes}.")
    })
}
