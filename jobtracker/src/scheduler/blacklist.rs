//! The nodes that one job avoids, because its tasks keep failing there.
//!
//! Each job judges for itself, so a faulty program costs other jobs nothing. It counts tasks and
//! not attempts, so one bad record does not condemn a node.

use std::collections::{BTreeMap, BTreeSet};

use protocol::jobs::TaskId;

use super::nodes::{NodeId, Nodes};

pub struct Blacklist {
    /// How many tasks must fail on a node.
    limit: usize,
    failed: BTreeMap<NodeId, BTreeSet<TaskId>>,
    listed: BTreeSet<NodeId>,
}

/// The live nodes on which a job will run.
pub struct Usable<'a> {
    pub nodes: &'a Nodes,
    avoided: BTreeSet<NodeId>,
}

impl Blacklist {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            failed: BTreeMap::new(),
            listed: BTreeSet::new(),
        }
    }

    /// Holds a task's failure against a live node, and says whether that puts it on the list.
    pub fn blame(&mut self, node: NodeId, task: TaskId) -> bool {
        let failed = self.failed.entry(node).or_default();
        failed.insert(task);
        failed.len() >= self.limit && self.listed.insert(node)
    }

    /// The node's tasktracker is gone, and its next one may be sound.
    pub fn forgive(&mut self, node: NodeId) {
        self.failed.remove(&node);
        self.listed.remove(&node);
    }

    /// A job that fails on most nodes is itself at fault, and then avoids none.
    pub fn usable<'a>(&self, nodes: &'a Nodes) -> Usable<'a> {
        let mut avoided = BTreeSet::new();
        if self.listed.len() * 2 <= nodes.live().len() {
            avoided.clone_from(&self.listed);
        }
        Usable { nodes, avoided }
    }
}

impl Usable<'_> {
    pub fn contains(&self, node: NodeId) -> bool {
        !self.avoided.contains(&node)
    }

    /// Those with a free slot, the least busy first.
    pub fn free(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.free().filter(|node| self.contains(*node))
    }

    pub fn live(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.live().filter(|node| self.contains(*node))
    }
}
