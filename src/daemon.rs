//! Runs one daemon, by itself or under `howdah start`.
//!
//! A supervised daemon reads its settings as a line of JSON on stdin, which keeps them off the
//! command line, and answers on stdout with the addresses that it bound or the reason it could not.
//! It ends when stdin does, unless another line came first to detach it. So a supervisor that dies,
//! however it dies, takes its daemons with it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use clap::Args;
use client::fs::Trash;
use protocol::settings::keys;
use protocol::{Context, Error, Result, Settings};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::process::{Pid, Resource, getrlimit, setrlimit, setsid};

use crate::cluster::Role;
use crate::{emptier, log};

/// Ample for a namenode to load the largest namespace that fits in memory.
const READY_TIMEOUT: Duration = Duration::from_secs(600);

/// Linux's usual ceiling. A higher limit slows the programs that close every possible descriptor.
const MAX_OPEN_FILES: u64 = 1 << 20;

#[derive(Args)]
pub struct DaemonOptions {
    /// A setting, over those in HADOOP_CONF_DIR
    #[arg(short = 'D', value_name = "KEY=VALUE")]
    definitions: Vec<String>,
    /// Take orders from `howdah start`, and hold a lock on this file
    #[arg(long, hide = true)]
    supervised: Option<PathBuf>,
    /// The file that stderr leads to
    #[arg(long, hide = true)]
    log: Option<PathBuf>,
}

pub fn run(role: Role, options: &DaemonOptions) -> Result<()> {
    log::init(options.log.clone());
    raise_open_file_limit()?;
    let Some(run_file) = &options.supervised else {
        let mut settings = Settings::load_site()?;
        settings.merge(&definitions(&options.definitions)?);
        return serve(role, settings, |_| {});
    };
    let outcome = serve_supervised(role, run_file);
    if let Err(error) = &outcome {
        report(Err(error));
    }
    outcome
}

/// The settings that `-D` options give.
pub fn definitions(options: &[String]) -> Result<Settings> {
    let mut settings = Settings::default();
    options
        .iter()
        .try_for_each(|option| settings.define(option))?;
    Ok(settings)
}

fn serve(role: Role, mut settings: Settings, ready: impl FnOnce(Settings)) -> Result<()> {
    // A daemon acts for its callers. With a token, it would act for them all as that token's user.
    settings.remove(keys::TOKEN_FILE);
    let settings = &settings;
    let ready = |bound: Settings| {
        let addresses: String = bound
            .iter()
            .map(|(key, value)| format!(" {key}={value}"))
            .collect();
        tracing::info!("{} is ready{addresses}", role.name());
        ready(bound);
    };
    match role {
        Role::Namenode => {
            let period = Trash::period(settings)?;
            namenode::run(settings, |bound| {
                if let Some(period) = period {
                    let mut settings = settings.clone();
                    settings.merge(&bound);
                    emptier::start(settings, period);
                }
                ready(bound);
            })
        }
        Role::Datanode => datanode::run(settings, ready),
        Role::Jobtracker => jobtracker::run(settings, ready),
        Role::Tasktracker => tasktracker::run(settings, ready),
        Role::Web => web::run(settings, ready),
    }
}

fn serve_supervised(role: Role, run_file: &Path) -> Result<()> {
    // Out of the terminal's session, so that neither Ctrl-C nor a hang-up there reaches a daemon.
    setsid().map_err(io::Error::from)?;
    let lock = File::create(run_file).context(|| run_file.display())?;
    fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive)
        .map_err(|_| Error::other("it is already running"))?;

    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let settings = serde_json::from_str(&line).map_err(Error::corrupt)?;
    thread::spawn(move || {
        if !io::stdin()
            .read_line(&mut line)
            .is_ok_and(|bytes| bytes > 0)
        {
            tracing::info!("the process that started this daemon has gone");
            process::exit(0);
        }
    });
    serve(role, settings, |bound| report(Ok(&bound)))
}

/// A supervisor that has stopped listening needs no report.
fn report(outcome: Result<&Settings, &Error>) {
    if let Ok(json) = serde_json::to_string(&outcome) {
        drop(writeln!(io::stdout(), "{json}"));
    }
}

fn raise_open_file_limit() -> io::Result<()> {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = Some(
        limit
            .maximum
            .map_or(MAX_OPEN_FILES, |max| max.min(MAX_OPEN_FILES)),
    );
    Ok(setrlimit(Resource::Nofile, limit)?)
}

/// The supervisor's side of a daemon. Dropping it ends the daemon, unless that was detached.
pub struct Supervised {
    name: String,
    child: Child,
    log_file: PathBuf,
    is_detached: bool,
}

impl Supervised {
    pub fn spawn(
        name: String,
        mut command: Command,
        settings: &Settings,
        run_file: &Path,
        log_file: PathBuf,
    ) -> Result<Self> {
        let log = log::open(&log_file);
        command.arg("--log").arg(&log_file);
        command.arg("--supervised").arg(run_file);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(log.context(|| log_file.display())?);
        let child = command.spawn().context(|| format!("cannot start {name}"))?;
        let mut daemon = Self {
            name,
            child,
            log_file,
            is_detached: false,
        };
        // If it has already failed, `ready` will say why.
        drop(daemon.send(&serde_json::to_string(settings).map_err(Error::other)?));
        Ok(daemon)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Waits until the daemon serves, and returns the addresses that it bound.
    pub fn ready(&mut self) -> Result<Settings> {
        let (sender, receiver) = mpsc::sync_channel(1);
        if let Some(stdout) = self.child.stdout.take() {
            thread::spawn(move || {
                BufReader::new(stdout)
                    .lines()
                    .next()
                    .map(|line| sender.send(line))
            });
        }
        let report = receiver.recv_timeout(READY_TIMEOUT).ok();
        let report = report.and_then(|line| serde_json::from_str(&line.ok()?).ok());
        let silent = || Err(Error::other(format!("see {}", self.log_file.display())));
        report
            .unwrap_or_else(silent)
            .context(|| format!("{} did not start", self.name))
    }

    /// Lets the daemon outlive this process.
    pub fn detach(mut self) -> Result<()> {
        // Not as a broken pipe, which `main` takes for a reader that has seen enough.
        self.send("detach").map_err(|_| {
            Error::other(format!(
                "{} has ended: see {}",
                self.name,
                self.log_file.display()
            ))
        })?;
        self.is_detached = true;
        Ok(())
    }

    fn send(&mut self, line: &str) -> io::Result<()> {
        let stdin = self.child.stdin.as_mut();
        stdin.map_or(Ok(()), |stdin| writeln!(stdin, "{line}"))
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        if !self.is_detached && self.child.kill().is_ok() {
            drop(self.child.wait());
        }
    }
}

#[test]
fn a_daemon_that_has_ended_fails_the_start() {
    let dir = tempfile::tempdir().unwrap();
    let [run, log] = ["run", "log"].map(|name| dir.path().join(name));
    let settings = Settings::default();
    let mut daemon =
        Supervised::spawn("web".into(), Command::new("true"), &settings, &run, log).unwrap();
    let stdin = daemon.child.stdin.take();
    daemon.child.wait().unwrap();
    daemon.child.stdin = stdin;
    assert_ne!(
        daemon.detach().unwrap_err().kind(),
        protocol::ErrorKind::BrokenPipe
    );
}
