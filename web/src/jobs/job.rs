//! `/jobs/ID`.

use std::cmp::Reverse;

use askama::Template;
use client::fs::path::TypedPath;
use protocol::jobs::{AttemptReport, AttemptState, Counter, Counters, JobReport, JobState};
use protocol::{Result, Settings};
use serde::Serialize;

use super::attempts::{Attempt, took_ms};
use super::findings::findings;
use super::flow::{Skew, Stage};
use super::secrets::redacted;
use super::timeline::Timeline;
use super::{Gist, JobSummary, asked_job};
use crate::figures::Figure;
use crate::files;
use crate::page::{Page, Visit};

const NOTABLE_ATTEMPTS: usize = 6;

#[derive(Template, Serialize)]
#[template(path = "job.html")]
pub(crate) struct Job {
    #[serde(flatten)]
    job: JobSummary,
    /// The attempt whose failure ended the job.
    failed_attempt: Option<String>,
    output: Option<String>,
    findings: Vec<String>,
    flow: Vec<Stage>,
    skew: Option<Skew>,
    attempt_count: usize,
    counters: Vec<CounterRow>,
    settings: Settings,
    #[serde(skip)]
    output_link: Option<String>,
    #[serde(skip)]
    timeline: Timeline,
    #[serde(skip)]
    notable: Vec<Attempt>,
}

#[derive(Serialize)]
struct CounterRow {
    group: String,
    name: String,
    value: i64,
    /// The group and the name, as Hadoop's reports have them.
    #[serde(skip)]
    labels: (String, String),
}

impl Page for Job {
    async fn load(visit: &Visit) -> Result<Self> {
        let (report, details) = asked_job(visit).await?;
        let job = JobSummary::of(&report);
        let skew = Skew::of(&details.attempts);
        let failed_attempt = report.failure.as_ref().and_then(|failure| failure.attempt);
        Ok(Self {
            failed_attempt: failed_attempt.map(|id| id.to_string()),
            output_link: output_link(&report, &visit.site.namenode),
            findings: findings(&report, &details, skew.as_ref()),
            flow: Stage::all(&report),
            skew,
            attempt_count: details.attempts.len(),
            counters: counter_rows(&report.counters),
            settings: redacted(&details.spec.settings),
            timeline: Timeline::new(job.submitted_ms, job.elapsed_ms, &details.attempts),
            notable: (notable(&details.attempts).map(|it| Attempt::new(it, &details))).collect(),
            output: report.output,
            job,
        })
    }
}

impl Job {
    fn has_flow(&self) -> bool {
        let has_records = |stage: &Stage| stage.input.records > 0 || stage.output.records > 0;
        self.job.is_running() || self.flow.iter().any(has_records)
    }

    fn counter_groups(&self) -> impl Iterator<Item = &[CounterRow]> {
        self.counters.chunk_by(|a, b| a.group == b.group)
    }
}

/// Those that failed, then those that run, then the slowest.
fn notable(attempts: &[AttemptReport]) -> impl Iterator<Item = &AttemptReport> {
    let mut attempts = Vec::from_iter(attempts);
    attempts.sort_by_cached_key(|it| {
        let is_not = [AttemptState::Failed, AttemptState::Running].map(|state| it.state != state);
        (is_not, Reverse(took_ms(it)))
    });
    attempts.into_iter().take(NOTABLE_ATTEMPTS)
}

/// Output has a page once it is published in this cluster, whose host may go by several names.
fn output_link(report: &JobReport, namenode: &str) -> Option<String> {
    let output = TypedPath::parse(report.output.as_ref()?).ok()?;
    let is_here = output.authority?.rsplit(':').next() == namenode.rsplit(':').next();
    (is_here && report.state == JobState::Succeeded).then(|| files::link(&output.path))
}

/// The job's own counters, then the built-in ones in Hadoop's order.
fn counter_rows(counters: &Counters) -> Vec<CounterRow> {
    let built_in = Counter::GROUPS.iter();
    let built_in = built_in.flat_map(|(title, group)| group.iter().map(move |it| (*title, it)));
    let built_in: Vec<_> = built_in.collect();
    let rows = counters.iter().map(|(group, name, value)| {
        let group_at = built_in.iter().position(|(_, it)| it.group == group);
        let is_it = |(_, it): &(_, &Counter)| (it.group, it.name) == (group, name);
        let name_at = built_in.iter().position(is_it);
        let title = group_at.map_or(group, |at| built_in[at].0);
        let label = name_at.map_or(name, |at| built_in[at].1.label);
        let row = CounterRow {
            group: group.to_owned(),
            name: name.to_owned(),
            value,
            labels: (title.to_owned(), label.to_owned()),
        };
        ((group_at, name_at), row)
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|(order, _)| *order);
    rows.into_iter().map(|(_, row)| row).collect()
}
