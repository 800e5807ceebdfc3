//! A datanode in memory, whose commands and reports wait until a test moves them along.

use std::collections::{BTreeMap, VecDeque};

use protocol::datanode_calls::{
    Block, Change, Command, Datanode, Register, Replica, ReplicaState, Report, Session, Usage,
};
use protocol::hdfs::Vitals;

pub struct Node {
    pub identity: Datanode,
    pub usage: Usage,
    pub vitals: Vitals,
    pub is_up: bool,
    /// Whether it cannot reach the namenode, although clients and other datanodes reach it.
    pub is_cut_off: bool,
    /// What it last sent of each kind, for the network to deliver again.
    pub last_register: Option<Register>,
    pub last_report: Option<Report>,
    pub session: Option<Session>,
    pub disk: BTreeMap<u64, Stored>,
    pub changes: Vec<Change>,
    pub commands: VecDeque<Command>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub stamp: u64,
    pub bytes: Vec<u8>,
    pub state: ReplicaState,
    pub frozen_for: u64,
    pub rot: Rot,
}

/// Whether a replica would fail its checksums.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rot {
    None,
    Hidden,
    Found,
}

impl Node {
    pub fn new(index: usize) -> Self {
        let identity = Datanode {
            uuid: index.to_string(),
            name: format!("node{index}"),
            rack: "/default-rack".to_owned(),
            ip: "127.0.0.1".to_owned(),
            host: "localhost".to_owned(),
            transfer_port: 1000 + index as u16,
            ipc_port: 1000 + index as u16,
        };
        Self {
            identity,
            usage: Usage {
                capacity: 1 << 40,
                used: 0,
                remaining: 1 << 40,
            },
            vitals: Vitals::default(),
            is_up: true,
            is_cut_off: false,
            last_register: None,
            last_report: None,
            session: None,
            disk: BTreeMap::new(),
            changes: Vec::new(),
            commands: VecDeque::new(),
        }
    }

    pub fn kill(&mut self) {
        (self.is_up, self.session) = (false, None);
        self.changes.clear();
        self.commands.clear();
        for stored in self.disk.values_mut() {
            stored.frozen_for = 0;
            if stored.rot == Rot::Found && stored.state != ReplicaState::Finalized {
                stored.rot = Rot::Hidden;
            }
            if stored.state == ReplicaState::BeingWritten {
                stored.state = ReplicaState::Interrupted;
            }
        }
    }

    pub fn measure(&mut self) {
        self.usage.used = self
            .disk
            .values()
            .map(|stored| stored.bytes.len() as u64)
            .sum();
    }

    /// Reads a replica through, and says whether it is sound.
    pub fn scrub(&mut self, id: u64) -> bool {
        let Some(stored) = self
            .disk
            .get_mut(&id)
            .filter(|stored| stored.rot != Rot::None)
        else {
            return true;
        };
        stored.rot = Rot::Found;
        self.changes
            .push(Change::Corrupt(self.replica(id).unwrap().block));
        false
    }

    pub fn replica(&self, id: u64) -> Option<Replica> {
        let stored = self.disk.get(&id)?;
        let block = Block {
            id,
            stamp: stored.stamp,
            length: stored.bytes.len() as u64,
        };
        Some(Replica {
            block,
            state: stored.state,
        })
    }

    /// The bytes that a reader of `block` would be given.
    pub fn read(&self, block: Block) -> Option<&[u8]> {
        let stored = self
            .disk
            .get(&block.id)
            .filter(|stored| stored.stamp >= block.stamp)?;
        stored.bytes.get(..block.length as usize)
    }

    pub fn open(&mut self, id: u64, stamp: u64, bytes: Vec<u8>) {
        self.disk.insert(
            id,
            Stored {
                stamp,
                bytes,
                state: ReplicaState::BeingWritten,
                frozen_for: 0,
                rot: Rot::None,
            },
        );
    }

    pub fn finalize(&mut self, id: u64) {
        let stored = self.disk.get_mut(&id).unwrap();
        stored.state = ReplicaState::Finalized;
        if stored.rot == Rot::Found {
            stored.rot = Rot::Hidden;
        }
        self.changes
            .push(Change::Finalized(self.replica(id).unwrap().block));
    }
}

/// Has one datanode obey its next command.
pub fn obey(nodes: &mut [Node], index: usize) {
    let node = &mut nodes[index];
    match node.commands.pop_front() {
        None => {}
        Some(Command::Delete(id)) => {
            node.disk.remove(&id);
            node.changes.push(Change::Deleted(id));
        }
        Some(Command::Verify(block)) => {
            let sound = node.replica(block.id).filter(|_| node.scrub(block.id));
            node.changes
                .extend(sound.map(|replica| Change::Verified(replica.block)));
        }
        Some(Command::Freeze { id, recovery_stamp }) => {
            if let Some(stored) = node.disk.get_mut(&id) {
                stored.frozen_for = stored.frozen_for.max(recovery_stamp);
            }
            node.changes.push(Change::Frozen {
                id,
                recovery_stamp,
                replica: node.replica(id),
            });
        }
        Some(Command::Recover(block)) => {
            let is_current =
                |stored: &&mut Stored| stored.stamp.max(stored.frozen_for) <= block.stamp;
            if let Some(stored) = node.disk.get_mut(&block.id).filter(is_current) {
                assert!(
                    block.length <= stored.bytes.len() as u64,
                    "a replica cannot be cut longer"
                );
                stored.bytes.truncate(block.length as usize);
                stored.stamp = block.stamp;
                node.finalize(block.id);
            }
        }
        Some(Command::Copy { block, target }) => {
            let is_whole = node.scrub(block.id)
                && node.replica(block.id)
                    == Some(Replica {
                        block,
                        state: ReplicaState::Finalized,
                    });
            let bytes = node.read(block).filter(|_| is_whole).map(<[u8]>::to_vec);
            let target = &mut nodes[target.uuid.parse::<usize>().unwrap()];
            match bytes.filter(|_| target.is_up && !target.disk.contains_key(&block.id)) {
                Some(bytes) => {
                    target.open(block.id, block.stamp, bytes);
                    target.finalize(block.id);
                }
                None => nodes[index].changes.push(Change::CopyFailed(block.id)),
            }
        }
    }
}
