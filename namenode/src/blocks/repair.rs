//! Brings each block to the number of good replicas that its file asks for.
//!
//! A change to one block makes it a suspect. A change that may touch any, such as a datanode's
//! death, starts a survey that walks all blocks a slice at a time, so that no pause grows with the
//! namespace. Blocks that need work then queue for it, those with the fewest replicas first.

use std::hash::{DefaultHasher, Hash, Hasher};

use protocol::datanode_calls::{Block, Command};

use super::{BlockMap, Placement, Unsettled};
use crate::namespace::{BlockId, Namespace, NodeId};

/// How many copies may be under way, for each live datanode.
const COPIES_PER_NODE: usize = 4;
pub(super) const COPY_TIMEOUT_MS: u64 = 120_000;
/// A copy that yields to users may be this slow.
pub(super) const COPY_BYTES_PER_MS: u64 = 4_000;
/// How long a repair that could not be made waits to be tried again.
const RETRY_MS: u64 = 2_000;
/// The rank of a block that has enough replicas, but too many, flawed ones or all in one rack.
const UNTIDY: usize = usize::MAX;

/// A walk round all blocks.
#[derive(Debug, Default)]
pub struct Survey {
    next: BlockId,
    /// Where the walk began, until it has wrapped round to the first block.
    began: Option<BlockId>,
    /// Where it ends after wrapping.
    end: Option<BlockId>,
    /// When to start another.
    again_ms: Option<u64>,
}

/// How many blocks are in trouble.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// Those with fewer replicas than their file asks for and the live datanodes could hold.
    pub under_replicated: u64,
    /// Those with a replica that fails its checksums.
    pub corrupt: u64,
    /// Those with no good replica.
    pub missing: u64,
}

impl BlockMap {
    pub fn suspect(&mut self, id: BlockId) {
        self.suspects.insert(id);
    }

    /// Has every block looked at. A survey under way goes on from where it is, so that a datanode
    /// that comes and goes cannot keep the last blocks waiting.
    pub fn suspect_all(&mut self) {
        (self.survey.began, self.survey.end) = (Some(self.survey.next), None);
    }

    pub fn handle_copy_failed(&mut self, node: NodeId, id: BlockId, now_ms: u64) {
        let from_node =
            |state| matches!(state, Unsettled::Copying { source, .. } if source == node);
        for target in self.nodes_where(id, from_node) {
            self.set(id, target, None);
        }
        self.retry_later(now_ms);
    }

    /// Gives up on replicas that should have been reported by now.
    pub fn handle_timeouts(&mut self, now_ms: u64) {
        let overdue = |_, state| match state {
            Unsettled::Written { deadline_ms } | Unsettled::Copying { deadline_ms, .. } => {
                deadline_ms <= now_ms
            }
            _ => false,
        };
        for (id, node) in self.replicas_where(overdue) {
            self.set(id, node, Some(Unsettled::Stale));
            self.suspects.insert(id);
        }
        self.expire_verifications(now_ms);
        if self
            .survey
            .again_ms
            .take_if(|again_ms| *again_ms <= now_ms)
            .is_some()
        {
            self.suspect_all();
        }
    }

    /// Looks at up to `budget` blocks, and works on as many of the most urgent.
    pub fn repair(&mut self, namespace: &Namespace, budget: usize, now_ms: u64) {
        for _ in 0..budget {
            let next = self.suspects.pop_first();
            let Some(id) = next.or_else(|| self.survey.advance(namespace)) else {
                break;
            };
            match self.rank(namespace, id) {
                Some(rank) => self.queue.extend([(rank, id)]),
                None => self.forget_verified(id),
            }
        }
        for _ in 0..budget {
            let Some(&(rank, id)) = self.queue.first() else {
                break;
            };
            if self.copies >= COPIES_PER_NODE * self.nodes.live_count()
                || (rank == UNTIDY && self.is_verifying_enough())
            {
                break;
            }
            self.queue.pop_first();
            self.repair_block(namespace, id, now_ms);
        }
    }

