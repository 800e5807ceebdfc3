//! The real namenode, and datanodes that do as they are told and hold no bytes.

use namenode::{Config, Image, Namenode, Origin, Time, User};
use protocol::datanode_calls::{
    Block, Change, Command, Datanode, Heartbeat, Register, Report, Session, Usage,
};
use protocol::hdfs::calls::{AddBlock, Complete, Create, GetBlockLocations, create_flag};
use protocol::hdfs::{BlockTokens, LocatedBlock};
use protocol::jobs::Split;
use protocol::trust::Secret;
use protocol::{Error, Result, Settings};

const BLOCK_BYTES: u64 = 128 << 20;
const BLOCKS_PER_FILE: usize = 8;
const NODES_PER_RACK: usize = 40;
const USAGE: Usage = Usage {
    capacity: 1 << 44,
    used: 0,
    remaining: 1 << 44,
};

pub struct Storage {
    namenode: Namenode,
    sessions: Vec<Session>,
    user: User,
}

pub fn node_name(node: usize) -> String {
    format!("node{node}")
}

pub fn rack_name(node: usize) -> String {
    format!("/rack{}", node / NODES_PER_RACK)
}

impl Storage {
    pub fn start(nodes: usize) -> Result<Self> {
        let (config, now) = (Config::new(&Settings::default())?, Time::default());
        let image = Image::format("BP-1", "owner", &config, now);
        let tokens = BlockTokens::new(&Secret::generate()?);
        let mut namenode = Namenode::new(image, config, tokens, 1, now);
        let register = |node: usize| {
            let datanode = Datanode {
                uuid: node.to_string(),
                name: node_name(node),
                rack: rack_name(node),
                ip: format!("10.0.{}.{}", node / 250, node % 250),
                host: node_name(node),
                transfer_port: 9866,
                ipc_port: 9866,
            };
            let call = Register {
                cluster_id: None,
                datanode,
                usage: USAGE,
                vitals: Default::default(),
                replicas: Vec::new(),
                corrupt: Vec::new(),
            };
            Ok(namenode.register(call)?.session)
        };
        let sessions = (0..nodes).map(register).collect::<Result<_>>()?;
        let user = User {
            name: "owner".to_owned(),
            groups: Vec::new(),
            token: None,
            is_superuser: true,
            host: String::new(),
        };
        Ok(Self {
            namenode,
            sessions,
            user,
        })
    }

    /// Writes files wherever the namenode puts them, and returns a split for each block.
    pub fn write_input(&mut self, blocks: usize) -> Result<Vec<Split>> {
        (0..blocks / BLOCKS_PER_FILE).try_for_each(|file| self.write_file(file))?;
        let mut splits = Vec::new();
        for file in 0..blocks / BLOCKS_PER_FILE {
            splits.extend(self.locate(path(file))?.into_iter().map(|block| {
                Split {
                    description: path(file),
                    length: BLOCK_BYTES,
                    nodes: block
                        .locs
                        .iter()
                        .map(|it| it.node_name().to_owned())
                        .collect(),
                    payload: Vec::new(),
                }
            }));
        }
        Ok(splits)
    }

    /// All the blocks of a file, which is what a reader asks for.
    pub fn locate(&mut self, src: String) -> Result<Vec<LocatedBlock>> {
        let (offset, length) = (0, u64::MAX);
        let call = GetBlockLocations {
            src,
            offset,
            length,
        };
        let located = self.call(Namenode::get_block_locations, &call)?.locations;
        Ok(located.ok_or_else(|| Error::other(call.src))?.blocks)
    }

    pub fn set_time(&mut self, now_ms: u64) {
        let (unix_ms, uptime_ms) = (now_ms, now_ms);
        self.namenode.set_time(Time { unix_ms, uptime_ms });
    }

    pub fn tick(&mut self) {
        self.namenode.tick();
        self.namenode.take_transaction();
    }

    /// Has a datanode call, and carry out its commands at once.
    pub fn heartbeat(&mut self, node: usize, is_dead: &[bool]) -> Result<()> {
        let session = self.sessions[node];
        let (usage, vitals) = (USAGE, Default::default());
        self.namenode.heartbeat(&Heartbeat {
            session,
            usage,
            vitals,
        })?;
        for command in self.namenode.take_commands(session)? {
            match command {
                Command::Copy { block, target } => match target.uuid.parse()? {
                    target if is_dead[target] => self.report(node, Change::CopyFailed(block.id)),
                    target => self.report(target, Change::Finalized(block)),
                },
                Command::Verify(block) => self.report(node, Change::Verified(block)),
                Command::Delete(id) => self.report(node, Change::Deleted(id)),
                other => Err(Error::other(format!("no writer failed, yet: {other:?}"))),
            }?;
        }
        Ok(())
    }

    fn write_file(&mut self, file: usize) -> Result<()> {
        let create = Create {
            src: path(file),
            create_flag: create_flag::CREATE,
            create_parent: true,
            replication: 3,
            block_size: BLOCK_BYTES,
            ..Create::default()
        };
        let file_id = self
            .call(Namenode::create, &create)?
            .fs
            .unwrap_or_default()
            .file_id;
        let mut add = AddBlock {
            file_id,
            ..AddBlock::default()
        };
        for _ in 0..BLOCKS_PER_FILE {
            let mut located = self.call(Namenode::add_block, &add)?.block;
            located.b.num_bytes = BLOCK_BYTES;
            let block: Block = located.b.block();
            for datanode in &located.locs {
                self.report(datanode.id.datanode_uuid.parse()?, Change::Finalized(block))?;
            }
            add.previous = Some(located.b);
        }
        let complete = Complete {
            file_id,
            last: add.previous,
            ..Complete::default()
        };
        let is_closed = self.call(Namenode::complete, &complete)?.result;
        is_closed
            .then_some(())
            .ok_or_else(|| Error::other("a file was not closed"))
    }

    fn report(&mut self, node: usize, change: Change) -> Result<()> {
        self.namenode.report(&Report {
            session: self.sessions[node],
            usage: USAGE,
            vitals: Default::default(),
            changes: vec![change],
        })
    }

    fn call<Call, Reply>(
        &mut self,
        method: fn(&mut Namenode, Origin, &Call) -> Result<Reply>,
        call: &Call,
    ) -> Result<Reply> {
        let (user, call_id) = (&self.user, None);
        let reply = method(&mut self.namenode, Origin { user, call_id }, call);
        self.namenode.take_transaction();
        reply
    }
}

fn path(file: usize) -> String {
    format!("/input/part-{file:05}")
}
