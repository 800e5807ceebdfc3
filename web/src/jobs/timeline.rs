//! When and where each attempt ran: a band for each node, with a lane for each slot that it used.
//!
//! Attempts too short to see are drawn together, so a drawing's size does not grow with its job.

use std::collections::BTreeMap;

use protocol::jobs::{AttemptReport, AttemptState, Locality, TaskKind};

use super::attempts::{is_retry, link, took_ms};
use crate::figures::{Figure, Percent};

const LANE_PIXELS: usize = 24;
/// A bar is at least this share of the job's time, or more if there would be too many bars.
const FINEST: u64 = 200;
const MAX_BARS: u64 = 2000;
const MAX_TICKS: u64 = 6;

pub(super) struct Timeline {
    pub bands: Vec<Band>,
    pub ticks: Vec<(Percent, String)>,
    /// When the last map ended, if reducers followed.
    pub maps_end: Option<Percent>,
    /// Whether some bar stands for several attempts.
    pub is_condensed: bool,
}

pub(super) struct Band {
    pub node: String,
    pub height: usize,
    pub bars: Vec<Bar>,
}

pub(super) struct Bar {
    pub x: Percent,
    pub y: usize,
    pub width: Percent,
    pub tone: &'static str,
    /// `retry`, `backup` or nothing.
    pub mark: &'static str,
    /// The share of a reducer's bar in which maps still ran.
    pub fetching: Option<Percent>,
    pub label: String,
    pub title: String,
    pub link: String,
}

/// Attempts that follow one another in a lane, and are drawn as the most notable among them.
struct Run<'a> {
    start_ms: u64,
    end_ms: u64,
    count: usize,
    shown: &'a AttemptReport,
}

impl Timeline {
    /// `attempts` ran in the `span_ms` after `origin_ms`.
    pub fn new(origin_ms: u64, span_ms: u64, attempts: &[AttemptReport]) -> Self {
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for attempt in attempts {
            let node = (attempt.node.len(), &*attempt.node);
            by_node.entry(node).or_default().push(Run {
                start_ms: attempt.started_ms,
                end_ms: attempt.finished_ms.unwrap_or(origin_ms + span_ms),
                count: 1,
                shown: attempt,
            });
        }
        let nodes = by_node.into_iter().map(|((_, it), runs)| (it, lanes(runs)));
        let nodes: Vec<_> = nodes.collect();
        let lane_count: usize = nodes.iter().map(|(_, lanes)| lanes.len()).sum();
        let per_lane = (MAX_BARS / lane_count.max(1) as u64).clamp(1, FINEST);
        // A job of few attempts shows each, however short.
        let finest_ms = match attempts.len() as u64 {
            ..=FINEST => 0,
            _ => span_ms / per_lane + 1,
        };

        let at = |time_ms: u64| time_ms.saturating_sub(origin_ms).of(span_ms);
        let maps_end_ms = maps_end_ms(attempts);
        let mut is_condensed = false;
        let bands = nodes.into_iter().map(|(node, lanes)| {
            let (height, mut bars) = (lanes.len() * LANE_PIXELS, Vec::new());
            for (lane, runs) in lanes.into_iter().enumerate() {
                for run in condense(runs, finest_ms) {
                    is_condensed |= run.count > 1;
                    bars.push(run.bar(at(run.start_ms), at(run.end_ms), lane, maps_end_ms));
                }
            }
            let node = node.to_owned();
            Band { node, height, bars }
        });
        Self {
            bands: bands.collect(),
            ticks: ticks(span_ms),
            maps_end: maps_end_ms.map(at),
            is_condensed,
        }
    }
}

impl Bar {
    /// Whether its label fits, on a screen wide enough to show labels.
    pub fn has_room(&self) -> bool {
        !self.label.is_empty() && self.width.0 > 1.0 + 0.75 * self.label.len() as f64
    }
}

impl Run<'_> {
    fn bar(&self, start: Percent, end: Percent, lane: usize, maps_end_ms: Option<u64>) -> Bar {
        let attempt = self.shown;
        let (kind, index) = (attempt.id.task.kind, attempt.id.task.index);
        let mark = match (attempt.is_backup, is_retry(attempt)) {
            (true, _) => "backup",
            (_, true) => "retry",
            _ => "",
        };
        let (tone, took) = (tone(attempt), took_ms(attempt).duration());
        let state = attempt.state.to_string().to_lowercase();
        let away = if is_remote(attempt) {
            ", away from its input"
        } else {
            ""
        };
        let marked = if mark.is_empty() {
            String::new()
        } else {
            format!(" {mark}")
        };
        let title = format!("{kind:?} {index}{marked}: {state}, {took}{away}");
        let (label, title) = match self.count {
            1 => (format!("{}{index}{marked}", kind.letter()), title),
            count => (
                String::new(),
                format!("{count} attempts, among them {title}"),
            ),
        };
        let fetched_ms = maps_end_ms
            .unwrap_or(u64::MAX)
            .saturating_sub(self.start_ms);
        let fetching = fetched_ms.of(self.end_ms.saturating_sub(self.start_ms));
        let width = (end.0 - start.0).max(100.0 / FINEST as f64);
        Bar {
            x: Percent(start.0.min(100.0 - width)),
            y: lane * LANE_PIXELS,
            width: Percent(width),
            tone,
            mark,
            fetching: (tone == "reduce" && fetched_ms > 0).then_some(fetching),
            label,
            title,
            link: link(attempt.id),
        }
    }
}

