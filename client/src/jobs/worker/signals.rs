//! How other threads reach the one that waits on a worker.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use protocol::jobs::tracker::MapOutputs;
use protocol::jobs::worker::MapOutputLocation;
use protocol::{Error, Result};

/// Ends one attempt, whether or not its worker has started yet.
#[derive(Default)]
pub struct KillSwitch {
    pulled: AtomicBool,
    socket: Mutex<Option<UnixStream>>,
}

impl KillSwitch {
    /// Wakes the attempt's thread, which then kills the worker. This never blocks.
    pub fn pull(&self) {
        let socket = self.socket.lock();
        self.pulled.store(true, Ordering::Relaxed);
        if let Some(socket) = &*socket {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    /// Whether the attempt has been told to end.
    pub fn is_pulled(&self) -> bool {
        self.pulled.load(Ordering::Relaxed)
    }

    /// Lets [`Self::pull`] break `socket` until the result is dropped.
    pub(super) fn arm(&self, socket: &UnixStream) -> Result<Armed<'_>> {
        let mut armed = self.socket.lock();
        if self.is_pulled() {
            return Err(Error::other("the attempt was killed"));
        }
        *armed = Some(socket.try_clone()?);
        Ok(Armed(self))
    }
}

pub(super) struct Armed<'a>(&'a KillSwitch);

impl Drop for Armed<'_> {
    fn drop(&mut self) {
        *self.0.socket.lock() = None;
    }
}

/// Where a job's map outputs are, in the order of their news, shared by its reducers on one node.
#[derive(Default)]
pub struct MapOutputLog {
    state: Mutex<LogState>,
    grown: Condvar,
}

#[derive(Default)]
struct LogState {
    locations: Vec<MapOutputLocation>,
    /// Since when no map has been outstanding.
    complete_since: Option<Instant>,
}

impl MapOutputLog {
    /// Adds the jobtracker's latest answer.
    pub fn append(&self, outputs: MapOutputs) {
        let mut state = self.state.lock();
        let unchanged = state
            .complete_since
            .filter(|_| outputs.locations.is_empty());
        let since = unchanged.unwrap_or_else(Instant::now);
        state.complete_since = outputs.complete.then_some(since);
        state.locations.extend(outputs.locations);
        self.grown.notify_all();
    }

    /// When reducers last had maps to wait for, which is no fault of theirs.
    pub(super) fn last_waited(&self) -> Instant {
        let complete_since = self.state.lock().complete_since;
        complete_since.unwrap_or_else(Instant::now)
    }

    pub(super) fn follow(&self) -> Feed<'_> {
        Feed {
            log: self,
            read: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
        }
    }
}

/// One reducer's place in the log. Its fields change only under the log's lock.
pub(super) struct Feed<'a> {
    log: &'a MapOutputLog,
    read: AtomicUsize,
    closed: AtomicBool,
}

impl Feed<'_> {
    /// Waits for more locations, or for [`Self::close`].
    pub(super) fn next(&self) -> Option<Vec<MapOutputLocation>> {
        let mut state = self.log.state.lock();
        while !self.closed.load(Ordering::Relaxed) {
            let read = self.read.swap(state.locations.len(), Ordering::Relaxed);
            if read < state.locations.len() {
                return Some(state.locations[read..].to_vec());
            }
            self.log.grown.wait(&mut state);
        }
        None
    }

    pub(super) fn close(&self) {
        let _state = self.log.state.lock();
        self.closed.store(true, Ordering::Relaxed);
        self.log.grown.notify_all();
    }
}
