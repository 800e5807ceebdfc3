//! Obeys the namenode, on a thread of its own so that disk work never delays a heartbeat.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use protocol::datanode_calls::{Block, Change, Command, Datanode};
use protocol::hdfs::{Access, ExtendedBlock};
use protocol::transfer::{BaseHeader, ClientHeader};
use protocol::{Error, Result};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};
use tracing::warn;

use crate::{Node, copy};

const MAX_WAITING_BATCHES: usize = 1024;
/// Beyond this they are dropped, and the namenode asks again.
const MAX_WAITING_VERIFICATIONS: usize = 16_384;

/// The commands of one registration.
pub struct Commands {
    batches: mpsc::Sender<Vec<Command>>,
    thread: JoinHandle<()>,
}

impl Commands {
    pub fn start(node: Arc<Node>) -> Self {
        let (batches, mut waiting) = mpsc::channel::<Vec<Command>>(MAX_WAITING_BATCHES);
        let (verifier, blocks) = sync_channel(MAX_WAITING_VERIFICATIONS);
        let reader = Arc::clone(&node);
        spawn_blocking(move || verify_all(&reader, blocks));
        let thread = spawn_blocking(move || {
            while let Some(batch) = waiting.blocking_recv() {
                for command in batch.iter().take_while(|_| !waiting.is_closed()) {
                    if let Err(error) = obey(&node, &verifier, command) {
                        warn!("{command:?} failed: {error}");
                    }
                }
            }
        });
        Self { batches, thread }
    }

    pub async fn queue(&self, batch: Vec<Command>) -> Result<()> {
        self.batches.send(batch).await.map_err(Error::other)
    }

    /// Drops the commands that have not begun, and waits for the one that has.
    ///
    /// Otherwise the next full report could list a replica that is about to go, and on the strength
    /// of it the namenode could delete the others.
    pub async fn stop(self) -> Result<()> {
        drop(self.batches);
        self.thread.await.map_err(Error::other)
    }
}

fn obey(node: &Arc<Node>, verifier: &SyncSender<Block>, command: &Command) -> Result<()> {
    match *command {
        Command::Delete(id) => node.store.delete(id),
        Command::Verify(block) => verifier.try_send(block).map_err(Error::other)?,
        Command::Recover(block) => node.store.recover(block)?,
        Command::Freeze { id, recovery_stamp } => node.store.freeze(id, recovery_stamp)?,
        // The namenode bounds how many copies a datanode makes at once.
        Command::Copy { block, ref target } => {
            let (copier, target) = (Arc::clone(node), target.clone());
            let spawned = thread::Builder::new().spawn(move || replicate(&copier, block, &target));
            spawned.inspect_err(|_| node.store.catalog().note(Change::CopyFailed(block.id)))?;
        }
    }
    Ok(())
}

/// Reads one replica at a time, and yields to users as repair does.
fn verify_all(node: &Node, blocks: Receiver<Block>) {
    for block in blocks {
        let mut pace = node.traffic.pace("");
        match node.store.verify(block, |_| pace.step()) {
            Ok(replica) => node.store.catalog().note(Change::Verified(replica.block)),
            Err(error) => warn!("verifying blk_{}: {error}", block.id),
        }
    }
}

fn replicate(node: &Node, block: Block, target: &Datanode) {
    let header = ClientHeader {
        base: BaseHeader {
            block: ExtendedBlock::new(node.store.cluster_id(), block),
            token: node
                .tokens
                .mint(block.id, Access::Write, protocol::now_ms()),
        },
        client_name: String::new(),
    };
    if let Err(error) = copy::send(node, header, &[target.into()]) {
        warn!("cannot copy blk_{} to {}: {error}", block.id, target.name);
        node.store.catalog().note(Change::CopyFailed(block.id));
    }
}
