//! All-or-nothing output.
//!
//! Each attempt writes its own folder inside a hidden staging folder. The winners' files are then
//! gathered into one of those folders, which becomes the output in a single rename.
//!
//! Java code expects the output folder to exist while it runs, with Hadoop's `_temporary` inside. So
//! a Java job claims the folder at its start, in a single rename, and the winners' files move into
//! it at the end, as in Hadoop's first algorithm. A marker in `_temporary` says whose the folder is.
//!
//! A caller that must survive a crash records [`Staging::uri`] before [`Staging::make`], and the
//! result of [`Staging::written`] before [`Staging::publish`], which may be repeated.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::thread;

use protocol::jobs::{AttemptId, JobId};
use protocol::{Context, Error, ErrorKind, Result, Settings};

use crate::fs::path::{join, name, parent};
use crate::fs::{CreateOptions, FileSystem};

/// Each rename waits for the namenode's journal, and concurrent ones share a sync.
const GATHER_THREADS: usize = 16;

const TEMPORARY: &str = "_temporary";
/// The start of the marker's name, in a folder that its job made, and in one that was there.
const MADE: &str = "made_by_";
const USED: &str = "used_by_";

/// Where one job's output waits until it is published.
pub struct Staging {
    fs: Arc<dyn FileSystem>,
    job: JobId,
    output: String,
    /// The staging folder, or the marker of a claim.
    dir: String,
    marks_success: bool,
}

impl Staging {
    /// The setting with which a job claims its output folder: `new`, or `existing` if its output
    /// format has accepted one that is there.
    pub const CLAIM_KEY: &str = "howdah.output.claim";

    /// Chooses a staging folder, or a claim if `settings` ask for one, and changes nothing.
    ///
    /// The folder is a sibling of `output`, which must not exist, or of its first missing ancestor,
    /// so that a failed job leaves no new parents.
    pub fn plan(
        fs: Arc<dyn FileSystem>,
        output: &str,
        job: JobId,
        settings: &Settings,
    ) -> Result<Self> {
        let dir = if let Some(claim) = settings.get(Self::CLAIM_KEY) {
            let marker = if claim == "existing" { USED } else { MADE };
            join(output, &format!("{TEMPORARY}/{marker}{job}"))
        } else {
            Self::check_absent(&*fs, output)?;
            let mut base = output;
            while let Some(above) = parent(base) {
                base = above;
                if fs.status(base)?.is_some() {
                    break;
                }
            }
            join(base, &format!("{TEMPORARY}_{job}"))
        };
        Self::at(fs, output, &dir, job, settings)
    }

    /// Takes up a plan whose [`Self::path`] was `dir`.
    pub fn at(
        fs: Arc<dyn FileSystem>,
        output: &str,
        dir: &str,
        job: JobId,
        settings: &Settings,
    ) -> Result<Self> {
        let marks_success = !Self::is_claimed(dir)
            || settings.flag_or("mapreduce.fileoutputcommitter.marksuccessfuljobs", true)?;
        Ok(Self {
            fs,
            job,
            output: output.to_owned(),
            dir: dir.to_owned(),
            marks_success,
        })
    }

    /// Makes the staging folder, or the claim. If that fails, [`Self::remove`] comes next.
    pub fn make(&self) -> Result<()> {
        let mkdirs = |dir: &str| {
            let made = self.fs.mkdirs(dir, None);
            made.context(|| format!("cannot create {}{}", self.fs.uri(), self.output))
        };
        let Some((claimed, ready)) = self.claim() else {
            return mkdirs(&self.dir);
        };
        mkdirs(&format!("{ready}{}", &self.dir[claimed.len()..]))?;
        self.rename_to_new(&ready, &claimed)
    }

    /// Whether a staging folder's path, or one within it, is that of a claim.
    pub fn is_claimed(path: &str) -> bool {
        [MADE, USED]
            .iter()
            .any(|marker| path.contains(&format!("/{TEMPORARY}/{marker}job_")))
    }

    /// Plans and makes a staging folder.
    pub fn create(fs: Arc<dyn FileSystem>, output: &str, job: JobId) -> Result<Self> {
        let staging = Self::plan(fs, output, job, &Settings::default())?;
        staging.make().map(|()| staging)
    }

