//! The real namenode and some simulated datanodes, with no sockets, disks or clock.

use std::mem;

use namenode::{CallId, Config, Image, Namenode, Origin, Time, Transaction, User};
use protocol::admin_calls::{Balance, Decommission, Round};
use protocol::datanode_calls::{Heartbeat, Register, Report};
use protocol::hdfs::calls::{
    AdminState, Create, DatanodeReportType, Delete, GetBlockLocations, GetDatanodeReport,
    GetFileInfo, GetListing, Mkdirs, Rename2, ReportBadBlocks, SetReplication, Truncate,
    create_flag,
};
use protocol::hdfs::{BlockTokens, FsPermission, HdfsFileStatus, LocatedBlock};
use protocol::trust::Secret;
use protocol::{ErrorKind, Result, Settings};

use crate::datanode::{self, Node, Rot};
use crate::writer::Writer;

pub const BLOCK_BYTES: u64 = 8;
pub const START: Time = Time {
    unix_ms: 1_800_000_000_000,
    uptime_ms: 0,
};

pub type Method<Call, Reply> = fn(&mut Namenode, Origin, &Call) -> Result<Reply>;

pub struct Cluster {
    pub namenode: Namenode,
    pub nodes: Vec<Node>,
    /// Who makes the calls.
    pub user: User,
    pub tokens: BlockTokens,
    pub journal: Vec<Transaction>,
    pub now: Time,
    /// What befalls the next call of a client.
    pub mishap: Option<Mishap>,
    /// What the journal starts from.
    base: Image,
    calls: i32,
}

/// A call takes effect but its answer is lost, so the client sends it again.
#[derive(Clone, Copy, PartialEq)]
pub enum Mishap {
    LostAnswer,
    /// The namenode crashed before it could answer.
    Crash,
}

pub fn user(name: &str, groups: &[&str]) -> User {
    User {
        name: name.to_owned(),
        groups: groups.iter().map(|&group| group.to_owned()).collect(),
        is_superuser: name == "owner",
        token: None,
        host: "127.0.0.1".to_owned(),
    }
}

pub fn config() -> Config {
    Config::new(&Settings::default()).unwrap()
}

pub fn format() -> Image {
    Image::format("BP-1", "owner", &config(), START)
}

pub fn create(path: &str, replication: u32, client: &str) -> Create {
    Create {
        src: path.to_owned(),
        masked: FsPermission { perm: 0o644 },
        client_name: client.to_owned(),
        create_flag: create_flag::CREATE,
        create_parent: true,
        replication,
        block_size: BLOCK_BYTES,
        ..Create::default()
    }
}

pub fn mkdirs(path: &str) -> Mkdirs {
    Mkdirs {
        src: path.to_owned(),
        masked: FsPermission { perm: 0o755 },
        create_parent: true,
    }
}

/// The datanodes of a block, in the order given.
pub fn nodes_of(block: &LocatedBlock) -> Vec<usize> {
    block
        .locs
        .iter()
        .map(|node| node.id.datanode_uuid.parse().unwrap())
        .collect()
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, message: &str) {
    let error = result.err().expect("the call should have failed");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.message().contains(message), "{error}");
}

impl Cluster {
    pub fn start(nodes: usize) -> Self {
        Self::start_from(format(), nodes)
    }

    pub fn start_from(base: Image, nodes: usize) -> Self {
        let tokens = BlockTokens::new(&Secret::generate().unwrap());
        let mut cluster = Self {
            namenode: Namenode::new(base.clone(), config(), tokens.clone(), 0, START),
            nodes: (0..nodes).map(Node::new).collect(),
            user: user("owner", &[]),
            tokens,
            journal: Vec::new(),
            now: START,
            mishap: None,
            base,
            calls: 0,
        };
        cluster.settle();
        cluster
    }

    /// Gives the namenode one event, and journals what it changed.
    pub fn step<T>(&mut self, event: impl FnOnce(&mut Namenode) -> T) -> T {
        self.namenode.set_time(self.now);
        let value = event(&mut self.namenode);
        self.journal.extend(self.namenode.take_transaction());
        value
    }

    pub fn call<Call, Reply>(&mut self, method: Method<Call, Reply>, call: &Call) -> Result<Reply> {
        self.calls += 1;
        if let Some(mishap) = self.mishap.take() {
            drop(self.repeat(method, call));
            if mishap == Mishap::Crash {
                self.restart_namenode();
                for node in 0..self.nodes.len() {
                    self.heartbeat(node);
                    self.report(node);
                }
            }
        }
        self.repeat(method, call)
    }

