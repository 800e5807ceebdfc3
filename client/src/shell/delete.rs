//! `-rm`, `-rmdir` and `-expunge`.

use std::io::{self, Write};

use protocol::{Error, ErrorKind, Result};

use super::flags::Flags;
use super::operand::{Item, Problem, path_error};
use super::{Outcome, Shell, complain};
use crate::fs::Trash;

/// How many files `-rm -safely` deletes without asking.
const SAFE_LIMIT: (&str, u64) = ("hadoop.shell.safely.delete.limit.num.files", 100);

pub(super) fn rm(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-f -r -R -skipTrash -safely", 1..)?;
    let mut operands = Vec::new();
    for pattern in flags.operands {
        operands.extend(match flags.has("-f") {
            true => shell
                .attempt(|shell| shell.matches(pattern))?
                .unwrap_or_default(),
            false => shell.expand(std::slice::from_ref(pattern))?,
        });
    }
    operands.retain(|operand| operand.status.is_some() || !flags.has("-f"));
    for operand in operands {
        shell.attempt(|shell| remove(shell, &operand.existing()?, &flags))?;
    }
    Ok(())
}

fn remove(shell: &mut Shell, item: &Item, flags: &Flags) -> Outcome {
    let recursive = flags.has("-r") || flags.has("-R");
    if !recursive {
        item.require_file()?;
    }
    if item.path() == "/" {
        return Err(path_error(&item.shown, "The root directory cannot be deleted").into());
    }
    if !flags.has("-skipTrash") {
        let trash = Trash::of(&*item.fs, shell.file_systems.settings())?;
        let advise = |error: Error| {
            Error::new(
                error.kind(),
                format!("{error}. Consider using -skipTrash option"),
            )
        };
        if let Some(kept) = trash.keep(item.path()).map_err(advise)? {
            let uri = item.fs.uri();
            complain(format_args!(
                "Moved: '{uri}{}' to trash at: {uri}{kept}",
                item.path()
            ));
            return Ok(());
        }
    }
    if flags.has("-safely") && !is_confirmed(shell, item)? {
        complain("Delete aborted at user request.");
    } else if item.fs.delete(item.path(), recursive)? {
        writeln!(shell.out, "Deleted {}", item.shown)?;
    } else if !flags.has("-f") {
        return Err(Problem::Missing.at(&item.shown).into());
    }
    Ok(())
}

fn is_confirmed(shell: &Shell, item: &Item) -> Result<bool> {
    let limit = shell
        .file_systems
        .settings()
        .parse_or(SAFE_LIMIT.0, SAFE_LIMIT.1)?;
    let files = item.fs.content_summary(item.path())?.files;
    if limit == 0 || files <= limit {
        return Ok(true);
    }
    write!(io::stderr(), "Proceed deleting {files} files? (Y or N) ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

pub(super) fn rmdir(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "--ignore-fail-on-non-empty", 1..)?;
    shell.each(flags.operands, |_, item| {
        if !item.status.is_dir {
            return Err(Problem::NotDirectory.at(&item.shown).into());
        }
        let problem = match item.fs.delete(item.path(), false) {
            Ok(true) => return Ok(()),
            Ok(false) => Problem::Missing,
            Err(error) if error.kind() != ErrorKind::NotEmpty => return Err(error.into()),
            Err(_) if flags.has("--ignore-fail-on-non-empty") => return Ok(()),
            Err(_) => Problem::NotEmpty,
        };
        Err(problem.at(&item.shown).into())
    })
}

/// `-fs` is a generic option, which has by now set the default file system.
pub(super) fn expunge(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-immediate", 0..=0)?;
    let (fs, _) = shell.file_systems.resolve("/")?;
    Ok(Trash::of(&*fs, shell.file_systems.settings())?.expunge(flags.has("-immediate"))?)
}
