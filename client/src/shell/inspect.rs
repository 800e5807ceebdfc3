//! Questions about single paths: `-stat`, `-test` and `-checksum`.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use protocol::{Error, ErrorKind};

use super::flags::{Flags, check_count};
use super::operand::Item;
use super::{Outcome, Shell, Stop, output};
use crate::fs::ChecksumMode;

const COMBINE_MODE: &str = "dfs.checksum.combine.mode";

pub(super) fn stat(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-R", 1..)?;
    let (format, patterns) = match flags.operands {
        [format, patterns @ ..] if format.contains('%') => (format.as_str(), patterns),
        patterns => ("%y", patterns),
    };
    check_count(patterns, 1..)?;
    shell.walk(patterns, flags.has("-R"), |shell, item| {
        let mut chars = format.chars();
        while let Some(c) = chars.next() {
            match c {
                '%' => chars
                    .next()
                    .map_or(Ok(()), |field| write_field(&mut shell.out, field, item)),
                _ => write!(shell.out, "{c}"),
            }?;
        }
        Ok(writeln!(shell.out)?)
    })
}

fn write_field(out: &mut impl Write, field: char, item: &Item) -> io::Result<()> {
    let status = &item.status;
    let local = |millis| {
        TimeZone::system()
            .to_datetime(output::timestamp(millis))
            .strftime("%Y-%m-%d %H:%M:%S")
            .to_string()
    };
    let value = match field {
        'a' => format!("{:o}", status.permission),
        'A' => output::symbolic(status.permission),
        'b' => status.length.to_string(),
        'F' if status.is_dir => "directory".to_owned(),
        'F' => "regular file".to_owned(),
        'g' => status.group.clone(),
        'n' => item.name().to_owned(),
        'o' => status.block_size.to_string(),
        'r' => status.replication.to_string(),
        'u' => status.owner.clone(),
        'x' => local(status.accessed_ms),
        'X' => status.accessed_ms.to_string(),
        'y' => local(status.modified_ms),
        'Y' => status.modified_ms.to_string(),
        other => other.to_string(),
    };
    out.write_all(value.as_bytes())
}

pub(super) fn test(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-d -e -f -s -w -r -z", 1..=1)?;
    let question = flags
        .all()
        .next()
        .ok_or_else(|| Stop::misused("No test flag given"))?;
    if flags.all().any(|flag| flag != question) {
        return Err(Stop::misused("Only one test flag is allowed"));
    }
    for operand in shell.expand(flags.operands)? {
        let may = |access| match operand.fs.check_access(&operand.path, access) {
            Err(error) if matches!(error.kind(), ErrorKind::AccessDenied | ErrorKind::NotFound) => {
                Ok(false)
            }
            result => result.map(|()| true),
        };
        let holds = match (&operand.status, question) {
            (None, _) => false,
            (Some(status), "-d") => status.is_dir,
            (Some(status), "-f") => !status.is_dir,
            (Some(status), "-s") => status.length > 0,
            (Some(status), "-z") => status.length == 0,
            (Some(_), "-r") => may(4)?,
            (Some(_), "-w") => may(2)?,
            (Some(_), _) => true,
        };
        shell.failed |= !holds;
    }
    Ok(())
}

pub(super) fn checksum(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-v", 1..)?;
    let mode = match shell
        .file_systems
        .settings()
        .get(COMBINE_MODE)
        .map(str::trim)
    {
        None | Some("MD5MD5CRC") => ChecksumMode::Md5OfMd5,
        Some("COMPOSITE_CRC") => ChecksumMode::CompositeCrc,
        Some(other) => {
            return Err(Error::invalid(format!(
                "{COMBINE_MODE}={other}: expected MD5MD5CRC or COMPOSITE_CRC"
            ))
            .into());
        }
    };
    shell.each(flags.operands, |shell, item| {
        item.require_file()?;
        let checksum = item
            .fs
            .checksum(item.path(), mode)?
            .map_or("NONE".to_owned(), |checksum| {
                let hex: String = checksum
                    .bytes
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect();
                format!("{}\t{hex}", checksum.algorithm)
            });
        write!(shell.out, "{}\t{checksum}", item.shown)?;
        if flags.has("-v") {
            write!(shell.out, "\tBlockSize={}", item.status.block_size)?;
        }
        Ok(writeln!(shell.out)?)
    })
}
