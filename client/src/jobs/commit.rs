//! All-or-nothing output.
//!
//! Each attempt writes its own folder inside a hidden staging folder. The winners' files are then
//! gathered into one of those folders, which becomes the output in a single rename.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread;

use protocol::jobs::{AttemptId, JobId};
use protocol::{Context, Error, ErrorKind, Result};

use crate::fs::path::{join, name, parent};
use crate::fs::{CreateOptions, FileSystem};

/// Each rename waits for the namenode's journal, and concurrent ones share a sync.
const GATHER_THREADS: usize = 16;

/// Where one job's output waits until it is published.
pub struct Staging {
    fs: Arc<dyn FileSystem>,
    output: String,
    dir: String,
}

impl Staging {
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
        Ok(Self { fs, output, dir })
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
        let winners = winners.iter().map(|id| Self::attempt_dir(&self.dir, *id));
        let winners: HashSet<String> = winners.collect();
        // Most maps write nothing here, and one listing is cheaper than asking after each.
        let written = self.fs.list(&self.dir)?.into_iter();
        let mut written: Vec<String> = written.map(|status| status.path).collect();
        written.retain(|dir| winners.contains(dir));
        let gathered = written.pop();
        let gathered = gathered.unwrap_or_else(|| format!("{}/empty", self.dir));
        self.gather(&written, &gathered)?;

        let options = CreateOptions {
            overwrite: true,
            create_parents: true,
            ..CreateOptions::default()
        };
        let success = format!("{gathered}/_SUCCESS");
        self.fs.create(&success, &options)?.close()?;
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
        self.fs.delete(&self.dir, true).map(drop)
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
        for entry in self.fs.list(from)? {
            let name = name(&entry.path);
            let target = join(into, name);
            match self.fs.rename(&entry.path, &target, false) {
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
