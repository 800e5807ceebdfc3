//! `/jobs`, and what its pages share.

mod attempts;
mod findings;
mod flow;
mod gist;
mod job;
mod secrets;
mod timeline;

pub(crate) use attempts::{AttemptList, AttemptPage};
pub(crate) use gist::Gist;
pub(crate) use job::Job;

use askama::Template;
use axum::response::Response;
use client::jobs::JobClient;
use protocol::jobs::calls::{FindJobs, FoundJobs};
use protocol::jobs::{JobDetails, JobId, JobReport, JobState, PhaseReport};
use protocol::{Error, ErrorKind, Result, now_ms};
use serde::{Deserialize, Serialize};

use crate::PATIENCE;
use crate::figures::Figure;
use crate::page::{Page, Visit};
use crate::paging::{PAGE_ROWS, Paging};

const STATES: [(&str, JobState); 4] = [
    ("running", JobState::Running),
    ("succeeded", JobState::Succeeded),
    ("failed", JobState::Failed),
    ("killed", JobState::Killed),
];

#[derive(Template, Serialize)]
#[template(path = "jobs.html")]
pub(crate) struct JobList {
    jobs: Vec<JobSummary>,
    counts: JobCounts,
    #[serde(flatten)]
    paging: Paging,
    #[serde(skip)]
    filter: Filter,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filter {
    state: String,
    search: String,
    page: usize,
}

/// A job's row in a list.
#[derive(Serialize)]
pub(crate) struct JobSummary {
    pub id: String,
    pub name: String,
    pub user: String,
    pub state: &'static str,
    pub submitted_ms: u64,
    pub finished_ms: Option<u64>,
    pub elapsed_ms: u64,
    pub maps: PhaseReport,
    pub reduces: PhaseReport,
    pub waiting_for: Option<String>,
    /// The user's own error first.
    pub error: Option<String>,
}

/// How many running and remembered jobs there are.
#[derive(Serialize)]
pub(crate) struct JobCounts {
    pub running: usize,
    pub succeeded: usize,
    pub failed: usize,
    pub killed: usize,
}

impl Page for JobList {
    async fn load(visit: &Visit) -> Result<Self> {
        let filter: Filter = visit.query()?;
        let wanted = FindJobs {
            state: choice("state", &filter.state, &STATES)?,
            text: filter.search.trim().to_owned(),
            skip: Paging::skipped(filter.page),
            limit: PAGE_ROWS,
        };
        let found = ask(visit, move |client| client.find(&wanted)).await?;
        let kept = [("state", &*filter.state), ("search", &filter.search)];
        Ok(Self {
            jobs: found.jobs.iter().map(JobSummary::of).collect(),
            counts: JobCounts::of(&found),
            paging: Paging::new(filter.page, found.matching, &kept),
            filter,
        })
    }
}

impl JobSummary {
    pub fn of(report: &JobReport) -> Self {
        let end_ms = report.finished_ms.unwrap_or_else(now_ms);
        let failure = report.failure.as_ref();
        Self {
            id: report.id.to_string(),
            name: report.name.clone(),
            user: report.user.clone(),
            state: name_of(report.state, &STATES),
            submitted_ms: report.submitted_ms,
            finished_ms: report.finished_ms,
            elapsed_ms: end_ms.saturating_sub(report.submitted_ms),
            maps: report.maps,
            reduces: report.reduces,
            waiting_for: report.waiting.map(|wait| wait.to_string()),
            error: failure.map(|it| it.error.message().trim_end().to_owned()),
        }
    }

    /// What a link to the job says. A name may be empty, or of any length.
    pub fn title(&self) -> &str {
        let name = self.name.trim();
        let name = &name[..name.floor_char_boundary(200)];
        if name.is_empty() { &self.id } else { name }
    }

    pub fn is_running(&self) -> bool {
        self.finished_ms.is_none()
    }
}

impl JobCounts {
    pub fn of(found: &FoundJobs) -> Self {
        let [running, succeeded, failed, killed] =
            STATES.map(|(_, it)| found.by_state[it as usize]);
        Self {
            running,
            succeeded,
            failed,
            killed,
        }
    }

    pub fn by_state(&self) -> [(&'static str, usize); 4] {
        let counts = [self.running, self.succeeded, self.failed, self.killed];
        std::array::from_fn(|state| (STATES[state].0, counts[state]))
    }

    pub fn total(&self) -> usize {
        self.running + self.succeeded + self.failed + self.killed
    }
}

/// `POST`, which answers once the job has ended.
pub(crate) async fn kill(visit: Visit) -> Response {
    let job = job_id(&visit);
    let report = ask(&visit, move |client| client.kill(job?)).await;
    visit.json(report.map(|report| JobSummary::of(&report)))
}

/// The only way from a job page to the jobtracker, so that none can forget who is asking.
async fn ask<T: Send + 'static>(
    visit: &Visit,
    question: impl FnOnce(&JobClient) -> Result<T> + Send + 'static,
) -> Result<T> {
    if !visit.visitor.may_use_jobs {
        let name = &visit.visitor.name;
        let message = format!("Jobs are shown to those who may run them, and {name} may not.");
        return Err(Error::new(ErrorKind::AccessDenied, message));
    }
    let site = &visit.site;
    let answer = site.ask("jobtracker", PATIENCE, |site| question(&site.jobs.clone()?));
    answer.await
}

/// All that is known of the job in the address.
async fn asked_job(visit: &Visit) -> Result<(JobReport, JobDetails)> {
    let job = job_id(visit)?;
    // In this order, a job that has ended never shows an attempt as running.
    let known = ask(visit, move |it| Ok((it.status(job)?, it.details(job)?)));
    known.await.map_err(|error| match error.kind() {
        ErrorKind::NotFound => not_found(format_args!(
            "There is no {job}. Only the latest jobs are remembered."
        )),
        _ => error,
    })
}

fn job_id(visit: &Visit) -> Result<JobId> {
    visit.capture("job").parse().map_err(not_found)
}

fn not_found(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::NotFound, message)
}

/// What the value of the parameter `name` stands for, unless it is empty.
fn choice<T: Copy>(name: &str, value: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
    let chosen = choices.iter().find(|(word, _)| *word == value);
    if chosen.is_none() && !value.is_empty() {
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        let words = words.join(", ");
        return Err(Error::invalid(format!("{name} must be one of {words}.")));
    }
    Ok(chosen.map(|(_, meaning)| *meaning))
}

fn name_of<T: PartialEq>(meaning: T, choices: &[(&'static str, T)]) -> &'static str {
    let named = choices.iter().find(|(_, choice)| *choice == meaning);
    named.map_or("", |(word, _)| word)
}