    pub fn health(&self, namespace: &Namespace) -> Health {
        let mut health = Health::default();
        for (id, block) in namespace.blocks().iter() {
            let wanted = self.wanted(namespace.file(block.file).replication);
            if self.holders(id).len() < wanted.max(1) && !self.building.contains_key(&id) {
                let found = self.locations(id).len();
                health.missing += u64::from(found == 0);
                health.under_replicated += u64::from(found > 0 && found < wanted);
            }
        }
        let mut corrupt = self.replicas_where(|_, state| state == Unsettled::Corrupt);
        corrupt.dedup_by_key(|&mut (id, _)| id);
        Health {
            corrupt: corrupt.len() as u64,
            ..health
        }
    }

    /// How many copies are on their way to a datanode.
    pub fn copies_to(&self, node: NodeId) -> u64 {
        let is_copy = |state| matches!(state, Unsettled::Copying { .. });
        self.replicas_where(|target, state| target == node && is_copy(state))
            .len() as u64
    }

    /// How many blocks would be the worse for it if a leaving datanode were stopped.
    pub fn undrained(&self, namespace: &Namespace, node: NodeId) -> usize {
        // A datanode that has just died must not lower what a block needs.
        let staying = namespace
            .expected_datanodes()
            .filter(|&other| !namespace.standing(other).is_leaving);
        let staying = staying.count().max(1);
        let is_covered = |id| {
            let replication = namespace.file(namespace.blocks()[id].file).replication;
            self.serving_holders(id).count() >= staying.min(replication.into())
        };
        if !self.nodes.is_live(node) {
            let blocks = namespace.blocks().iter();
            return blocks
                .filter(|&(id, _)| !self.building.contains_key(&id) && !is_covered(id))
                .count();
        }
        let held = self
            .holders
            .iter()
            .filter(|(_, holders)| holders.contains(&node));
        let flawed = self.replicas_where(|other, _| other == node).into_iter();
        let settled = held.map(|(id, _)| id).chain(flawed.map(|(id, _)| id));
        let open = self
            .building
            .values()
            .filter(|replicas| replicas.contains_key(&node));
        open.count() + settled.filter(|&id| !is_covered(id)).count()
    }

    /// A block's place in the queue, if it needs work.
    fn rank(&self, namespace: &Namespace, id: BlockId) -> Option<usize> {
        if self.holders(id).is_empty() {
            return None;
        }
        let (good, wanted) = (
            self.serving_holders(id).count(),
            self.wanted_of(namespace, id),
        );
        if good < wanted {
            return Some(good);
        }
        let lacks_a_rack = wanted > 1
            && self
                .nodes
                .only_rack(self.serving_holders(id))
                .is_some_and(|rack| {
                    self.nodes
                        .serving()
                        .any(|(node, _)| self.nodes.rack(node) != rack)
                });
        let is_unsettled = !self.nodes_where(id, |_| true).is_empty();
        (good > wanted || lacks_a_rack || is_unsettled).then_some(UNTIDY)
    }

    fn repair_block(&mut self, namespace: &Namespace, id: BlockId, now_ms: u64) {
        // With no good replica there is nothing to copy, and a flawed one is all that is left.
        if self.holders(id).is_empty() {
            return;
        }
        let good = self.serving_holders(id).count();
        let wanted = self.wanted_of(namespace, id);
        let incoming =
            |state| matches!(state, Unsettled::Written { .. } | Unsettled::Copying { .. });
        let mut incoming = self.nodes_where(id, incoming).len();
        if good + incoming < wanted {
            incoming += self.copy(
                namespace,
                id,
                wanted - good - incoming,
                self.involved(id),
                now_ms,
            );
        } else if wanted > 1
            && incoming == 0
            && let Some(rack) = self.nodes.only_rack(self.serving_holders(id))
        {
            // One more goes to another rack, and then one in this rack is surplus.
            let neighbours = self
                .nodes
                .serving()
                .filter(|&(node, _)| self.nodes.rack(node) == rack);
            let excluded = neighbours
                .map(|(node, _)| node)
                .chain(self.involved(id))
                .collect();
            incoming += self.copy(namespace, id, 1, excluded, now_ms);
        }

        // Flawed replicas outlast the copies, unless their datanodes are needed to take them.
        let flawed = self.nodes_where(id, |state| {
            matches!(state, Unsettled::Corrupt | Unsettled::Stale)
        });
        let mut doomed = if good >= wanted || incoming == 0 {
            flawed
        } else {
            Vec::new()
        };
        doomed.extend(self.surplus(id, wanted));
        if doomed.is_empty() {
            return self.forget_verified(id);
        }
        if self
            .holders(id)
            .iter()
            .any(|&node| self.nodes[node].is_suspect(now_ms))
        {
            return self.retry_later(now_ms);
        }
        if self.is_verifying_enough() {
            self.queue.insert((UNTIDY, id));
            return;
        }
        if !self.verify_others(namespace.block(id), &doomed, now_ms) {
            return;
        }
        for node in doomed {
            self.remove_holder(id, node);
            self.set(id, node, Some(Unsettled::Deleting));
            self.nodes.command(node, Command::Delete(id));
        }
    }

