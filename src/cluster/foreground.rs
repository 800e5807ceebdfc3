//! `howdah start --foreground`: a cluster that lives no longer than whoever started it.

use std::future;

use protocol::os::Process;
use protocol::{Error, Result};
use rustix::process::getppid;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{JoinSet, spawn_blocking};

use crate::daemon::Supervised;

/// Runs the daemons until a signal arrives, the parent process ends, or they have all ended. If they
/// run `together`, the end of one is a failure.
pub(super) fn supervise(
    together: bool,
    launch: impl FnOnce() -> Result<Vec<Supervised>>,
) -> Result<()> {
    // Not `PR_SET_PDEATHSIG`, which fires when the parent's spawning *thread* ends.
    let parent = getppid().map(Process::open).transpose()?.flatten();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let daemons = launch()?;
    let outcome = runtime.block_on(async {
        // In a container this is process 1, which ignores the signals that it does not handle.
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
            () = end_of(parent) => Ok(()),
            outcome = end_of_daemons(&daemons, together) => outcome,
        }
    });
    runtime.shutdown_background();
    outcome
}

async fn end_of(process: Option<Process>) {
    match process {
        Some(process) => drop(spawn_blocking(move || process.wait(None)).await),
        None => future::pending().await,
    }
}

async fn end_of_daemons(daemons: &[Supervised], together: bool) -> Result<()> {
    let mut ends = JoinSet::new();
    for daemon in daemons {
        let (name, process) = (daemon.name().to_owned(), Process::open(daemon.pid())?);
        ends.spawn(async move {
            end_of(process).await;
            format!("{name} has ended")
        });
    }
    while let Some(Ok(news)) = ends.join_next().await {
        if together {
            return Err(Error::other(news));
        }
        eprintln!("howdah: {news}");
    }
    Ok(())
}
