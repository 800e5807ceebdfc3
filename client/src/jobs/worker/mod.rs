//! A worker process, from the side that starts it: the tasktracker, or `job -rerun`.
//!
//! Whatever the worker does, an attempt ends: a crash, a hang or a flood of logs becomes a
//! [`Failure`] that says so, and nothing that the worker started outlives it.

mod signals;

pub use signals::{KillSwitch, MapOutputLog};

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use protocol::jobs::TaskKind;
use protocol::jobs::tracker::Update;
use protocol::jobs::worker::{
    Failure, FromWorker, Progress, Task, ToWorker, VERSION, WORKER_ENV, receive, send,
};
use protocol::{Error, ErrorKind, Result, Settings, os};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

/// How long an executable has to say that it is a worker.
const HELLO_TIMEOUT: Duration = Duration::from_secs(20);
/// How often a silent worker is checked against its limits.
const WATCHDOG: Duration = Duration::from_millis(250);
/// How much of standard error a failure quotes.
const QUOTED_BYTES: u64 = 4 << 10;
const MAX_MESSAGE_BYTES: usize = 16 << 10;
const MAX_STATUS_BYTES: usize = 1 << 10;

const TIMEOUT_KEY: &str = "mapreduce.task.timeout";
const LOG_LIMIT_KEY: &str = "howdah.task.log.limit";
const OUTAGE_KEY: &str = "howdah.job.outage.wait.ms";

/// The settings of a job that bound each of its attempts.
#[derive(Clone, Copy, Debug)]
pub struct TaskLimits {
    timeout: Duration,
    log_bytes: u64,
    /// How long a failed attempt, or the job's publication, waits for the cluster to mend.
    pub outage: Duration,
}

impl TaskLimits {
    /// Reads them, or names the one that is malformed.
    pub fn of(settings: &Settings) -> Result<Self> {
        let timeout = match settings.parse_or(TIMEOUT_KEY, 600_000_i64)? {
            ..=0 => Duration::MAX,
            millis => Duration::from_millis(millis.unsigned_abs()),
        };
        let log_bytes = settings.size_or(LOG_LIMIT_KEY, 1 << 30)?;
        let outage = Duration::from_millis(settings.parse_or(OUTAGE_KEY, 600_000_u32)?.into());
        Ok(Self {
            timeout,
            log_bytes,
            outage,
        })
    }
}

/// A process that has said hello. Dropping it kills it, with its descendants.
pub struct Worker {
    process: Child,
    socket: BufReader<UnixStream>,
    reaped: bool,
}

/// How an attempt ended.
pub struct Ending {
    /// Its last word.
    pub progress: Progress,
    /// Why it failed.
    pub failure: Option<Failure>,
    /// Its worker, if that is fit for another task.
    pub worker: Option<Worker>,
}

impl Worker {
    /// Starts `executable`, and checks that it is a worker of this version.
    pub fn start(
        executable: &Path,
        limits: TaskLimits,
        kill: &KillSwitch,
    ) -> Result<Self, Failure> {
        let stderr = tempfile::tempfile().map_err(Error::from)?;
        let mut worker = Self::spawn(executable, &stderr).map_err(|error| {
            let message = format!("cannot start the job's executable: {error}");
            let fatal = error.raw_os_error() == Some(rustix::io::Errno::NOEXEC.raw_os_error());
            Failure { message, fatal }
        })?;
        let _armed = kill.arm(worker.socket.get_ref())?;
        let timeout = limits.timeout.min(HELLO_TIMEOUT);
        let (cause, fatal) = match worker.hello(timeout) {
            Ok(VERSION) => return Ok(worker),
            Ok(theirs) => {
                return Err(Failure {
                    message: format!(
                        "the job's executable speaks worker protocol {theirs}, and this Howdah \
                         speaks {VERSION}: build it again with this release's mapreduce crate"
                    ),
                    fatal: true,
                });
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                (format!("said nothing for {timeout:?}"), true)
            }
            // A signal may have come from outside, and then another attempt can succeed.
            Err(_) => {
                let status = worker.stop().map_err(Error::from)?;
                (format!("ended with {status}"), status.signal().is_none())
            }
        };
        let cause = format!(
            "the job's executable {cause} instead of answering as a worker: \
             is it built on the mapreduce crate?"
        );
        let message = quote(Ok(stderr), &cause);
        Err(Failure { message, fatal })
    }

