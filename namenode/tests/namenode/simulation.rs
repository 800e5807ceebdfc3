//! Random clients and faults, checked against a model of what they were told.
//!
//! Datanodes die, leave and return, commands and reports are delayed or lost, replicas rot and move, writers
//! vanish, and the namenode restarts from its journal.
//! Throughout, the tree must be the model's and no acknowledged
//! byte may be lost. Once the faults stop, every file must close and every block must have exactly
//! the replicas it should. `HOWDAH_SEEDS=FIRST..END` runs other seeds, or replays one.

use std::collections::{BTreeMap, BTreeSet};
use std::{env, mem, panic};

use namenode::Namenode;
use protocol::datanode_calls::{Replica, ReplicaState};
use protocol::hdfs::calls::{Concat, GetFsStats, IsFileClosed, RecoverLease, Rename2};

use crate::cluster::{Cluster, nodes_of};
use crate::datanode::{self, Node, Rot};
use crate::writer::Writer;

const STEPS: usize = 1500;
const NODES: usize = 4;

#[test]
fn nothing_acknowledged_is_lost_and_the_cluster_heals() {
    let seeds = env::var("HOWDAH_SEEDS").unwrap_or_else(|_| "0..40".to_owned());
    let (first, end) = seeds.split_once("..").expect("HOWDAH_SEEDS=FIRST..END");
    let mut bytes_checked = 0;
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let outcome = panic::catch_unwind(|| Simulation::new(seed).run());
        bytes_checked +=
            outcome.unwrap_or_else(|_| panic!("replay with HOWDAH_SEEDS={seed}..{}", seed + 1));
    }
    assert!(bytes_checked > 0, "the clients never got anything written");
}

pub struct Simulation {
    pub cluster: Cluster,
    random: fastrand::Rng,
    /// Every path under `/s`, with a file's id.
    tree: BTreeMap<String, Option<u64>>,
    files: BTreeMap<u64, Contents>,
    writers: Vec<Writer>,
    /// Writers whose `complete` is being held.
    closing: Vec<Writer>,
    bytes_checked: usize,
}

#[derive(Default)]
struct Contents {
    acknowledged: Vec<u8>,
    /// A byte that a vanished writer had sent, which recovery may keep or drop.
    in_doubt: Option<u8>,
}

impl Simulation {
    pub fn new(seed: u64) -> Self {
        let mut cluster = Cluster::start(0);
        cluster.nodes.extend((0..NODES).map(Node::new));
        // One rack, or two of unlike or like size.
        for node in &mut cluster.nodes[..seed as usize % 3] {
            node.identity.rack = "/other".to_owned();
        }
        cluster.settle();
        cluster.mkdirs("/s").unwrap();
        Self {
            cluster,
            random: fastrand::Rng::with_seed(seed),
            tree: BTreeMap::from([("/s".to_owned(), None)]),
            files: BTreeMap::new(),
            writers: Vec::new(),
            closing: Vec::new(),
            bytes_checked: 0,
        }
    }

    /// One event, which leaves the namenode's process alone.
    pub fn step(&mut self) {
        self.cluster.advance(1);
        let node = self.random.usize(..NODES);
        match self.random.u32(..200) {
            0..25 => self.cluster.heartbeat(node),
            25..50 => self.cluster.report(node),
            50..80 => datanode::obey(&mut self.cluster.nodes, node),
            80..84 => self.cluster.settle(),
            84..86 => self.cluster.nodes[node].kill(),
            86..94 => self.cluster.nodes[node].is_up = true,
            94..96 => self.lose_commands(node),
            96..104 => self.pass_time(),
            104..140 => self.write(),
            140..150 => self.create(),
            150..158 => self.append(),
            158..162 => self.mkdirs(),
            162..167 => self.rename(),
            167..169 => self.delete(),
            169..174 => self.truncate(),
            174..177 => self.concat(),
            177..183 => self.set_replication(),
            183..188 => self.recover_lease(),
            188..190 => self.rot(),
            190 => self.scrub(node),
            191 => drop(self.cluster.decommission(node, self.random.u32(..3) == 0)),
            192..194 => drop(self.cluster.balance(0.0)),
            _ => self.read(),
        }
        self.closing
            .retain_mut(|writer| writer.complete(&mut self.cluster) == Ok(false));
    }

    fn run(mut self) -> usize {
        for _ in 0..STEPS {
            self.step();
            if self.random.u32(..150) == 0 {
                self.cluster.restart_namenode();
            }
        }
        self.heal();
        self.bytes_checked
    }