    /// Makes a call under the id of the last.
    pub fn repeat<Call, Reply>(
        &mut self,
        method: Method<Call, Reply>,
        call: &Call,
    ) -> Result<Reply> {
        let (user, call_id) = (
            self.user.clone(),
            Some(CallId {
                client: [7; 16],
                number: self.calls,
            }),
        );
        self.step(|namenode| {
            method(
                namenode,
                Origin {
                    user: &user,
                    call_id,
                },
                call,
            )
        })
    }

    pub fn replayed(&self) -> Image {
        let mut image = self.base.clone();
        self.journal
            .iter()
            .for_each(|transaction| image.replay(transaction));
        image
    }

    pub fn restart_namenode(&mut self) {
        let image = self.replayed();
        assert!(self.namenode.matches(&image), "the journal lacks a change");
        self.restart_from(image);
    }

    pub fn restart_from(&mut self, image: Image) {
        self.advance(1);
        (self.base, self.journal) = (image.clone(), Vec::new());
        self.namenode = Namenode::new(
            image,
            config(),
            self.tokens.clone(),
            self.now.uptime_ms,
            self.now,
        );
    }

    pub fn advance(&mut self, ms: u64) {
        self.now.unix_ms += ms;
        self.now.uptime_ms += ms;
    }

    /// Lets time pass, while the datanodes that are up do all they are told.
    pub fn wait(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.advance(1000);
            self.step(Namenode::tick);
            self.settle();
        }
    }

    /// Carries messages until there are none, with no time passing.
    pub fn settle(&mut self) {
        let mut is_busy = true;
        while mem::take(&mut is_busy) {
            for index in 0..self.nodes.len() {
                self.heartbeat(index);
                while !self.nodes[index].commands.is_empty() {
                    datanode::obey(&mut self.nodes, index);
                    is_busy = true;
                }
                let node = &self.nodes[index];
                is_busy |= node.is_up
                    && !node.is_cut_off
                    && (node.session.is_none() || !node.changes.is_empty());
                self.report(index);
            }
        }
    }

    pub fn heartbeat(&mut self, index: usize) {
        self.nodes[index].measure();
        let Node {
            session: Some(session),
            is_cut_off: false,
            usage,
            ..
        } = self.nodes[index]
        else {
            return;
        };
        let vitals = self.nodes[index].vitals.clone();
        let commands = self.step(|namenode| {
            namenode.heartbeat(&Heartbeat {
                session,
                usage,
                vitals,
            })?;
            namenode.take_commands(session)
        });
        match commands {
            Ok(commands) => self.nodes[index].commands.extend(commands),
            Err(_) => self.nodes[index].session = None,
        }
    }

    /// Has a datanode send its changes, or register if it must.
    pub fn report(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        if node.is_cut_off {
            return;
        }
        node.measure();
        let (usage, changes) = (node.usage, mem::take(&mut node.changes));
        let vitals = node.vitals.clone();
        if let Some(session) = node.session {
            let report = Report {
                session,
                usage,
                vitals,
                changes,
            };
            let reported = self.step(|namenode| namenode.report(&report));
            self.nodes[index].last_report = Some(report);
            self.nodes[index].session = reported.ok().and(Some(session));
        } else if node.is_up {
            node.commands.clear();
            let replicas = node
                .disk
                .keys()
                .filter_map(|&id| node.replica(id))
                .collect();
            let found = node
                .disk
                .iter()
                .filter(|(_, stored)| stored.rot == Rot::Found);
            let corrupt = found
                .map(|(&id, _)| node.replica(id).unwrap().block)
                .collect();
            let register = Register {
                cluster_id: None,
                datanode: node.identity.clone(),
                usage,
                vitals,
                replicas,
                corrupt,
            };
            node.last_register = Some(register.clone());
            self.nodes[index].session = Some(
                self.step(|namenode| namenode.register(register))
                    .unwrap()
                    .session,
            );
        }
    }

    pub fn put(&mut self, path: &str, replication: u32, bytes: &[u8]) {
        let mut writer = Writer::create(self, path, replication).unwrap();
        writer.write(self, bytes).unwrap();
        writer.close(self);
    }

    /// A closed file's bytes, which every replica that a reader is sent to must have.
    pub fn cat(&mut self, path: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        for block in self.blocks(path).unwrap() {
            let read = |node: usize| {
                self.nodes[node]
                    .read(block.b.block())
                    .expect("a listed replica exists")
            };
            let replicas: Vec<_> = nodes_of(&block).into_iter().map(read).collect();
            assert!(
                replicas.windows(2).all(|pair| pair[0] == pair[1]),
                "the replicas of {path} differ"
            );
            assert_eq!(block.offset, bytes.len() as u64);
            bytes.extend(*replicas.first().expect("a block has a replica"));
        }
        bytes
    }

    pub fn blocks(&mut self, path: &str) -> Result<Vec<LocatedBlock>> {
        let call = GetBlockLocations {
            src: path.to_owned(),
            offset: 0,
            length: u64::MAX,
        };
        Ok(self
            .call(Namenode::get_block_locations, &call)?
            .locations
            .unwrap()
            .blocks)
    }

    pub fn decommission(&mut self, node: usize, is_leaving: bool) -> Result<()> {
        let node = format!("node{node}");
        self.step(|namenode| namenode.decommission(&Decommission { node, is_leaving }))
    }

    pub fn balance(&mut self, threshold: f64) -> Result<Round> {
        self.step(|namenode| namenode.balance(&Balance { threshold }))
    }

    /// The datanodes that the namenode says can be stopped.
    pub fn decommissioned(&mut self) -> Vec<usize> {
        let call = GetDatanodeReport {
            report_type: DatanodeReportType::All as i32,
        };
        let nodes = self
            .call(Namenode::get_datanode_report, &call)
            .unwrap()
            .datanodes
            .into_iter();
        let done = nodes.filter(|node| node.admin_state == AdminState::Decommissioned as i32);
        done.map(|node| node.id.datanode_uuid.parse().unwrap())
            .collect()
    }

    /// Has a replica rot, and a reader tell the namenode.
    pub fn rot(&mut self, located: &LocatedBlock, place: usize) {
        let disk = &mut self.nodes[nodes_of(located)[place]].disk;
        disk.get_mut(&located.b.block_id).unwrap().rot = Rot::Hidden;
        let blocks = vec![located.only_on(&located.locs[place])];
        self.call(Namenode::report_bad_blocks, &ReportBadBlocks { blocks })
            .unwrap();
    }

    /// How many replicas lie on each datanode's disk.
    pub fn replica_counts(&self) -> Vec<usize> {
        self.nodes.iter().map(|node| node.disk.len()).collect()
    }

    pub fn status(&mut self, path: &str) -> Option<HdfsFileStatus> {
        self.call(
            Namenode::get_file_info,
            &GetFileInfo {
                src: path.to_owned(),
            },
        )
        .unwrap()
        .fs
    }

    pub fn list(&mut self, path: &str) -> Result<Vec<String>> {
        let mut call = GetListing {
            src: path.to_owned(),
            ..GetListing::default()
        };
        let mut names = Vec::new();
        loop {
            let page = self.call(Namenode::get_listing, &call)?.dir_list.unwrap();
            names.extend(
                page.partial_listing
                    .into_iter()
                    .map(|entry| String::from_utf8(entry.path).unwrap()),
            );
            if page.remaining_entries == 0 {
                return Ok(names);
            }
            call.start_after = names.last().unwrap().clone().into();
        }
    }

    pub fn mkdirs(&mut self, path: &str) -> Result<()> {
        self.call(Namenode::mkdirs, &mkdirs(path)).map(drop)
    }

    pub fn delete(&mut self, path: &str) -> Result<bool> {
        Ok(self
            .call(
                Namenode::delete,
                &Delete {
                    src: path.to_owned(),
                    recursive: true,
                },
            )?
            .result)
    }

    pub fn rename(&mut self, from: &str, to: &str, overwrite_dest: bool) -> Result<()> {
        let call = Rename2 {
            src: from.to_owned(),
            dst: to.to_owned(),
            overwrite_dest,
            move_to_trash: false,
        };
        self.call(Namenode::rename2, &call).map(drop)
    }

    pub fn set_replication(&mut self, path: &str, replication: u32) -> Result<bool> {
        Ok(self
            .call(
                Namenode::set_replication,
                &SetReplication {
                    src: path.to_owned(),
                    replication,
                },
            )?
            .result)
    }

    pub fn truncate(&mut self, path: &str, new_length: u64) -> Result<bool> {
        let call = Truncate {
            src: path.to_owned(),
            new_length,
            client_name: "cutter".to_owned(),
        };
        Ok(self.call(Namenode::truncate, &call)?.result)
    }
}
