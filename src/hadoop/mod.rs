//! Hadoop's command names: `hadoop`, `hdfs`, `mapred`, `yarn` and `dfs`.

mod home;
mod jps;

pub use home::{install_home, print_env};
pub use jps::jps;

use std::env;
use std::io::{Write, stdout};
use std::os::unix::process::CommandExt;
use std::process::Command;

use client::options::did_you_mean;
use protocol::{Error, ErrorKind, Result};

/// The release whose commands, protocols and output Howdah matches.
pub const VERSION: &str = "3.5.0";

/// Each of Hadoop's commands, its subcommands, and the `howdah` command that does the same.
const SUBCOMMANDS: &[(&str, &str, &str)] = &[
    ("hadoop", "fs", "dfs"),
    ("hadoop", "classpath", "classpath"),
    ("hadoop", "dfs", "dfs"),
    ("hadoop", "dfsadmin", "dfsadmin"),
    ("hadoop", "distcp", "distcp"),
    ("hadoop", "fsck", "fsck"),
    ("hadoop", "jar", "jar"),
    ("hadoop", "job", "job"),
    ("hadoop", "namenode", "namenode"),
    ("hdfs", "balancer", "balancer"),
    ("hdfs", "dfs", "dfs"),
    ("hdfs", "classpath", "classpath"),
    ("hdfs", "datanode", "datanode"),
    ("hdfs", "dfsadmin", "dfsadmin"),
    ("hdfs", "fsck", "fsck"),
    ("hdfs", "getconf", "getconf"),
    ("hdfs", "namenode", "namenode"),
    ("mapred", "classpath", "classpath"),
    ("mapred", "distcp", "distcp"),
    ("mapred", "job", "job"),
    ("mapred", "streaming", "streaming"),
    ("yarn", "classpath", "classpath"),
    ("yarn", "jar", "jar"),
    ("yarn", "nodemanager", "tasktracker"),
    ("yarn", "resourcemanager", "jobtracker"),
];

/// Turns the arguments of `command` into those of `howdah`.
pub fn translate(command: &str, args: &[String]) -> Result<Vec<String>> {
    let words: Vec<_> = args.iter().map(String::as_str).collect();
    let subcommands = || SUBCOMMANDS.iter().filter(|(of, ..)| *of == command);
    let howdah_name = |name: &str| {
        let found = subcommands().find(|(_, subcommand, _)| *subcommand == name);
        found.map(|&(.., howdah)| howdah).ok_or_else(|| {
            let known: Vec<_> = subcommands().map(|&(_, name, _)| name).collect();
            let problem = match name {
                "" | "-h" | "-help" | "--help" => "name a subcommand".to_owned(),
                _ => format!("Howdah has no `{command} {name}`"),
            };
            let hint = did_you_mean(name, known.iter().copied());
            let hint = hint.map_or(String::new(), |hint| format!(". {hint}"));
            let known = known.join(", ");
            let message = format!("{problem}: there are {known} and version{hint}");
            Error::new(ErrorKind::Unsupported, message)
        })
    };
    let translated = match (command, &words[..]) {
        ("dfs", rest) => [&["dfs"], rest].concat(),
        (_, ["--config", dir, rest @ ..]) => {
            let mut again = Command::new(env::current_exe()?);
            again.arg0(command).args(rest).env("HADOOP_CONF_DIR", dir);
            return Err(again.exec().into());
        }
        (_, ["--loglevel", _, ..]) => return translate(command, &args[2..]),
        (_, ["--daemon", "start", _]) => vec!["start"],
        (_, ["--daemon", "stop", daemon]) => vec!["stop", howdah_name(daemon)?],
        (_, ["version", ..]) => vec!["version"],
        // Hadoop takes any word that it does not know for a class, as in `com.sun.tools.javac.Main`.
        ("hadoop", [name, ..])
            if name.contains(|c: char| c == '.' || c.is_uppercase()) && !name.starts_with('-') =>
        {
            [&["class"], &words[..]].concat()
        }
        (_, [name, rest @ ..]) => [&[howdah_name(name)?], rest].concat(),
        (_, []) => vec![howdah_name("")?],
    };
    Ok(translated.into_iter().map(str::to_owned).collect())
}

/// Tools read the first line, and take the first number there for Hadoop's version.
pub fn print_version() -> Result<()> {
    let ours = env!("CARGO_PKG_VERSION");
    Ok(writeln!(
        stdout(),
        "Hadoop {VERSION}\nThis is Howdah {ours}, which matches that release's commands and protocols."
    )?)
}

/// `hadoop classpath`. It has no wildcards, so `--glob` changes nothing.
pub fn print_class_path(args: &[String]) -> Result<()> {
    if args.iter().any(|arg| arg != "--glob") {
        return Err(Error::invalid("usage: hadoop classpath [--glob]"));
    }
    Ok(writeln!(stdout(), "{}", java::class_path()?.display())?)
}

/// `hdfs getconf -confKey KEY`, with which scripts find the file system.
pub fn getconf(args: Vec<String>) -> Result<()> {
    let options = client::options::GenericOptions::parse(args)?;
    match &options.args[..] {
        [flag, key] if flag.eq_ignore_ascii_case("-confKey") => {
            let missing = || {
                Error::new(
                    ErrorKind::NotFound,
                    format!("Configuration {key} is missing."),
                )
            };
            Ok(writeln!(
                stdout(),
                "{}",
                options.settings.get(key).ok_or_else(missing)?
            )?)
        }
        _ => Err(Error::invalid("usage: hdfs getconf -confKey KEY")),
    }
}
