//! What the datanode holds, and what the namenode has yet to hear.

use std::collections::HashMap;
use std::mem;
use std::num::NonZeroU64;

use parking_lot::Mutex;
use protocol::datanode_calls::{Block, Change, Replica, ReplicaState};
use tokio::sync::Notify;

/// One replica.
#[derive(Clone, Copy)]
pub struct Entry {
    pub replica: Replica,
    /// How many bytes the whole pipeline has acknowledged.
    pub visible: u64,
    /// The writer whose turn it is.
    pub turn: Option<NonZeroU64>,
    /// The stamp of the recovery that froze it, or zero.
    pub frozen_for: u64,
    /// Whether it was found to fail its checksums.
    pub is_corrupt: bool,
}

impl Entry {
    pub fn at_rest(replica: Replica) -> Self {
        Self {
            replica,
            visible: replica.block.length,
            turn: None,
            frozen_for: 0,
            is_corrupt: false,
        }
    }
}

/// Its lock is never held over a system call.
#[derive(Default)]
pub struct Catalog {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    entries: HashMap<u64, Entry>,
    used_bytes: u64,
    turns: u64,
    /// These stop coming soon after the namenode does, since it starts all that causes them.
    changes: Vec<Change>,
}

impl Catalog {
    /// Every replica, and the corrupt ones. The changes so far are dropped, as the lists include them.
    pub fn full_report(&self) -> (Vec<Replica>, Vec<Block>) {
        let mut state = self.state.lock();
        state.changes.clear();
        let corrupt = state.entries.values().filter(|entry| entry.is_corrupt);
        (
            state.entries.values().map(|entry| entry.replica).collect(),
            corrupt.map(|entry| entry.replica.block).collect(),
        )
    }

    /// The finalized replicas whose ids are `first` or above, in order.
    pub fn finalized_from(&self, first: u64) -> Vec<Block> {
        let state = self.state.lock();
        let replicas = state.entries.values().map(|entry| entry.replica);
        let wanted = replicas.filter(|replica| {
            replica.state == ReplicaState::Finalized && replica.block.id >= first
        });
        let mut blocks: Vec<_> = wanted.map(|replica| replica.block).collect();
        drop(state);
        blocks.sort_unstable_by_key(|block| block.id);
        blocks
    }

    /// Waits for changes, and takes them all.
    pub async fn next_changes(&self) -> Vec<Change> {
        loop {
            let changes = mem::take(&mut self.state.lock().changes);
            if !changes.is_empty() {
                return changes;
            }
            self.changed.notified().await;
        }
    }

    /// Queues a change for the namenode.
    pub fn note(&self, change: Change) {
        self.state.lock().changes.push(change);
        self.changed.notify_one();
    }

    /// Marks and reports a replica, unless another version has taken its place.
    pub(super) fn condemn(&self, block: Block) {
        let state = &mut *self.state.lock();
        if let Some(entry) = state.entries.get_mut(&block.id)
            && entry.replica.block.stamp == block.stamp
        {
            entry.is_corrupt = true;
            state.changes.push(Change::Corrupt(block));
            self.changed.notify_one();
        }
    }

    pub(super) fn used_bytes(&self) -> u64 {
        self.state.lock().used_bytes
    }

    pub(super) fn new_turn(&self) -> NonZeroU64 {
        let mut state = self.state.lock();
        state.turns += 1;
        NonZeroU64::MIN.saturating_add(state.turns)
    }

    pub(super) fn get(&self, id: u64) -> Option<Entry> {
        self.state.lock().entries.get(&id).copied()
    }

    pub(super) fn put(&self, entry: Entry) {
        let mut state = self.state.lock();
        let old = state.entries.insert(entry.replica.block.id, entry);
        state.resize(old, entry.replica.block.length);
    }

    pub(super) fn remove(&self, id: u64) {
        let mut state = self.state.lock();
        let old = state.entries.remove(&id);
        state.resize(old, 0);
    }
}

impl State {
    /// Wraps, because a length may come from the name of a stray file.
    fn resize(&mut self, old: Option<Entry>, length: u64) {
        let old_length = old.map_or(0, |old| old.replica.block.length);
        self.used_bytes = self
            .used_bytes
            .wrapping_add(length)
            .wrapping_sub(old_length);
    }
}
