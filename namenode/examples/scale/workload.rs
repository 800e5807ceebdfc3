//! A namenode full of one-block files, each with three replicas.

use namenode::{Config, Image, Namenode, Origin, Time, Transaction, User};
use protocol::datanode_calls::{Block, Change, Datanode, Register, Report, Session, Usage};
use protocol::hdfs::calls::{AddBlock, Complete, Create, create_flag};
use protocol::hdfs::{BlockTokens, FsPermission};
use protocol::trust::Secret;
use protocol::{Error, Result, Settings};

const USAGE: Usage = Usage {
    capacity: 1 << 50,
    used: 0,
    remaining: 1 << 50,
};

pub struct Workload {
    pub namenode: Namenode,
    sessions: Vec<Session>,
    pub user: User,
}

pub fn format() -> Result<Image> {
    Ok(Image::format(
        "BP-1",
        "owner",
        &Config::new(&Settings::default())?,
        Time::default(),
    ))
}

/// Three datanodes, with no replicas yet. Nothing listens for them.
pub fn registrations() -> [Register; 3] {
    [1, 2, 3].map(|port| {
        let (name, ip) = (format!("absent{port}"), "127.0.0.1".to_owned());
        let datanode = Datanode {
            uuid: name.clone(),
            name,
            rack: "/default-rack".to_owned(),
            host: ip.clone(),
            ip,
            transfer_port: port,
            ipc_port: port,
        };
        Register {
            corrupt: Vec::new(),
            cluster_id: None,
            datanode,
            usage: USAGE,
            vitals: Default::default(),
            replicas: Vec::new(),
        }
    })
}

impl Workload {
    /// Starts a namenode, and three datanodes.
    pub fn start(image: Image) -> Result<Self> {
        let (config, tokens) = (
            Config::new(&Settings::default())?,
            BlockTokens::new(&Secret::generate()?),
        );
        let mut namenode = Namenode::new(image, config, tokens, 0, Time::default());
        let register = |call| Ok(namenode.register(call)?.session);
        let sessions = registrations()
            .map(register)
            .into_iter()
            .collect::<Result<_>>()?;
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

    /// Writes one more file, and returns what that changed. All go in one directory, in no order.
    pub fn add_file(&mut self, number: u32) -> Result<Option<Transaction>> {
        let origin = Origin {
            user: &self.user,
            call_id: None,
        };
        let src = format!(
            "/data/part-{:010}.parquet",
            number.wrapping_mul(0x9e37_79b9)
        );
        let create = Create {
            src,
            masked: FsPermission { perm: 0o644 },
            create_flag: create_flag::CREATE,
            create_parent: true,
            replication: 3,
            block_size: 128 << 20,
            ..Create::default()
        };
        let file_id = self
            .namenode
            .create(origin, &create)?
            .fs
            .map_or(0, |status| status.file_id);
        let mut last = self
            .namenode
            .add_block(
                origin,
                &AddBlock {
                    file_id,
                    ..AddBlock::default()
                },
            )?
            .block
            .b;
        last.num_bytes = 1000;
        self.report(last.block())?;
        let origin = Origin {
            user: &self.user,
            call_id: None,
        };
        if !self
            .namenode
            .complete(
                origin,
                &Complete {
                    file_id,
                    last: Some(last),
                    ..Complete::default()
                },
            )?
            .result
        {
            return Err(Error::other("the file was not closed"));
        }
        if number.is_multiple_of(1000) {
            self.namenode.tick();
        }
        Ok(self.namenode.take_transaction())
    }

    fn report(&mut self, block: Block) -> Result<()> {
        let report = |&session| Report {
            session,
            usage: USAGE,
            vitals: Default::default(),
            changes: vec![Change::Finalized(block)],
        };
        self.sessions
            .iter()
            .map(report)
            .try_for_each(|report| self.namenode.report(&report))
    }
}
