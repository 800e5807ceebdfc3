//! The datanode: replicas on disk, and the pipelines that write them.
//!
//! It promises that:
//!
//! - a block's last packet is acknowledged only once the replica would survive a power cut;
//! - bytes that fail their checksum are never stored;
//! - a replica goes only when the namenode says so, or a newer version of its block takes its place;
//! - nobody reads or writes a block without a token from the namenode;
//! - a disk that fails or fills takes nothing with it but its own replicas;
//! - it may be killed at any moment.
//!
//! Each connection has a thread, which makes plain blocking calls. The `store` decides who may write
//! a replica, the `scrubber` looks for rot, and `link` keeps the namenode informed.

mod block_checksum;
mod commands;
mod copy;
mod link;
mod pace;
mod receiver;
mod scrubber;
mod sender;
mod server;
mod store;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;

use protocol::datanode_calls::Usage;
use protocol::hdfs::{Access, BlockTokens, Vitals};
use protocol::net::{self, Listener};
use protocol::settings::keys;
use protocol::transfer::{BaseHeader, Pool};
use protocol::trust::{Follower, Secret};
use protocol::{Error, ErrorKind, Result, Settings};

use link::Link;
use pace::Traffic;
use scrubber::Scrubber;
pub use store::is_disk;
use store::{Store, Survey};

const MAX_CONNECTIONS: &str = "dfs.datanode.max.transfer.threads";
const RESERVED: &str = "dfs.datanode.du.reserved";

/// Runs a datanode until the process ends. Calls `ready` once the namenode has its block report.
pub fn run(settings: &Settings, ready: impl FnOnce(Settings)) -> Result<()> {
    let survey = Survey::take(settings)?;
    let secret = Secret::load(settings)?;
    let max_connections = settings.parse_or(MAX_CONNECTIONS, net::MAX_CONNECTIONS)?;
    let reserved_bytes = settings
        .get(RESERVED)
        .map(|_| settings.size_or(RESERVED, 0))
        .transpose()?;
    let address = settings
        .get(keys::DATANODE_ADDRESS)
        .unwrap_or("127.0.0.1:0");
    let listener = Listener::bind(address, settings)?;

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let identity = &survey.identity;
    let link = Link::new(settings, &secret, &identity.uuid, listener.local())?;
    let cluster_id = match identity.cluster_id.clone() {
        Some(cluster_id) => cluster_id,
        None => runtime.block_on(link.ask_cluster_id())?,
    };
    let follower = Follower::new(settings, &secret)?;
    let node = Arc::new(Node {
        store: Store::open(survey, cluster_id, reserved_bytes)?,
        tokens: BlockTokens::new(&secret).following(follower.validity()),
        pool: Pool::default(),
        traffic: Traffic::default(),
    });
    let server_node = Arc::clone(&node);
    thread::Builder::new().spawn(move || server::serve(listener, &server_node, max_connections))?;
    for (disk, path) in node.store.disks() {
        let (watched, scrubbed) = (Arc::clone(&node), Arc::clone(&node));
        thread::Builder::new().spawn(move || watched.store.watch(disk))?;
        if let Some(scrubber) = Scrubber::new(settings, disk, path)? {
            thread::Builder::new().spawn(move || scrubber.run(&scrubbed.store))?;
        }
    }
    runtime.spawn(follower.run());
    // Only the namenode needs to know the datanode's address, so there is none to pass on.
    runtime.block_on(link.maintain(&node, || ready(Settings::default())))
}

/// What every thread of a datanode shares.
struct Node {
    store: Store,
    tokens: BlockTokens,
    /// Connections to other datanodes.
    pool: Pool,
    traffic: Traffic,
}

impl Node {
    fn vitals(&self) -> (Usage, Vitals) {
        let (usage, disks) = self.store.space();
        let vitals = Vitals {
            disks,
            bytes_read: self.traffic.bytes_read.load(Ordering::Relaxed),
            bytes_written: self.traffic.bytes_written.load(Ordering::Relaxed),
        };
        (usage, vitals)
    }

    /// Checks that an op is meant for this cluster, and that its token allows `access`.
    fn admit(&self, header: &BaseHeader, access: Access) -> Result<()> {
        let id = header.block.block_id;
        if header.block.pool_id != self.store.cluster_id() {
            let message = format!("blk_{id} belongs to another cluster");
            return Err(Error::new(ErrorKind::ReplicaNotFound, message));
        }
        self.tokens
            .verify(&header.token, id, access, protocol::now_ms())
    }
}
