//! Empties the users' trash on a timer. As in Hadoop, it runs in the namenode's process, as a client.

use std::thread;
use std::time::Duration;

use client::fs::{FileSystems, Trash};
use protocol::{Result, Settings, trust};
use tracing::warn;

/// Expunges now, since a local cluster may never run for a whole `period`, and then once in each.
pub fn start(settings: Settings, period: Duration) {
    thread::spawn(move || {
        loop {
            if let Err(error) = expunge_all(&settings) {
                warn!(%error, "cannot empty the trash");
            }
            thread::sleep(period);
        }
    });
}

fn expunge_all(settings: &Settings) -> Result<()> {
    let file_systems = FileSystems::new(settings.clone(), trust::current_user()?);
    let (fs, _) = file_systems.resolve("/")?;
    for trash in Trash::all(&*fs, settings)? {
        if let Err(error) = trash.expunge(false) {
            warn!(error = ?error.message(), "cannot empty a user's trash");
        }
    }
    Ok(())
}