    /// Whether the process is still there.
    pub fn is_alive(&self) -> bool {
        // It is left unreaped, so that its id stays its own until it is killed.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let pid = WaitId::Pid(Pid::from_child(&self.process));
        matches!(rustix::process::waitid(pid, options), Ok(None))
    }

    /// Runs one attempt. A reducer is fed from `outputs`; `tell` hears all but the ending.
    pub fn run(
        mut self,
        task: Task,
        limits: TaskLimits,
        outputs: &MapOutputLog,
        kill: &KillSwitch,
        mut tell: impl FnMut(Update),
    ) -> Ending {
        let (log_dir, split) = (task.log_dir.clone(), task.split.clone());
        let residents = task.job.program.resident_processes();
        let mut progress = Progress::default();
        let ended = self.converse(task, limits, outputs, kill, |update| {
            if let Update::Progress(latest) = &update {
                progress.clone_from(latest);
            }
            tell(update);
        });
        let (progress, mut failure) = ended.unwrap_or_else(|error| {
            let mut cause = match (error.kind(), self.stop()) {
                (ErrorKind::BrokenPipe, Ok(status)) => format!("the worker ended with {status}"),
                _ => error.to_string(),
            };
            cause.extend(split.map(|split| format!("\nwhile reading {}", split.description)));
            let message = quote(File::open(log_dir.join("stderr")), &cause);
            let fatal = error.kind() == ErrorKind::InvalidArgument;
            (progress, Some(Failure { message, fatal }))
        });
        if let Some(failure) = &mut failure {
            clip(&mut failure.message, MAX_MESSAGE_BYTES);
        }
        let is_clean = failure.is_none()
            && !kill.is_pulled()
            && os::count_descendants(self.process.id()) <= residents;
        Ending {
            progress,
            failure,
            worker: is_clean.then_some(self),
        }
    }

