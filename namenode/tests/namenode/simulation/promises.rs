//! What clients were told, held against the namenode's answers and the datanodes' disks.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use namenode::Namenode;
use protocol::datanode_calls::ReplicaState;
use protocol::hdfs::calls::{GetFsStats, IsFileClosed};

use super::{NODES, Simulation};
use crate::cluster::nodes_of;
use crate::datanode::Rot;

/// What a file must hold.
#[derive(Default)]
pub struct Contents {
    pub acknowledged: Vec<u8>,
    /// A byte that a vanished writer had sent to a block, which recovery may keep or drop.
    pub in_doubt: Option<(u64, u8)>,
    pub blocks: Vec<Promised>,
}

pub struct Promised {
    pub id: u64,
    offset: usize,
    /// Whether the namenode has listed a sound replica of it, since it last rotted or changed.
    pub is_sound: bool,
}

impl Contents {
    pub fn push(&mut self, id: u64, byte: u8) {
        let offset = self
            .blocks
            .pop_if(|last| last.id == id)
            .map(|last| last.offset);
        let offset = offset.unwrap_or(self.acknowledged.len());
        self.blocks.push(Promised {
            id,
            offset,
            is_sound: false,
        });
        self.acknowledged.push(byte);
    }

    pub fn truncate(&mut self, length: usize) {
        self.acknowledged.truncate(length);
        self.blocks.retain(|block| block.offset < length);
        self.blocks
            .last_mut()
            .into_iter()
            .for_each(|last| last.is_sound = false);
    }

    pub fn concat(&mut self, other: Self) {
        let shift = self.acknowledged.len();
        self.acknowledged.extend(other.acknowledged);
        self.blocks
            .extend(other.blocks.into_iter().map(|block| Promised {
                offset: block.offset + shift,
                ..block
            }));
    }
}

impl Simulation {
    /// Holds after every step: each acknowledged byte is on a disk, and the last sound replica stays.
    pub(super) fn check_disks(&mut self) {
        for contents in self.files.values_mut() {
            let mut end = contents.acknowledged.len();
            for block in contents.blocks.iter_mut().rev() {
                let bytes = &contents.acknowledged[block.offset..end];
                end = block.offset;
                let stored = self
                    .cluster
                    .nodes
                    .iter()
                    .filter_map(|it| it.disk.get(&block.id));
                let mut whole = stored
                    .filter(|stored| stored.bytes.starts_with(bytes))
                    .peekable();
                assert!(
                    whole.peek().is_some(),
                    "acknowledged bytes of blk_{} are lost",
                    block.id
                );
                let keeps_one = !block.is_sound || whole.any(|stored| stored.rot == Rot::None);
                assert!(
                    keeps_one,
                    "the last sound replica of blk_{} is gone",
                    block.id
                );
            }
        }
    }

    /// Compares a path with the model, and says whether it is a closed file.
    pub(super) fn check(&mut self, path: &str) -> bool {
        let Some(id) = self.tree[path] else {
            let name =
                |child: &String| Some(child.strip_prefix(path)?.strip_prefix('/')?.to_owned());
            let names = self
                .tree
                .keys()
                .filter_map(name)
                .filter(|name| !name.contains('/'));
            assert_eq!(self.cluster.list(path).unwrap(), names.collect::<Vec<_>>());
            return false;
        };
        if !self.is_closed(path) {
            return false;
        }
        let status = self.cluster.status(path).unwrap();
        let contents = self.files.get_mut(&id).unwrap();
        let kept = contents
            .in_doubt
            .take()
            .filter(|_| status.length > contents.acknowledged.len() as u64);
        if let Some((block, byte)) = kept {
            contents.push(block, byte);
        }
        assert_eq!(
            (status.file_id, status.length),
            (id, contents.acknowledged.len() as u64),
            "{path}"
        );
        // Just after a restart, the namenode may not say yet where the blocks are.
        for located in self.cluster.blocks(path).unwrap_or_default() {
            let block = located.b.block();
            let expected =
                &contents.acknowledged[located.offset as usize..][..block.length as usize];
            let replicas: Vec<_> = self
                .cluster
                .nodes
                .iter()
                .filter_map(|node| node.read(block))
                .collect();
            assert!(!replicas.is_empty(), "{block:?} of {path} is lost");
            assert!(
                replicas.iter().all(|&bytes| bytes == expected),
                "{block:?} of {path} is wrong"
            );
            let leavers = self.cluster.decommissioned();
            let holders = nodes_of(&located);
            assert!(
                holders.is_empty() || holders.iter().any(|node| !leavers.contains(node)),
                "{block:?} is only on decommissioned datanodes"
            );
            self.bytes_checked += expected.len();
            let is_sound = |&node: &usize| {
                let node = &self.cluster.nodes[node];
                node.read(block).is_some() && node.disk[&block.id].rot == Rot::None
            };
            let promised = contents.blocks.iter_mut().find(|it| it.id == block.id);
            promised.unwrap().is_sound |= !located.corrupt && holders.iter().any(is_sound);
        }
        true
    }

