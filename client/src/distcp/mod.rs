//! `distcp`: copies trees between clusters, or between a cluster and the local disk.
//!
//! It runs in this process, many files at a time. A file gets its final name only after its
//! checksum has been compared with that of the bytes read, so a run that was cut short can be
//! resumed with `-update`.

mod options;
mod plan;

use std::sync::atomic::{AtomicU64, Ordering};

use crc_fast::{CrcAlgorithm, Digest};
use indicatif::ProgressBar;
use protocol::{Context, Error, Result};

use crate::copy::{Naming, SMALL_FILES_AT_ONCE, Staged, copy_all, in_parallel, pump};
use crate::fs::{ChecksumMode, CreateOptions, FileSystem, FileSystems, Trash};
use crate::jobs::log;
use crate::options::GenericOptions;
use crate::shell::complain;
use options::Options;
pub use options::USAGE;
use plan::{Entry, Plan};

// The low bytes of Hadoop's -1, -2 and -999.
const INVALID_ARGUMENT: u8 = 255;
const DUPLICATE_INPUT: u8 = 254;
const FAILED: u8 = 25;

/// Runs `distcp [options] SOURCE… TARGET`, and returns its exit code.
pub fn main(args: Vec<String>) -> u8 {
    if args
        .iter()
        .any(|arg| ["-h", "-help", "--help"].contains(&arg.as_str()))
    {
        complain(USAGE);
        return 0;
    }
    match run(args) {
        Ok(()) => 0,
        Err((code, failures)) => {
            failures
                .iter()
                .for_each(|error| complain(format_args!("distcp: {error}")));
            code
        }
    }
}

fn run(args: Vec<String>) -> Result<(), (u8, Vec<Error>)> {
    let refuse = |error| (INVALID_ARGUMENT, vec![error]);
    let generic = GenericOptions::parse(args).map_err(refuse)?;
    let file_systems = generic.file_systems().map_err(refuse)?;
    let options = Options::parse(&generic.args, &file_systems).map_err(refuse)?;
    let plan = Plan::make(&options, &file_systems).map_err(refuse)?;
    if !plan.duplicates.is_empty() {
        return Err((DUPLICATE_INPUT, plan.duplicates));
    }
    let run = Run {
        options: &options,
        plan: &plan,
        naming: Naming::for_sources(plan.entries.iter().map(|entry| &entry.source.path)),
        copied: Tally::default(),
        skipped: Tally::default(),
    };
    let failures = run.copy(&file_systems);
    let (copied, skipped, failed) = (&run.copied, &run.skipped, failures.len());
    log(
        "INFO",
        "tools.DistCp",
        format_args!("Copied {copied}, skipped {skipped}, failed {failed}"),
    );
    if failures.is_empty() {
        Ok(())
    } else {
        Err((FAILED, failures))
    }
}

struct Run<'a> {
    options: &'a Options,
    plan: &'a Plan,
    naming: Naming,
    copied: Tally,
    skipped: Tally,
}

