//! A running command and its three pipes.
//!
//! The task's own thread serves all three without blocking on any, so the command may read and
//! write in whatever order it likes. Bytes move in large batches: no system call is made for a
//! single record.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Take, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, process};

use formats::lines::LineReader;
use mapreduce::TaskContext;
use protocol::{Context, Error, Result, os};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};

use crate::command::{Command, Surroundings};
use crate::framing::Framing;
use crate::group::Group;
use crate::stderr::Stderr;
use crate::{LineSink, environment, keys};

/// The most that Linux grants a pipe by default.
const PIPE_BYTES: usize = 1 << 20;
const BATCH_BYTES: usize = 256 << 10;
/// Commands write a few KiB at a time. After so small a transfer the pipes are left to fill for
/// this long, which saves two context switches for each of those writes.
const COALESCE: Duration = Duration::from_millis(1);
/// How long the processes that a command leaves behind may hold its output open in silence.
const LINGER: Duration = Duration::from_secs(2);
/// A command that writes this much to standard error, and moves no record meanwhile, is in a loop.
const FLOOD_BYTES: u64 = 1 << 30;

/// A command that is given records, and whose own go to a sink. Dropping it ends the command with
/// all its children.
pub struct Child<'a, S> {
    task: &'a TaskContext,
    command: &'a Command,
    framing: &'a Framing,
    hint: Option<String>,
    sink: S,
    group: Group,
    batch: Vec<u8>,
    stdin: Option<PipeWriter>,
    /// The command's end of `stdin`, which shows what it left unread.
    unread: PipeReader,
    /// `None` once it has ended, as for `stderr`.
    stdout: Option<LineReader<Take<PipeReader>>>,
    stderr: Option<PipeReader>,
    log: Stderr<'a>,
    /// The size of the log when a record last moved.
    log_at_last_record: u64,
    small_transfer_bytes: usize,
    input_was_dropped: bool,
    /// When the command last made progress, or was last left waiting by us.
    last_heard: Instant,
    timeout: Duration,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    /// Its children may still be writing.
    Exited,
    Ended,
}

