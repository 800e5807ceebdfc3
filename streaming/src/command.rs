//! A command line as Hadoop splits it, and what would keep it from starting.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use client::fs::path::name as file_name;
use protocol::{Error, Result};

/// The kernel reads this much of a `#!` line.
const HEAD_BYTES: u64 = 256;
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];

/// A mapper, combiner or reducer that runs as a process.
#[derive(Clone, Debug)]
pub struct Command {
    /// `mapper`, `combiner` or `reducer`.
    pub role: &'static str,
    line: String,
    /// Never empty.
    words: Vec<String>,
}

/// Where a command's files are.
pub struct Surroundings<'a> {
    /// The file that a relative path means in the task's directory, if it may be there.
    pub shipped: &'a dyn Fn(&str) -> Option<PathBuf>,
    /// The task's `PATH`, or `None` if tasks run on other machines.
    pub path: Option<&'a OsStr>,
}

/// A command that is ready to start.
pub struct Launch {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    /// What may explain a failure.
    pub hint: Option<String>,
}

impl Command {
    /// No shell runs. Only spaces split words, and a quote both groups and ends a word.
    pub fn parse(role: &'static str, line: &str) -> Result<Self> {
        let mut quote = None;
        let words = line.split(|letter| match (quote, letter) {
            (None, '\'' | '"') => quote.replace(letter).is_none(),
            (None, _) => letter == ' ',
            (Some(_), _) => quote.take_if(|open| *open == letter).is_some(),
        });
        let words: Vec<_> = words
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect();
        if words.is_empty() {
            return Err(Error::invalid(format!("-{role} is empty")));
        }
        Ok(Self {
            role,
            line: line.to_owned(),
            words,
        })
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// Finds the program, in the task's directory and then on the `PATH`, and names what the kernel
    /// would report as a bare "not found". `None` means that only a task can find it.
    pub fn resolve(&self, around: &Surroundings<'_>) -> Result<Option<Launch>> {
        let (name, args) = (&self.words[0], &self.words[1..]);
        let refuse = |cause: String| Error::invalid(format!("{self} cannot start: {cause}"));
        if SHELLS.contains(&file_name(name))
            && let Some(script) = args.iter().find(|arg| !arg.starts_with('-'))
            && let Some(file) = (around.shipped)(script)
        {
            check_text(script, &head(&file)).map_err(refuse)?;
        }
        let program = match ((around.shipped)(name), around.path) {
            (Some(file), _) => file,
            (None, Some(path)) => {
                find_program(name, path).ok_or_else(|| refuse(why_missing(name)))?
            }
            (None, None) => return Ok(None),
        };
        let mut launch = Launch {
            args: args.iter().map(Into::into).collect(),
            hint: self.shell_hint(),
            program,
        };
        let head = head(&launch.program);
        if head.starts_with(b"\x7fELF") {
            return Ok(Some(launch));
        }
        check_text(name, &head).map_err(refuse)?;
        if let Some(line) = head.strip_prefix(b"#!") {
            check_interpreter(name, &String::from_utf8_lossy(line), around).map_err(refuse)?;
        } else if !head.is_empty() || launch.program.metadata().is_ok_and(|it| it.len() == 0) {
            // As Java does.
            let script = std::mem::replace(&mut launch.program, "/bin/sh".into());
            launch.args.insert(0, script.into());
            launch.hint = Some(format!("{name} has no #! line, so /bin/sh ran it."));
        }
        Ok(Some(launch))
    }

    fn shell_hint(&self) -> Option<String> {
        let operator = self
            .words
            .iter()
            .find(|word| ["|", "<", ">", "&&", ";"].contains(&word.as_str()))?;
        Some(format!(
            "No shell runs a command, so {operator} was an argument; use sh -c '…' if you need one."
        ))
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} `{}`", self.role, self.line)
    }
}

