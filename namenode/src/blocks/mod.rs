//! Where the replicas are. None of this is stored: datanodes report it again after a restart.
//!
//! While a block is under construction, reports of it are only noted. Once its length is committed,
//! each replica is good (finalized, with the block's stamp and length), incoming or flawed.
//!
//! A replica is deleted for one of three reasons: its block's deletion was journalled, it is flawed
//! while another is good, or enough others are good. For the last two, the good ones are read through
//! first. A replica that the namespace cannot explain, as after a restore from an old backup, is
//! left alone.

mod balance;
mod datanodes;
mod placement;
mod repair;
mod verify;

use std::collections::{BTreeMap, BTreeSet};

use protocol::datanode_calls::{Block, Command, Replica, ReplicaState};
use smallvec::SmallVec;

use balance::Moves;
use datanodes::Datanodes;
pub use datanodes::{Node, SUSPECT_AFTER_MS};
pub use placement::Placement;
pub use repair::Health;
use repair::Survey;
use verify::Verifications;

use crate::namespace::{BlockId, Namespace, NodeId};
use crate::table::Table;

/// How long a datanode has to report a replica that a writer says it has.
const REPORT_TIMEOUT_MS: u64 = 30_000;

#[derive(Debug)]
pub struct BlockMap {
    pub nodes: Datanodes,
    /// The live datanodes with a good replica.
    holders: Table<SmallVec<[NodeId; 4]>>,
    /// For blocks under construction: who may have a replica, and what they last said of it.
    building: BTreeMap<BlockId, BTreeMap<NodeId, Option<Replica>>>,
    /// Replicas of committed blocks that are not good. Few blocks have any.
    unsettled: BTreeMap<(BlockId, NodeId), Unsettled>,
    /// How many of those are [`Unsettled::Copying`].
    copies: usize,
    /// The stamps of replicas that fail their checksums. These outlast a datanode's session, or it
    /// could bring one back as good, and a sound replica would be deleted as surplus.
    corrupt: BTreeMap<(BlockId, NodeId), u64>,
    /// Blocks that may need repair.
    suspects: BTreeSet<BlockId>,
    /// Blocks that do, ranked by how many good replicas they have.
    queue: BTreeSet<(usize, BlockId)>,
    survey: Survey,
    moves: Moves,
    verifications: Verifications,
    pub random: fastrand::Rng,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unsettled {
    /// Its writer saw it acknowledged, and the datanode's report is on the way.
    Written {
        deadline_ms: u64,
    },
    Copying {
        source: NodeId,
        deadline_ms: u64,
    },
    /// It fails its checksums.
    Corrupt,
    /// It missed a write.
    Stale,
    /// It has a write that this namespace knows nothing of.
    Newer,
    /// The datanode was told to delete it, and has not yet said that it has.
    Deleting,
}

impl BlockMap {
    pub fn new(namespace: &Namespace, seed: u64) -> Self {
        let mut map = Self {
            nodes: Datanodes::default(),
            holders: Table::default(),
            building: BTreeMap::new(),
            unsettled: BTreeMap::new(),
            copies: 0,
            corrupt: BTreeMap::new(),
            suspects: BTreeSet::new(),
            queue: BTreeSet::new(),
            survey: Survey::default(),
            moves: Moves::default(),
            verifications: Verifications::default(),
            random: fastrand::Rng::with_seed(seed),
        };
        for (file, _) in namespace.open_files() {
            if let Some((block, pipeline)) = namespace.file(file).open_block() {
                map.build_on(block, pipeline);
            }
        }
        map
    }

    /// The live datanodes that have reported a good replica.
    pub fn holders(&self, id: BlockId) -> &[NodeId] {
        self.holders.get(id).map_or(&[], |holders| holders)
    }

    /// Where a committed block can be read.
    pub fn locations(&self, id: BlockId) -> Vec<NodeId> {
        let mut nodes = self.holders(id).to_vec();
        nodes.extend(self.nodes_where(id, |state| matches!(state, Unsettled::Written { .. })));
        nodes
    }

    pub fn corrupt_replicas(&self, id: BlockId) -> Vec<NodeId> {
        self.nodes_where(id, |state| state == Unsettled::Corrupt)
    }

    /// Whether a datanode's replica with the stamp of `block` is known to fail its checksums.
    pub fn is_corrupt(&self, node: NodeId, block: Block) -> bool {
        self.corrupt.get(&(block.id, node)) == Some(&block.stamp)
    }

    /// The datanodes that have finished a block under construction, under its stamp or a later one.
    pub fn finalized_on(&self, block: Block) -> Vec<NodeId> {
        let is_finished = |replica: Replica| {
            replica.state == ReplicaState::Finalized && replica.block.stamp >= block.stamp
        };
        let replicas = self.building.get(&block.id).into_iter().flatten();
        let finished = replicas.filter(|(_, replica)| replica.is_some_and(is_finished));
        finished.map(|(&node, _)| node).collect()
    }

