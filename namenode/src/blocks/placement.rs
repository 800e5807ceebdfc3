//! Which datanodes get a new replica.

use super::{BlockMap, Node};
use crate::namespace::NodeId;

/// What is to be placed.
pub struct Placement<'a> {
    pub count: usize,
    pub bytes: u64,
    pub excluded: &'a [NodeId],
    /// Those that have the block already. While all its replicas share a rack, the next goes to another.
    pub holders: &'a [NodeId],
    /// Node names or `host:port`s to try first.
    pub favored: &'a [String],
    /// The first replica that is not favored goes to the nodes in turn, so that a file's blocks,
    /// and with them its map tasks, spread exactly evenly. The others go at random.
    pub turn: usize,
}

impl BlockMap {
    /// As many of the wanted datanodes as there are.
    pub fn place(&mut self, wanted: &Placement, now_ms: u64) -> Vec<NodeId> {
        let eligible = |fit: &dyn Fn(&Node) -> bool| -> Vec<NodeId> {
            let nodes = self.nodes.serving();
            let nodes = nodes.filter(|(id, node)| !wanted.excluded.contains(id) && fit(node));
            nodes.map(|(id, _)| id).collect()
        };
        let mut candidates =
            eligible(&|node| !node.is_suspect(now_ms) && node.usage.remaining >= wanted.bytes);
        if candidates.is_empty() {
            // Most files are far smaller than a block, and may fit yet.
            candidates = eligible(&|node| node.usage.remaining > 0);
        }

        let mut chosen = Vec::new();
        for name in wanted.favored.iter().take(wanted.count) {
            let named = |&id: &NodeId| self.nodes[id].answers_to(name);
            chosen.extend(
                candidates
                    .iter()
                    .position(named)
                    .map(|at| candidates.remove(at)),
            );
        }
        let mut turn = wanted.turn;
        while chosen.len() < wanted.count && !candidates.is_empty() {
            let mut at = turn % candidates.len();
            if let Some(rack) = self
                .nodes
                .only_rack(wanted.holders.iter().chain(&chosen).copied())
            {
                let elsewhere =
                    (0..candidates.len()).filter(|&at| self.nodes.rack(candidates[at]) != rack);
                at = self
                    .random
                    .choice(elsewhere.collect::<Vec<_>>())
                    .unwrap_or(at);
            }
            chosen.push(candidates.swap_remove(at));
            turn = self.random.usize(..);
        }
        chosen
    }
}
