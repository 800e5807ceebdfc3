//! Has replicas read through: those that are to be kept before any other is deleted, since they may
//! have rotted unseen, and those that a reader complains of, since the reader may be wrong.

use std::collections::BTreeMap;

use protocol::datanode_calls::{Block, Command};

use super::repair::{COPY_BYTES_PER_MS, COPY_TIMEOUT_MS};
use super::{BlockMap, Unsettled};
use crate::namespace::{BlockId, Namespace, NodeId};

/// How many may be under way, for each live datanode.
const VERIFICATIONS_PER_NODE: usize = 16;

/// Good replicas on which a deletion waits, each with the time at which to start afresh.
#[derive(Debug, Default)]
pub struct Verifications {
    asked: BTreeMap<(BlockId, NodeId), u64>,
    sound: BTreeMap<(BlockId, NodeId), u64>,
}

impl Verifications {
    pub fn forget(&mut self, id: BlockId, node: NodeId) {
        self.asked.remove(&(id, node));
        self.sound.remove(&(id, node));
    }
}

impl BlockMap {
    /// Takes a reader's word that a replica is corrupt, until its datanode has looked.
    pub fn handle_complaint(&mut self, namespace: &Namespace, node: NodeId, block: Block) {
        let was_known = self.corrupt.contains_key(&(block.id, node));
        self.handle_corrupt(namespace, node, block.id, block.stamp);
        if !was_known && self.corrupt.contains_key(&(block.id, node)) {
            self.nodes
                .command(node, Command::Verify(namespace.block(block.id)));
        }
    }

    pub fn handle_verified(&mut self, namespace: &Namespace, node: NodeId, block: Block) {
        let replica = (block.id, node);
        if namespace.blocks().get(block.id).is_none() || namespace.block(block.id) != block {
            return;
        }
        if let Some(deadline_ms) = self.verifications.asked.remove(&replica) {
            self.verifications.sound.insert(replica, deadline_ms);
        }
        self.corrupt.remove(&replica);
        if self.unsettled.get(&replica) == Some(&Unsettled::Corrupt) {
            self.set(block.id, node, None);
            self.add_holder(block.id, node);
        }
        self.suspects.insert(block.id);
    }

    /// Whether every good replica but the `doomed` has just proved sound. If not, they are asked.
    pub(super) fn verify_others(&mut self, block: Block, doomed: &[NodeId], now_ms: u64) -> bool {
        let mut unproved = self.holders(block.id).to_vec();
        unproved.retain(|&node| {
            !doomed.contains(&node) && !self.verifications.sound.contains_key(&(block.id, node))
        });
        let deadline_ms = now_ms + COPY_TIMEOUT_MS + block.length / COPY_BYTES_PER_MS;
        for &node in &unproved {
            self.verifications
                .asked
                .entry((block.id, node))
                .or_insert_with(|| {
                    self.nodes.command(node, Command::Verify(block));
                    deadline_ms
                });
        }
        if unproved.is_empty() {
            self.forget_verified(block.id);
        }
        unproved.is_empty()
    }

    /// A proof is good for one deletion.
    pub(super) fn forget_verified(&mut self, id: BlockId) {
        let proofs = (id, 0)..=(id, NodeId::MAX);
        self.verifications
            .sound
            .extract_if(proofs, |_, _| true)
            .for_each(drop);
    }

    pub(super) fn is_verifying_enough(&self) -> bool {
        self.verifications.asked.len() >= VERIFICATIONS_PER_NODE * self.nodes.live_count()
    }

    pub(super) fn expire_verifications(&mut self, now_ms: u64) {
        let Verifications { asked, sound } = &mut self.verifications;
        sound.retain(|_, deadline_ms| *deadline_ms > now_ms);
        let overdue = asked.extract_if(.., |_, deadline_ms| *deadline_ms <= now_ms);
        self.suspects.extend(overdue.map(|((id, _), _)| id));
    }
}