    /// The datanodes that have, or may have, any replica of a block.
    pub fn involved(&self, id: BlockId) -> Vec<NodeId> {
        let mut nodes = self.holders(id).to_vec();
        nodes.extend(self.nodes_where(id, |_| true));
        nodes.extend(self.building.get(&id).into_iter().flat_map(BTreeMap::keys));
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    /// Notes that a block under construction is being sent to `nodes`.
    pub fn build_on(&mut self, id: BlockId, nodes: &[NodeId]) {
        let replicas = self.building.entry(id).or_default();
        for &node in nodes {
            replicas.entry(node).or_default();
        }
    }

    /// Puts a committed block under construction again, for an append or a truncation.
    pub fn reopen(&mut self, block: Block) {
        let mut replicas = BTreeMap::new();
        for node in self.holders(block.id).to_vec() {
            self.remove_holder(block.id, node);
            replicas.insert(node, Some(finalized(block)));
        }
        let will_stay = |state| !matches!(state, Unsettled::Deleting | Unsettled::Newer);
        for node in self.nodes_where(block.id, will_stay) {
            self.set(block.id, node, None);
            replicas.insert(node, None);
        }
        self.building.insert(block.id, replicas);
    }

    /// Ends a block's construction. The datanodes of `pipeline` have it whole.
    pub fn commit(&mut self, block: Block, pipeline: &[NodeId], now_ms: u64) {
        self.build_on(block.id, pipeline);
        for (node, replica) in self.building.remove(&block.id).unwrap_or_default() {
            if !self.nodes.is_live(node) || self.unsettled.contains_key(&(block.id, node)) {
                continue;
            }
            if replica == Some(finalized(block)) {
                self.add_holder(block.id, node);
            } else if self.is_corrupt(node, block) {
                self.set(block.id, node, Some(Unsettled::Corrupt));
            } else if pipeline.contains(&node) {
                let deadline_ms = now_ms + REPORT_TIMEOUT_MS;
                self.set(block.id, node, Some(Unsettled::Written { deadline_ms }));
            } else {
                self.set(block.id, node, Some(Unsettled::Stale));
            }
        }
        self.suspects.insert(block.id);
    }

    /// Has every replica of a block deleted, now that the namespace has dropped it.
    pub fn forget(&mut self, id: BlockId) {
        for node in self.involved(id) {
            self.remove_holder(id, node);
            self.set(id, node, None);
            self.nodes.command(node, Command::Delete(id));
        }
        self.building.remove(&id);
        self.corrupt
            .extract_if((id, 0)..=(id, NodeId::MAX), |_, _| true)
            .for_each(drop);
    }

    /// Keeps the marks of those corrupt replicas that a datanode's sorted full report still lists,
    /// and adds those that the datanode has found itself.
    pub fn renew_marks(
        &mut self,
        namespace: &Namespace,
        node: NodeId,
        replicas: &[Replica],
        corrupt: &[Block],
    ) {
        let is_listed = |id| {
            replicas
                .binary_search_by_key(&id, |replica| replica.block.id)
                .is_ok()
        };
        self.corrupt
            .retain(|&(id, holder), _| holder != node || is_listed(id));
        let known = corrupt
            .iter()
            .filter(|block| namespace.blocks().get(block.id).is_some());
        self.corrupt
            .extend(known.map(|block| ((block.id, node), block.stamp)));
    }

    /// Takes in what a datanode says it has. Returns whether the namespace can explain it.
    pub fn handle_replica(
        &mut self,
        namespace: &Namespace,
        node: NodeId,
        replica: Replica,
    ) -> bool {
        let Block { id, stamp, length } = replica.block;
        let Some(record) = namespace.blocks().get(id) else {
            let deleted = namespace.issued(id);
            if deleted {
                self.nodes.command(node, Command::Delete(id));
            }
            return deleted;
        };
        let known = self.unsettled.get(&(id, node)).copied();
        if matches!(known, Some(Unsettled::Deleting | Unsettled::Corrupt)) {
            return true;
        }
        let is_sound = !self.is_corrupt(node, replica.block);
        if let Some(replicas) = self.building.get_mut(&id) {
            replicas.insert(node, is_sound.then_some(replica));
            return true;
        }
        let finalized = replica.state == ReplicaState::Finalized;
        if finalized && (stamp, length) == (record.stamp, record.length) {
            self.set(id, node, (!is_sound).then_some(Unsettled::Corrupt));
            if is_sound {
                self.add_holder(id, node);
            }
            return true;
        }
        // A report from before an append can arrive after the append is committed.
        if matches!(known, Some(Unsettled::Written { .. })) {
            return true;
        }
        let newer = (stamp, length) > (record.stamp, record.length);
        self.remove_holder(id, node);
        self.set(
            id,
            node,
            Some(if newer {
                Unsettled::Newer
            } else {
                Unsettled::Stale
            }),
        );
        !newer
    }

    /// Takes in that a replica fails its checksums. A report about an earlier version is ignored.
    pub fn handle_corrupt(&mut self, namespace: &Namespace, node: NodeId, id: BlockId, stamp: u64) {
        let current = namespace
            .blocks()
            .get(id)
            .is_some_and(|block| block.stamp == stamp);
        if let Some(replicas) = self.building.get_mut(&id) {
            let reported = replicas.get_mut(&node).and_then(Option::take);
            // One that an append has yet to touch is judged like those of a closed block.
            if current && reported == Some(finalized(namespace.block(id))) {
                self.corrupt.insert((id, node), stamp);
            }
        } else if current && self.locations(id).contains(&node) {
            self.remove_holder(id, node);
            self.set(id, node, Some(Unsettled::Corrupt));
            self.corrupt.insert((id, node), stamp);
            self.suspects.insert(id);
        }
    }

    /// Takes a datanode's own word that its replica of a block under construction is corrupt.
    pub fn condemn_open(&mut self, node: NodeId, block: Block) {
        if self.building.contains_key(&block.id) {
            self.corrupt.insert((block.id, node), block.stamp);
        }
    }

    pub fn handle_deleted(&mut self, node: NodeId, id: BlockId) {
        self.corrupt.remove(&(id, node));
        if let Some(replicas) = self.building.get_mut(&id) {
            replicas.entry(node).and_modify(|replica| *replica = None);
        }
        if self.set(id, node, None).is_some() | self.remove_holder(id, node) {
            self.suspects.insert(id);
        }
    }

    /// Forgets the replicas of a datanode that has died, or that is about to report them all anew.
    pub fn dismiss(&mut self, node: NodeId) {
        self.nodes.dismiss(node);
        let held = self
            .holders
            .iter()
            .filter(|(_, holders)| holders.contains(&node));
        let held = held
            .map(|(id, _)| id)
            .take(self.nodes[node].replicas as usize);
        for id in held.collect::<Vec<_>>() {
            self.remove_holder(id, node);
        }
        for replicas in self.building.values_mut() {
            replicas.entry(node).and_modify(|replica| *replica = None);
        }
        let from_node =
            |state| matches!(state, Unsettled::Copying { source, .. } if source == node);
        for (id, target) in self.replicas_where(|target, state| target == node || from_node(state))
        {
            self.set(id, target, None);
        }
    }

    fn add_holder(&mut self, id: BlockId, node: NodeId) {
        let holders = self.holders.get_or_insert_with(id, SmallVec::new);
        if !holders.contains(&node) {
            holders.push(node);
            self.nodes[node].replicas += 1;
        }
    }

    fn remove_holder(&mut self, id: BlockId, node: NodeId) -> bool {
        let Some(at) = self.holders(id).iter().position(|&holder| holder == node) else {
            return false;
        };
        self.holders[id].remove(at);
        self.verifications.forget(id, node);
        self.nodes[node].replicas -= 1;
        if self.holders[id].is_empty() {
            self.holders.remove(id);
        }
        true
    }

    /// Changes the state of a replica that is not good, and returns the state it had.
    fn set(&mut self, id: BlockId, node: NodeId, state: Option<Unsettled>) -> Option<Unsettled> {
        let old = match state {
            Some(state) => self.unsettled.insert((id, node), state),
            None => self.unsettled.remove(&(id, node)),
        };
        let copies = |state| usize::from(matches!(state, Some(Unsettled::Copying { .. })));
        self.copies = self.copies + copies(state) - copies(old);
        old
    }

    fn nodes_where(&self, id: BlockId, wanted: impl Fn(Unsettled) -> bool) -> Vec<NodeId> {
        let replicas = self.unsettled.range((id, 0)..=(id, NodeId::MAX));
        let replicas = replicas.filter(|&(_, &state)| wanted(state));
        replicas.map(|(&(_, node), _)| node).collect()
    }

    fn replicas_where(&self, wanted: impl Fn(NodeId, Unsettled) -> bool) -> Vec<(BlockId, NodeId)> {
        let replicas = self.unsettled.iter();
        let replicas = replicas.filter(|&(&(_, node), &state)| wanted(node, state));
        replicas.map(|(&replica, _)| replica).collect()
    }
}

fn finalized(block: Block) -> Replica {
    let state = ReplicaState::Finalized;
    Replica { block, state }
}
