//! The state machine behind its lock, and the rule that nothing leaves before it is durable.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;
use std::{mem, process, thread};

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};
use protocol::{Error, ErrorKind, Result};
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::{Instant, timeout_at};

use super::authority::Authority;
use super::clock::Clock;
use crate::namespace::NodeId;
use crate::{Checkpoint, Journal, Namenode, Snapshots, Transaction};

const TICK: Duration = Duration::from_millis(250);
/// Longer than a restarted namenode waits for its datanodes, and shorter than clients wait for it.
const HOLD: Duration = Duration::from_secs(20);
/// How long changes gather before they go to sled, where a page is then written once for them all.
const CHECKPOINT_DELAY: Duration = Duration::from_secs(1);
/// After each failure the delay doubles, up to this.
const MAX_CHECKPOINT_DELAY: Duration = Duration::from_secs(300);

/// Asks for an export, and is answered with its file.
pub type ExportRequest = oneshot::Sender<Result<File>>;

pub struct Shared {
    state: Mutex<State>,
    /// Notified of each transaction.
    changed: Notify,
    /// Signalled when there are transactions to write.
    unwritten: Condvar,
    durable: watch::Sender<u64>,
    /// Notified after anything that a held call might be waiting for.
    pub progress: Notify,
    /// Notified when a datanode has commands.
    commanded: Mutex<HashMap<NodeId, Arc<Notify>>>,
    exports: mpsc::Sender<ExportRequest>,
    /// The OS user that the namenode runs as.
    pub owner: String,
    pub authority: Arc<Authority>,
}

struct State {
    namenode: Namenode,
    clock: Clock,
    /// The number of the last transaction.
    txid: u64,
    /// Bounded by the calls in flight, since each waits for its own to be written.
    unwritten: Vec<Transaction>,
}

impl Shared {
    pub fn new(
        namenode: Namenode,
        clock: Clock,
        txid: u64,
        exports: mpsc::Sender<ExportRequest>,
        owner: String,
        authority: Arc<Authority>,
    ) -> Self {
        Self {
            state: Mutex::new(State {
                namenode,
                clock,
                txid,
                unwritten: Vec::new(),
            }),
            changed: Notify::new(),
            unwritten: Condvar::new(),
            durable: watch::Sender::new(txid),
            progress: Notify::new(),
            commanded: Mutex::default(),
            exports,
            owner,
            authority,
        }
    }

    /// Gives the state machine one event, and returns the result once it may be shown.
    pub async fn step<T>(&self, event: impl FnOnce(&mut Namenode) -> T) -> T {
        let (value, txid) = self.apply(event);
        self.until_durable(txid).await;
        value
    }

    /// Makes a call again after each sign of progress, until its answer is final or time is up.
    pub async fn hold<T>(
        &self,
        event: impl Fn(&mut Namenode) -> Result<T>,
        is_final: fn(&T) -> bool,
    ) -> Result<T> {
        let mut deadline = None;
        loop {
            let progress = self.progress.notified();
            let answer = self.step(&event).await;
            if answer
                .as_ref()
                .map_or_else(|error| error.kind() != ErrorKind::Retriable, is_final)
            {
                return answer;
            }
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + HOLD);
            if Instant::now() >= deadline || timeout_at(deadline, progress).await.is_err() {
                return answer;
            }
        }
    }

    /// An export that has every change so far.
    pub async fn export(&self) -> Result<File> {
        let (request, answer) = oneshot::channel();
        self.exports.send(request).await.map_err(Error::other)?;
        answer.await.map_err(Error::other)?
    }

    /// What is notified when `node` is given commands.
    pub fn commanded(&self, node: NodeId) -> Arc<Notify> {
        self.commanded.lock().entry(node).or_default().clone()
    }

    /// Wakes the journal once the calls at hand have run, so that they share a sync.
    pub async fn gather(self: Arc<Self>) -> Result<()> {
        loop {
            self.changed.notified().await;
            tokio::task::yield_now().await;
            self.unwritten.notify_one();
        }
    }

    /// Writes all the transactions that gathered during the last sync, and syncs again.
    pub fn write_journal(&self, mut journal: Journal) -> Result<()> {
        let mut group = Vec::new();
        loop {
            let mut state = self.state.lock();
            self.unwritten
                .wait_while(&mut state, |state| state.unwritten.is_empty());
            mem::swap(&mut group, &mut state.unwritten);
            drop(state);
            journal.append(&group)?;
            self.durable.send_replace(journal.txid());
            group.clear();
        }
    }

    pub async fn keep_snapshots(
        self: Arc<Self>,
        mut snapshots: Snapshots,
        mut exports: mpsc::Receiver<ExportRequest>,
    ) -> Result<()> {
        let (mut unsaved, mut delay) = (0, CHECKPOINT_DELAY);
        loop {
            let due = async {
                self.until_durable(unsaved).await;
                tokio::time::sleep(delay).await;
            };
            let request = tokio::select! {
                () = due => None,
                request = exports.recv() => request,
            };
            let (checkpoint, txid) = {
                let state = &mut *self.state.lock();
                let take = match snapshots.is_broken() {
                    true => Checkpoint::take_whole,
                    false => Checkpoint::take,
                };
                (take(&mut state.namenode, state.txid), state.txid)
            };
            self.until_durable(txid).await;
            let save = move || {
                let saved = snapshots.save(checkpoint);
                if let Err(error) = &saved {
                    tracing::warn!(
                        "the journal has every change, but a checkpoint failed: {error}"
                    );
                }
                if let Some(request) = request {
                    drop(request.send(saved.and_then(|()| snapshots.fresh_export())));
                }
                snapshots
            };
            snapshots = tokio::task::spawn_blocking(save)
                .await
                .map_err(Error::other)?;
            (unsaved, delay) = match snapshots.is_broken() {
                true => (txid, MAX_CHECKPOINT_DELAY.min(delay * 2)),
                false => (txid + 1, CHECKPOINT_DELAY),
            };
        }
    }

    pub async fn keep_time(self: Arc<Self>) -> Result<()> {
        loop {
            self.step(Namenode::tick).await;
            self.progress.notify_waiters();
            tokio::time::sleep(TICK).await;
        }
    }

    fn apply<T>(&self, event: impl FnOnce(&mut Namenode) -> T) -> (T, u64) {
        let state = &mut *self.state.lock();
        let _guard = AbortOnPanic;
        state.namenode.set_time(state.clock.now());
        let value = event(&mut state.namenode);
        if let Some(transaction) = state.namenode.take_transaction() {
            state.txid += 1;
            state.unwritten.push(transaction);
            self.changed.notify_one();
        }
        for node in state.namenode.take_commanded() {
            self.commanded(node).notify_waiters();
        }
        (value, state.txid)
    }

    async fn until_durable(&self, txid: u64) {
        if *self.durable.borrow() < txid {
            let mut durable = self.durable.subscribe();
            let reached = durable.wait_for(|&durable| durable >= txid).await;
            drop(reached.expect("the sender is ours"));
        }
    }
}

/// A panic may leave a change half made, which must be neither served nor stored.
struct AbortOnPanic;

impl Drop for AbortOnPanic {
    fn drop(&mut self) {
        if thread::panicking() {
            process::abort();
        }
    }
}
