//! Which datanodes get a new replica.

use protocol::datanode_calls::Datanode;

use super::{BlockMap, Node};
use crate::namespace::NodeId;

/// What is to be placed.
pub struct Placement<'a> {
    pub count: usize,
    pub bytes: u64,
    pub excluded: &'a [NodeId],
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
            let nodes = self.nodes.live();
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
            let named = |&id: &NodeId| answers_to(&self.nodes[id].datanode, name);
            chosen.extend(
                candidates
                    .iter()
                    .position(named)
                    .map(|at| candidates.remove(at)),
            );
        }
        let mut turn = wanted.turn;
        while chosen.len() < wanted.count && !candidates.is_empty() {
            chosen.push(candidates.swap_remove(turn % candidates.len()));
            turn = self.random.usize(..);
        }
        chosen
    }
}

fn answers_to(datanode: &Datanode, name: &str) -> bool {
    let is_address = |(host, port): (&str, &str)| {
        (host == datanode.ip || host == datanode.host) && port.parse() == Ok(datanode.transfer_port)
    };
    name == datanode.name || name.rsplit_once(':').is_some_and(is_address)
}
