//! Lets threads that need the same file synced share one sync.

use std::time::Duration;
use std::{io, mem, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// The most callers that a sync waits for.
const MAX_AWAITED: u32 = 8;

#[derive(Default)]
pub struct SharedSync {
    /// How long a sync waits for each further caller that the last one had.
    wait_per_caller: Duration,
    rounds: Mutex<Rounds>,
    finished: Condvar,
}

#[derive(Default)]
struct Rounds {
    started: u64,
    finished: u64,
    /// The kernel reports a failure once, so a second sync would seem to succeed.
    last_failed: u64,
    has_leader: bool,
    /// How many callers the next round has so far, and how many the last had.
    callers: u32,
    last_callers: u32,
}

impl SharedSync {
    /// On a quick disk, few callers meet by chance. One that is alone never waits.
    pub fn gathering(wait_per_caller: Duration) -> Self {
        Self {
            wait_per_caller,
            ..Self::default()
        }
    }

    /// Returns after a sync that began after this call did, be it `sync` or another thread's.
    pub fn run(&self, sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let mut rounds = self.rounds.lock();
        let round = rounds.started + 1;
        rounds.callers += 1;
        self.finished.wait_while(&mut rounds, |rounds| {
            rounds.finished < round && rounds.has_leader
        });
        if rounds.finished < round {
            rounds.has_leader = true;
            let awaited = rounds.last_callers.saturating_sub(1).min(MAX_AWAITED);
            MutexGuard::unlocked(&mut rounds, || {
                thread::sleep(self.wait_per_caller * awaited)
            });
            (rounds.started, rounds.last_callers) = (round, mem::take(&mut rounds.callers));
            let synced = MutexGuard::unlocked(&mut rounds, sync);
            (rounds.finished, rounds.has_leader) = (round, false);
            self.finished.notify_all();
            return synced.inspect_err(|_| rounds.last_failed = round);
        }
        if rounds.last_failed >= round {
            return Err(io::Error::other("the disk failed a sync"));
        }
        Ok(())
    }
}
