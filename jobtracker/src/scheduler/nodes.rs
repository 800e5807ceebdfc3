//! The cluster's nodes, their tasktrackers, and which of those have a free slot.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use protocol::jobs::TrackerReport;
use protocol::jobs::tracker::{Register, Session};

/// A name that a tasktracker or a split has used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(u32);

pub struct Node {
    pub name: Arc<str>,
    /// Its latest registration.
    pub offer: Option<Register>,
    /// Present while its tasktracker is alive.
    pub session: Option<Session>,
    running: u32,
    heard_ms: u64,
    expires_ms: u64,
}

impl Node {
    /// How many tasks it can run now.
    pub fn slots(&self) -> u32 {
        let offer = self.session.and(self.offer.as_ref());
        offer.map_or(0, |offer| offer.slots)
    }

    pub fn rack(&self) -> Option<&str> {
        self.offer.as_ref().map(|offer| &*offer.rack)
    }

    pub fn address(&self) -> &str {
        self.offer.as_ref().map_or("", |offer| &offer.address)
    }
}

#[derive(Default)]
pub struct Nodes {
    nodes: Vec<Node>,
    names: BTreeMap<Arc<str>, NodeId>,
    sessions: BTreeMap<Session, NodeId>,
    /// Nodes with a free slot, by how many tasks they run, so that work spreads.
    free: BTreeSet<(u32, NodeId)>,
    expiries: BTreeSet<(u64, NodeId)>,
    slots: u64,
}

impl std::ops::Index<NodeId> for Nodes {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.0 as usize]
    }
}

impl Nodes {
    pub fn intern(&mut self, name: &str) -> NodeId {
        if let Some(node) = self.names.get(name) {
            return *node;
        }
        let (node, name) = (NodeId(self.nodes.len() as u32), Arc::<str>::from(name));
        self.names.insert(name.clone(), node);
        self.nodes.push(Node {
            name,
            offer: None,
            session: None,
            running: 0,
            heard_ms: 0,
            expires_ms: 0,
        });
        node
    }

    pub fn join(&mut self, id: NodeId, session: Session, offer: Register, now_ms: u64, until: u64) {
        self.sessions.insert(session, id);
        self.change(id, |node| {
            (node.session, node.offer) = (Some(session), Some(offer));
            (node.heard_ms, node.expires_ms) = (now_ms, until);
        });
    }

    /// Keeps a live session alive `until` then, and returns its node.
    pub fn hear(&mut self, session: Session, now_ms: u64, until: u64) -> Option<NodeId> {
        let id = *self.sessions.get(&session)?;
        self.change(id, |it| (it.heard_ms, it.expires_ms) = (now_ms, until));
        Some(id)
    }

    /// Brings a session's expiry forward to `until`.
    pub fn doubt(&mut self, session: Session, until: u64) {
        if let Some(&id) = self.sessions.get(&session) {
            self.change(id, |node| node.expires_ms = node.expires_ms.min(until));
        }
    }

    /// Ends the node's session, if it has one.
    pub fn lose(&mut self, id: NodeId) -> Option<Session> {
        let session = self[id].session?;
        self.sessions.remove(&session);
        self.change(id, |node| (node.session, node.running) = (None, 0));
        Some(session)
    }

    pub fn occupy(&mut self, id: NodeId) {
        self.change(id, |node| node.running += 1);
    }

    pub fn release(&mut self, id: NodeId) {
        self.change(id, |node| node.running -= 1);
    }

    pub fn next_expiry_ms(&self) -> Option<u64> {
        self.expiries.first().map(|(expires_ms, _)| *expires_ms)
    }

    pub fn expired(&self, now_ms: u64) -> Option<NodeId> {
        let (expires_ms, node) = self.expiries.first()?;
        (*expires_ms <= now_ms).then_some(*node)
    }

    /// Nodes with a free slot, the least busy first.
    pub fn free(&self) -> impl Iterator<Item = NodeId> {
        self.free.iter().map(|(_, node)| *node)
    }

    pub fn has_free_slot(&self) -> bool {
        !self.free.is_empty()
    }

    pub fn live(&self) -> impl ExactSizeIterator<Item = NodeId> {
        self.sessions.values().copied()
    }

    /// The slots of all live tasktrackers.
    pub fn slots(&self) -> u64 {
        self.slots
    }

    pub fn reports(&self) -> impl Iterator<Item = TrackerReport> {
        self.names.values().filter_map(|id| {
            let node = &self[*id];
            node.offer.as_ref().map(|offer| TrackerReport {
                node: offer.node.clone(),
                address: offer.address.clone(),
                slots: offer.slots,
                running: node.running,
                alive: node.session.is_some(),
                heard_ms: node.heard_ms,
            })
        })
    }

    /// Every change goes through here, which keeps the indexes true.
    fn change(&mut self, id: NodeId, change: impl FnOnce(&mut Node)) {
        let node = &mut self.nodes[id.0 as usize];
        self.free.remove(&(node.running, id));
        self.expiries.remove(&(node.expires_ms, id));
        self.slots -= u64::from(node.slots());
        change(node);
        self.slots += u64::from(node.slots());
        if node.session.is_some() {
            self.expiries.insert((node.expires_ms, id));
        }
        if node.running < node.slots() {
            self.free.insert((node.running, id));
        }
    }
}
