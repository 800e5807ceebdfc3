//! The record of jobs: reports in memory, and one file for each job.
//!
//! ```text
//! version: u8 | Summary | JobDetails
//! ```
//!
//! Both parts are MessagePack with field names. Starting up reads only the summaries, unless a job
//! has something left to do.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use protocol::jobs::calls::{FindJobs, FoundJobs};
use protocol::jobs::{Counter, JobDetails, JobId, JobReport, JobState};
use protocol::{Context, Error, ErrorKind, Result, Settings, disk};
use serde::{Deserialize, Serialize};

const VERSION: u8 = 2;

/// All that the next jobtracker needs to carry on with a job.
#[derive(Clone)]
pub struct Record {
    pub summary: Summary,
    pub details: JobDetails,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub report: JobReport,
    /// The URI of the job's staging folder.
    pub staging: Option<String>,
    /// Whether that folder has been removed.
    pub is_tidy: bool,
    /// How many jobtrackers have stopped while the job ran.
    pub restarts: u32,
    /// The winners' folders, while they are being published. `report` holds once they are.
    pub publishing: Option<Vec<String>>,
}

pub struct History {
    dir: PathBuf,
    capacity: usize,
    ended: Mutex<BTreeMap<JobId, JobReport>>,
    /// What the maps have read, of the jobs that have ended since this was opened.
    mapped_records: AtomicU64,
}

impl Summary {
    pub fn has_ended(&self) -> bool {
        self.report.state != JobState::Running && self.publishing.is_none()
    }

    pub fn has_leftovers(&self) -> bool {
        self.staging.is_some() && !self.is_tidy
    }
}

impl History {
    /// Also returns the jobs that have yet to run, publish or tidy up.
    pub fn open(dir: &Path, settings: &Settings) -> Result<(Self, Vec<Record>)> {
        disk::create_private_dir(dir)?;
        let capacity = settings.parse_or("mapreduce.jobtracker.retiredjobs.cache.size", 1000)?;
        let history = Self {
            dir: dir.to_owned(),
            capacity: usize::max(capacity, 1),
            ended: Mutex::default(),
            mapped_records: AtomicU64::new(0),
        };
        let mut unfinished: Vec<Record> = Vec::new();
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let Ok(job) = name.parse() else {
                if name.starts_with(".tmp") {
                    fs::remove_file(entry.path())?;
                }
                continue;
            };
            match history.recover(job) {
                Ok(record) => unfinished.extend(record),
                Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error),
                Err(error) => tracing::warn!(%error, "skipping a job's history"),
            }
        }
        // On disk before any attempt starts, so that no two attempts ever share a number. Without
        // room for that the start fails, or the job would be unknown to the client that waits.
        for record in &mut unfinished {
            if record.summary.report.state == JobState::Running {
                record.summary.restarts += 1;
                history.save(record)?;
            }
        }
        Ok((history, unfinished))
    }

    /// Records a job, and forgets the one that ended longest ago if there are now too many. An
    /// ended job is listed even if its file cannot be written.
    pub fn save(&self, Record { summary, details }: &Record) -> Result<()> {
        let job = summary.report.id;
        let mut bytes = vec![VERSION];
        rmp_serde::encode::write_named(&mut bytes, summary).map_err(Error::other)?;
        rmp_serde::encode::write_named(&mut bytes, details).map_err(Error::other)?;
        let written = disk::write_durably(&self.path(job), &bytes);
        if summary.has_ended() {
            let mut ended = self.ended.lock();
            if ended.insert(job, summary.report.clone()).is_none() {
                let records = mapped_records(&summary.report);
                self.mapped_records.fetch_add(records, Ordering::Relaxed);
            }
        }
        while let Some(oldest) = self.pop_surplus() {
            self.discard(oldest);
        }
        written
    }

    /// Removes a job's file, so that no later jobtracker knows of it.
    pub fn discard(&self, job: JobId) {
        // It may never have been written.
        let _ = fs::remove_file(self.path(job));
    }

    pub fn load(&self, job: JobId) -> Result<Record> {
        if !self.path(job).exists() {
            return Err(unknown(job));
        }
        let ((summary, mut file), mut rest) = (self.read_summary(job)?, Vec::new());
        // A slice decodes quicker than a reader, and a job may have a million tasks.
        file.read_to_end(&mut rest)?;
        let details = rmp_serde::from_slice(&rest).map_err(Error::corrupt);
        let details = details.context(|| format!("the history of {job}"))?;
        Ok(Record { summary, details })
    }

    pub fn report(&self, job: JobId) -> Result<JobReport> {
        let report = self.ended.lock().get(&job).cloned();
        report.ok_or_else(|| unknown(job))
    }

    pub fn reports(&self) -> Vec<JobReport> {
        self.ended.lock().values().cloned().collect()
    }

    /// Looks among the ended jobs and those `running`, and copies only the ones that it returns.
    pub fn find(&self, mut running: Vec<JobReport>, wanted: &FindJobs) -> FoundJobs {
        let ended = self.ended.lock();
        running.retain(|job| !ended.contains_key(&job.id));
        running.sort_by_key(|job| Reverse(job.id));
        let so_far = self.mapped_records.load(Ordering::Relaxed);
        let mut found = FoundJobs {
            mapped_records: (running.iter().map(mapped_records)).fold(so_far, u64::wrapping_add),
            ..FoundJobs::default()
        };
        let text = wanted.text.to_lowercase();
        let has_text = |job: &JobReport| {
            let fields = [&job.name, &job.user, &job.id.to_string()];
            fields.iter().any(|it| it.to_lowercase().contains(&text))
        };
        for job in running.iter().chain(ended.values().rev()) {
            found.by_state[job.state as usize] += 1;
            let has_state = wanted.state.is_none_or(|state| state == job.state);
            if has_state && (text.is_empty() || has_text(job)) {
                if found.matching >= wanted.skip && found.jobs.len() < wanted.limit {
                    found.jobs.push(job.clone());
                }
                found.matching += 1;
            }
        }
        found
    }

    fn recover(&self, job: JobId) -> Result<Option<Record>> {
        let (summary, _) = self.read_summary(job)?;
        if summary.has_ended() {
            self.ended.lock().insert(job, summary.report.clone());
            if !summary.has_leftovers() {
                return Ok(None);
            }
        }
        self.load(job).map(Some)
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
            if version[0] < VERSION {
                return Err(Error::corrupt("it has no known version"));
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

fn mapped_records(job: &JobReport) -> u64 {
    let records = job.counters.total(Counter::MAP_INPUT_RECORDS);
    records.try_into().unwrap_or(0)
}

fn unknown(job: JobId) -> Error {
    Error::new(ErrorKind::NotFound, format!("Could not find job {job}"))
}
