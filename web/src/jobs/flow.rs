//! Records and bytes on their way from map to reduce, and how evenly the reducers share them.

use std::cmp::Reverse;

use protocol::jobs::{AttemptReport, AttemptState, Counter, JobReport, TaskKind};
use serde::Serialize;

use super::attempts::{link, took_ms};
use crate::figures::{Figure, Percent, median};

const SHOWN_REDUCERS: usize = 10;
/// A ribbon with any records at all stays visible. Its box is 100 high.
const THINNEST: f64 = 4.0;

/// One step of the job.
#[derive(Serialize)]
pub(super) struct Stage {
    pub stage: &'static str,
    pub input: Amount,
    pub output: Amount,
    #[serde(skip)]
    pub lesson: String,
    /// An SVG path, whose ends are as thick as their records are many.
    #[serde(skip)]
    pub ribbon: String,
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Amount {
    pub records: u64,
    /// Where they are counted.
    pub bytes: Option<u64>,
}

/// What the reducers have read.
#[derive(Serialize)]
pub(super) struct Skew {
    pub reducers: usize,
    pub total_records: u64,
    pub median_records: u64,
    /// Those with the most records, the most first.
    pub largest: Vec<Reducer>,
}

#[derive(Serialize)]
pub(super) struct Reducer {
    pub task: u32,
    pub records: u64,
    pub bytes: i64,
    pub elapsed_ms: u64,
    #[serde(skip)]
    pub link: String,
}

impl Stage {
    pub fn all(report: &JobReport) -> Vec<Self> {
        let total = |counter| u64::try_from(report.counters.total(counter)).unwrap_or(0);
        let amount = |records, bytes| Amount {
            records,
            bytes: Some(total(bytes)).filter(|bytes| *bytes > 0),
        };
        let read = amount(total(Counter::MAP_INPUT_RECORDS), Counter::BYTES_READ);
        let emitted = total(Counter::MAP_OUTPUT_RECORDS);
        if report.reduces.total == 0 {
            let lesson = "With no reducers, each map writes what it emits straight to the output.";
            let written = amount(emitted, Counter::BYTES_WRITTEN);
            return Self::draw([("map", lesson.to_owned(), read, written)]);
        }
        // A combiner may see a record twice, so only the difference that it makes is sure.
        let folded = total(Counter::COMBINE_INPUT_RECORDS);
        let kept = (emitted + total(Counter::COMBINE_OUTPUT_RECORDS)).saturating_sub(folded);
        let mapped = amount(emitted, Counter::MAP_OUTPUT_BYTES);
        let combined = amount(kept, Counter::MAP_OUTPUT_MATERIALIZED_BYTES);
        let fetched = total(Counter::REDUCE_INPUT_RECORDS);
        let fetched = amount(fetched, Counter::REDUCE_SHUFFLE_BYTES);
        let written = total(Counter::REDUCE_OUTPUT_RECORDS);
        let written = amount(written, Counter::BYTES_WRITTEN);

        let map = "Each map reads one split of the input, and emits keys and values.".to_owned();
        let combine = match folded {
            0 => "No combiner has run, so each record goes on as it is.".to_owned(),
            _ => {
                let saved = emitted.saturating_sub(kept).of(emitted).rounded();
                format!(
                    "Equal keys are merged on the map's own node. That saved {saved} of the records."
                )
            }
        };
        let shuffle = "Records are sorted by key, and sent to the reducer that owns it.".to_owned();
        let reduce = match total(Counter::REDUCE_INPUT_GROUPS) {
            0 => "Reduce is called once for each key, with all its values.".to_owned(),
            keys => {
                let keys = keys.counted("key");
                format!("Reduce is called once for each key, with all its values: {keys}.")
            }
        };
        Self::draw([
            ("map", map, read, mapped),
            ("combine", combine, mapped, combined),
            ("shuffle", shuffle, combined, fetched),
            ("reduce", reduce, fetched, written),
        ])
    }

    fn draw<const N: usize>(steps: [(&'static str, String, Amount, Amount); N]) -> Vec<Self> {
        let ends = steps.iter().flat_map(|(.., input, output)| [input, output]);
        let most = ends.map(|amount| amount.records).max().unwrap_or(0);
        let edges = |amount: Amount| {
            let thickness = match amount.records {
                0 => 0.0,
                records => records.of(most).0.max(THINNEST),
            };
            (50.0 - thickness / 2.0, 50.0 + thickness / 2.0)
        };
        let stages = steps.map(|(stage, lesson, input, output)| {
            let ((a, b), (c, d)) = (edges(input), edges(output));
            let top = format!("M0 {a:.1}C50 {a:.1} 50 {c:.1} 100 {c:.1}");
            Self {
                stage,
                input,
                output,
                lesson,
                ribbon: format!("{top}V{d:.1}C50 {d:.1} 50 {b:.1} 0 {b:.1}z"),
            }
        });
        stages.into()
    }
}

impl Skew {
    /// `None` until some reducer has read a record.
    pub fn of(attempts: &[AttemptReport]) -> Option<Self> {
        let of_one_task = attempts.chunk_by(|a, b| a.id.task == b.id.task);
        let furthest = of_one_task.filter_map(|attempts| {
            let reducers = attempts.iter();
            let reducers = reducers.filter(|it| it.id.task.kind == TaskKind::Reduce);
            reducers.max_by_key(|it| (it.state == AttemptState::Succeeded, it.input_records))
        });
        let mut furthest: Vec<_> = furthest.collect();
        furthest.sort_by_key(|it| Reverse(it.input_records));
        let records = |attempt: &AttemptReport| u64::try_from(attempt.input_records).unwrap_or(0);
        let mut all: Vec<_> = furthest.iter().map(|it| records(it)).collect();
        let largest = furthest.iter().take(SHOWN_REDUCERS).map(|it| Reducer {
            task: it.id.task.index,
            records: records(it),
            bytes: it.input_bytes,
            elapsed_ms: took_ms(it),
            link: link(it.id),
        });
        let skew = Self {
            reducers: furthest.len(),
            total_records: all.iter().copied().fold(0, u64::saturating_add),
            median_records: median(&mut all),
            largest: largest.collect(),
        };
        (skew.total_records > 0).then_some(skew)
    }

    /// A reducer's bar, beside that of the largest.
    pub fn bar(&self, reducer: &Reducer) -> Percent {
        reducer.records.of(self.largest[0].records)
    }

    pub fn share(&self, reducer: &Reducer) -> String {
        reducer.records.of(self.total_records).rounded()
    }
}
