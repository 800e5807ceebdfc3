//! A worker process: it runs the tasks that its tasktracker sends, one at a time.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;
use std::{env, process, thread};

use client::fs::FileSystems;
use parking_lot::Mutex;
use protocol::jobs::AttemptId;
use protocol::jobs::worker::{
    self, Failure, FromWorker, MapOutputLocation, Progress, Task, ToWorker,
};
use protocol::{Context, Error, Result, os};
use rustix::stdio;

use super::TaskContext;
use crate::JobDefinition;
use crate::engine::MapOutputs;

const REPORT_INTERVAL: Duration = Duration::from_millis(250);
/// How many messages are read ahead of the task.
const INBOX: usize = 1024;

/// Whether a tasktracker started this process as a worker.
pub fn is_worker() -> bool {
    // A task's children inherit the variable, but not the socket.
    let stdin = || {
        rustix::fs::fstat(io::stdin()).map(|stat| rustix::fs::FileType::from_raw_mode(stat.st_mode))
    };
    env::var_os(worker::WORKER_ENV).is_some() && stdin() == Ok(rustix::fs::FileType::Socket)
}

/// Runs tasks of `jobs` until the tasktracker goes away, and gives the exit code.
pub fn serve(jobs: &[&dyn JobDefinition]) -> u8 {
    let served = Link::open().and_then(|link| {
        let served = serve_tasks(&link, jobs);
        // `listen` may be halfway through the same, which ends this task, and returning stops it.
        os::kill_descendants(process::id());
        served
    });
    match served {
        Ok(()) => 0,
        Err(error) => {
            eprintln!("worker: {error}");
            1
        }
    }
}

fn serve_tasks(link: &Link, jobs: &[&dyn JobDefinition]) -> Result<()> {
    let mut connections = None;
    while let Some(message) = link.receive() {
        let ToWorker::Run(task) = message else {
            continue;
        };
        link.send(&match prepare(*task, jobs, &mut connections) {
            Ok((job, task)) => {
                let failure = link.reporting(&task, || super::run(job, &task, link)).err();
                // The user's `print!` belongs in this attempt's log.
                let _ = io::stdout().flush();
                FromWorker::Ended(task.report(), failure)
            }
            Err(error) => {
                let failure = Failure {
                    message: error.to_string(),
                    fatal: false,
                };
                FromWorker::Ended(Progress::default(), Some(failure))
            }
        })?;
    }
    Ok(())
}

/// Moves the process into the task's directories. Tasks of one user and settings share
/// `connections`.
fn prepare<'j>(
    task: Task,
    jobs: &[&'j dyn JobDefinition],
    connections: &mut Option<Arc<FileSystems>>,
) -> Result<(&'j dyn JobDefinition, TaskContext)> {
    let entry = &task.job.entry;
    let job = jobs.iter().find(|job| job.name() == entry);
    let job =
        job.ok_or_else(|| Error::invalid(format!("this program has no job named {entry:?}")))?;

    let log = |name| {
        File::options()
            .append(true)
            .create(true)
            .open(task.log_dir.join(name))
    };
    let redirect = || -> io::Result<()> {
        stdio::dup2_stdout(log("stdout")?)?;
        stdio::dup2_stderr(log("stderr")?)?;
        env::set_current_dir(&task.work_dir)
    };
    redirect().context(|| "cannot enter the task's directories")?;

    let mut settings = task.job.settings.clone();
    settings.merge(&task.node_settings);
    connections.take_if(|kept| *kept.settings() != settings || kept.user() != task.job.user);
    let file_systems = connections
        .get_or_insert_with(|| Arc::new(FileSystems::new(settings, task.job.user.clone())));
    Ok((*job, TaskContext::new(task, Arc::clone(file_systems))?))
}

/// The socket to the tasktracker.
struct Link {
    outbox: Mutex<UnixStream>,
    inbox: Mutex<Receiver<ToWorker>>,
}

impl Link {
    fn open() -> Result<Self> {
        let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        // User code that reads its standard input must not eat our messages.
        stdio::dup2_stdin(File::open("/dev/null")?).map_err(io::Error::from)?;
        os::adopt_descendants()?;
        socket.write_all(&worker::VERSION.to_be_bytes())?;
        let (sender, inbox) = mpsc::sync_channel(INBOX);
        let reading = socket.try_clone()?;
        thread::Builder::new().spawn(move || listen(reading, &sender))?;
        Ok(Self {
            outbox: Mutex::new(socket),
            inbox: Mutex::new(inbox),
        })
    }

    fn receive(&self) -> Option<ToWorker> {
        self.inbox.lock().recv().ok()
    }

    fn send(&self, message: &FromWorker) -> Result<()> {
        worker::send(&mut *self.outbox.lock(), message)
    }

    /// Runs `work`, and reports the task's progress meanwhile.
    fn reporting<T>(&self, task: &TaskContext, work: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            let (_working, ended) = mpsc::sync_channel::<()>(0);
            scope.spawn(move || {
                while ended.recv_timeout(REPORT_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    if task.take_advanced() {
                        // If the socket has closed, `listen` ends the process.
                        let _ = self.send(&FromWorker::Progress(task.report()));
                    }
                }
            });
            work()
        })
    }
}

impl MapOutputs for Link {
    fn next(&self) -> Result<Vec<MapOutputLocation>> {
        match self.receive() {
            Some(ToWorker::MapOutputs(locations)) => Ok(locations),
            _ => Err(Error::other("the tasktracker stopped naming map outputs")),
        }
    }

    fn failed(&self, map: AttemptId, error: Error) -> Result<()> {
        self.send(&FromWorker::FetchFailed(map, error))
    }
}

/// Forwards messages, and ends the process with the socket: a task whose tasktracker has gone must
/// not run on unwatched.
fn listen(socket: UnixStream, inbox: &SyncSender<ToWorker>) {
    let mut socket = BufReader::new(socket);
    while let Ok(Some(message)) = worker::receive(&mut socket) {
        if inbox.send(message).is_err() {
            return;
        }
    }
    os::kill_descendants(process::id());
    process::exit(0);
}
