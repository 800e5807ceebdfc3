//! From the paths that a user typed to files and splits, by Hadoop's rules.

use std::collections::HashSet;
use std::ops::Range;

use client::fs::{BlockLocation, FileStatus, FileSystem, FileSystems, glob, has_wildcard, path};
use protocol::jobs::MAX_MAPS;
use protocol::{Error, ErrorKind, Result, Settings};

use super::InputSplit;
use crate::keys;

/// One input of a job, as the driver sees it before the job starts.
pub struct Planner<'a> {
    pub(crate) file_systems: &'a FileSystems,
    pub(crate) settings: &'a Settings,
    pub(crate) paths: &'a [String],
    /// Whether the user is told of surprises. A second look at the same input keeps quiet.
    pub(crate) warns: bool,
}

/// One file of an input.
#[derive(Clone, Debug)]
pub struct InputFile {
    /// Its full URI.
    pub uri: String,
    /// Its length in bytes.
    pub length: u64,
    block_size: u64,
    blocks: Vec<BlockLocation>,
}

impl Planner<'_> {
    /// The job's settings.
    pub fn settings(&self) -> &Settings {
        self.settings
    }

    /// The file systems, as the job's user.
    pub fn file_systems(&self) -> &FileSystems {
        self.file_systems
    }

    /// Cuts each file that is `splittable` at its blocks, within the settings' split sizes.
    pub fn split_files(&self, splittable: impl Fn(&InputFile) -> bool) -> Result<Vec<InputSplit>> {
        self.cut(&self.files()?, u64::MAX, splittable)
    }

    /// Like [`Self::split_files`], aiming at splits of at most `goal` bytes.
    pub fn cut(
        &self,
        files: &[InputFile],
        goal: u64,
        splittable: impl Fn(&InputFile) -> bool,
    ) -> Result<Vec<InputSplit>> {
        let smallest = self.settings.size_or(keys::SPLIT_MIN, 1)?.max(1);
        let largest = self.settings.size_or(keys::SPLIT_MAX, u64::MAX)?.min(goal);
        let mut splits = Vec::new();
        for file in files {
            let (size, mut start) = (smallest.max(largest.min(file.block_size)), 0);
            let splittable = splittable(file);
            // The last split may be a tenth larger, which saves a task for a sliver.
            while splittable && (file.length - start) as f64 / size as f64 > 1.1 {
                splits.push(file.split(start..start + size));
                start += size;
                check_count(splits.len() as u64)?;
            }
            splits.push(file.split(start..file.length));
        }
        Ok(splits)
    }

    /// The files that the input's paths, folders, globs and comma lists name, in that order.
    pub fn files(&self) -> Result<Vec<InputFile>> {
        if self.paths.is_empty() {
            return Err(Error::invalid("No input paths specified in job"));
        }
        let mut files = Vec::new();
        for typed in self.paths.iter().flat_map(|list| split_commas(list)) {
            let (fs, pattern) = self.file_systems.resolve(typed)?;
            let mut matches = glob(&*fs, &pattern)?;
            matches.retain(is_visible);
            if matches.is_empty() {
                let uri = format!("{}{pattern}", fs.uri());
                let message = match has_wildcard(&pattern) {
                    true => format!("Input Pattern {uri} matches 0 files"),
                    false => format!("Input path does not exist: {uri}"),
                };
                return Err(Error::new(ErrorKind::NotFound, message));
            }
            matches
                .iter()
                .try_for_each(|found| self.add_files(&*fs, &found.path, &mut files))?;
        }
        let mut seen = HashSet::new();
        if let Some(twice) = files
            .iter()
            .find(|file| self.warns && !seen.insert(&file.uri))
        {
            let message = format_args!(
                "{} is named more than once, and is read each time",
                twice.uri
            );
            client::jobs::log("WARN", "input.FileInputFormat", message);
        }
        Ok(files)
    }

    fn add_files(&self, fs: &dyn FileSystem, path: &str, files: &mut Vec<InputFile>) -> Result<()> {
        for (status, blocks) in fs
            .list_located(path)?
            .into_iter()
            .filter(|(status, _)| is_visible(status))
        {
            let uri = format!("{}{}", fs.uri(), status.path);
            if !status.is_dir {
                files.push(InputFile {
                    uri,
                    length: status.length,
                    block_size: status.block_size,
                    blocks,
                });
            } else if self.settings.flag_or(keys::RECURSIVE, false)? {
                self.add_files(fs, &status.path, files)?;
            } else if !self.settings.flag_or(keys::IGNORE_SUBDIRS, false)? {
                let remedy = format!("-D {}=true reads sub-folders", keys::RECURSIVE);
                return Err(Error::new(
                    ErrorKind::NotFound,
                    format!("Not a file: {uri} ({remedy})"),
                ));
            }
        }
        Ok(())
    }
}

impl InputFile {
    /// The split of `range`, on the nodes of the block at its middle.
    pub fn split(&self, range: Range<u64>) -> InputSplit {
        let middle = range.start.midpoint(range.end);
        let block = self.blocks.get(
            self.blocks
                .partition_point(|block| block.range.end <= middle),
        );
        let mut split = InputSplit::new(self.uri.clone(), range, self.length);
        split.nodes = block.map(|block| block.nodes.clone()).unwrap_or_default();
        split
    }
}

/// Refuses a mistyped split size before it takes the driver's memory.
pub(super) fn check_count(splits: u64) -> Result<()> {
    match splits {
        0..=MAX_MAPS => Ok(()),
        _ => Err(Error::invalid(format!(
            "the job would have more than {MAX_MAPS} maps: use larger splits"
        ))),
    }
}

/// Hadoop hides `_SUCCESS` and its like. An upload that has not finished is hidden too.
fn is_visible(status: &FileStatus) -> bool {
    let name = path::name(&status.path);
    !name.starts_with(['_', '.']) && !name.ends_with("._COPYING_")
}

/// Splits at commas, except those of a glob's `{a,b}`.
pub(crate) fn split_commas(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    list.split(move |letter| {
        match letter {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        letter == ',' && depth == 0
    })
}
