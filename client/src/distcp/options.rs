//! `distcp`'s command line.

use std::io;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use protocol::{Context, Error, ErrorKind, Result};
use regex::RegexSet;

use crate::copy::Preserve;
use crate::fs::{FileSystem, FileSystems};

/// The command's options.
pub const USAGE: &str = "Usage: howdah distcp [options] SOURCE... TARGET
  -update         copy only files that are missing or differ; a directory stands for its entries
  -overwrite      copy every file; a directory stands for its entries
  -delete         with either, delete from TARGET what no source has
  -skipcrccheck   compare only lengths, and verify no copy
  -p[rbugpt]      keep replication, block size, user, group, permission, times; alone, all of them
  -m N            copy N files at once
  -f FILE         read the sources from FILE, one a line
  -filters FILE   leave out sources whose URI matches a regular expression in this local file";

#[derive(Default)]
pub(super) struct Options {
    pub sources: Vec<String>,
    pub target: String,
    pub update: bool,
    pub overwrite: bool,
    pub delete: bool,
    pub skip_crc_check: bool,
    pub preserve: Preserve,
    pub preserve_replication: bool,
    pub preserve_block_size: bool,
    pub threads: Option<usize>,
    pub excluded: RegexSet,
}

impl Options {
    pub fn parse(args: &[String], file_systems: &FileSystems) -> Result<Self> {
        let mut options = Self {
            preserve_block_size: true,
            ..Self::default()
        };
        let (mut args, mut listed) = (args.iter(), Vec::new());
        while let Some(arg) = args.next() {
            let mut value = || {
                args.next()
                    .ok_or_else(|| Error::invalid(format!("{arg} needs a value")))
            };
            match arg.as_str() {
                "-update" => options.update = true,
                "-overwrite" => options.overwrite = true,
                "-delete" => options.delete = true,
                "-skipcrccheck" => options.skip_crc_check = true,
                "-m" => options.threads = Some(value()?.parse().context(|| "-m")?),
                "-f" => listed = lines(file_systems.resolve(value()?)?)?,
                "-filters" => {
                    let patterns = lines(file_systems.resolve_local(value()?)?)?;
                    let whole = patterns.iter().map(|pattern| format!("^(?:{pattern})$"));
                    options.excluded = RegexSet::new(whole)
                        .map_err(Error::invalid)
                        .context(|| "-filters")?;
                }
                // These tune Hadoop's MapReduce job, and do not change what is copied.
                "-i" | "-v" | "-async" | "-direct" | "-useiterator" => {}
                "-strategy"
                | "-numListstatusThreads"
                | "-copybuffersize"
                | "-blocksperchunk"
                | "-log" => drop(value()?),
                "-atomic" | "-tmp" | "-append" | "-diff" | "-rdiff" | "-bandwidth" | "-xtrack" => {
                    return Err(Error::new(
                        ErrorKind::Unsupported,
                        format!("{arg} is not supported"),
                    ));
                }
                "--" => options.sources.extend(args.by_ref().cloned()),
                flag if flag.starts_with('-') => match flag.strip_prefix("-p") {
                    Some("") => options.keep("rbugpt")?,
                    Some(letters) => options.keep(letters)?,
                    None => {
                        return Err(Error::invalid(format!(
                            "Unrecognized option: {flag}\n{USAGE}"
                        )));
                    }
                },
                _ => options.sources.push(arg.clone()),
            }
        }
        options.target = options.sources.pop().unwrap_or_default();
        options.sources.extend(listed);
        if options.sources.is_empty() || options.target.is_empty() {
            Err(Error::invalid(format!(
                "a source and a target are needed\n{USAGE}"
            )))
        } else if options.update && options.overwrite {
            Err(Error::invalid("-update and -overwrite exclude each other"))
        } else if options.delete && !options.merges() {
            Err(Error::invalid("-delete needs -update or -overwrite"))
        } else {
            Ok(options)
        }
    }

    /// Whether a source directory stands for its entries.
    pub fn merges(&self) -> bool {
        self.update || self.overwrite
    }

    fn keep(&mut self, letters: &str) -> Result<()> {
        // The checksum type, `c`, needs no keeping: copies are compared by content.
        if let Some(letter) = letters.chars().find(|letter| !"rbugptc".contains(*letter)) {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("-p{letter} is not supported"),
            ));
        }
        let [replication, block_size, owner, group, permission, times] =
            ['r', 'b', 'u', 'g', 'p', 't'].map(|letter| letters.contains(letter));
        (self.preserve_replication, self.preserve_block_size) = (replication, block_size);
        self.preserve = Preserve {
            times,
            owner,
            group,
            permission,
        };
        Ok(())
    }
}

/// The lines that are not blank, however the file was saved.
fn lines((fs, path): (Arc<dyn FileSystem>, String)) -> Result<Vec<String>> {
    let text = io::read_to_string(
        DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .build(fs.open(&path)?),
    )
    .context(|| &path)?;
    Ok(text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(str::to_owned)
        .collect())
}
