//! Lets threads that need the same file synced share one sync.

use std::io;

use parking_lot::{Condvar, Mutex, MutexGuard};

#[derive(Default)]
pub struct SharedSync {
    rounds: Mutex<Rounds>,
    finished: Condvar,
}

#[derive(Default)]
struct Rounds {
    started: u64,
    finished: u64,
    /// The kernel reports a failure once, so a second sync would seem to succeed.
    last_failed: u64,
}

impl SharedSync {
    /// Returns after a sync that began after this call did, be it `sync` or another thread's.
    pub fn run(&self, sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let mut rounds = self.rounds.lock();
        let round = rounds.started + 1;
        self.finished.wait_while(&mut rounds, |rounds| {
            rounds.finished < round && rounds.finished < rounds.started
        });
        if rounds.finished < round {
            rounds.started = round;
            let synced = MutexGuard::unlocked(&mut rounds, sync);
            rounds.finished = round;
            self.finished.notify_all();
            return synced.inspect_err(|_| rounds.last_failed = round);
        }
        if rounds.last_failed >= round {
            return Err(io::Error::other("the disk failed a sync"));
        }
        Ok(())
    }
}
