//! Making and reshaping entries: `-mkdir`, `-touch`, `-touchz`, `-truncate` and `-concat`.

use std::io::Write;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use protocol::{Error, ErrorKind, Result, now_ms};

use super::attributes::wait_until;
use super::flags::Flags;
use super::operand::{Operand, Problem, path_error, uri};
use super::{Outcome, Shell, Stop};
use crate::fs::{CreateOptions, path};

pub(super) fn mkdir(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-p", 1..)?;
    each_operand(
        shell,
        flags.operands,
        |Operand {
             fs,
             path,
             shown,
             status,
         }| {
            let parent = path::parent(&path).unwrap_or("/");
            match status {
                Some(status) if !status.is_dir => Err(Problem::NotDirectory.at(&shown)),
                Some(_) if flags.has("-p") => Ok(()),
                Some(_) => Err(Problem::Exists.at(&shown)),
                None if !flags.has("-p") && fs.status(parent)?.is_none() => {
                    Err(Problem::Missing.at(&uri(&*fs, parent)))
                }
                None => fs.mkdirs(&path, None),
            }
        },
    )
}

pub(super) fn touchz(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "", 1..)?;
    each_operand(shell, flags.operands, |operand| match &operand.status {
        Some(status) if status.is_dir => Err(Problem::IsDirectory.at(&operand.shown)),
        Some(status) if status.length > 0 => {
            Err(path_error(&operand.shown, "Not a zero-length file"))
        }
        // Hadoop makes the file anew, which would lose what a writer has not yet closed.
        Some(_) => operand
            .fs
            .set_times(&operand.path, Some(now_ms()), Some(now_ms())),
        None => operand
            .require_parent()
            .and_then(|()| create_empty(&operand)),
    })
}

pub(super) fn touch(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-a -m -c -t=", 1..)?;
    let chosen = flags
        .value::<String>("-t")?
        .map(|text| parse_local_time(&text))
        .transpose()?;
    let time = chosen.unwrap_or_else(now_ms);
    let modified = (flags.has("-m") || !flags.has("-a")).then_some(time);
    let accessed = (flags.has("-a") || !flags.has("-m")).then_some(time);
    each_operand(shell, flags.operands, |operand| {
        if operand.status.is_none() {
            operand.require_parent()?;
            if flags.has("-c") {
                return Ok(());
            }
            create_empty(&operand)?;
            if chosen.is_none() {
                return Ok(());
            }
        }
        operand.fs.set_times(&operand.path, modified, accessed)
    })
}

pub(super) fn truncate(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-w", 2..)?;
    let length: u64 = flags.operands[0]
        .parse()
        .map_err(|_| Stop::misused("Illegal length, a non-negative integer expected"))?;
    let mut unfinished = Vec::new();
    shell.each(&flags.operands[1..], |shell, item| {
        item.require_file()?;
        let (shown, current) = (&item.shown, item.status.length);
        if length > current {
            return Err(Stop::misused(format!(
                "Cannot truncate to a larger file size. Current size: {current}, truncate size: {length}."
            )));
        }
        if item.fs.truncate(item.path(), length)? {
            writeln!(shell.out, "Truncated {shown} to length: {length}")?;
        } else if flags.has("-w") {
            unfinished.push(item.clone());
        } else {
            let advice = "Wait for block recovery to complete before further updating this file.";
            writeln!(shell.out, "Truncating {shown} to length: {length}. {advice}")?;
        }
        Ok(())
    })?;
    for item in unfinished {
        writeln!(shell.out, "Waiting for {} ...", item.shown)?;
        shell.out.flush()?;
        wait_until(|| {
            let status = item.fs.status(item.path())?;
            Ok(status
                .ok_or_else(|| Problem::Missing.at(&item.shown))?
                .length
                == length)
        })?;
        writeln!(shell.out, "Truncated {} to length: {length}", item.shown)?;
    }
    Ok(())
}

pub(super) fn concat(shell: &mut Shell, args: &[String]) -> Outcome {
    const SYNOPSIS: &str = "<target path> <src path> <src path> ...";
    let operands = shell.expand(args)?;
    let is_not_file = |operand: &&Operand| operand.status.is_none() || operand.is_dir();
    let problem = match &operands[..] {
        _ if shell.failed => return Ok(()),
        [] => format!("Target path not specified. {SYNOPSIS}"),
        [_] | [_, _] => format!("The number of source paths is less than 2. {SYNOPSIS}"),
        [target, ..] if is_not_file(&target) => format!(
            "Target path {} does not exist or is not file.",
            target.uri()
        ),
        [target, sources @ ..] => {
            if let Some(source) = sources.iter().find(is_not_file) {
                format!("{} does not exist or is not file.", source.uri())
            } else if let Some(source) = sources
                .iter()
                .find(|source| source.fs.uri() != target.fs.uri())
            {
                format!("`{}': Does not match target filesystem", source.shown)
            } else {
                let sources: Vec<_> = sources.iter().map(|source| source.path.clone()).collect();
                return Ok(target.fs.concat(&target.path, &sources)?);
            }
        }
    };
    Err(Error::invalid(problem).into())
}

/// Calls `visit` on each operand, whether or not it exists.
fn each_operand(
    shell: &mut Shell,
    patterns: &[String],
    visit: impl Fn(Operand) -> Result<()>,
) -> Outcome {
    for operand in shell.expand(patterns)? {
        shell.attempt(|_| Ok(visit(operand)?))?;
    }
    Ok(())
}

fn create_empty(operand: &Operand) -> Result<()> {
    match operand.fs.create(&operand.path, &CreateOptions::default()) {
        // It was named twice, or someone else has just made it.
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        created => created?.close(),
    }
}

fn parse_local_time(text: &str) -> Outcome<u64> {
    let time = DateTime::strptime("%Y%m%d:%H%M%S", text)
        .and_then(|time| TimeZone::system().to_timestamp(time));
    time.ok().and_then(|time| time.as_millisecond().try_into().ok()).ok_or_else(|| {
        Stop::misused(format!("Unable to parse the specified timestamp {text}. The expected format is yyyyMMdd:HHmmss"))
    })
}
