//! `howdah stop`. Daemons are crash-only, so a signal is all that it takes.

use std::io::{Write, stdout};
use std::time::Duration;

use protocol::os::Process;
use protocol::{Context, Error, Result};
use rustix::process::Signal;

use super::{Cluster, Daemon, Role};

/// A paused process acts on nothing but `SIGKILL`, and one in a long `fsync` not even on that.
const SIGNALS: [(Signal, Duration); 2] = [
    (Signal::TERM, Duration::from_secs(2)),
    (Signal::KILL, Duration::from_secs(60)),
];

/// Stops the daemons that have one of `roles`, or all if none is given.
pub fn stop(roles: &[Role]) -> Result<()> {
    let cluster = Cluster::locate()?;
    let _lock = cluster.dir.exists().then(|| cluster.lock()).transpose()?;
    let mut running = cluster.running()?;
    if running.is_empty() {
        eprintln!("howdah: {}", cluster.not_running());
        return Ok(());
    }
    running.retain(|(daemon, _)| roles.is_empty() || roles.contains(&daemon.role));
    end(&running)?;
    let dir = cluster.dir.display();
    let plural = if running.len() == 1 { "" } else { "s" };
    Ok(writeln!(
        stdout(),
        "Stopped {} daemon{plural}. The data stays in {dir}",
        running.len()
    )?)
}

/// Returns once the processes have gone, and their ports and locks with them.
pub(super) fn end(daemons: &[(Daemon, Process)]) -> Result<()> {
    let mut survivor = None;
    for (signal, patience) in SIGNALS {
        for (daemon, process) in daemons {
            process
                .signal(signal)
                .context(|| format!("cannot stop {daemon}"))?;
        }
        let has_ended = |process: &Process| process.wait(Some(patience)).unwrap_or(false);
        survivor = daemons.iter().find(|(_, process)| !has_ended(process));
    }
    survivor.map_or(Ok(()), |(daemon, process)| {
        Err(Error::other(format!(
            "{daemon} (pid {}) does not end",
            process.pid()
        )))
    })
}
