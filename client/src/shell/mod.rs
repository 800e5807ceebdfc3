//! The `dfs` shell: Hadoop's `fs` commands, with their flags, columns, error texts and exit codes.
//!
//! A command exits with 255 if it was misused, and with 1 if any operand failed. A failed operand
//! does not stop the others.

mod attributes;
mod commands;
mod copy;
mod delete;
mod display;
mod find;
mod flags;
mod inspect;
mod ls;
mod mode;
mod namespace;
mod operand;
mod output;
mod transfer;
mod usage;

pub use display::decode;
pub use output::symbolic;

use std::io::{self, Write};

use protocol::{Error, ErrorKind, Result};

use crate::fs::FileSystems;
use crate::options::GenericOptions;
pub use commands::manual;
use operand::Item;
use output::Output;

const FAILED: u8 = 1;
const MISUSED: u8 = 255;

/// Runs one command, such as `-ls /`, and returns its exit code.
pub fn main(args: Vec<String>) -> u8 {
    let parsed =
        GenericOptions::parse(args).and_then(|options| Ok((options.file_systems()?, options.args)));
    let (file_systems, args) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => {
            complain(format_args!("dfs: {error}"));
            return MISUSED;
        }
    };
    let Some((word, args)) = args.split_first() else {
        complain(commands::synopsis());
        return MISUSED;
    };
    let command = match commands::find(word) {
        Ok(command) => command,
        Err(why) => {
            complain(format_args!("{word}: {why}\n{}", commands::synopsis()));
            return MISUSED;
        }
    };
    let mut shell = Shell {
        file_systems,
        name: command.name,
        out: Output::stdout(),
        failed: false,
    };
    let outcome = (command.run)(&mut shell, args);
    match outcome.and(shell.out.flush().map_err(Stop::from)) {
        // `… | head` has all it wants.
        _ if shell.out.is_closed() => {}
        Ok(()) => {}
        Err(Stop::Failed(error)) => shell.fail(&error),
        Err(Stop::Misused(why)) => {
            complain(format_args!("{word}: {why}\n{}", command.usage()));
            return MISUSED;
        }
    }
    if shell.failed { FAILED } else { 0 }
}

/// How a command ended.
type Outcome<T = ()> = Result<T, Stop>;

/// Why a command ended early.
enum Stop {
    Misused(String),
    Failed(Error),
}

impl Stop {
    fn misused(why: impl ToString) -> Self {
        Self::Misused(why.to_string())
    }
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// What every command works with.
struct Shell {
    file_systems: FileSystems,
    /// The command's name, which starts each error line.
    name: &'static str,
    out: Output,
    failed: bool,
}

impl Shell {
    /// Calls `visit` on everything that `patterns` match, and reports what is missing.
    fn each(
        &mut self,
        patterns: &[String],
        visit: impl FnMut(&mut Self, &Item) -> Outcome,
    ) -> Outcome {
        self.walk(patterns, false, visit)
    }

    /// Like [`Self::each`], and if `recursive`, on everything below, parents first.
    fn walk(
        &mut self,
        patterns: &[String],
        recursive: bool,
        mut visit: impl FnMut(&mut Self, &Item) -> Outcome,
    ) -> Outcome {
        for operand in self.expand(patterns)? {
            let mut pending = Vec::from_iter(self.attempt(|_| Ok(operand.existing()?))?);
            while let Some(item) = pending.pop() {
                self.attempt(|shell| {
                    visit(shell, &item)?;
                    if recursive && item.status.is_dir {
                        pending.extend(item.children()?.into_iter().rev());
                    }
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Does the work of one operand. Its failure is reported, and stops the command only if the
    /// other operands would fail in the same way.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<Option<T>> {
        match work(self) {
            Err(Stop::Failed(error))
                if error.kind() != ErrorKind::Unreachable && !self.out.is_closed() =>
            {
                self.fail(&error);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    fn fail(&mut self, error: &Error) {
        self.failed = true;
        self.warn(error);
    }

    fn warn(&mut self, message: impl std::fmt::Display) {
        // Keeps the order of the two streams. A failure here recurs at the last flush.
        self.out.flush().ok();
        complain(format_args!("{}: {message}", self.name));
    }
}

/// Unlike `eprintln!`, survives a closed standard error.
pub(crate) fn complain(message: impl std::fmt::Display) {
    io::stderr()
        .write_all(format!("{message}\n").as_bytes())
        .ok();
}