impl Run<'_> {
    fn copy(&self, file_systems: &FileSystems) -> Vec<Error> {
        let Plan { fs, entries, .. } = self.plan;
        let (dirs, files): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.source.is_dir);
        if let Err(error) = fs.mkdirs(self.plan.base(), None) {
            return vec![error];
        }
        let new_dirs: Vec<_> = dirs.iter().filter(|dir| dir.existing.is_none()).collect();
        let mut failures = in_parallel(&new_dirs, SMALL_FILES_AT_ONCE, |dir| {
            fs.mkdirs(&dir.target, None)
        });
        if !failures.is_empty() {
            return failures;
        }
        failures = copy_all(
            &files,
            |file| file.source.length,
            self.options.threads,
            |file, progress| self.sync_file(file, progress).context(|| file.source_uri()),
        );
        // After a failure, what looks extraneous may be the only good copy.
        if self.options.delete && failures.is_empty() {
            failures.extend(self.delete_extraneous(file_systems).err());
        }
        let keep_attributes = |dir: &&Entry| {
            self.options
                .preserve
                .apply(&dir.source, &**fs, &dir.target)
                .err()
        };
        failures.extend(dirs.iter().rev().filter_map(keep_attributes));
        failures
    }

    fn sync_file(&self, file: &Entry, progress: &ProgressBar) -> Result<()> {
        let (source, fs) = (&file.source, &*self.plan.fs);
        if self.can_skip(file)? {
            progress.dec_length(source.length);
            self.skipped.add(source.length);
            if !self.options.update {
                return Ok(());
            }
            if self.options.preserve_replication {
                fs.set_replication(&file.target, source.replication)?;
            }
        } else {
            self.copied.add(self.copy_file(file, progress)?);
        }
        self.options.preserve.apply(source, fs, &file.target)
    }

    fn can_skip(&self, file: &Entry) -> Result<bool> {
        let Some(existing) = file.existing.as_ref().filter(|_| !self.options.overwrite) else {
            return Ok(false);
        };
        if !self.options.update {
            // A file named as the target is meant to be replaced.
            return Ok(file.target != self.plan.target);
        }
        Ok(existing.length == file.source.length
            && (existing.length == 0
                || self.options.skip_crc_check
                || crc32c(&*file.fs, &file.source.path)? == crc32c(&*self.plan.fs, &file.target)?))
    }

    /// Returns how many bytes were copied.
    fn copy_file(&self, file: &Entry, progress: &ProgressBar) -> Result<u64> {
        let (source, fs) = (&file.source, &self.plan.fs);
        let options = CreateOptions {
            overwrite: file.existing.is_some(),
            create_parents: false,
            permission: self.options.preserve.initial_permission(source),
            replication: self
                .options
                .preserve_replication
                .then_some(source.replication),
            // With the same blocks, `-checksum` prints the same on both sides.
            block_size: (self.options.preserve_block_size && !file.fs.is_local())
                .then_some(source.block_size),
            is_draft: false,
        };
        let mut from = file.fs.open(&source.path)?;
        let (staged, mut to) = Staged::create(fs, &file.target, self.naming, &options)?;
        let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
        pump(&mut *from, &mut to, |piece| {
            digest.update(piece);
            progress.inc(piece.len() as u64);
        })?;
        to.close()?;
        let length = digest.get_amount();
        if length > 0
            && !self.options.skip_crc_check
            && crc32c(&**fs, staged.path())? != digest.finalize()
        {
            return Err(Error::corrupt(format!(
                "checksum mismatch with its copy for {}{}",
                fs.uri(),
                file.target
            )));
        }
        staged.publish()?;
        Ok(length)
    }

    fn delete_extraneous(&self, file_systems: &FileSystems) -> Result<()> {
        let fs = &*self.plan.fs;
        let trash = Trash::of(fs, file_systems.settings())?;
        for path in &self.plan.extraneous {
            // A leftover temporary file may have gone with the copy that replaced it.
            if fs.status(path)?.is_some() && trash.keep(path)?.is_none() {
                fs.delete(path, true)?;
            }
        }
        Ok(())
    }
}

/// The CRC32C of a file's content. HDFS can work it out from its chunks' CRCs, whatever the block
/// size; any other file is read.
fn crc32c(fs: &dyn FileSystem, path: &str) -> Result<u64> {
    if let Some(checksum) = fs.checksum(path, ChecksumMode::CompositeCrc)?
        && checksum.algorithm == "COMPOSITE-CRC32C"
        && let Ok(bytes) = checksum.bytes.try_into()
    {
        return Ok(u32::from_be_bytes(bytes).into());
    }
    let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
    pump(&mut *fs.open(path)?, &mut digest, |_| ())?;
    Ok(digest.finalize())
}

#[derive(Default)]
struct Tally {
    files: AtomicU64,
    bytes: AtomicU64,
}

impl Tally {
    fn add(&self, bytes: u64) {
        self.files.fetch_add(1, Ordering::Relaxed);
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [files, bytes] = [&self.files, &self.bytes].map(|count| count.load(Ordering::Relaxed));
        write!(f, "{files} files ({bytes} bytes)")
    }
}
