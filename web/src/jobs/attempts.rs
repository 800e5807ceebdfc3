//! `/jobs/ID/attempts`, and each attempt's page with its logs.

use askama::Template;
use protocol::jobs::{AttemptId, AttemptReport, AttemptState, JobDetails, Locality, TaskKind};
use protocol::{Result, now_ms};
use serde::{Deserialize, Serialize};

use super::{Gist, JobSummary, ask, asked_job, choice, name_of, not_found};
use crate::figures::Figure;
use crate::page::{Page, Visit};
use crate::paging::Paging;

const KINDS: [(&str, TaskKind); 2] = [("map", TaskKind::Map), ("reduce", TaskKind::Reduce)];
const STATES: [(&str, AttemptState); 4] = [
    ("running", AttemptState::Running),
    ("succeeded", AttemptState::Succeeded),
    ("failed", AttemptState::Failed),
    ("killed", AttemptState::Killed),
];
const LOCALITIES: [(&str, Locality); 3] = [
    ("node", Locality::Node),
    ("rack", Locality::Rack),
    ("other", Locality::Other),
];

#[derive(Template, Serialize)]
#[template(path = "attempts.html")]
pub(crate) struct AttemptList {
    attempts: Vec<Attempt>,
    #[serde(flatten)]
    paging: Paging,
    #[serde(skip)]
    job: JobSummary,
    #[serde(skip)]
    filter: Filter,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filter {
    kind: String,
    state: String,
    node: String,
    page: usize,
}

#[derive(Template, Serialize)]
#[template(path = "attempt.html")]
pub(crate) struct AttemptPage {
    #[serde(flatten)]
    attempt: Attempt,
    stdout: String,
    stderr: String,
    /// Why the logs cannot be read.
    logs_error: Option<String>,
    #[serde(skip)]
    job: JobSummary,
    /// The other attempts of the same task.
    #[serde(skip)]
    others: Vec<Attempt>,
}

#[derive(Serialize)]
pub(super) struct Attempt {
    pub id: String,
    pub kind: &'static str,
    pub task: u32,
    pub state: &'static str,
    pub node: String,
    pub locality: Option<&'static str>,
    pub is_retry: bool,
    pub is_backup: bool,
    pub started_ms: u64,
    pub finished_ms: Option<u64>,
    pub elapsed_ms: u64,
    pub percent: u8,
    pub input: Option<String>,
    pub input_records: i64,
    pub input_bytes: i64,
    pub output_records: i64,
    pub message: String,
    #[serde(skip)]
    pub link: String,
}

impl Page for AttemptList {
    async fn load(visit: &Visit) -> Result<Self> {
        let filter: Filter = visit.query()?;
        let kind = choice("kind", &filter.kind, &KINDS)?;
        let state = choice("state", &filter.state, &STATES)?;
        let (report, details) = asked_job(visit).await?;
        let wanted = details.attempts.iter().filter(|it| {
            kind.is_none_or(|kind| kind == it.id.task.kind)
                && state.is_none_or(|state| state == it.state)
                && (filter.node.is_empty() || filter.node == *it.node)
        });
        let wanted: Vec<_> = wanted.collect();
        let kept = [
            ("kind", &*filter.kind),
            ("state", &filter.state),
            ("node", &filter.node),
        ];
        let paging = Paging::new(filter.page, wanted.len(), &kept);
        let shown = wanted[paging.rows()].iter();
        Ok(Self {
            attempts: shown.map(|it| Attempt::new(it, &details)).collect(),
            paging,
            job: JobSummary::of(&report),
            filter,
        })
    }
}

impl Page for AttemptPage {
    async fn load(visit: &Visit) -> Result<Self> {
        let id: AttemptId = visit.capture("id").parse().map_err(not_found)?;
        let (report, details) = asked_job(visit).await?;
        let of_task = details.attempts.iter().filter(|it| it.id.task == id.task);
        let attempt = of_task.clone().find(|it| it.id == id).cloned();
        let attempt = attempt.ok_or_else(|| not_found(format_args!("The job has no {id}.")))?;
        let others = of_task.filter(|it| it.id != id);
        let others = others.map(|it| Attempt::new(it, &details)).collect();
        let shown = Attempt::new(&attempt, &details);
        let logs = ask(visit, move |client| client.logs(&attempt)).await;
        let logs_error = logs.as_ref().err().map(ToString::to_string);
        let logs = logs.unwrap_or_default();
        Ok(Self {
            attempt: shown,
            stdout: logs.stdout,
            stderr: logs.stderr,
            logs_error,
            job: JobSummary::of(&report),
            others,
        })
    }
}

impl Attempt {
    pub fn new(report: &AttemptReport, details: &JobDetails) -> Self {
        let task = report.id.task;
        let split = details.splits.get(task.index as usize);
        let split = split.filter(|_| task.kind == TaskKind::Map);
        Self {
            id: report.id.to_string(),
            kind: name_of(task.kind, &KINDS),
            task: task.index,
            state: name_of(report.state, &STATES),
            node: report.node.to_string(),
            locality: report.locality.map(|it| name_of(it, &LOCALITIES)),
            is_retry: is_retry(report),
            is_backup: report.is_backup,
            started_ms: report.started_ms,
            finished_ms: report.finished_ms,
            elapsed_ms: took_ms(report),
            // A task that has read all its input may still have most of its work to do.
            percent: match report.state {
                AttemptState::Succeeded => 100,
                _ => u8::min((report.fraction * 100.0) as u8, 99),
            },
            input: split.map(|split| split.description.clone()),
            input_records: report.input_records,
            input_bytes: report.input_bytes,
            output_records: report.output_records,
            message: report.message.trim_end().to_owned(),
            link: link(report.id),
        }
    }

    /// Where a map ran, as seen from its input.
    pub fn nearness(&self) -> Option<&'static str> {
        self.locality.map(|locality| match locality {
            "node" => "local",
            "rack" => "same rack",
            _ => "remote",
        })
    }

    pub fn ended_badly(&self) -> bool {
        ["failed", "killed"].contains(&self.state)
    }
}

pub(super) fn link(id: AttemptId) -> String {
    format!("/jobs/{}/attempts/{id}", id.task.job)
}

pub(super) fn is_retry(attempt: &AttemptReport) -> bool {
    attempt.id.number > 0 && !attempt.is_backup
}

pub(super) fn took_ms(attempt: &AttemptReport) -> u64 {
    let end_ms = attempt.finished_ms.unwrap_or_else(now_ms);
    end_ms.saturating_sub(attempt.started_ms)
}
