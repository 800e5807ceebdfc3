//! A process and everything that it starts, ended together.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use protocol::os::Process;
use rustix::process::{Pid, Signal, kill_process_group};

/// A process in a group of its own. Dropping it kills the group.
pub struct Group {
    process: Member,
    guard: Member,
    /// Readable once the process has exited.
    pub exit: Process,
}

impl Group {
    /// Takes `command` whole, which closes our copies of the pipe ends that it holds.
    pub fn start(mut command: Command) -> io::Result<Self> {
        // The guard leads the group, and waits on a pipe that closes however this process dies.
        // Ctrl-C would not reach the group otherwise.
        let mut guard = Command::new("/bin/sh");
        guard
            .args(["-c", "read _; kill -s KILL 0"])
            .env_clear()
            .process_group(0);
        let guard = Member(
            guard
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?,
        );
        let process = Member(command.process_group(guard.0.id().cast_signed()).spawn()?);
        let exit = Process::open(Pid::from_child(&process.0))?.ok_or(io::ErrorKind::NotFound)?;
        Ok(Self {
            exit,
            process,
            guard,
        })
    }

    /// Kills what is left of the group, and gives the process's status.
    pub fn end(&mut self) -> io::Result<ExitStatus> {
        // The guard is reaped only on drop, so the group's id cannot have passed to a stranger.
        kill_process_group(Pid::from_child(&self.guard.0), Signal::KILL)?;
        self.process.end()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

/// A child that is reaped on drop, even if it has left the group.
struct Member(Child);

impl Member {
    fn end(&mut self) -> io::Result<ExitStatus> {
        self.0.kill()?;
        self.0.wait()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let _ = self.end();
    }
}
