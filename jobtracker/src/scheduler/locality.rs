//! A job's waiting maps, filed under the nodes that hold their input.
//!
//! A fixed wait for a local slot is too long for short tasks and too short for long ones. So a map
//! waits for as long as a node that holds its input is working through this job, and goes
//! elsewhere, after a brief wait, only if such a node
//!
//! - holds over one and a half times its share of the job,
//! - is given over to other jobs, or
//! - has stalled, compared with the job's finished maps.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use protocol::jobs::{Locality, Split};

use super::blacklist::Usable;
use super::nodes::{NodeId, Nodes};

/// What a queue can do with the free slots.
pub enum Choice {
    /// Run this map on this node.
    Run(u32, NodeId),
    /// Nothing, until this time or the next event.
    Wait(Option<u64>),
}

/// A map after its split's length, so that the longest start first and the job's tail is short.
type Waiting = (Reverse<u64>, u32);

pub struct MapQueue {
    lengths: Vec<u64>,
    /// For each map, the nodes that hold its input.
    homes: Vec<Box<[NodeId]>>,
    holders: BTreeMap<NodeId, Holder>,
    /// Waiting maps whose input is on no live node.
    homeless: BTreeSet<Waiting>,
    waiting: usize,
    submitted_ms: u64,
    finished: u64,
    finished_total_ms: u64,
}

/// A node that holds some of the job's input.
#[derive(Default)]
struct Holder {
    waiting: BTreeSet<Waiting>,
    launched: u64,
    running: u32,
    /// When a map of this job last started or ended there.
    active_ms: u64,
    /// When one of its maps last went elsewhere.
    relieved_ms: u64,
}

impl MapQueue {
    pub fn new(splits: &[Split], nodes: &mut Nodes, now_ms: u64) -> Self {
        let homes = |split: &Split| split.nodes.iter().map(|it| nodes.intern(it)).collect();
        let mut queue = Self {
            lengths: splits.iter().map(|split| split.length).collect(),
            homes: splits.iter().map(homes).collect(),
            holders: BTreeMap::new(),
            homeless: BTreeSet::new(),
            waiting: 0,
            submitted_ms: now_ms,
            finished: 0,
            finished_total_ms: 0,
        };
        (0..splits.len() as u32).for_each(|map| queue.push(map, nodes));
        queue
    }

    pub fn len(&self) -> usize {
        self.waiting
    }

    pub fn push(&mut self, map: u32, nodes: &Nodes) {
        self.waiting += 1;
        let waiting = self.key(map);
        for home in &self.homes[map as usize] {
            self.holders
                .entry(*home)
                .or_default()
                .waiting
                .insert(waiting);
        }
        if is_homeless(&self.homes[map as usize], nodes) {
            self.homeless.insert(waiting);
        }
    }

    /// Takes a map out of the queue for a free slot, or says when to ask again.
    pub fn choose(&mut self, usable: &Usable, wait_ms: u64, now_ms: u64) -> Choice {
        if self.waiting == 0 {
            return Choice::Wait(None);
        }
        let local = |node| Some((self.holders.get(&node)?.waiting.first()?.1, node));
        let homeless = || Some((self.homeless.first()?.1, usable.free().next()?));
        let (map, node) = match usable.free().find_map(local).or_else(homeless) {
            Some(placed) => placed,
            None => match self.most_overdue(usable, wait_ms) {
                Some((due_ms, holder, map)) if due_ms <= now_ms => {
                    self.holders.entry(holder).or_default().relieved_ms = now_ms;
                    match self.nearest(map, usable.free(), usable.nodes) {
                        Some(node) => (map, node),
                        None => return Choice::Wait(None),
                    }
                }
                overdue => return Choice::Wait(overdue.map(|(due_ms, ..)| due_ms)),
            },
        };
        self.waiting -= 1;
        let waiting = self.key(map);
        self.homeless.remove(&waiting);
        for home in &self.homes[map as usize] {
            self.holders
                .entry(*home)
                .or_default()
                .waiting
                .remove(&waiting);
        }
        Choice::Run(map, node)
    }

