//! What each command says of itself: `--help`, the man pages and completions, from one definition.

use std::io::{Write, stdout};
use std::path::Path;

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, Command};
use clap_complete::Shell;
use client::options::{did_you_mean, options_in};
use protocol::{Context, Result};

/// Streaming's usage has its own.
const EXAMPLES: &[(&str, &str)] = &[
    ("balancer", "howdah balancer -threshold 5"),
    (
        "classpath",
        "javac -cp \"$(howdah classpath)\" -d classes WordCount.java",
    ),
    ("completions", "source <(howdah completions bash)"),
    ("datanode", "HADOOP_CONF_DIR=/etc/howdah howdah datanode"),
    ("demo", "howdah demo notes.txt books/"),
    (
        "dfs",
        "howdah dfs -put notes.txt\n  howdah dfs -cat 'counts/part-*'",
    ),
    ("dfsadmin", "howdah dfsadmin -report"),
    (
        "distcp",
        "howdah distcp -update -p hdfs://old-namenode:8020/data /data",
    ),
    ("env", "eval \"$(howdah env)\"; hdfs dfs -ls /"),
    ("fsck", "howdah fsck /data -files -blocks -locations"),
    (
        "jar",
        "howdah jar examples wordcount books counts\n  howdah jar wc.jar WordCount books counts",
    ),
    ("job", "howdah job -list all"),
    (
        "jobtracker",
        "HADOOP_CONF_DIR=/etc/howdah howdah jobtracker",
    ),
    ("namenode", "HADOOP_CONF_DIR=/etc/howdah howdah namenode"),
    (
        "start",
        "howdah start --nodes 1 -D dfs.blocksize=16m\n  howdah start --listen 10.0.0.2 --join cluster.join",
    ),
    ("status", "howdah status --json | jq -r .fs"),
    ("stop", "howdah stop"),
    (
        "tasktracker",
        "HADOOP_CONF_DIR=/etc/howdah howdah tasktracker",
    ),
    (
        "token",
        "howdah token --join > cluster.join\n  howdah token issue ada --file ada.token\n  HADOOP_TOKEN_FILE_LOCATION=ada.token howdah dfs -ls /",
    ),
    ("web", "HADOOP_CONF_DIR=/etc/howdah howdah web"),
];

/// Adds examples, and the usage of the commands that parse their own arguments.
pub fn document(howdah: Command) -> Command {
    howdah.mut_subcommands(|mut command| {
        let example = EXAMPLES.iter().find(|(of, _)| *of == command.get_name());
        let mut text = example.map_or(String::new(), |(_, it)| format!("Example:\n  {it}"));
        if let Some(usage) = usage(command.get_name()) {
            text = format!("{}\n\n{text}", usage.trim_end());
            // Not `-h`, which means other things to Hadoop's commands.
            let help = Arg::new("help").long("help").action(ArgAction::Help);
            command = command
                .arg(help.help("Print help"))
                .help_template("{about}{after-help}");
        }
        command.after_help(text)
    })
}

/// For a command that has failed: the option that one of its `args` may be a slip for.
pub fn hint(command: &str, args: &[String]) -> Option<String> {
    // What follows a jar is the user's own, and Streaming must have the last word.
    let usage = usage(command).filter(|_| !["jar", "streaming"].contains(&command))?;
    let mut typed = args.iter().filter(|arg| arg.starts_with('-'));
    typed.find_map(|arg| {
        let is_known = options_in(&usage).any(|option| option == arg);
        did_you_mean(arg, options_in(&usage)).filter(|_| !is_known)
    })
}

/// `howdah completions SHELL`.
pub fn print_completions(howdah: Command, shell: Shell) -> Result<()> {
    let mut howdah = howdah.mut_subcommands(|command| {
        let usage = usage(command.get_name()).unwrap_or_default().leak();
        let mut words: Vec<_> = options_in(usage).collect();
        words.sort_unstable();
        words.dedup();
        if words.is_empty() {
            return command;
        }
        command.mut_arg("args", |args| {
            args.value_parser(PossibleValuesParser::new(words))
        })
    });
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut howdah, "howdah", &mut script);
    Ok(stdout().write_all(&script)?)
}

/// Writes `howdah.1`, and a page for each command.
pub fn write_man_pages(howdah: Command, dir: &Path) -> Result<()> {
    clap_mangen::generate_to(howdah, dir).context(|| dir.display())
}

fn usage(command: &str) -> Option<String> {
    Some(match command {
        "balancer" => client::balancer::USAGE.to_owned(),
        "classpath" => "Usage: howdah classpath".to_owned(),
        "dfs" => client::shell::manual(),
        "dfsadmin" => client::dfsadmin::USAGE.to_owned(),
        "distcp" => client::distcp::USAGE.to_owned(),
        "fsck" => client::fsck::USAGE.to_owned(),
        "jar" => format!(
            "{}\n\nThe built-in examples:{}",
            crate::jar::USAGE,
            examples::list()
        ),
        "job" => client::jobs::USAGE.to_owned(),
        "streaming" => streaming::USAGE.to_owned(),
        _ => return None,
    })
}
