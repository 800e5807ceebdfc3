//! Moves replicas from full datanodes to empty ones.
//!
//! A move is only a copy, and a note of which replica is then surplus. So it deletes nothing that
//! repair would not, and one that is cut short leaves nothing to clean up.

use std::collections::BTreeMap;

use protocol::admin_calls::Round;

use super::{BlockMap, Unsettled};
use crate::namespace::{BlockId, Namespace, NodeId};

/// Half of the copies that may be under way, so that repair is never shut out.
const MOVES_PER_NODE: usize = 2;

#[derive(Debug, Default)]
pub struct Moves {
    /// For each block of the last round, the datanode that is to give it up.
    pub sources: BTreeMap<BlockId, NodeId>,
    /// Where the search for blocks goes on.
    next: BlockId,
}

/// A datanode's use, in bytes.
struct Load {
    /// Above its share. Negative if it is below.
    excess: f64,
    /// How far from its share it may be.
    slack: f64,
    room: u64,
}

impl BlockMap {
    /// Whether the last round's copies and deletions are still under way.
    pub fn is_moving(&self, namespace: &Namespace) -> bool {
        let is_busy = |state| matches!(state, Unsettled::Copying { .. } | Unsettled::Deleting);
        self.moves.sources.keys().any(|&id| {
            let has_surplus = || self.serving_holders(id).count() > self.wanted_of(namespace, id);
            !self.nodes_where(id, is_busy).is_empty()
                || !self.holders(id).is_empty() && has_surplus()
        })
    }

    pub fn start_moves(&mut self, namespace: &Namespace, threshold: f64, now_ms: u64) -> Round {
        let mut loads = self.loads(threshold, now_ms);
        let beyond = |sign: f64| -> f64 {
            loads
                .values()
                .map(|load| (sign * load.excess - load.slack).max(0.0))
                .sum()
        };
        let mut round = Round {
            bytes_left: beyond(1.0).max(beyond(-1.0)).ceil() as u64,
            bytes_moving: 0,
        };
        self.moves.sources.clear();
        let blocks = namespace.blocks();
        for (id, block) in blocks
            .iter_from(self.moves.next)
            .chain(blocks.iter())
            .take(blocks.len())
        {
            let is_even = loads.values().all(|load| load.excess.abs() <= load.slack);
            if is_even || self.moves.sources.len() >= MOVES_PER_NODE * loads.len() {
                break;
            }
            self.moves.next = id + 1;
            if let Some((source, target)) = self.best_move(namespace, id, &loads) {
                self.send_copy(namespace.block(id), source, target, now_ms);
                self.moves.sources.insert(id, source);
                loads
                    .entry(source)
                    .and_modify(|load| load.excess -= block.length as f64);
                loads.entry(target).and_modify(|load| {
                    load.excess += block.length as f64;
                    load.room -= block.length;
                });
                round.bytes_moving += block.length;
            }
        }
        round
    }

    fn loads(&self, threshold: f64, now_ms: u64) -> BTreeMap<NodeId, Load> {
        let nodes = self
            .nodes
            .serving()
            .filter(|(_, node)| !node.is_suspect(now_ms));
        let usages: Vec<_> = nodes.map(|(id, node)| (id, node.usage)).collect();
        let used: f64 = usages.iter().map(|(_, usage)| usage.used as f64).sum();
        let capacity: f64 = usages.iter().map(|(_, usage)| usage.capacity as f64).sum();
        let loads = usages.into_iter().map(|(id, usage)| {
            let load = Load {
                excess: usage.used as f64 - usage.capacity as f64 / capacity.max(1.0) * used,
                slack: usage.capacity as f64 * threshold,
                room: usage.remaining,
            };
            (id, load)
        });
        loads.collect()
    }

    /// From the fullest holder of a healthy block to the emptiest other datanode, if that helps.
    fn best_move(
        &self,
        namespace: &Namespace,
        id: BlockId,
        loads: &BTreeMap<NodeId, Load>,
    ) -> Option<(NodeId, NodeId)> {
        let by_excess =
            |a: &(NodeId, &Load), b: &(NodeId, &Load)| a.1.excess.total_cmp(&b.1.excess);
        let holders = self
            .holders(id)
            .iter()
            .filter_map(|node| Some((*node, loads.get(node)?)));
        let (source, from) = holders
            .max_by(by_excess)
            .filter(|(_, load)| load.excess > 0.0)?;
        let is_healthy = self.serving_holders(id).count() == self.wanted_of(namespace, id)
            && self.nodes_where(id, |_| true).is_empty();
        let length = namespace.block(id).length;
        let others = self.serving_holders(id).filter(|&node| node != source);
        let crowded_rack = self.nodes.only_rack(others);
        let targets = loads
            .iter()
            .map(|(&node, load)| (node, load))
            .filter(|&(node, load)| {
                load.room >= length
                    && !self.holders(id).contains(&node)
                    && crowded_rack != Some(self.nodes.rack(node))
            });
        let (target, to) = targets.min_by(by_excess)?;
        let is_called_for = from.excess > from.slack || -to.excess > to.slack;
        // Every move narrows a gap, so the rounds come to an end.
        let narrows = to.excess < 0.0 && from.excess - to.excess > length as f64;
        (is_healthy && is_called_for && narrows).then_some((source, target))
    }
}