    /// Refuses an `output` path that exists.
    pub fn check_absent(fs: &dyn FileSystem, output: &str) -> Result<()> {
        let found = fs.status(output)?;
        found.map_or(Ok(()), |_| Err(already_exists(fs, output)))
    }

    /// The path of the staging folder.
    pub fn path(&self) -> &str {
        &self.dir
    }

    /// The full URI of the staging folder.
    pub fn uri(&self) -> String {
        format!("{}{}", self.fs.uri(), self.dir)
    }

    /// The full URI of the folder that `attempt` writes, under the staging folder's [`Self::uri`].
    pub fn attempt_dir(staging: &str, attempt: AttemptId) -> String {
        format!("{staging}/{attempt}")
    }

    /// The folders that `winners` wrote.
    pub fn written(&self, winners: &[AttemptId]) -> Result<Vec<String>> {
        if Self::is_claimed(&self.dir) {
            return self.written_in_place(winners);
        }
        let winners = winners.iter().map(|id| Self::attempt_dir(&self.dir, *id));
        let winners: HashSet<String> = winners.collect();
        // Most maps write nothing here, and one listing is cheaper than asking after each.
        let written = self.fs.list(&self.dir)?.into_iter();
        let mut written: Vec<String> = written.map(|status| status.path).collect();
        written.retain(|dir| winners.contains(dir));
        if written.is_empty() {
            written.push(join(&self.dir, "empty"));
            self.fs.mkdirs(&written[0], None)?;
        }
        Ok(written)
    }

    /// Publishes what was [`Self::written`], with `_SUCCESS`, unless the output has appeared
    /// meanwhile. It carries on from wherever an earlier call stopped. [`Self::remove`] comes next.
    pub fn publish(&self, written: &[String]) -> Result<()> {
        let gathering = written.split_last().filter(|_| self.claim().is_none());
        // The last step takes this away, and nothing else does while the job is undecided.
        let witness = gathering.map_or(&self.dir, |(gathered, _)| gathered);
        if !self.exists(witness)? {
            let is_published = self.exists(&self.dir)? || self.exists(&self.output)?;
            return is_published.then_some(()).ok_or_else(|| self.removed());
        }
        let Some((gathered, others)) = gathering else {
            self.gather(written, &self.output)?;
            self.mark_success(&self.output)?;
            let temporary = join(&self.output, TEMPORARY);
            return self.fs.delete(&temporary, true).map(drop);
        };
        self.gather(others, gathered)?;
        self.mark_success(gathered)?;
        if let Some(missing) = parent(&self.output).filter(|it| Some(*it) != parent(&self.dir)) {
            self.fs.mkdirs(missing, None)?;
        }
        self.rename_to_new(gathered, &self.output)
    }

    /// Removes the staging folder, and with it all that the job wrote and did not publish. A claim's
    /// folder goes only while its marker shows that it is still the job's, and unpublished.
    pub fn remove(&self) -> Result<()> {
        let doomed = match self.claim() {
            None => self.dir.clone(),
            Some((claimed, _)) if self.exists(&self.dir)? => claimed,
            Some((claimed, ready)) => {
                let were_strays = self.remove_strays(&join(&self.output, TEMPORARY))?;
                // Without `_SUCCESS`, an empty folder could be the published output.
                if were_strays && claimed == self.output && self.marks_success {
                    self.remove_if_empty(&claimed)?;
                }
                ready
            }
        };
        self.fs.delete(&doomed, true).map(drop)
    }

    /// Removes what the job's attempts wrote under `dir` after its claim was gone, and says whether
    /// there was any. Another job may have claimed the folder since.
    fn remove_strays(&self, dir: &str) -> Result<bool> {
        let entries = match self.fs.list(dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            listed => listed?,
        };
        let stem = format!("{}_", self.job).replacen("job", "", 1);
        let mut found = false;
        for entry in entries.iter().filter(|entry| entry.is_dir) {
            let name = name(&entry.path);
            if name.contains(&stem) {
                found |= self.fs.delete(&entry.path, true)?;
            } else if name == TEMPORARY || name.parse::<u32>().is_ok() {
                found |= self.remove_strays(&entry.path)?;
            }
        }
        if found {
            self.remove_if_empty(dir)?;
        }
        Ok(found)
    }