    fn spawn(executable: &Path, stderr: &File) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(executable);
        command.env(WORKER_ENV, "1").current_dir("/");
        // A task is told of its own token, and must not come by that of whoever started the daemon.
        command.env_remove(protocol::trust::TOKEN_FILE_ENV);
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
        command.stderr(stderr.try_clone()?);
        // A process that another thread is starting may, for an instant, hold a file that was
        // just fetched open for writing.
        let mut pauses = (0..10).map(|retry| Duration::from_millis(1 << retry));
        let process = loop {
            match (command.spawn(), pauses.next()) {
                (Err(error), Some(pause)) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                    thread::sleep(pause);
                }
                (spawned, _) => break spawned?,
            }
        };
        Ok(Self {
            process,
            socket: BufReader::new(ours),
            reaped: false,
        })
    }

    fn hello(&mut self, timeout: Duration) -> io::Result<u32> {
        let mut version = [0; 4];
        self.socket.get_ref().set_read_timeout(Some(timeout))?;
        self.socket.read_exact(&mut version)?;
        Ok(u32::from_be_bytes(version))
    }

    fn converse(
        &mut self,
        task: Task,
        limits: TaskLimits,
        outputs: &MapOutputLog,
        kill: &KillSwitch,
        tell: impl FnMut(Update),
    ) -> Result<(Progress, Option<Failure>)> {
        let _armed = kill.arm(self.socket.get_ref())?;
        let (kind, log_dir) = (task.attempt.task.kind, task.log_dir.clone());
        send(self.socket.get_mut(), &ToWorker::Run(Box::new(task)))?;
        if kind == TaskKind::Map {
            return self.listen(&log_dir, limits, || None, tell);
        }
        let (mut socket, feed) = (self.socket.get_ref().try_clone()?, outputs.follow());
        thread::scope(|scope| {
            scope.spawn(|| {
                let mut batches = std::iter::from_fn(|| feed.next());
                batches.try_for_each(|batch| send(&mut socket, &ToWorker::MapOutputs(batch)))
            });
            let ended = self.listen(&log_dir, limits, || Some(outputs.last_waited()), tell);
            feed.close();
            if !matches!(ended, Ok((_, None))) {
                // The feed may be stuck writing to a worker that no longer reads.
                let _ = self.socket.get_ref().shutdown(Shutdown::Both);
            }
            ended
        })
    }

    /// Reads until the attempt ends or breaks a limit. Time before `excused` does not count.
    fn listen(
        &mut self,
        log_dir: &Path,
        limits: TaskLimits,
        excused: impl Fn() -> Option<Instant>,
        mut tell: impl FnMut(Update),
    ) -> Result<(Progress, Option<Failure>)> {
        let (mut heard, mut checked) = (Instant::now(), Instant::now());
        loop {
            if let Some(message) = self.next_message()? {
                heard = Instant::now();
                match message {
                    FromWorker::Progress(progress) => tell(Update::Progress(clipped(progress))),
                    FromWorker::FetchFailed(map, error) => tell(Update::FetchFailed(map, error)),
                    FromWorker::Ended(progress, failure) => {
                        return Ok((clipped(progress), failure));
                    }
                }
            }
            if checked.elapsed() >= WATCHDOG {
                checked = Instant::now();
                heard = heard.max(excused().unwrap_or(heard));
                limits.check(heard, log_dir)?;
            }
        }
    }

    /// Waits for one [`WATCHDOG`] period at most. A worker that has gone is a `BrokenPipe`.
    fn next_message(&mut self) -> Result<Option<FromWorker>> {
        let gone = || Error::new(ErrorKind::BrokenPipe, "the worker has gone");
        self.socket.get_ref().set_read_timeout(Some(WATCHDOG))?;
        match self
            .socket
            .fill_buf()
            .map(drop)
            .map_err(|error| error.kind())
        {
            Ok(()) => {}
            // A child that inherited the socket keeps it open after a crash.
            Err(io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) if self.is_alive() => {
                return Ok(None);
            }
            Err(_) => return Err(gone()),
        }
        self.socket
            .get_ref()
            .set_read_timeout(Some(HELLO_TIMEOUT))?;
        receive(&mut self.socket)?.ok_or_else(gone).map(Some)
    }

    /// Kills the process and its descendants. One that had already ended keeps its own status.
    fn stop(&mut self) -> io::Result<ExitStatus> {
        let pid = Pid::from_child(&self.process);
        // Once it has been reaped, its id may be a stranger's.
        if !self.reaped {
            // Stopped, it starts nothing more, and still holds its orphans.
            rustix::process::kill_process(pid, Signal::STOP)?;
            os::kill_descendants(self.process.id());
            self.process.kill()?;
            self.reaped = true;
        }
        self.process.wait()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

impl TaskLimits {
    fn check(self, heard: Instant, log_dir: &Path) -> Result<()> {
        if heard.elapsed() > self.timeout {
            return Err(Error::other(format!(
                "Timed out after {} secs without progress ({TIMEOUT_KEY} sets the limit)",
                self.timeout.as_secs_f64()
            )));
        }
        let size = |name| fs::metadata(log_dir.join(name)).map_or(0, |log| log.len());
        if size("stdout") + size("stderr") > self.log_bytes {
            return Err(Error::invalid(format!(
                "the task printed over {} bytes of logs ({LOG_LIMIT_KEY} sets the limit)",
                self.log_bytes
            )));
        }
        Ok(())
    }
}

/// At most the last `bytes` of a log, from the start of a line if it is cut.
pub fn tail(mut log: File, bytes: u64) -> io::Result<String> {
    let start = log.metadata()?.len().saturating_sub(bytes);
    log.seek(SeekFrom::Start(start))?;
    let mut text = Vec::new();
    log.take(bytes).read_to_end(&mut text)?;
    let text = String::from_utf8_lossy(&text);
    Ok(match text.split_once('\n') {
        Some((_, lines)) if start > 0 && !lines.is_empty() => lines.to_owned(),
        _ => text.into_owned(),
    })
}

/// The user's own last words, then `cause`.
fn quote(stderr: io::Result<File>, cause: &str) -> String {
    let words = stderr.and_then(|stderr| tail(stderr, QUOTED_BYTES));
    match words.unwrap_or_default().trim() {
        "" => cause.to_owned(),
        words => format!("{words}\n{cause}"),
    }
}

fn clipped(mut progress: Progress) -> Progress {
    let texts = progress.notes.iter_mut().chain([&mut progress.status]);
    texts.for_each(|text| clip(text, MAX_STATUS_BYTES));
    progress
}

/// Cuts the middle out of a long text: an error comes first, and its input last.
fn clip(text: &mut String, bytes: usize) {
    if text.len() > bytes {
        let head = text.floor_char_boundary(bytes / 2);
        let tail = text.ceil_char_boundary(text.len() - bytes / 2);
        text.replace_range(head..tail, " … ");
    }
}