    /// Starts up to `count` copies, and says how many.
    fn copy(
        &mut self,
        namespace: &Namespace,
        id: BlockId,
        count: usize,
        excluded: Vec<NodeId>,
        now_ms: u64,
    ) -> usize {
        let block = namespace.block(id);
        let holders: Vec<_> = self.serving_holders(id).collect();
        let turn = self.random.usize(..);
        let wanted = Placement {
            count,
            bytes: block.length,
            excluded: &excluded,
            holders: &holders,
            favored: &[],
            turn,
        };
        let targets = self.place(&wanted, now_ms);
        for &target in &targets {
            let pick = self.random.usize(..self.holders(id).len());
            let source = self.holders(id)[pick];
            self.send_copy(block, source, target, now_ms);
        }
        let is_passed_over = |(node, _)| !excluded.contains(&node) && !targets.contains(&node);
        if targets.len() < count && self.nodes.serving().any(is_passed_over) {
            self.retry_later(now_ms);
        }
        targets.len()
    }

    pub(super) fn send_copy(&mut self, block: Block, source: NodeId, target: NodeId, now_ms: u64) {
        let deadline_ms = now_ms + COPY_TIMEOUT_MS + block.length / COPY_BYTES_PER_MS;
        self.set(
            block.id,
            target,
            Some(Unsettled::Copying {
                source,
                deadline_ms,
            }),
        );
        let target = self.nodes[target].datanode.clone();
        self.nodes.command(source, Command::Copy { block, target });
    }

    /// The holders beyond `wanted`. They are ranked by a hash, so that all shed alike, but the
    /// source of a move goes first, and two racks are kept.
    fn surplus(&self, id: BlockId, wanted: usize) -> Vec<NodeId> {
        if self.serving_holders(id).count() <= wanted {
            return Vec::new();
        }
        let mut holders: Vec<_> = self.serving_holders(id).collect();
        holders.sort_by_key(|node| {
            let mut hasher = DefaultHasher::new();
            (id, node).hash(&mut hasher);
            (self.moves.sources.get(&id) == Some(node), hasher.finish())
        });
        if wanted > 1
            && let Some(rack) = self.nodes.only_rack(holders[..wanted].iter().copied())
            && let Some(elsewhere) = holders
                .iter()
                .position(|&node| self.nodes.rack(node) != rack)
        {
            holders.swap(wanted - 1, elsewhere);
        }
        holders.split_off(wanted)
    }

    pub(super) fn serving_holders(&self, id: BlockId) -> impl Iterator<Item = NodeId> {
        let holders = self.holders(id).iter().copied();
        holders.filter(|&node| self.nodes[node].is_serving())
    }

    pub(super) fn wanted_of(&self, namespace: &Namespace, id: BlockId) -> usize {
        self.wanted(namespace.file(namespace.blocks()[id].file).replication)
    }

    /// A cluster with fewer datanodes than a file asks for is healthy with a replica on each.
    fn wanted(&self, replication: u16) -> usize {
        usize::from(replication).min(self.nodes.serving_count())
    }

    fn retry_later(&mut self, now_ms: u64) {
        self.survey.again_ms.get_or_insert(now_ms + RETRY_MS);
    }
}

impl Survey {
    fn advance(&mut self, namespace: &Namespace) -> Option<BlockId> {
        while self.began.is_some() || self.end.is_some() {
            match namespace.blocks().iter_from(self.next).next() {
                Some((id, _)) if self.end.is_none_or(|end| id < end) => {
                    self.next = id + 1;
                    return Some(id);
                }
                _ => (self.next, self.end) = (0, self.began.take()),
            }
        }
        None
    }
}