    fn remove_if_empty(&self, dir: &str) -> Result<()> {
        match self.fs.delete(dir, false) {
            Err(error) if error.kind() != ErrorKind::NotEmpty => Err(error),
            _ => Ok(()),
        }
    }

    /// The folder that a claim takes, and the one that is made ready to be renamed to it.
    fn claim(&self) -> Option<(String, String)> {
        if !Self::is_claimed(&self.dir) {
            return None;
        }
        let claimed = if name(&self.dir).starts_with(USED) {
            join(&self.output, TEMPORARY)
        } else {
            self.output.clone()
        };
        let ready = format!("{TEMPORARY}_{}", self.job);
        let ready = join(parent(&claimed).unwrap_or("/"), &ready);
        Some((claimed, ready))
    }

    fn exists(&self, path: &str) -> Result<bool> {
        Ok(self.fs.status(path)?.is_some())
    }

    fn removed(&self) -> Error {
        let message = format!("{} was removed while the job ran", self.output);
        Error::new(ErrorKind::NotFound, message)
    }

    fn rename_to_new(&self, from: &str, to: &str) -> Result<()> {
        let renamed = self.fs.rename(from, to, false);
        renamed.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => already_exists(&*self.fs, to),
            _ => error,
        })
    }

    /// Hadoop's committer has left each attempt's files in `_temporary/NUMBER/TASK`.
    fn written_in_place(&self, winners: &[AttemptId]) -> Result<Vec<String>> {
        if !self.exists(&self.dir)? {
            return Err(self.removed());
        }
        let temporary = join(&self.output, TEMPORARY);
        let won = winners
            .iter()
            .map(|id| format!("{temporary}/{}/{}", id.number, id.task));
        let won: HashSet<String> = won.collect();
        let mut written = Vec::new();
        for dir in won
            .iter()
            .filter_map(|dir| parent(dir))
            .collect::<BTreeSet<_>>()
        {
            match self.fs.list(dir) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                listed => written.extend(listed?.into_iter().map(|status| status.path)),
            }
        }
        written.retain(|dir| won.contains(dir));
        Ok(written)
    }

    fn mark_success(&self, dir: &str) -> Result<()> {
        if !self.marks_success {
            return Ok(());
        }
        let options = CreateOptions {
            overwrite: true,
            create_parents: true,
            ..CreateOptions::default()
        };
        self.fs.create(&join(dir, "_SUCCESS"), &options)?.close()
    }

    fn gather(&self, dirs: &[String], into: &str) -> Result<()> {
        let shares = dirs.chunks(dirs.len().div_ceil(GATHER_THREADS).max(1));
        thread::scope(|scope| {
            let merge = |share: &[String]| share.iter().try_for_each(|dir| self.merge(dir, into));
            let threads: Vec<_> = shares.map(|it| scope.spawn(move || merge(it))).collect();
            threads.into_iter().try_for_each(|thread| {
                let panicked = |_| Error::other("gathering the output panicked");
                thread.join().map_err(panicked)?
            })
        })
    }

    /// Moves the entries of `from` into `into`. Folders of the same name are merged.
    fn merge(&self, from: &str, into: &str) -> Result<()> {
        // A job that accepts an existing folder means to replace its files.
        let replaces = name(&self.dir).starts_with(USED);
        for entry in self.fs.list(from)? {
            let name = name(&entry.path);
            let target = join(into, name);
            match self
                .fs
                .rename(&entry.path, &target, replaces && !entry.is_dir)
            {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                Err(_) if entry.is_dir => self.merge(&entry.path, &target)?,
                Err(_) => {
                    let message = format!("two tasks wrote an output file named {name}");
                    return Err(Error::invalid(message));
                }
                Ok(()) => {}
            }
        }
        Ok(())
    }
}

fn already_exists(fs: &dyn FileSystem, output: &str) -> Error {
    let message = format!("Output directory {}{output} already exists", fs.uri());
    Error::new(ErrorKind::AlreadyExists, message)
}

#[cfg(test)]
mod tests;
