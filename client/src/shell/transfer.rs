//! Copying files and trees: first a walk that plans, then the work, in parallel.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::Path;

use indicatif::ProgressBar;
use protocol::disk::sync_dir;
use protocol::{Context, Error, ErrorKind, Result};

use super::operand::{Item, Operand, Problem};
use super::{Outcome, Shell};
use crate::copy::{Naming, Preserve, SMALL_FILES_AT_ONCE, Staged, copy_all, in_parallel, pump};
use crate::fs::{CreateOptions, FileStatus, path};

/// How to copy.
#[derive(Default)]
pub(super) struct Transfer {
    pub overwrite: bool,
    /// Write under the final name.
    pub direct: bool,
    pub replication: Option<u16>,
    pub write_crc_files: bool,
    pub remove_sources: bool,
    pub threads: Option<usize>,
    pub preserve: Preserve,
}

/// One file or directory to copy.
struct Step {
    source: Item,
    target: Operand,
    /// The target's parent does not exist yet, so nothing needs looking up.
    in_new_dir: bool,
    /// Delete the source afterwards.
    remove: bool,
}

#[derive(Default)]
struct Plan {
    files: Vec<Step>,
    /// Parents come before their children.
    dirs: Vec<Step>,
}

impl Transfer {
    /// Copies `sources` to, or into, `destination`.
    pub fn run(&self, shell: &mut Shell, sources: Vec<Operand>, destination: &Operand) -> Outcome {
        let (mut plan, mut names) = (Plan::default(), HashSet::new());
        for source in sources {
            // Sources of one name have one target, and take turns.
            if !names.insert(path::name(&source.path).to_owned()) {
                self.execute(shell, std::mem::take(&mut plan))?;
            }
            shell.attempt(|shell| {
                let source = source.existing()?;
                let target = destination.target_for(&source)?;
                if self.remove_sources && target.is_dir() {
                    return Err(Problem::Exists.at(&target.shown).into());
                }
                plan.add(
                    shell,
                    Step {
                        source,
                        target,
                        in_new_dir: false,
                        remove: self.remove_sources,
                    },
                )
            })?;
        }
        self.execute(shell, plan)
    }

    /// Writes one file through `fill`, with the attributes of `source` if they are to be kept.
    pub fn write(
        &self,
        target: &Operand,
        source: Option<&FileStatus>,
        naming: Naming,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        if target.status.is_some() && (target.is_dir() || !self.overwrite) {
            return Err(Problem::Exists.at(&target.shown));
        }
        let options = CreateOptions {
            overwrite: self.overwrite,
            replication: self.replication,
            permission: source.and_then(|source| self.preserve.initial_permission(source)),
            ..CreateOptions::default()
        };
        // A rename would replace a link, or a device such as /dev/stdout.
        let is_special = target.status.is_some()
            && local_type(target.fs.is_local(), &target.path).is_some_and(|kind| !kind.is_file());
        let (staged, mut writer) = if self.direct || is_special {
            (None, target.fs.create(&target.path, &options)?)
        } else {
            let (staged, writer) = Staged::create(&target.fs, &target.path, naming, &options)?;
            (Some(staged), writer)
        };
        fill(&mut writer)?;
        if self.remove_sources && target.fs.is_local() {
            writer.hsync()?;
        }
        writer.close()?;
        staged
            .map_or(Ok(()), Staged::publish)
            .map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists => Problem::Exists.at(&target.shown),
                _ => error,
            })
    }

    fn execute(&self, shell: &mut Shell, Plan { files, dirs }: Plan) -> Outcome {
        let mut report = |failures: Vec<Error>| {
            failures
                .into_iter()
                .try_for_each(|error| shell.attempt::<()>(|_| Err(error.into())).map(drop))
        };
        let nested: Vec<_> = dirs
            .iter()
            .filter(|dir| dir.in_new_dir)
            .map(|dir| &dir.target)
            .collect();
        report(in_parallel(
            &nested,
            self.threads.unwrap_or(SMALL_FILES_AT_ONCE),
            |dir| dir.fs.mkdirs(&dir.path, None),
        ))?;
        let naming = Naming::for_sources(files.iter().map(|file| &file.source.status.path));
        report(copy_all(
            &files,
            |file| file.source.status.length,
            self.threads,
            |file, progress| self.copy(file, naming, progress),
        ))?;
        report(
            dirs.iter()
                .rev()
                .filter_map(|dir| self.finish(dir).err())
                .collect(),
        )
    }

    fn copy(&self, step: &Step, naming: Naming, progress: &ProgressBar) -> Result<()> {
        let Step { source, target, .. } = step;
        if self.overwrite
            && (self.direct || step.remove || target.fs.is_local())
            && target.is_same_as(source)
        {
            return Err(Error::invalid(format!(
                "`{}' to `{}': are identical",
                source.shown, target.shown
            )));
        }
        let mut from = source.open()?;
        self.write(target, Some(&source.status), naming, |to| {
            pump(&mut *from, to, |piece| progress.inc(piece.len() as u64))
        })?;
        if self.write_crc_files && target.fs.is_local() {
            write_crc_file(&target.path).context(|| &target.shown)?;
        }
        self.finish(step)
    }

    /// What remains once a file's bytes, or a directory's entries, are in place.
    fn finish(
        &self,
        Step {
            source,
            target,
            remove,
            ..
        }: &Step,
    ) -> Result<()> {
        self.preserve
            .apply(&source.status, &*target.fs, &target.path)?;
        if *remove {
            if target.fs.is_local() {
                sync_names(&target.path)?;
            }
            source.fs.delete(source.path(), false)?;
        }
        Ok(())
    }
}

