//! The `howdah` command. It parses arguments and supervises processes; the crates do the work.

mod cluster;
mod daemon;
mod demo;
mod emptier;
mod hadoop;
mod help;
mod jar;
mod log;
mod token;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser};
use protocol::{Error, ErrorKind, Result};

use crate::cluster::{Role, StartOptions};
use crate::daemon::DaemonOptions;

/// HDFS and MapReduce in one binary.
///
/// The local cluster lives in $HOWDAH_DIR (default: ~/.local/share/howdah), and every command finds
/// it there. `howdah demo` is a good first command.
#[derive(Parser)]
#[command(name = "howdah", version)]
enum Command {
    /// Start a cluster, copy text in and count its words
    Demo(demo::DemoOptions),
    /// Start the local cluster, or whatever part of it is down
    Start(StartOptions),
    /// Show the local cluster's addresses and daemons
    Status {
        /// Print JSON, for scripts
        #[arg(long)]
        json: bool,
    },
    /// Stop the local cluster, and keep its data
    Stop {
        /// Stop only these daemons
        #[arg(value_name = "ROLE")]
        roles: Vec<Role>,
    },
    /// Print the exports that give a shell Hadoop's commands: eval "$(howdah env)"
    Env,
    /// Work with files: -ls, -put, -cat, …
    Dfs(HadoopArgs),
    /// Run a job: a built-in example, a Java jar, or your own executable
    Jar(HadoopArgs),
    /// Run a job whose mapper and reducer are any commands
    Streaming(HadoopArgs),
    /// Print the class path that Java jobs are compiled against
    Classpath(HadoopArgs),
    /// List, show and kill jobs
    Job(HadoopArgs),
    /// Check files, and show where their blocks lie
    Fsck(HadoopArgs),
    /// Look after the datanodes, and back up the namespace
    Dfsadmin(HadoopArgs),
    /// Move blocks from full datanodes to empty ones
    Balancer(HadoopArgs),
    /// Copy trees between file systems, in parallel
    Distcp(HadoopArgs),
    /// Invite other hosts, and issue, list and revoke the tokens of users on them
    Token(token::TokenOptions),
    /// Run a namenode in the foreground
    Namenode(DaemonOptions),
    /// Run a datanode in the foreground
    Datanode(DaemonOptions),
    /// Run a jobtracker in the foreground
    Jobtracker(DaemonOptions),
    /// Run a tasktracker in the foreground
    Tasktracker(DaemonOptions),
    /// Run the status page and WebHDFS in the foreground
    Web(DaemonOptions),
    /// Print a shell's completions for howdah
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    ManPages { dir: PathBuf },
    #[command(hide = true)]
    Class(HadoopArgs),
    #[command(hide = true)]
    Getconf(HadoopArgs),
    #[command(hide = true)]
    Version,
}

/// Arguments in Hadoop's style, which the command parses for itself.
#[derive(Args)]
#[command(disable_help_flag = true)]
struct HadoopArgs {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
}

fn main() -> ExitCode {
    if mapreduce::is_worker() {
        let jobs = examples::jobs();
        let mut jobs: Vec<_> = jobs.iter().map(|job| &**job).collect();
        let java = java::JavaJob::default();
        jobs.extend([
            &streaming::StreamJob as &dyn mapreduce::JobDefinition,
            &java,
        ]);
        return mapreduce::serve(&jobs).into();
    }
    let name = protocol::invoked_name();
    match run(&name) {
        Ok(code) => code.into(),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{name}: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(name: &str) -> Result<u8> {
    let not_text = |arg| Error::invalid(format!("the argument {arg:?} is not UTF-8"));
    let args = env::args_os()
        .skip(1)
        .map(|arg| arg.into_string().map_err(not_text));
    let mut args = args.collect::<Result<Vec<_>>>()?;
    if !protocol::invoked_as_howdah() {
        args = hadoop::translate(name, &args)?;
    }
    match &args[..] {
        _ if name == "jps" => hadoop::jps(&args).map(|()| 0),
        [command, flag, options @ ..] if command == "namenode" && flag == "-format" => {
            cluster::format(options).map(|()| 0)
        }
        [command, flag, export] if command == "dfsadmin" && flag == "-restoreImage" => {
            cluster::restore(export.as_ref()).map(|()| 0)
        }
        _ => {
            let line = [name].into_iter().chain(args.iter().map(String::as_str));
            let parsed = Command::from_arg_matches(&definition().get_matches_from(line));
            let code = parsed.map_err(Error::invalid)?.run()?;
            if code != 0
                && let [command, args @ ..] = &args[..]
                && let Some(hint) = help::hint(command, args)
            {
                eprintln!("{hint}");
            }
            Ok(code)
        }
    }
}

fn definition() -> clap::Command {
    help::document(Command::command())
}

impl Command {
    fn run(self) -> Result<u8> {
        match self {
            Self::Dfs(HadoopArgs { args }) => return Ok(client::shell::main(args)),
            Self::Jar(HadoopArgs { args }) => return jar::run(args),
            Self::Streaming(HadoopArgs { args }) => {
                return Ok(streaming::main(args, java::run_class));
            }
            Self::Job(HadoopArgs { args }) => return Ok(client::jobs::main(args)),
            Self::Fsck(HadoopArgs { args }) => return Ok(client::fsck::main(args)),
            Self::Dfsadmin(HadoopArgs { args }) => return Ok(client::dfsadmin::main(args)),
            Self::Balancer(HadoopArgs { args }) => return Ok(client::balancer::main(args)),
            Self::Distcp(HadoopArgs { args }) => return Ok(client::distcp::main(args)),
            Self::Class(HadoopArgs { args }) => return java::run_class(&args),
            Self::Classpath(HadoopArgs { args }) => hadoop::print_class_path(&args)?,
            Self::Demo(options) => demo::run(&options)?,
            Self::Start(options) => cluster::start(&options)?,
            Self::Status { json } => cluster::status(json)?,
            Self::Stop { roles } => cluster::stop(&roles)?,
            Self::Token(options) => token::run(options)?,
            Self::Env => hadoop::print_env()?,
            Self::Namenode(options) => daemon::run(Role::Namenode, &options)?,
            Self::Datanode(options) => daemon::run(Role::Datanode, &options)?,
            Self::Jobtracker(options) => daemon::run(Role::Jobtracker, &options)?,
            Self::Tasktracker(options) => daemon::run(Role::Tasktracker, &options)?,
            Self::Web(options) => daemon::run(Role::Web, &options)?,
            Self::Completions { shell } => help::print_completions(definition(), shell)?,
            Self::ManPages { dir } => help::write_man_pages(definition(), &dir)?,
            Self::Getconf(HadoopArgs { args }) => hadoop::getconf(args)?,
            Self::Version => hadoop::print_version()?,
        }
        Ok(0)
    }
}
