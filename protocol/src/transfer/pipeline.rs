//! The sending end of a write pipeline: a client's, or that of a datanode which passes a block on.

use std::time::Duration;

use rustix::net::{RecvFlags, recv};

use super::{Connection, OpWriteBlock, Packet, Patience, PipelineAck, Pool, Status};
use crate::hdfs::{DatanodeId, DatanodeInfo};
use crate::{Error, net};

/// Each sender waits this much longer than the next one down, as in Hadoop. So the first to give up
/// on a silent datanode is its neighbour, which can name it.
const TIMEOUT_PER_NODE: Duration = Duration::from_secs(5);

/// A pipeline's failure, and the datanode to blame.
#[derive(Clone, Debug)]
pub struct Fault {
    /// The datanode's place in the pipeline.
    pub node: usize,
    /// What went wrong.
    pub error: Error,
}

impl<E: Into<Error>> From<E> for Fault {
    /// Blames the first datanode.
    fn from(error: E) -> Self {
        let error = error.into();
        Self { node: 0, error }
    }
}

/// A chain of datanodes that are ready for a block's packets.
#[derive(Debug)]
pub struct Pipeline {
    connection: Connection,
    first: DatanodeId,
    nodes: usize,
}

impl Pipeline {
    /// Sets up a pipeline through `nodes`, which become the `targets` of `op`.
    pub fn open(
        pool: &Pool,
        nodes: &[DatanodeInfo],
        mut op: OpWriteBlock,
        patience: Patience,
    ) -> Result<Self, Fault> {
        let (first, targets) = nodes
            .split_first()
            .ok_or_else(|| Error::invalid("a pipeline needs a datanode"))?;
        op.targets = targets.to_vec();
        let timeout = net::TIMEOUT + TIMEOUT_PER_NODE * nodes.len() as u32;
        let (response, connection) = pool.start(&first.id, &op, timeout, patience)?;
        if let Err(error) = response.check() {
            let is_bad =
                |node: &DatanodeInfo| node.id.transfer_address() == response.first_bad_link;
            let node = nodes.iter().position(is_bad).unwrap_or(0);
            return Err(Fault { node, error });
        }
        Ok(Self {
            connection,
            first: first.id.clone(),
            nodes: nodes.len(),
        })
    }

    /// From now on, gives even a frozen datanode its whole timeout.
    pub fn be_patient(&mut self) -> Result<(), Fault> {
        let timeout = self.connection.timeout();
        Ok(self.connection.set_timeout(timeout, Patience::Full)?)
    }

    /// The connection to the first datanode, to wait on.
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Writes a packet. A small one stays buffered until [`Self::flush`] or [`Self::next_ack`].
    pub fn put(&mut self, packet: &Packet) -> Result<(), Fault> {
        let sent = self.connection.put_packet(packet);
        sent.map_err(|error| self.blame(error.into()))
    }

    /// Sends all that is buffered.
    pub fn flush(&mut self) -> Result<(), Fault> {
        let sent = self.connection.flush();
        sent.map_err(|error| self.blame(error.into()))
    }

    /// Whether [`Self::next_ack`] has something to read already.
    pub fn has_ack(&self) -> bool {
        let peek = || {
            recv(
                self.connection.socket(),
                &mut [0],
                RecvFlags::PEEK | RecvFlags::DONTWAIT,
            )
            .is_ok()
        };
        !self.connection.buffered().is_empty() || peek()
    }

    /// Waits until every datanode has the next packet, and returns its sequence number.
    pub fn next_ack(&mut self) -> Result<i64, Fault> {
        self.flush()?;
        let ack = self.connection.receive()?;
        self.check(ack)
    }

    /// Ends a pipeline whose last packet is acknowledged.
    pub fn finish(self, pool: &Pool) {
        pool.release(&self.first, self.connection);
    }

    fn check(&self, ack: PipelineAck) -> Result<i64, Fault> {
        let failed = |reply: &i32| *reply != Status::Success as i32;
        let Some(node) = ack.replies.iter().take(self.nodes).rposition(failed) else {
            return Ok(ack.seqno);
        };
        let error = Error::other(ack.cause.as_deref().unwrap_or("the datanode failed"));
        Err(Fault { node, error })
    }

    /// A datanode that hung up may first have named another, in an ack that is still unread.
    fn blame(&mut self, error: Error) -> Fault {
        if self.be_patient().is_ok() && self.connection.socket().set_nonblocking(true).is_ok() {
            while let Ok(ack) = self.connection.receive() {
                if let Err(fault) = self.check(ack) {
                    return fault;
                }
            }
        }
        error.into()
    }
}
