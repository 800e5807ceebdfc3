//! The datanodes that are registered, and the commands that wait for them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::ops::{Index, IndexMut};

use protocol::datanode_calls::{Command, Datanode, HEARTBEAT_HOLD, Session, Usage};
use protocol::hdfs::{DiskState, Vitals};
use protocol::settings::DEFAULT_RACK;
use protocol::{Error, ErrorKind, Result};

use crate::namespace::{BlockId, NodeId};

/// A datanode that has missed two heartbeats is used last, before it is given up for dead.
pub const SUSPECT_AFTER_MS: u64 = 2 * HEARTBEAT_HOLD.as_millis() as u64;
/// A datanode obeys commands in order, so a large deletion must leave gaps for other work.
const DELETES_PER_HEARTBEAT: usize = 1000;

/// Every datanode that has registered since the namenode started, dead or alive.
#[derive(Debug, Default)]
pub struct Datanodes {
    nodes: Vec<Option<Node>>,
    live: usize,
    /// How many are live and not leaving.
    serving: usize,
    /// How many of those each rack has, if any.
    racks: BTreeMap<String, usize>,
    /// Those that were given commands since this was last taken.
    commanded: BTreeSet<NodeId>,
}

/// What the namenode knows of a datanode.
#[derive(Debug)]
pub struct Node {
    /// Who it is.
    pub datanode: Datanode,
    /// Its disk space, as last reported.
    pub usage: Usage,
    /// Its disks and its traffic, as last reported.
    pub vitals: Vitals,
    /// When it last called, by [`crate::Time::uptime_ms`].
    pub heard_ms: u64,
    /// How many good replicas it holds.
    pub replicas: u64,
    /// Whether it is being decommissioned. It is read from, but its replicas do not count.
    is_leaving: bool,
    /// `None` once it is taken for dead.
    session: Option<Session>,
    commands: Vec<Command>,
    /// Kept apart from other commands, which are many times the size.
    deletes: VecDeque<BlockId>,
}

impl Node {
    /// Whether it is registered, and has not been silent for too long.
    pub fn is_live(&self) -> bool {
        self.session.is_some()
    }

    /// Whether it is live, and not being decommissioned.
    pub fn is_serving(&self) -> bool {
        self.is_live() && !self.is_leaving
    }

    /// Whether it may have replicas that it cannot see for now.
    pub fn has_failed_disk(&self) -> bool {
        let mut disks = self.vitals.disks.iter();
        disks.any(|disk| disk.state == DiskState::Failed as i32)
    }

    /// Whether `name` is its name or its `host:port`.
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        let datanode = &self.datanode;
        let is_address = |(host, port): (&str, &str)| {
            (host == datanode.ip || host == datanode.host)
                && port.parse() == Ok(datanode.transfer_port)
        };
        name == datanode.name || name.rsplit_once(':').is_some_and(is_address)
    }

    pub(crate) fn is_suspect(&self, now_ms: u64) -> bool {
        now_ms > self.heard_ms + SUSPECT_AFTER_MS
    }
}

impl Datanodes {
    /// The datanode of a one-node cluster.
    pub fn only(&self) -> Option<&Datanode> {
        let mut nodes = self.nodes.iter().flatten();
        let first = nodes.next().filter(|_| nodes.next().is_none());
        first.map(|node| &node.datanode)
    }

    /// Starts a new session for a datanode that is not live. The session's low bits name the node.
    pub fn admit(
        &mut self,
        id: NodeId,
        datanode: Datanode,
        usage: Usage,
        nonce: u64,
        now_ms: u64,
    ) -> Session {
        let session = Session(nonce << NodeId::BITS | u64::from(id));
        let slots = self.nodes.len().max(usize::from(id) + 1);
        self.nodes.resize_with(slots, || None);
        self.nodes[usize::from(id)] = Some(Node {
            datanode,
            usage,
            vitals: Vitals::default(),
            heard_ms: now_ms,
            replicas: 0,
            is_leaving: false,
            session: Some(session),
            commands: Vec::new(),
            deletes: VecDeque::new(),
        });
        self.live += 1;
        self.count_in(id);
        session
    }