impl Plan {
    fn add(&mut self, shell: &mut Shell, step: Step) -> Outcome {
        if !step.source.status.is_dir {
            self.files.push(step);
            return Ok(());
        }
        let Step { source, target, .. } = &step;
        let is_new = target.status.is_none();
        if !is_new && !target.is_dir() {
            return Err(Problem::NotDirectory.at(&target.shown).into());
        }
        let children = source.children()?;
        // The top of a new tree is made now, so that a refusal is one error and not thousands.
        if is_new && !step.in_new_dir {
            target.fs.mkdirs(&target.path, None)?;
        }
        // A move takes a link away, and leaves alone what it points to.
        let remove = step.remove
            && local_type(source.fs.is_local(), source.path()).is_none_or(|kind| kind.is_dir());
        let dir = target.clone();
        self.dirs.push(step);
        for source in children {
            shell.attempt(|shell| {
                let target = dir.child(source.name());
                let target = if is_new { target } else { target.looked_up()? };
                self.add(
                    shell,
                    Step {
                        source,
                        target,
                        in_new_dir: is_new,
                        remove,
                    },
                )
            })?;
        }
        Ok(())
    }
}

/// Makes a local path survive a power cut. Any directory above it may be as new as it is.
fn sync_names(path: &str) -> Result<()> {
    for dir in Path::new(path).ancestors().skip(1) {
        match sync_dir(dir) {
            // One that we may not read, or whose file system has no such sync, is none of our making.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::AccessDenied | ErrorKind::InvalidArgument
                ) => {}
            synced => synced?,
        }
    }
    Ok(())
}

/// What a local path itself is, with no link followed.
fn local_type(is_local: bool, path: &str) -> Option<fs::FileType> {
    is_local
        .then(|| fs::symlink_metadata(path).ok())?
        .map(|metadata| metadata.file_type())
}

/// Writes the `.NAME.crc` that Hadoop's local file system verifies.
fn write_crc_file(file: &str) -> Result<()> {
    const CHUNK_BYTES: u32 = 512;
    let sibling = path::join(
        path::parent(file).unwrap_or("/"),
        &format!(".{}.crc", path::name(file)),
    );
    let (mut data, mut sums) = (
        BufReader::new(File::open(file)?),
        BufWriter::new(File::create(sibling)?),
    );
    sums.write_all(b"crc\0")?;
    sums.write_all(&CHUNK_BYTES.to_be_bytes())?;
    let mut chunk = Vec::new();
    while data
        .by_ref()
        .take(CHUNK_BYTES.into())
        .read_to_end(&mut chunk)?
        > 0
    {
        sums.write_all(&crc32fast::hash(&chunk).to_be_bytes())?;
        chunk.clear();
    }
    Ok(sums.flush()?)
}