    pub(super) fn is_closed(&mut self, path: &str) -> bool {
        self.cluster
            .call(
                Namenode::is_file_closed,
                &IsFileClosed {
                    src: path.to_owned(),
                },
            )
            .unwrap()
            .result
    }

    pub(super) fn heal(&mut self) {
        self.cluster
            .nodes
            .iter_mut()
            .for_each(|node| (node.is_up, node.is_cut_off) = (true, false));
        self.cluster.wait(2);
        (0..NODES).for_each(|node| self.cluster.decommission(node, false).unwrap());
        // Past the hard limit of leases, and then past every timeout of repair.
        self.cluster.advance(1_300_000);
        self.cluster.wait(130);
        self.heal_rot();
        self.cluster.restart_namenode();
        let on_disk: usize = self.cluster.replica_counts().iter().sum();
        self.cluster.settle();
        let mut expected = 0;
        for (path, id) in self.tree.clone() {
            self.check(&path);
            let Some(id) = id else { continue };
            assert!(self.is_closed(&path), "{path} was never closed");
            assert_eq!(self.cluster.cat(&path), self.files[&id].acknowledged);
            let wanted = NODES.min(self.cluster.status(&path).unwrap().block_replication as usize);
            for block in self.cluster.blocks(&path).unwrap() {
                assert_eq!(nodes_of(&block).len(), wanted, "{path}");
                expected += wanted;
                let racks: BTreeSet<_> = block.locs.iter().map(|node| &node.location).collect();
                let has_two = self.cluster.nodes[0].identity.rack == "/other";
                assert_eq!(
                    racks.len() == 2,
                    has_two && wanted > 1,
                    "the racks of {path}"
                );
            }
        }
        assert_eq!(on_disk, expected, "replicas are left over or lacking");
        let stats = self
            .cluster
            .call(Namenode::get_fs_stats, &GetFsStats {})
            .unwrap();
        assert_eq!((stats.missing_blocks, stats.under_replicated), (0, 0));
    }

    /// Rot may remain only where no replica is sound. That is then mended by hand.
    fn heal_rot(&mut self) {
        (0..NODES).for_each(|node| self.scrub(node));
        self.cluster.wait(10);
        let mut versions: BTreeMap<u64, Vec<_>> = BTreeMap::new();
        for node in &mut self.cluster.nodes {
            for (&id, stored) in &mut node.disk {
                let is_sound = mem::replace(&mut stored.rot, Rot::None) == Rot::None;
                if stored.state == ReplicaState::Finalized {
                    versions
                        .entry(id)
                        .or_default()
                        .push((stored.stamp, is_sound));
                }
            }
        }
        for (id, replicas) in versions {
            let (newest, is_sound) = *replicas.iter().max().unwrap();
            let keeps_rot = is_sound && replicas.contains(&(newest, false));
            assert!(!keeps_rot, "blk_{id} keeps a rotten replica");
        }
        self.cluster.restart_namenode();
        self.cluster.wait(10);
    }
}
