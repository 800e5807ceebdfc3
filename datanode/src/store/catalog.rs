//! What the datanode holds, and what the namenode has yet to hear.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::num::NonZeroU64;

use parking_lot::Mutex;
use protocol::datanode_calls::{Block, Change, Replica, ReplicaState};
use protocol::{Error, Result};
use tokio::sync::Notify;

use super::DiskId;

/// One replica.
#[derive(Clone, Copy)]
pub struct Entry {
    pub replica: Replica,
    pub disk: DiskId,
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
    pub fn at_rest(replica: Replica, disk: DiskId) -> Self {
        Self {
            replica,
            disk,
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
    /// For each disk in service, how many replicas it has and how many bytes they take.
    holdings: BTreeMap<DiskId, (u64, u64)>,
    turns: u64,
    /// These stop coming soon after the namenode does, since it starts all that causes them.
    changes: Vec<Change>,
    /// Whether a disk has come or gone since the last full report.
    owes_full_report: bool,
}

impl Catalog {
    /// Every replica, and the corrupt ones. The changes so far are dropped, as the lists include them.
    pub fn full_report(&self) -> (Vec<Replica>, Vec<Block>) {
        let mut state = self.state.lock();
        state.changes.clear();
        state.owes_full_report = false;
        let corrupt = state.entries.values().filter(|entry| entry.is_corrupt);
        (
            state.entries.values().map(|entry| entry.replica).collect(),
            corrupt.map(|entry| entry.replica.block).collect(),
        )
    }

    /// A disk's finalized replicas whose ids are `first` or above, in order.
    pub fn finalized_from(&self, disk: DiskId, first: u64) -> Vec<Block> {
        let state = self.state.lock();
        let entries = state.entries.values().filter(|entry| entry.disk == disk);
        let wanted = entries.map(|entry| entry.replica).filter(|replica| {
            replica.state == ReplicaState::Finalized && replica.block.id >= first
        });
        let mut blocks: Vec<_> = wanted.map(|replica| replica.block).collect();
        drop(state);
        blocks.sort_unstable_by_key(|block| block.id);
        blocks
    }

    /// Waits for changes, or until a full report is owed, and takes them all.
    pub async fn next_changes(&self) -> Vec<Change> {
        loop {
            let changes = mem::take(&mut self.state.lock().changes);
            if !changes.is_empty() || self.owes_full_report() {
                return changes;
            }
            self.changed.notified().await;
        }
    }

    pub fn owes_full_report(&self) -> bool {
        self.state.lock().owes_full_report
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

    /// Takes in the replicas of a disk, and returns the lesser of each two that are of one block.
    pub(super) fn open_disk(&self, disk: DiskId, found: Vec<Entry>) -> Vec<Entry> {
        let worth = |entry: &Entry| {
            let Replica { block, state } = entry.replica;
            (block.stamp, Reverse(state), !entry.is_corrupt, block.length)
        };
        let mut state = self.state.lock();
        state.holdings.insert(disk, (0, 0));
        let spare_of = |entry: Entry| match state.entries.get(&entry.replica.block.id) {
            Some(held) if worth(held) >= worth(&entry) => Some(entry),
            _ => state.insert(entry),
        };
        let spares = found.into_iter().filter_map(spare_of).collect();
        state.owes_full_report = true;
        self.changed.notify_one();
        spares
    }

    /// Drops a disk's replicas, and takes no more of them.
    pub(super) fn close_disk(&self, disk: DiskId) {
        let mut state = self.state.lock();
        state.holdings.remove(&disk);
        state.entries.retain(|_, entry| entry.disk != disk);
        state.owes_full_report = true;
        self.changed.notify_one();
    }

    pub(super) fn holdings(&self, disk: DiskId) -> (u64, u64) {
        let holdings = self.state.lock().holdings.get(&disk).copied();
        holdings.unwrap_or_default()
    }

    pub(super) fn new_turn(&self) -> NonZeroU64 {
        let mut state = self.state.lock();
        state.turns += 1;
        NonZeroU64::MIN.saturating_add(state.turns)
    }

    pub(super) fn get(&self, id: u64) -> Option<Entry> {
        self.state.lock().entries.get(&id).copied()
    }

    pub(super) fn put(&self, entry: Entry) -> Result<()> {
        let mut state = self.state.lock();
        if !state.holdings.contains_key(&entry.disk) {
            return Err(Error::other("the replica's disk has failed"));
        }
        state.insert(entry);
        Ok(())
    }

    pub(super) fn remove(&self, id: u64) {
        let mut state = self.state.lock();
        let old = state.entries.remove(&id);
        state.count(old, u64::wrapping_sub);
    }
}

impl State {
    fn insert(&mut self, entry: Entry) -> Option<Entry> {
        let old = self.entries.insert(entry.replica.block.id, entry);
        self.count(old, u64::wrapping_sub);
        self.count(Some(entry), u64::wrapping_add);
        old
    }

    /// `change` wraps, because a length may come from the name of a stray file.
    fn count(&mut self, entry: Option<Entry>, change: fn(u64, u64) -> u64) {
        if let Some(entry) = entry
            && let Some((replicas, bytes)) = self.holdings.get_mut(&entry.disk)
        {
            *replicas = change(*replicas, 1);
            *bytes = change(*bytes, entry.replica.block.length);
        }
    }
}
