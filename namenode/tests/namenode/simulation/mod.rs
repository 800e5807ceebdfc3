//! Random clients and faults, checked against a model of what they were told.
//!
//! Datanodes die, leave, return and are cut off. Messages are delayed, lost and delivered twice.
//! Replicas rot and move, writers vanish, and the namenode restarts from its journal, also in the
//! middle of a call. Throughout, the tree must be the model's and no acknowledged byte may be lost.
//! Once the faults stop, every file must close and every block must have exactly the replicas it
//! should. `scripts/simulate` runs more seeds, or replays one.

mod clients;
mod promises;

use std::collections::BTreeMap;
use std::{env, panic};

use namenode::Namenode;
use protocol::datanode_calls::{Replica, ReplicaState};

use crate::cluster::{Cluster, Mishap, nodes_of};
use crate::datanode::{self, Node};
use crate::writer::Writer;
use promises::Contents;

const STEPS: usize = 1500;
const NODES: usize = 4;

#[test]
fn nothing_acknowledged_is_lost_and_the_cluster_heals() {
    let seeds = env::var("HOWDAH_SEEDS").unwrap_or_else(|_| "0..40".to_owned());
    let (first, end) = seeds.split_once("..").expect("HOWDAH_SEEDS=FIRST..END");
    let mut bytes_checked = 0;
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let outcome = panic::catch_unwind(|| Simulation::new(seed).run());
        let replay = |_| panic!("replay with: scripts/simulate namenode --seeds {seed}");
        bytes_checked += outcome.unwrap_or_else(replay);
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
        match self.random.u32(..216) {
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
            194 => self.cluster.nodes[node].is_cut_off = true,
            195..199 => self.cluster.nodes[node].is_cut_off = false,
            199..202 => self.repeat_report(node),
            202 => self.repeat_registration(node),
            203..210 => self.cluster.mishap = Some(Mishap::LostAnswer),
            _ => self.read(),
        }
        self.closing
            .retain_mut(|writer| writer.complete(&mut self.cluster) == Ok(false));
        self.check_disks();
    }

    fn run(mut self) -> usize {
        for _ in 0..STEPS {
            self.step();
            match self.random.u32(..200) {
                0 => self.cluster.restart_namenode(),
                1 => self.cluster.mishap = Some(Mishap::Crash),
                _ => {}
            }
        }
        self.cluster.mishap = None;
        self.heal();
        self.bytes_checked
    }

    /// A replica rots and is reported. Not even a new registration may make it good again.
    fn rot(&mut self) {
        let Some((path, id)) = self.any_file().filter(|(path, _)| self.is_closed(path)) else {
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
        let blocks = self.files.get_mut(&id).unwrap().blocks.iter_mut();
        blocks.for_each(|promised| promised.is_sound &= promised.id != block.id);
        if self.random.bool() {
            self.cluster.nodes[node].session = None;
            self.cluster.report(node);
        }
        for now in self.cluster.blocks(&path).unwrap_or_default() {
            assert!(now.b != located.b || now.corrupt || !nodes_of(&now).contains(&node));
        }
        self.check(&path);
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

    /// A datanode's last report arrives once more, perhaps when its session is long over.
    fn repeat_report(&mut self, node: usize) {
        if let Some(report) = self.cluster.nodes[node].last_report.clone() {
            drop(self.cluster.step(|namenode| namenode.report(&report)));
        }
    }

    /// So does its last registration, which lists the replicas that it had then.
    fn repeat_registration(&mut self, node: usize) {
        if let Some(register) = self.cluster.nodes[node].last_register.clone() {
            self.cluster
                .step(|namenode| namenode.register(register))
                .unwrap();
        }
    }

    /// The answer to a heartbeat goes astray, so the datanode will register again.
    fn lose_commands(&mut self, node: usize) {
        let queued = self.cluster.nodes[node].commands.len();
        self.cluster.heartbeat(node);
        self.cluster.nodes[node].commands.truncate(queued);
        self.cluster.nodes[node].session = None;
    }
}
