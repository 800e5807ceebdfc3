//! A real cluster for a test: the real binary, on free ports, in a temporary directory.

// Each test binary uses its own part of this module.
#![allow(dead_code)]

pub mod hosts;

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use protocol::Settings;
use protocol::os::Process;
use rustix::process::{Pid, Signal};
use serde::Deserialize;
use tempfile::TempDir;

pub const HOWDAH: &str = env!("CARGO_BIN_EXE_howdah");

/// Stopped and removed on drop. If the test is failing, the daemons' logs are printed first.
pub struct Cluster {
    root: TempDir,
    dir: PathBuf,
    /// What runs a program on the cluster's host, unless that is this one.
    launcher: Option<PathBuf>,
}

/// What `howdah status --json` says.
#[derive(Debug, Deserialize, PartialEq)]
pub struct Status {
    pub fs: String,
    pub http: String,
    pub https: Option<String>,
    pub daemons: Vec<Daemon>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Daemon {
    pub role: String,
    pub node: Option<String>,
    pub pid: Option<i32>,
    pub dir: PathBuf,
    pub alive: bool,
}

impl Cluster {
    /// Starts `nodes` nodes with `settings`, each a `key=value`.
    pub fn start(nodes: usize, settings: &[&str]) -> Self {
        let cluster = Self::unstarted("cluster");
        let mut start = cluster.command(["start", "--free-ports", "--nodes", &nodes.to_string()]);
        run(start.args(settings.iter().flat_map(|setting| ["-D", setting]))).ok();
        cluster
    }

    /// A place for a cluster, whose directory will be called `name`.
    pub fn unstarted(name: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("local")).unwrap();
        let dir = root.path().join(name);
        Self {
            root,
            dir,
            launcher: None,
        }
    }

    /// Runs `howdah` to its end, with nothing on stdin.
    pub fn howdah(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Output {
        run(&mut self.command(args))
    }

    /// A `howdah` command, for a test that sets more or spawns it.
    pub fn command(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = self.program(HOWDAH);
        command.args(args);
        command
    }

    /// Runs a script that has Hadoop's commands on its `PATH`, and stops at its first failure.
    pub fn sh(&self, script: &str) -> Output {
        let script = format!("set -e; eval \"$(\"$0\" env)\"; {script}");
        run(self.program("sh").args(["-c", &script, HOWDAH]))
    }

    /// Any program, set to find this cluster and to run in [`Self::local_dir`].
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut words = self
            .launcher
            .iter()
            .map(AsRef::as_ref)
            .chain([program.as_ref()]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words);
        command
            .current_dir(self.local_dir())
            .env("HOWDAH_DIR", &self.dir);
        for name in ["HADOOP_CONF_DIR", "HADOOP_HOME", "HADOOP_USER_NAME"] {
            command.env_remove(name);
        }
        command
    }

    /// Stores a file in the cluster.
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        run_with_stdin(
            &mut self.command(["dfs", "-put", "-", path]),
            content.as_ref(),
        )
        .ok();
    }

    /// The content of the files that match `pattern`.
    pub fn cat(&self, pattern: &str) -> Vec<u8> {
        let output = self.howdah(["dfs", "-cat", pattern]);
        output.ok();
        output.stdout
    }

    /// Writes a file under [`Self::local_dir`], with any directories that `name` needs.
    pub fn write_local(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.local_dir().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// A scratch directory, in which commands run.
    pub fn local_dir(&self) -> PathBuf {
        self.root.path().join("local")
    }

    /// `$HOWDAH_DIR`.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The site files that point a client at this cluster.
    pub fn conf_dir(&self) -> PathBuf {
        self.dir.join(protocol::settings::LOCAL_CONF_DIR)
    }

    pub fn settings(&self) -> Settings {
        Settings::from_dir(&self.conf_dir()).unwrap()
    }

    pub fn status(&self) -> Status {
        let output = self.howdah(["status", "--json"]);
        serde_json::from_slice(&output.stdout).expect(&output.stderr)
    }

    /// The daemons with `role`, in node order.
    pub fn daemons(&self, role: &str) -> Vec<Daemon> {
        let all = self.status().daemons.into_iter();
        all.filter(|daemon| daemon.role == role).collect()
    }

    /// Stops every daemon, and starts them again on the same ports.
    pub fn restart(&self) {
        self.howdah(["stop"]).ok();
        self.howdah(["start"]).ok();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.howdah(["stop"]);
        if thread::panicking() {
            for log in fs::read_dir(self.dir.join("logs"))
                .into_iter()
                .flatten()
                .flatten()
            {
                let text = fs::read_to_string(log.path()).unwrap_or_default();
                let lines: Vec<_> = text.lines().collect();
                let tail = lines[lines.len().saturating_sub(15)..].join("\n");
                eprintln!("--- {}\n{tail}", log.file_name().display());
            }
        }
    }
}

impl Daemon {
    pub fn process(&self) -> Process {
        let pid = self
            .pid
            .and_then(Pid::from_raw)
            .expect("the daemon is down");
        Process::open(pid).unwrap().expect("the daemon has ended")
    }

    /// Sends `SIGKILL`, and returns once the process has gone.
    pub fn kill(&self) {
        let process = self.process();
        process.signal(Signal::KILL).unwrap();
        process.wait(None).unwrap();
    }
}

/// How a command ended.
#[derive(Debug)]
pub struct Output {
    /// The exit code, or -1 after a signal.
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Output {
    /// Asserts success, and returns stdout as text.
    #[track_caller]
    pub fn ok(&self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.text(), self.stderr);
        self.text()
    }

    /// Asserts a failure whose message contains `cause`.
    #[track_caller]
    pub fn fails(&self, cause: &str) -> &Self {
        assert!(
            self.code > 0,
            "exit {}: {}{}",
            self.code,
            self.text(),
            self.stderr
        );
        assert!(
            self.stderr.contains(cause),
            "no {cause:?} in: {}",
            self.stderr
        );
        self
    }

    /// Stdout as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}

pub fn run(command: &mut Command) -> Output {
    run_with_stdin(command, b"")
}

pub fn run_with_stdin(command: &mut Command, input: &[u8]) -> Output {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let spawned = command.spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    Output {
        code: output.status.code().unwrap_or(-1),
        stdout: output.stdout,
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// Returns once `condition` holds, and fails the test if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}