    fn heal(&mut self) {
        self.cluster
            .nodes
            .iter_mut()
            .for_each(|node| node.is_up = true);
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
        let mut is_sound = BTreeMap::new();
        for node in &mut self.cluster.nodes {
            for (&id, stored) in &mut node.disk {
                let sound = mem::replace(&mut stored.rot, Rot::None) == Rot::None;
                if stored.state == ReplicaState::Finalized {
                    let other = is_sound.insert((id, stored.stamp), sound);
                    assert_ne!(other, Some(!sound), "blk_{id} keeps a rotten replica");
                }
            }
        }
        self.cluster.restart_namenode();
        self.cluster.wait(10);
    }

    /// A replica rots and is reported. Not even a new registration may make it good again.
    fn rot(&mut self) {
        let Some((path, _)) = self.any_file().filter(|(path, _)| self.is_closed(path)) else {
            return;
        };
        let Some(located) = self
            .random
            .choice(self.cluster.blocks(&path).unwrap_or_default())
        else {
            return;
        };
        let (Some(&node), block) = (nodes_of(&located).first(), located.b.block()) else {
            return;
        };
        let state = ReplicaState::Finalized;
        if located.corrupt
            || self.cluster.nodes[node].replica(block.id) != Some(Replica { block, state })
        {
            return;
        }
        self.cluster.rot(&located, 0);
        if self.random.bool() {
            self.cluster.nodes[node].session = None;
            self.cluster.report(node);
        }
        for now in self.cluster.blocks(&path).unwrap_or_default() {
            assert!(now.b != located.b || now.corrupt || !nodes_of(&now).contains(&node));
        }
    }

    fn scrub(&mut self, node: usize) {
        let node = &mut self.cluster.nodes[node];
        if node.is_up {
            for id in node.disk.keys().copied().collect::<Vec<_>>() {
                node.scrub(id);
            }
        }
    }

    fn pass_time(&mut self) {
        let longest_ms = if self.random.u32(..8) == 0 {
            40_000
        } else {
            2_000
        };
        self.cluster.advance(self.random.u64(..longest_ms));
        (0..NODES).for_each(|node| self.cluster.heartbeat(node));
        self.cluster.step(Namenode::tick);
    }

    /// The answer to a heartbeat goes astray, so the datanode will register again.
    fn lose_commands(&mut self, node: usize) {
        let queued = self.cluster.nodes[node].commands.len();
        self.cluster.heartbeat(node);
        self.cluster.nodes[node].commands.truncate(queued);
        self.cluster.nodes[node].session = None;
    }

    fn create(&mut self) {
        let path = self.any_path();
        let created = Writer::create(&mut self.cluster, &path, self.random.u32(1..=5));
        assert_eq!(
            created.is_ok(),
            !self.tree.contains_key(&path) && !self.is_under_file(&path),
            "{created:?}"
        );
        if let Ok(writer) = created {
            self.add(&path, Some(writer.file_id));
            self.files.insert(writer.file_id, Contents::default());
            self.writers.push(writer);
        }
    }

    fn append(&mut self) {
        let Some((path, id)) = self.any_file() else {
            return;
        };
        let was_closed = self.check(&path);
        if let Ok(writer) = Writer::append(&mut self.cluster, &path) {
            assert!(was_closed || self.files[&id].in_doubt.is_none());
            self.writers.push(writer);
        }
    }

    fn write(&mut self) {
        let Some(at) = self.random.choice(0..self.writers.len()) else {
            return;
        };
        let mut writer = self.writers.swap_remove(at);
        let Some(contents) = self.files.get_mut(&writer.file_id) else {
            assert!(
                writer.complete(&mut self.cluster).is_err(),
                "a deleted file was closed"
            );
            return;
        };
        let byte = self.random.u8(..);
        let goes_on = match self.random.u32(..20) {
            0 => {
                if writer
                    .send(&mut self.cluster, byte, self.random.usize(..3))
                    .is_ok()
                {
                    contents.in_doubt = Some(byte);
                }
                false
            }
            1..6 => {
                if writer.complete(&mut self.cluster) == Ok(false) {
                    self.closing.push(writer);
                }
                return;
            }
            _ => (0..self.random.u8(1..8)).all(|step| {
                let sent = writer.write(&mut self.cluster, &[byte ^ step]);
                sent.map(|()| contents.acknowledged.push(byte ^ step))
                    .is_ok()
            }),
        };
        if goes_on {
            self.writers.push(writer);
        }
    }