    /// Ends a live datanode's session. Its next full report says which commands are still needed.
    pub fn dismiss(&mut self, id: NodeId) {
        self.count_out(id);
        let node = &mut self[id];
        (node.session, node.commands, node.deletes) = Default::default();
        self.live -= 1;
        // Its waiting heartbeat is to be refused at once.
        self.commanded.insert(id);
    }

    pub fn set_leaving(&mut self, id: NodeId, is_leaving: bool) {
        self.count_out(id);
        self[id].is_leaving = is_leaving;
        self.count_in(id);
    }

    pub fn of_session(&self, session: Session) -> Result<NodeId> {
        let id = session.0 as NodeId;
        match self.get(id) {
            Some(node) if node.session == Some(session) => Ok(id),
            _ => Err(Error::new(
                ErrorKind::NotFound,
                "the datanode must register again",
            )),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        let slots = self.nodes.iter().enumerate();
        slots.filter_map(|(id, node)| Some((id as NodeId, node.as_ref()?)))
    }

    pub fn live(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.iter().filter(|(_, node)| node.is_live())
    }

    pub fn serving(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.iter().filter(|(_, node)| node.is_serving())
    }

    pub fn serving_count(&self) -> usize {
        self.serving
    }

    /// What a node may be lost with: its rack, or its host if it names no rack.
    pub fn rack(&self, id: NodeId) -> &str {
        match &self[id].datanode {
            datanode if datanode.rack == DEFAULT_RACK => &datanode.ip,
            datanode => &datanode.rack,
        }
    }

    /// The rack that all of `nodes` stand in, if they do and there are others to choose from.
    pub fn only_rack(&self, nodes: impl IntoIterator<Item = NodeId>) -> Option<&str> {
        let mut racks = nodes.into_iter().map(|id| self.rack(id));
        racks
            .next()
            .filter(|&first| self.racks.len() > 1 && racks.all(|rack| rack == first))
    }

    pub fn live_count(&self) -> usize {
        self.live
    }

    pub fn is_live(&self, id: NodeId) -> bool {
        self.get(id).is_some_and(Node::is_live)
    }

    /// Queues a command, unless the datanode is dead.
    pub fn command(&mut self, id: NodeId, command: Command) {
        if self.is_live(id) {
            match command {
                Command::Delete(block) => self[id].deletes.push_back(block),
                command => self[id].commands.push(command),
            }
            self.commanded.insert(id);
        }
    }

    pub fn take_commands(&mut self, id: NodeId) -> Vec<Command> {
        let node = &mut self[id];
        let mut commands = mem::take(&mut node.commands);
        let deletes = node.deletes.len().min(DELETES_PER_HEARTBEAT);
        commands.extend(node.deletes.drain(..deletes).map(Command::Delete));
        if node.deletes.is_empty() {
            node.deletes.shrink_to_fit();
        }
        commands
    }

    pub fn take_commanded(&mut self) -> BTreeSet<NodeId> {
        mem::take(&mut self.commanded)
    }

    pub fn get(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(usize::from(id))?.as_ref()
    }

    fn count_in(&mut self, id: NodeId) {
        if self[id].is_serving() {
            self.serving += 1;
            *self.racks.entry(self.rack(id).to_owned()).or_default() += 1;
        }
    }

    fn count_out(&mut self, id: NodeId) {
        if self[id].is_serving() {
            self.serving -= 1;
            let gone = self.rack(id).to_owned();
            self.racks.retain(|rack, nodes| {
                *nodes -= usize::from(*rack == gone);
                *nodes > 0
            });
        }
    }
}

impl Index<NodeId> for Datanodes {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        self.get(id).expect("the datanode has registered")
    }
}

impl IndexMut<NodeId> for Datanodes {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        self.nodes[usize::from(id)]
            .as_mut()
            .expect("the datanode has registered")
    }
}