    /// The first of `candidates` that is as near to a map's input as any.
    pub fn nearest(
        &self,
        map: u32,
        candidates: impl Iterator<Item = NodeId>,
        nodes: &Nodes,
    ) -> Option<NodeId> {
        candidates.min_by_key(|node| self.locality(map, *node, nodes) as u8)
    }

    pub fn locality(&self, map: u32, node: NodeId, nodes: &Nodes) -> Locality {
        let homes = &self.homes[map as usize];
        if homes.contains(&node) {
            Locality::Node
        } else if homes
            .iter()
            .any(|it| nodes[*it].rack() == nodes[node].rack())
        {
            Locality::Rack
        } else {
            Locality::Other
        }
    }

    /// Whether a waiting map has its input on `node`.
    pub fn wants(&self, node: NodeId) -> bool {
        let holder = self.holders.get(&node);
        holder.is_some_and(|holder| !holder.waiting.is_empty())
    }

    /// A map of this job has started on `node`.
    pub fn started(&mut self, node: NodeId, now_ms: u64) {
        if let Some(holder) = self.holders.get_mut(&node) {
            holder.launched += 1;
            holder.running += 1;
            holder.active_ms = now_ms;
        }
    }

    /// A map of this job has ended on `node`; if it succeeded, `took_ms` says how soon.
    pub fn ended(&mut self, node: NodeId, took_ms: Option<u64>, now_ms: u64) {
        if let Some(holder) = self.holders.get_mut(&node) {
            holder.running -= 1;
            holder.active_ms = now_ms;
        }
        if let Some(took_ms) = took_ms {
            self.finished += 1;
            self.finished_total_ms += took_ms;
        }
    }

    /// The tasktracker of `node` has joined or been lost.
    pub fn node_changed(&mut self, node: NodeId, nodes: &Nodes) {
        for &map in self.holders.get(&node).iter().flat_map(|it| &it.waiting) {
            if is_homeless(&self.homes[map.1 as usize], nodes) {
                self.homeless.insert(map);
            } else {
                self.homeless.remove(&map);
            }
        }
    }

    fn key(&self, map: u32) -> Waiting {
        (Reverse(self.lengths[map as usize]), map)
    }

    /// The earliest time at which a map stops waiting, with its holder. A holder's shortest map is
    /// the cheapest to move.
    fn most_overdue(&self, usable: &Usable, wait_ms: u64) -> Option<(u64, NodeId, u32)> {
        let nodes = usable.nodes;
        let waves = (self.homes.len() as u64).div_ceil(nodes.slots().max(1));
        let typical_ms = self.finished_total_ms.checked_div(self.finished);
        let due = |(&node, holder): (&NodeId, &Holder)| {
            let map = holder.waiting.last()?.1;
            let slots = u64::from(nodes[node].slots());
            let due_ms = if slots == 0 {
                return None;
            } else if !usable.contains(node) {
                self.submitted_ms
            } else if holder.launched + holder.waiting.len() as u64 > slots * (waves * 3 / 2) {
                self.submitted_ms + wait_ms
            } else if holder.running == 0 {
                holder.active_ms.max(self.submitted_ms) + wait_ms
            } else {
                // A pause of the whole machine looks like a stall, so maps leave one at a time.
                let stalled_ms = holder.active_ms + 3 * typical_ms? + 4 * wait_ms;
                stalled_ms.max(holder.relieved_ms + wait_ms)
            };
            Some((due_ms, node, map))
        };
        self.holders.iter().filter_map(due).min()
    }
}

fn is_homeless(homes: &[NodeId], nodes: &Nodes) -> bool {
    homes.iter().all(|home| nodes[*home].slots() == 0)
}
