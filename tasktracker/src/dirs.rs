//! The tasktracker's directory.
//!
//! ```text
//! cache/                     shipped files, by digest
//! jobs/JOB/ATTEMPT.out       a map's output, until its job ends
//! jobs/JOB/ATTEMPT.work      an attempt's working directory, until it ends
//! jobs/JOB/ATTEMPT.scratch   its spills, likewise
//! logs/JOB/ATTEMPT/          its stdout and stderr, if it printed anything
//! ```
//!
//! Only the logs outlive a restart. Nothing else is synced, so nothing else can be trusted.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use client::jobs::{prune, tail};
use protocol::jobs::{AttemptId, AttemptLogs, JobId};
use protocol::{Context, Result};

/// How much of the end of each of an attempt's logs is kept and served.
const KEPT_LOG_BYTES: u64 = 1 << 20;
const MAX_LOG_BYTES: u64 = 1 << 30;
const MAX_LOGGED_JOBS: usize = 1000;

pub struct Dirs {
    root: PathBuf,
}

impl Dirs {
    pub fn open(root: &Path) -> Result<Self> {
        let root = std::path::absolute(root)?;
        fs::create_dir_all(root.join("logs"))?;
        let dirs = Self { root };
        remove_tree(&dirs.cache())?;
        Ok(dirs)
    }

    pub fn cache(&self) -> PathBuf {
        self.root.join("cache")
    }

    pub fn map_output(&self, attempt: AttemptId) -> PathBuf {
        self.job(attempt.task.job).join(format!("{attempt}.out"))
    }

    /// A map's output in the directory of one of `neighbours`, each of which leads from ours.
    pub fn nearby_output(&self, neighbours: &[PathBuf], attempt: AttemptId) -> Option<PathBuf> {
        let roots = neighbours.iter().map(|neighbour| self.root.join(neighbour));
        let mut outputs = roots.map(|root| Self { root }.map_output(attempt));
        outputs.find(|output| output.exists())
    }

    pub fn work(&self, attempt: AttemptId) -> PathBuf {
        self.job(attempt.task.job).join(format!("{attempt}.work"))
    }

    pub fn scratch(&self, attempt: AttemptId) -> PathBuf {
        self.job(attempt.task.job)
            .join(format!("{attempt}.scratch"))
    }

    pub fn logs(&self, attempt: AttemptId) -> PathBuf {
        let job = attempt.task.job;
        self.root.join(format!("logs/{job}/{attempt}"))
    }

    pub fn read_logs(&self, attempt: AttemptId) -> Result<AttemptLogs> {
        let read = |name| match File::open(self.logs(attempt).join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            log => tail(log?, KEPT_LOG_BYTES),
        };
        let (stdout, stderr) = (read("stdout")?, read("stderr")?);
        Ok(AttemptLogs { stdout, stderr })
    }

    /// Removes what an ended attempt no longer needs, and cuts its logs to size.
    pub fn clean_attempt(&self, attempt: AttemptId, succeeded: bool) -> Result<()> {
        let logs = self.logs(attempt);
        let mut printed = false;
        for path in ["stdout", "stderr"].map(|name| logs.join(name)) {
            let length = fs::metadata(&path).map_or(0, |log| log.len());
            printed |= length > 0;
            if length > KEPT_LOG_BYTES {
                let cut = path.with_extension("cut");
                fs::write(&cut, tail(File::open(&path)?, KEPT_LOG_BYTES)?)?;
                fs::rename(cut, path)?;
            }
        }
        if !printed {
            remove_tree(&logs)?;
        }
        if !succeeded {
            // It may never have been written.
            let _ = fs::remove_file(self.map_output(attempt));
        }
        remove_tree(&self.scratch(attempt))?;
        remove_tree(&self.work(attempt))
    }

    pub fn remove_job(&self, job: JobId) -> Result<()> {
        remove_tree(&self.job(job))
    }

    /// Empties each job's folder and names the jobs. The folders stay, so that a crash does not lose
    /// the names before the jobtracker has them.
    pub fn abandon_jobs(&self) -> Result<Vec<JobId>> {
        let root = self.root.join("jobs");
        fs::create_dir_all(&root)?;
        let names = fs::read_dir(root)?.flatten().map(|entry| entry.file_name());
        let jobs: Vec<JobId> = names.filter_map(|it| it.to_str()?.parse().ok()).collect();
        for &job in &jobs {
            let emptied = self.remove_job(job);
            if let Err(error) = emptied.and_then(|()| Ok(fs::create_dir(self.job(job))?)) {
                tracing::warn!(%job, %error, "cannot clean up");
            }
        }
        Ok(jobs)
    }

    pub fn remove_jobs(&self) -> Result<()> {
        remove_tree(&self.root.join("jobs"))
    }

    pub fn prune_logs(&self, is_running: impl Fn(JobId) -> bool) -> Result<()> {
        let spare = |name: &str, _| name.parse().is_ok_and(&is_running);
        prune(
            &self.root.join("logs"),
            MAX_LOG_BYTES,
            MAX_LOGGED_JOBS,
            spare,
        )
    }

    fn job(&self, job: JobId) -> PathBuf {
        self.root.join(format!("jobs/{job}"))
    }
}

/// Removes a folder if it is there, even one inside which a task has taken away its own rights.
fn remove_tree(dir: &Path) -> Result<()> {
    let removed = match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            unlock(dir).and_then(|()| fs::remove_dir_all(dir))
        }
        removed => removed,
    };
    removed.context(|| format!("cannot remove {}", dir.display()))
}

fn unlock(dir: &Path) -> io::Result<()> {
    fs::set_permissions(dir, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            unlock(&entry.path())?;
        }
    }
    Ok(())
}