    fn mkdirs(&mut self) {
        let path = self.any_path();
        let is_possible =
            !self.is_under_file(&path) && !matches!(self.tree.get(&path), Some(Some(_)));
        assert_eq!(self.cluster.mkdirs(&path).is_ok(), is_possible);
        if is_possible {
            self.add(&path, None);
        }
    }

    fn rename(&mut self) {
        let (src, dst) = (self.any_path(), self.any_path());
        let parent = dst.rsplit_once('/').unwrap().0;
        let is_possible = self.tree.contains_key(&src)
            && self.tree.get(parent) == Some(&None)
            && !self.tree.contains_key(&dst)
            && !is_within(&dst, &src);
        let call = Rename2 {
            src,
            dst,
            ..Rename2::default()
        };
        let renamed = self.cluster.call(Namenode::rename2, &call);
        assert_eq!(renamed.is_ok(), is_possible, "{call:?}");
        assert_eq!(self.cluster.repeat(Namenode::rename2, &call), renamed);
        if is_possible {
            for (path, id) in self.take_subtree(&call.src) {
                self.tree.insert(path.replacen(&call.src, &call.dst, 1), id);
            }
        }
    }

    fn delete(&mut self) {
        let path = self.any_path();
        assert_eq!(
            self.cluster.delete(&path) == Ok(true),
            self.tree.contains_key(&path)
        );
        for id in self.take_subtree(&path).into_values().flatten() {
            self.files.remove(&id);
        }
    }

    fn truncate(&mut self) {
        let Some((path, id)) = self.any_file() else {
            return;
        };
        if self.check(&path) {
            let bytes = &mut self.files.get_mut(&id).unwrap().acknowledged;
            let length = self.random.usize(..=bytes.len());
            if self.cluster.truncate(&path, length as u64).is_ok() {
                bytes.truncate(length);
            }
        }
    }

    fn concat(&mut self) {
        let (Some((trg, target)), Some((src, source))) = (self.any_file(), self.any_file()) else {
            return;
        };
        let are_closed = self.check(&trg) & self.check(&src);
        if self
            .cluster
            .call(
                Namenode::concat,
                &Concat {
                    trg,
                    srcs: vec![src.clone()],
                },
            )
            .is_ok()
        {
            assert!(are_closed);
            self.tree.remove(&src);
            let moved = self.files.remove(&source).unwrap().acknowledged;
            self.files
                .get_mut(&target)
                .unwrap()
                .acknowledged
                .extend(moved);
        }
    }

    fn set_replication(&mut self) {
        if let Some((path, _)) = self.any_file() {
            assert_eq!(
                self.cluster.set_replication(&path, self.random.u32(1..=5)),
                Ok(true)
            );
        }
    }

    fn recover_lease(&mut self) {
        if let Some((src, _)) = self.any_file() {
            self.cluster
                .call(
                    Namenode::recover_lease,
                    &RecoverLease {
                        src,
                        client_name: "heir".to_owned(),
                    },
                )
                .unwrap();
        }
    }

    fn read(&mut self) {
        let path = self.random.choice(self.tree.keys()).unwrap().clone();
        self.check(&path);
    }

    /// Compares a path with the model, and says whether it is a closed file.
    fn check(&mut self, path: &str) -> bool {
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
        contents.acknowledged.extend(kept);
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
        }
        true
    }

    fn is_closed(&mut self, path: &str) -> bool {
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

    fn any_path(&mut self) -> String {
        let mut path = "/s".to_owned();
        for _ in 0..self.random.u8(1..=2) {
            path.extend(['/', self.random.char('a'..='f')]);
        }
        path
    }

    fn any_file(&mut self) -> Option<(String, u64)> {
        let files = self
            .tree
            .iter()
            .filter_map(|(path, id)| Some((path.clone(), (*id)?)));
        self.random.choice(files.collect::<Vec<_>>())
    }

    fn is_under_file(&self, path: &str) -> bool {
        self.tree
            .iter()
            .any(|(file, id)| id.is_some() && file != path && is_within(path, file))
    }

    fn add(&mut self, path: &str, id: Option<u64>) {
        self.tree
            .entry(path.rsplit_once('/').unwrap().0.to_owned())
            .or_default();
        self.tree.insert(path.to_owned(), id);
    }

    fn take_subtree(&mut self, top: &str) -> BTreeMap<String, Option<u64>> {
        self.tree
            .extract_if(.., |path, _| is_within(path, top))
            .collect()
    }
}

fn is_within(path: &str, top: &str) -> bool {
    path.strip_prefix(top)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