/// Puts each run in the first lane that is free when it starts.
fn lanes(mut runs: Vec<Run>) -> Vec<Vec<Run>> {
    runs.sort_by_key(|run| (run.start_ms, run.end_ms));
    let mut lanes: Vec<Vec<Run>> = Vec::new();
    for run in runs {
        let is_free = |lane: &&mut Vec<Run>| lane.last().is_none_or(|it| it.end_ms <= run.start_ms);
        match lanes.iter_mut().find(is_free) {
            Some(lane) => lane.push(run),
            None => lanes.push(vec![run]),
        }
    }
    lanes
}

/// Joins each short run to the one before it, if that began less than `finest_ms` earlier.
fn condense(mut runs: Vec<Run>, finest_ms: u64) -> Vec<Run> {
    let notability = |it: &AttemptReport| {
        let is_failed = it.state == AttemptState::Failed;
        let is_unusual = it.state != AttemptState::Succeeded;
        (is_failed, it.id.number > 0, is_unusual, is_remote(it))
    };
    runs.dedup_by(|run, last| {
        let is_short = run.end_ms.saturating_sub(run.start_ms) < finest_ms;
        let joins = is_short && run.start_ms - last.start_ms < finest_ms;
        if joins {
            (last.end_ms, last.count) = (run.end_ms, last.count + 1);
            if notability(run.shown) > notability(last.shown) {
                last.shown = run.shown;
            }
        }
        joins
    });
    runs
}

fn tone(attempt: &AttemptReport) -> &'static str {
    match (attempt.state, attempt.id.task.kind) {
        (AttemptState::Failed, _) => "failed",
        (AttemptState::Killed, _) => "killed",
        (_, TaskKind::Reduce) => "reduce",
        _ if is_remote(attempt) => "remote",
        _ => "map",
    }
}

fn is_remote(attempt: &AttemptReport) -> bool {
    attempt.locality.is_some_and(|it| it != Locality::Node)
}

/// `None` while maps run, or if no reducer has.
fn maps_end_ms(attempts: &[AttemptReport]) -> Option<u64> {
    let (maps, reducers) =
        attempts.split_at(attempts.partition_point(|it| it.id.task.kind == TaskKind::Map));
    let won = maps.iter().filter(|it| it.state == AttemptState::Succeeded);
    let are_over = !reducers.is_empty() && maps.iter().all(|it| it.finished_ms.is_some());
    won.filter_map(|it| it.finished_ms)
        .max()
        .filter(|_| are_over)
}

/// Round times, which stop short of the right edge to leave room for their labels.
fn ticks(span_ms: u64) -> Vec<(Percent, String)> {
    const MINUTE: u64 = 60_000;
    let decimal = [1, 10, 100, 1000]
        .into_iter()
        .flat_map(|it| [it, 2 * it, 5 * it]);
    let clock = [1000, MINUTE]
        .into_iter()
        .flat_map(|it| [10 * it, 30 * it, 60 * it]);
    let hours = (1..32).map(|power| (60 * MINUTE) << power);
    let steps = decimal
        .chain(clock)
        .chain([2 * MINUTE, 5 * MINUTE])
        .chain(hours);
    let step = steps.filter(|step| step * MAX_TICKS >= span_ms).min();
    let times = (0..MAX_TICKS).map(|tick| tick * step.unwrap_or(span_ms));
    let times = times.filter(|time| time.of(span_ms).0 < 88.0);
    let label = |time: u64| {
        if time == 0 {
            "0".to_owned()
        } else {
            time.duration()
        }
    };
    times.map(|time| (time.of(span_ms), label(time))).collect()
}

#[cfg(test)]
mod tests {
    use protocol::jobs::{AttemptId, JobId, TaskId};

    use super::*;

    /// Maps that keep four slots of each of three nodes busy. One of them fails.
    fn busy_job(random: &mut fastrand::Rng, maps: u32) -> Vec<AttemptReport> {
        let job = JobId {
            tracker: 1,
            number: 1,
        };
        let (mut free_ms, failed) = ([0; 12], random.u32(..maps));
        let attempts = (0..maps).map(|index| {
            let (slot, kind) = (random.usize(..12), TaskKind::Map);
            let started_ms = free_ms[slot];
            free_ms[slot] += random.u64(1..40);
            AttemptReport {
                id: AttemptId {
                    task: TaskId { job, kind, index },
                    number: 0,
                },
                node: format!("node{}", slot / 4).into(),
                locality: Some(Locality::Node),
                is_backup: false,
                state: if index == failed {
                    AttemptState::Failed
                } else {
                    AttemptState::Succeeded
                },
                started_ms,
                finished_ms: Some(free_ms[slot]),
                fraction: 1.0,
                message: String::new(),
                input_records: 0,
                input_bytes: 0,
                output_records: 0,
            }
        });
        attempts.collect()
    }

    #[test]
    fn a_drawing_is_bounded_and_never_hides_a_failure() {
        let mut random = fastrand::Rng::with_seed(7);
        for maps in [1, 50, 200, 201, 3000, 30_000] {
            let attempts = busy_job(&mut random, maps);
            let span_ms = attempts.iter().flat_map(|it| it.finished_ms).max().unwrap();
            let timeline = Timeline::new(0, span_ms, &attempts);
            assert!(timeline.bands.iter().all(|it| it.height <= 4 * LANE_PIXELS));
            let bars: Vec<_> = timeline.bands.iter().flat_map(|it| &it.bars).collect();
            assert!(bars.len() as u64 <= 2 * MAX_BARS, "{}", bars.len());
            assert!(maps > 200 || bars.len() == maps as usize);
            assert!(bars.iter().all(|bar| bar.x.0 + bar.width.0 < 100.01));
            assert_eq!(bars.iter().filter(|it| it.tone == "failed").count(), 1);
            assert!((2..=MAX_TICKS as usize).contains(&timeline.ticks.len()));
        }
    }
}
