//! The commands that have a destination: `-put`, `-get`, `-cp`, `-mv` and their relatives.

use std::io::{self, BufReader, Read, Write};

use protocol::{Error, ErrorKind, Result};

use super::flags::Flags;
use super::operand::{Item, Operand, Problem, path_error};
use super::transfer::Transfer;
use super::{Outcome, Shell, commands};
use crate::copy::{Naming, Preserve, pump};
use crate::fs::{CreateOptions, FileStatus, path};

const STDIN: &str = "-";
const STDIN_BUFFER_BYTES: usize = 256 << 10;

pub(super) fn put(shell: &mut Shell, args: &[String]) -> Outcome {
    upload(
        shell,
        &Flags::parse(args, "-f -p -l -d -t= -q=", 1..)?,
        false,
    )
}

pub(super) fn move_from_local(shell: &mut Shell, args: &[String]) -> Outcome {
    upload(shell, &Flags::parse(args, "-f -p -l -d", 1..)?, true)
}

fn upload(shell: &mut Shell, flags: &Flags, remove_sources: bool) -> Outcome {
    let transfer = Transfer {
        remove_sources,
        ..transfer(flags)?
    };
    let (sources, destination) = split_destination(flags.operands);
    let destination = shell.single(destination)?;
    if sources == [STDIN] {
        let target = if destination.is_dir() {
            destination.child(STDIN).looked_up()?
        } else {
            destination
        };
        target.require_parent()?;
        return Ok(transfer.write(&target, None, Naming::Usual, copy_stdin)?);
    }
    let sources = sources
        .iter()
        .map(|source| shell.local_source(source))
        .collect::<Outcome<Vec<_>>>()?;
    check_destination(&destination, sources.len(), transfer.overwrite)?;
    transfer.run(shell, sources, &destination)
}

pub(super) fn get(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-f -p -crc -ignoreCrc -t= -q=", 1..)?;
    let (sources, destination) = split_destination(flags.operands);
    let destination = shell.local(destination)?;
    copy_matches(shell, &flags, sources, &destination)
}

pub(super) fn cp(shell: &mut Shell, args: &[String]) -> Outcome {
    let attributes = |arg: &&String| {
        arg.strip_prefix("-p")
            .is_some_and(|rest| rest.chars().all(|c| "topax".contains(c)))
    };
    let known = format!(
        "-f -d -t= -q= {}",
        args.iter().find(attributes).map_or("", String::as_str)
    );
    let flags = Flags::parse(args, &known, 2..)?;
    let (sources, destination) = split_destination(flags.operands);
    let destination = shell.single(destination)?;
    copy_matches(shell, &flags, sources, &destination)
}

fn copy_matches(
    shell: &mut Shell,
    flags: &Flags,
    patterns: &[String],
    destination: &Operand,
) -> Outcome {
    let transfer = transfer(flags)?;
    let sources = shell.expand(patterns)?;
    check_destination(destination, sources.len(), transfer.overwrite)?;
    transfer.run(shell, sources, destination)
}

pub(super) fn mv(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "", 2..)?;
    let (sources, destination) = split_destination(flags.operands);
    let destination = shell.single(destination)?;
    let sources = shell.expand(sources)?;
    check_destination(&destination, sources.len(), false)?;
    for source in sources {
        shell.attempt(|_| {
            let source = source.existing()?;
            let target = destination.target_for(&source)?;
            if source.fs.uri() != target.fs.uri() {
                return Err(path_error(&source.shown, "Does not match target filesystem").into());
            }
            if target.status.is_some() {
                return Err(Problem::Exists.at(&target.shown).into());
            }
            Ok(source.fs.rename(source.path(), &target.path, false)?)
        })?;
    }
    Ok(())
}

pub(super) fn move_to_local(_: &mut Shell, _: &[String]) -> Outcome {
    Err(Error::new(
        ErrorKind::Unsupported,
        "Option '-moveToLocal' is not implemented yet.",
    )
    .into())
}

pub(super) fn getmerge(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-nl -skip-empty-file", 2..)?;
    let (patterns, destination) = split_destination(flags.operands);
    let target = shell.local(destination)?;
    if target.is_dir() {
        return Err(Problem::IsDirectory.at(&target.shown).into());
    }
    let mut parts = Vec::new();
    shell.each(patterns, |_, item| {
        parts.extend(if item.status.is_dir {
            item.children()?
        } else {
            vec![item.clone()]
        });
        Ok(())
    })?;
    if shell.failed {
        return Ok(());
    }
    parts.retain(|part| {
        !part.status.is_dir && (part.status.length > 0 || !flags.has("-skip-empty-file"))
    });
    target
        .fs
        .mkdirs(path::parent(&target.path).unwrap_or("/"), None)?;
    let separator: &[u8] = if flags.has("-nl") { b"\n" } else { b"" };
    let transfer = Transfer {
        overwrite: true,
        ..Transfer::default()
    };
    let naming = Naming::for_sources(parts.iter().map(|part| &part.status.path));
    Ok(transfer.write(&target, None, naming, |to| {
        parts.iter().try_for_each(|part| {
            pump(&mut *part.open()?, to, |_| ())?;
            Ok(to.write_all(separator)?)
        })
    })?)
}