/// Refuses the ways in which Windows editors save a script.
fn check_text(name: &str, head: &[u8]) -> Result<(), String> {
    let line_end = head.iter().position(|byte| matches!(byte, b'\r' | b'\n'));
    match (head, line_end.map(|at| &head[at..])) {
        ([0xff, 0xfe, ..] | [0xfe, 0xff, ..], _) => Err(format!(
            "{name} is UTF-16. Save it as UTF-8 with LF line ends."
        )),
        ([0xef, 0xbb, 0xbf, ..], _) => Err(format!(
            "{name} starts with a byte order mark. Remove it with: sed -i '1s/^\\xef\\xbb\\xbf//; s/\\r$//' {name}"
        )),
        (_, Some([b'\r', b'\n', ..])) => Err(format!(
            "the first line of {name} ends in a carriage return (CRLF, Windows line ends). Fix it with: sed -i 's/\\r$//' {name}"
        )),
        (_, Some([b'\r', _, ..])) => Err(format!(
            "the lines of {name} end in a carriage return (CR). Fix it with: sed -i 's/\\r/\\n/g' {name}"
        )),
        _ => Ok(()),
    }
}

/// Checks the program that follows `#!`, and the one that `env` would look for.
fn check_interpreter(script: &str, head: &str, around: &Surroundings<'_>) -> Result<(), String> {
    let line = head.lines().next().unwrap_or_default();
    let (Some(path), words) = (around.path, line.split_whitespace().collect::<Vec<_>>()) else {
        return Ok(());
    };
    let needed = match words[..] {
        [env, name] if file_name(env) == "env" && !name.starts_with('-') => &words[..],
        _ => &words[..words.len().min(1)],
    };
    // A relative interpreter, or a relative entry of the PATH, may lie in a shipped archive.
    let is_relative = env::split_paths(path).any(|dir| dir.is_relative());
    let is_unknown = |name: &str| !name.starts_with('/') && (name.contains('/') || is_relative);
    let mut missing = needed
        .iter()
        .filter(|name| !is_unknown(name) && find_program(name, path).is_none());
    missing.next().map_or(Ok(()), |name| {
        let fix = match substitute(name, path) {
            Some(other) => format!("Change that line to #!/usr/bin/env {other}"),
            None => "Install it on every node, or change that line.".to_owned(),
        };
        Err(format!("the interpreter {name} was not found. The first line of {script} names it (#!{line}). {fix}"))
    })
}

fn why_missing(name: &str) -> String {
    match (Path::new(name).is_file(), Path::new(name).is_absolute()) {
        (true, true) => format!("{name} is not executable. Fix it with: chmod +x {name}"),
        (true, false) => format!(
            "{name} is not shipped with the job. Add -files {name}, and call it {}",
            file_name(name)
        ),
        (false, true) => format!("{name} was not found"),
        (false, false) => format!("{name} was not found among the job's -files or on the PATH"),
    }
}

/// An installed program that probably does what the missing `name` would.
fn substitute(name: &str, path: &OsStr) -> Option<String> {
    let name = file_name(name);
    let family = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    [name.to_owned(), format!("{family}3")]
        .into_iter()
        .find(|other| find_program(other, path).is_some())
}

fn find_program(name: &str, path: &OsStr) -> Option<PathBuf> {
    let is_program = |file: &PathBuf| {
        file.metadata()
            .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    match name.starts_with('/') {
        true => Some(name.into()).filter(is_program),
        false => env::split_paths(path)
            .map(|dir| dir.join(name))
            .find(is_program),
    }
}

/// A file's first bytes. A program need not be readable, so an error gives none.
fn head(file: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    let _ = File::open(file).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    head
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_split_as_in_hadoop() {
        let words = |line| Command::parse("mapper", line).unwrap().words;
        assert_eq!(
            words("awk  -F',' '{print \"a b\"}'"),
            ["awk", "-F", ",", "{print \"a b\"}"]
        );
        assert_eq!(
            words("a '' b\\ c\td | $e \"open '"),
            ["a", "b\\", "c\td", "|", "$e", "open '"]
        );
        assert!(Command::parse("mapper", " '' ").is_err());
    }
}