impl<'a, S: LineSink> Child<'a, S> {
    /// Starts `command` in the task's directory.
    pub fn start(
        task: &'a TaskContext,
        command: &'a Command,
        framing: &'a Framing,
        sink: S,
    ) -> Result<Self> {
        let variables = environment::for_task(task)?;
        let path = variables
            .get("PATH")
            .cloned()
            .or_else(|| env::var_os("PATH"))
            .unwrap_or_default();
        let dir = environment::directory(task);
        let shipped = |name: &str| {
            Some(dir.join(name)).filter(|file| Path::new(name).is_relative() && file.is_file())
        };
        let launch = command.resolve(&Surroundings {
            shipped: &shipped,
            path: Some(&path),
        })?;
        let launch = launch.ok_or_else(|| Error::invalid(format!("{command} was not found")))?;
        if shipped(&command.words()[0]).as_ref() == Some(&launch.program) {
            make_executable(&launch.program);
        }
        let timeout = match task.settings().parse_or(keys::TIMEOUT, 600_000)? {
            0 => Duration::MAX,
            millis => Duration::from_millis(millis),
        };

        let ((unread, stdin), (stdout, their_stdout), (stderr, their_stderr)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let capacity = os::grow_pipe(&stdin, PIPE_BYTES)?.min(os::grow_pipe(&stdout, PIPE_BYTES)?);
        ioctl_fionbio(&stdin, true)
            .and(ioctl_fionbio(&stdout, true))
            .and(ioctl_fionbio(&stderr, true))
            .map_err(io::Error::from)?;
        let mut process = process::Command::new(&launch.program);
        process.args(launch.args).envs(variables).current_dir(dir);
        process
            .stdin(unread.try_clone()?)
            .stdout(their_stdout)
            .stderr(their_stderr);
        let group = Group::start(process).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::PermissionDenied => Error::invalid(error),
            _ => Error::other(error),
        });
        Ok(Self {
            group: group.context(|| format!("{command} cannot start"))?,
            task,
            command,
            framing,
            hint: launch.hint,
            sink,
            batch: Vec::new(),
            stdin: Some(stdin),
            unread,
            // Past offset 0, a byte order mark that the command prints is kept.
            stdout: Some(LineReader::at_line(stdout.take(u64::MAX), 1)),
            stderr: Some(stderr),
            log: Stderr::new(task),
            log_at_last_record: 0,
            small_transfer_bytes: capacity / 16,
            input_was_dropped: false,
            last_heard: Instant::now(),
            timeout,
            state: State::Running,
        })
    }

    /// Gives the command one record.
    #[inline]
    pub fn write(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.framing.join(key, value, &mut self.batch);
        match self.batch.len() {
            ..BATCH_BYTES => Ok(()),
            _ => self.flush(),
        }
    }

    /// Gives the command whole lines, as they are.
    pub fn write_lines(&mut self, lines: &[u8]) -> Result<()> {
        self.flush()?;
        self.send(lines)
    }

    /// Ends the command's input, and takes the rest of its output.
    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.stdin = None;
        self.last_heard = Instant::now();
        while self.state != State::Ended {
            self.exchange(&mut &[][..])?;
        }
        if self.input_was_dropped || ioctl_fionread(&self.unread).map_err(io::Error::from)? > 0 {
            self.task.warn(&format!(
                "A {} exited without reading all its input, and the rest was left unread",
                self.command.role
            ));
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let mut batch = std::mem::take(&mut self.batch);
        self.send(&batch)?;
        batch.clear();
        self.batch = batch;
        Ok(())
    }

    fn send(&mut self, mut input: &[u8]) -> Result<()> {
        self.last_heard = Instant::now();
        while !input.is_empty() && self.state != State::Ended {
            self.exchange(&mut input)?;
        }
        self.input_was_dropped |= !input.is_empty();
        Ok(())
    }

    /// Moves what the pipes take and hold now, then waits for more unless that was all of `input`.
    fn exchange(&mut self, input: &mut &[u8]) -> Result<()> {
        let sent = match &mut self.stdin {
            Some(stdin) => nonblocking(stdin.write(input))?.unwrap_or(0),
            None => 0,
        };
        *input = &input[sent..];
        let moved = sent + self.read_stdout()?;
        if moved > 0 {
            self.task.progress();
            self.log_at_last_record = self.log.written();
            self.last_heard = Instant::now();
        }
        self.read_stderr()?;
        if self.log.written() - self.log_at_last_record > FLOOD_BYTES {
            let cause = format!(
                "wrote {} GiB to stderr and moved no record meanwhile",
                FLOOD_BYTES >> 30
            );
            return Err(Error::invalid(self.explain(&cause)));
        }
        let limit = if self.state == State::Exited {
            LINGER
        } else {
            self.timeout
        };
        let patience = limit.saturating_sub(self.last_heard.elapsed());
        if self.state == State::Exited && (self.stdout.is_none() || patience.is_zero()) {
            return self.end();
        }
        if patience.is_zero() {
            let cause = format!(
                "Timed out after {} secs without progress ({})",
                limit.as_secs_f32(),
                keys::TIMEOUT
            );
            return Err(Error::other(self.explain(&cause)));
        }
        if sent > 0 && input.is_empty() || moved >= self.small_transfer_bytes {
            return Ok(());
        }
        Ok(self.wait(moved == 0, if moved == 0 { patience } else { COALESCE })?)
    }

    /// Waits for the command's exit or its standard error, and for its `records` if so asked.
    fn wait(&mut self, records: bool, timeout: Duration) -> io::Result<()> {
        let exit = (self.state == State::Running).then_some(&self.group.exit);
        let stdin = self.stdin.as_ref().filter(|_| records);
        let stdout = self.stdout.as_mut().filter(|_| records);
        let watched = [
            exit.map(|exit| PollFd::new(exit, PollFlags::IN)),
            stdin.map(|pipe| PollFd::new(pipe, PollFlags::OUT)),
            stdout.map(|lines| PollFd::new(lines.source().get_ref(), PollFlags::IN)),
            self.stderr
                .as_ref()
                .map(|pipe| PollFd::new(pipe, PollFlags::IN)),
        ];
        let mut watched: Vec<_> = watched.into_iter().flatten().collect();
        match poll(&mut watched, timeout.try_into().ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        if exit.is_some() && !watched[0].revents().is_empty() {
            (self.state, self.last_heard) = (State::Exited, Instant::now());
        }
        Ok(())
    }

    /// Passes on up to a pipeful of lines, and says how many bytes they had.
    fn read_stdout(&mut self) -> Result<usize> {
        let mut moved = 0;
        while let (Some(reader), ..PIPE_BYTES) = (&mut self.stdout, moved) {
            match nonblocking(reader.next_lines())
                .context(|| format!("in the output of {}", self.command))?
            {
                Some(Some(lines)) => {
                    moved += lines.as_bytes().len();
                    for line in lines {
                        let (key, value) = self.framing.split(line);
                        (self.sink)(line.window(), key, value)?;
                    }
                }
                Some(None) => self.stdout = None,
                None => break,
            }
        }
        Ok(moved)
    }

    fn read_stderr(&mut self) -> Result<()> {
        if let Some(pipe) = &mut self.stderr {
            let mut bytes =
                vec![0; ioctl_fionread(&*pipe).map_err(io::Error::from)?.max(1) as usize];
            match nonblocking(pipe.read(&mut bytes))? {
                Some(0) => self.stderr = None,
                Some(read) => {
                    let advanced = self.log.take(&bytes[..read]);
                    self.task.check_counters()?;
                    if advanced && self.state == State::Running {
                        self.task.progress();
                        self.last_heard = Instant::now();
                    }
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Ends what the exited command left behind, and judges its exit status.
    fn end(&mut self) -> Result<()> {
        let status = self.group.end()?;
        if let Some(reader) = &mut self.stdout {
            // One that has left the group may hold the pipe open for good.
            reader.source().set_limit(0);
            self.read_stdout()?;
            let role = self.command.role;
            self.task.warn(&format!(
                "A {role} left processes holding its output open, and they were ended"
            ));
        }
        self.read_stderr()?;
        self.state = State::Ended;
        if status.success() || !self.task.settings().flag_or(keys::EXIT_IS_FAILURE, true)? {
            self.log.finish();
            return Ok(());
        }
        // Java reports a signal as the shell does.
        let cause = match status.signal() {
            Some(signal) => format!(
                "subprocess failed with code {} (signal {signal})",
                128 + signal
            ),
            None => format!(
                "subprocess failed with code {}",
                status.code().unwrap_or_default()
            ),
        };
        Err(Error::other(self.explain(&cause)))
    }

    fn explain(&mut self, cause: &str) -> String {
        let mut lines = vec![format!("{}: {cause}", self.command), self.log.finish()];
        lines.extend(self.hint.take());
        lines.retain(|line| !line.is_empty());
        lines.join("\n")
    }
}

/// As Hadoop does for a program in the task's directory. If this fails, so will the start.
fn make_executable(file: &Path) {
    if let Ok(mode) = file.metadata().map(|it| it.mode())
        && mode & 0o100 == 0
    {
        let _ = fs::set_permissions(file, Permissions::from_mode(mode | 0o100));
    }
}

/// `None` if the call would have blocked.
fn nonblocking<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