pub(super) fn append_to_file(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-n", 0..)?;
    let [sources @ .., destination] = flags.operands else {
        return Err(Error::invalid("missing destination argument").into());
    };
    let reads_stdin = sources.iter().any(|source| source == STDIN);
    if sources.is_empty() {
        return Err(Error::invalid("missing destination argument").into());
    } else if reads_stdin && sources.len() > 1 {
        return Err(
            Error::invalid("stdin (-) must be the sole input argument when present").into(),
        );
    }
    // Every source is checked first, so that a wrong name appends nothing.
    let mut files = Vec::new();
    for source in sources.iter().filter(|_| !reads_stdin) {
        let file = shell.local_source(source)?.existing()?;
        file.require_file()?;
        file.fs.check_access(file.path(), 4)?;
        files.push(file);
    }
    let target = shell.single(destination)?;
    let mut to = match target.status {
        Some(_) if target.is_dir() => Err(Problem::IsDirectory.at(&target.shown)),
        Some(_) => target.fs.append(&target.path),
        None => target.fs.create(
            &target.path,
            &CreateOptions {
                create_parents: true,
                ..CreateOptions::default()
            },
        ),
    }?;
    let appended = match reads_stdin {
        true => copy_stdin(&mut to),
        false => files.iter().try_for_each(|file| {
            let mut from = file.open()?;
            if target.is_same_as(file) {
                // It grows as it is read.
                io::copy(&mut from.take(file.status.length), &mut to)?;
                return Ok(());
            }
            pump(&mut *from, &mut to, |_| ())
        }),
    };
    // Closing gives the lease back, also after a failure.
    Ok(appended.and(to.close())?)
}

impl Operand {
    /// Where `source` goes, when this is the destination.
    pub(super) fn target_for(&self, source: &Item) -> Result<Self> {
        let target = if self.is_dir() {
            self.child(source.name()).looked_up()?
        } else {
            self.clone()
        };
        if source.status.is_dir && source.fs.uri() == target.fs.uri() {
            let (shown, problem) = match path::within(&target.path, source.path()) {
                Some("") => (target.uri(), "are identical"),
                Some(_) => (target.shown, "is a subdirectory of itself"),
                None => return Ok(target),
            };
            return Err(Error::invalid(format!(
                "`{}' to `{shown}': {problem}",
                source.shown
            )));
        }
        Ok(target)
    }

    /// Whether both name one file, perhaps through a link.
    pub(super) fn is_same_as(&self, item: &Item) -> bool {
        let identity = |status: &FileStatus| (status.file_id, status.modified_ms);
        self.fs.is_local() == item.fs.is_local()
            && self.status.as_ref().map(identity) == Some(identity(&item.status))
    }
}

fn copy_stdin(to: &mut dyn Write) -> Result<()> {
    io::copy(
        &mut BufReader::with_capacity(STDIN_BUFFER_BYTES, io::stdin()),
        to,
    )?;
    Ok(())
}

/// A lone operand is a source, bound for the working directory.
fn split_destination(operands: &[String]) -> (&[String], &str) {
    match operands {
        [sources @ .., destination] if !sources.is_empty() => (sources, destination),
        _ => (operands, "."),
    }
}

fn check_destination(destination: &Operand, sources: usize, overwrite: bool) -> Result<()> {
    let problem = match (&destination.status, sources) {
        (Some(status), _) if status.is_dir => return Ok(()),
        (Some(_), 2..) => Problem::NotDirectory,
        (None, 2..) => Problem::Missing,
        (Some(_), _) if overwrite => return Ok(()),
        (Some(_), _) => Problem::Exists,
        (None, _) => return destination.require_parent(),
    };
    Err(problem.at(&destination.shown))
}

fn transfer(flags: &Flags) -> Outcome<Transfer> {
    let letters = match flags.all().find_map(|flag| flag.strip_prefix("-p")) {
        Some("") => "top",
        letters => letters.unwrap_or_default(),
    };
    if letters.contains(['a', 'x']) {
        commands::unsupported("ACLs and extended attributes are")?;
    }
    let threads = flags.value::<i32>("-t")?;
    Ok(Transfer {
        overwrite: flags.has("-f"),
        direct: flags.has("-d"),
        replication: flags.has("-l").then_some(1),
        write_crc_files: flags.has("-crc"),
        remove_sources: false,
        threads: threads.map(|threads| threads.max(1) as usize),
        preserve: Preserve {
            times: letters.contains('t'),
            owner: letters.contains('o'),
            group: letters.contains('o'),
            permission: letters.contains('p'),
        },
    })
}
