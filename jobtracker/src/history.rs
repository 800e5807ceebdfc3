//! The record of jobs: reports in memory, and one file for each job.
//!
//! ```text
//! version: u8 | Summary | JobDetails
//! ```
//!
//! Both parts are MessagePack with field names. Starting up reads only the summaries.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use protocol::jobs::{JobDetails, JobFailure, JobId, JobReport, JobState};
use protocol::{Context, Error, ErrorKind, Result, Settings, disk};
use serde::{Deserialize, Serialize};

const VERSION: u8 = 1;

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub report: JobReport,
    /// The URI of the job's staging folder, until that has been removed.
    pub staging: Option<String>,
}

pub struct History {
    dir: PathBuf,
    capacity: usize,
    ended: Mutex<BTreeMap<JobId, JobReport>>,
}

impl History {
    /// Also returns the jobs whose staging folders remain. A job that was running has failed.
    pub fn open(dir: &Path, settings: &Settings, now_ms: u64) -> Result<(Self, Vec<JobId>)> {
        disk::create_private_dir(dir)?;
        let capacity = settings.parse_or("mapreduce.jobtracker.retiredjobs.cache.size", 1000)?;
        let history = Self {
            dir: dir.to_owned(),
            capacity: usize::max(capacity, 1),
            ended: Mutex::default(),
        };
        let mut leftovers = Vec::new();
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let Ok(job) = name.parse() else {
                if name.starts_with(".tmp") {
                    fs::remove_file(entry.path())?;
                }
                continue;
            };
            match history.recover(job, now_ms) {
                Ok(summary) => {
                    leftovers.extend(summary.staging.map(|_| job));
                    history.ended.lock().insert(job, summary.report);
                }
                Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error),
                Err(error) => tracing::warn!(%error, "skipping a job's history"),
            }
        }
        Ok((history, leftovers))
    }

    /// Records a job, and forgets the one that ended longest ago if there are now too many. An
    /// ended job is listed even if its file cannot be written.
    pub fn save(&self, summary: &Summary, details: &JobDetails) -> Result<()> {
        let job = summary.report.id;
        if summary.report.state != JobState::Running {
            self.ended.lock().insert(job, summary.report.clone());
        }
        while let Some(oldest) = self.pop_surplus() {
            // Its file may never have been written.
            let _ = fs::remove_file(self.path(oldest));
        }
        let mut bytes = vec![VERSION];
        rmp_serde::encode::write_named(&mut bytes, summary).map_err(Error::other)?;
        rmp_serde::encode::write_named(&mut bytes, details).map_err(Error::other)?;
        disk::write_durably(&self.path(job), &bytes)
    }

    pub fn load(&self, job: JobId) -> Result<(Summary, JobDetails)> {
        if !self.path(job).exists() {
            return Err(unknown(job));
        }
        let (summary, rest) = self.read_summary(job)?;
        let details = rmp_serde::from_read(rest).map_err(Error::corrupt);
        Ok((
            summary,
            details.context(|| format!("the history of {job}"))?,
        ))
    }

    pub fn report(&self, job: JobId) -> Result<JobReport> {
        let report = self.ended.lock().get(&job).cloned();
        report.ok_or_else(|| unknown(job))
    }

    pub fn reports(&self) -> Vec<JobReport> {
        self.ended.lock().values().cloned().collect()
    }

    fn recover(&self, job: JobId, now_ms: u64) -> Result<Summary> {
        let (mut summary, _) = self.read_summary(job)?;
        let report = &mut summary.report;
        if report.state == JobState::Running {
            let error = Error::other("the jobtracker stopped while the job was running");
            let attempt = None;
            (report.state, report.failure) =
                (JobState::Failed, Some(JobFailure { attempt, error }));
            (report.finished_ms, report.waiting) = (Some(now_ms), None);
            (report.maps.running, report.reduces.running) = (0, 0);
            let mut details = self.load(job)?.1;
            details.attempts.clear();
            self.save(&summary, &details)?;
        }
        Ok(summary)
    }

    fn read_summary(&self, job: JobId) -> Result<(Summary, impl Read)> {
        let path = self.path(job);
        let read = || {
            let (mut file, mut version) = (BufReader::new(File::open(&path)?), [0]);
            file.read_exact(&mut version)?;
            if version[0] > VERSION {
                let message = format!("version {} is from a newer Howdah", version[0]);
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            let summary = rmp_serde::from_read(&mut file).map_err(Error::corrupt)?;
            Ok((summary, file))
        };
        read().context(|| path.display())
    }

    fn pop_surplus(&self) -> Option<JobId> {
        let mut ended = self.ended.lock();
        if ended.len() <= self.capacity {
            return None;
        }
        let oldest = ended.values().min_by_key(|report| report.finished_ms)?.id;
        ended.remove(&oldest).map(|report| report.id)
    }

    fn path(&self, job: JobId) -> PathBuf {
        self.dir.join(job.to_string())
    }
}

fn unknown(job: JobId) -> Error {
    Error::new(ErrorKind::NotFound, format!("Could not find job {job}"))
}
