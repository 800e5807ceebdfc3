//! Obeys the namenode, on a thread of its own so that disk work never delays a heartbeat.

use std::sync::Arc;
use std::thread;

use protocol::Result;
use protocol::datanode_calls::{Block, Change, Command, Datanode};
use protocol::hdfs::{Access, ExtendedBlock};
use protocol::transfer::{BaseHeader, ClientHeader};
use tokio::sync::mpsc;
use tracing::warn;

use crate::{Node, copy};

const MAX_WAITING_BATCHES: usize = 1024;

/// Starts the thread, and returns where to send its commands.
pub fn start(node: Arc<Node>) -> Result<mpsc::Sender<Vec<Command>>> {
    let (sender, mut batches) = mpsc::channel::<Vec<Command>>(MAX_WAITING_BATCHES);
    thread::Builder::new().spawn(move || {
        for command in std::iter::from_fn(|| batches.blocking_recv()).flatten() {
            if let Err(error) = obey(&node, &command) {
                warn!("{command:?} failed: {error}");
            }
        }
    })?;
    Ok(sender)
}

fn obey(node: &Arc<Node>, command: &Command) -> Result<()> {
    match *command {
        Command::Delete(id) => return node.store.delete(id),
        Command::Recover(block) => return node.store.recover(block),
        Command::Freeze { id, recovery_stamp } => node.store.freeze(id, recovery_stamp),
        // The namenode bounds how many copies a datanode makes at once.
        Command::Copy { block, ref target } => {
            let (copier, target) = (Arc::clone(node), target.clone());
            let spawned = thread::Builder::new().spawn(move || replicate(&copier, block, &target));
            spawned.inspect_err(|_| node.store.catalog().note(Change::CopyFailed(block.id)))?;
        }
    }
    Ok(())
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
