//! All-or-nothing output.
//!
//! Each attempt writes its own folder inside a hidden staging folder. The winners' files are then
//! gathered into one of those folders, which becomes the output in a single rename.
//!
//! Java code expects the output folder to exist while it runs, with Hadoop's `_temporary` inside. So
//! a Java job claims the folder at its start, in a single rename, and the winners' files move into
//! it at the end, as in Hadoop's first algorithm. A marker in `_temporary` says whose the folder is.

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
    output: String,
    /// The staging folder, or the marker of a claim.
    dir: String,
    marks_success: bool,
}

impl Staging {
    /// The setting with which a job claims its output folder: `new`, or `existing` if its output
    /// format has accepted one that is there.
    pub const CLAIM_KEY: &str = "howdah.output.claim";

    /// [`Self::create`], or a claim if `settings` ask for one.
    pub fn for_job(
        fs: Arc<dyn FileSystem>,
        output: &str,
        job: JobId,
        settings: &Settings,
    ) -> Result<Self> {
        let Some(claim) = settings.get(Self::CLAIM_KEY) else {
            return Self::create(fs, output, job);
        };
        let marks_success =
            settings.flag_or("mapreduce.fileoutputcommitter.marksuccessfuljobs", true)?;
        let temporary = join(output, TEMPORARY);
        let (claimed, marker) = match claim {
            "existing" => (&*temporary, format!("{USED}{job}")),
            _ => (output, format!("{MADE}{job}")),
        };
        let dir = join(&temporary, &marker);
        let ready = join(parent(claimed).unwrap_or("/"), &format!("_temporary_{job}"));
        let made = fs.mkdirs(&format!("{ready}{}", &dir[claimed.len()..]), None);
        made.context(|| format!("cannot create {}{output}", fs.uri()))?;
        if let Err(error) = fs.rename(&ready, claimed, false) {
            fs.delete(&ready, true)?;
            return Err(match error.kind() {
                ErrorKind::AlreadyExists => already_exists(&*fs, claimed),
                _ => error,
            });
        }
        let output = output.to_owned();
        Ok(Self {
            fs,
            output,
            dir,
            marks_success,
        })
    }

    /// Whether a staging folder's path, or one within it, is that of a claim.
    pub fn is_claimed(path: &str) -> bool {
        [MADE, USED]
            .iter()
            .any(|marker| path.contains(&format!("/{TEMPORARY}/{marker}job_")))
    }

    /// Refuses an `output` path that exists, and makes the staging folder. That is a sibling of
    /// `output`, or of its first missing ancestor, so that a failed job leaves no new parents.
    pub fn create(fs: Arc<dyn FileSystem>, output: &str, job: JobId) -> Result<Self> {
        Self::check_absent(&*fs, output)?;
        let mut base = output;
        while let Some(above) = parent(base) {
            base = above;
            if fs.status(base)?.is_some() {
                break;
            }
        }
        let dir = join(base, &format!("_temporary_{job}"));
        let created = fs.mkdirs(&dir, None);
        created.context(|| format!("cannot create {}{output}", fs.uri()))?;
        let output = output.to_owned();
        Ok(Self {
            fs,
            output,
            dir,
            marks_success: true,
        })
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

    /// Publishes what `winners` wrote, with `_SUCCESS`, unless the output has appeared meanwhile.
    /// Whatever the result, [`Self::remove`] comes next.
    pub fn publish(&self, winners: &[AttemptId]) -> Result<()> {
        if Self::is_claimed(&self.dir) {
            return self.publish_in_place(winners);
        }
        let winners = winners.iter().map(|id| Self::attempt_dir(&self.dir, *id));
        let winners: HashSet<String> = winners.collect();
        // Most maps write nothing here, and one listing is cheaper than asking after each.
        let written = self.fs.list(&self.dir)?.into_iter();
        let mut written: Vec<String> = written.map(|status| status.path).collect();
        written.retain(|dir| winners.contains(dir));
        let gathered = written.pop();
        let gathered = gathered.unwrap_or_else(|| format!("{}/empty", self.dir));
        self.gather(&written, &gathered)?;

        self.mark_success(&gathered)?;
        if let Some(missing) = parent(&self.output).filter(|it| Some(*it) != parent(&self.dir)) {
            self.fs.mkdirs(missing, None)?;
        }
        let published = self.fs.rename(&gathered, &self.output, false);
        published.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => already_exists(&*self.fs, &self.output),
            _ => error,
        })
    }

    /// Removes the staging folder, and with it all that the job wrote and did not publish.
    pub fn remove(&self) -> Result<()> {
        Self::remove_at(&*self.fs, &self.dir)
    }

    /// [`Self::remove`], for the path of a [`Self::uri`]. A claim's folder goes only while its marker
    /// shows that it is still the job's, and unpublished.
    pub fn remove_at(fs: &dyn FileSystem, dir: &str) -> Result<()> {
        let doomed = match parent(dir).filter(|_| Self::is_claimed(dir)) {
            None => Some(dir),
            Some(_) if fs.status(dir)?.is_none() => None,
            Some(temporary) if name(dir).starts_with(MADE) => parent(temporary),
            temporary => temporary,
        };
        doomed.map_or(Ok(()), |path| fs.delete(path, true).map(drop))
    }

    /// Hadoop's committer has left each attempt's files in `_temporary/NUMBER/TASK`.
    fn publish_in_place(&self, winners: &[AttemptId]) -> Result<()> {
        if self.fs.status(&self.dir)?.is_none() {
            let message = format!("{} was removed while the job ran", self.output);
            return Err(Error::new(ErrorKind::NotFound, message));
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
        self.gather(&written, &self.output)?;
        self.mark_success(&self.output)?;
        self.fs.delete(&temporary, true).map(drop)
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
