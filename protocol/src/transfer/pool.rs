//! Connections to datanodes, kept from one op to the next.

use std::io;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{BlockOpResponse, Connection, Op, Patience, VERSION};
use crate::hdfs::DatanodeId;
use crate::{Result, net};

/// Apache's datanodes wait no longer than this for the next op on a connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

const MAX_IDLE_CONNECTIONS: usize = 256;

/// Starts ops on datanodes.
#[derive(Debug, Default)]
pub struct Pool {
    use_host_names: bool,
    namenode: Option<String>,
    /// The datanode that only the relay leads to.
    unreachable: Mutex<Option<DatanodeId>>,
    idle: Mutex<Vec<Idle>>,
}

#[derive(Debug)]
struct Idle {
    address: String,
    connection: Connection,
    since: Instant,
}

impl Pool {
    /// A pool for a client that reached its namenode at `namenode`. It dials datanodes by their
    /// host names, or else by their IP addresses.
    pub fn new(namenode: &str, use_host_names: bool) -> Self {
        Self {
            use_host_names,
            namenode: Some(namenode.to_owned()),
            ..Self::default()
        }
    }

    /// Runs `connect` on a `port` of `datanode`, or else on the namenode's if that relays to it.
    pub fn reach<T>(
        &self,
        datanode: &DatanodeId,
        port: u32,
        connect: impl Fn(&str) -> Result<T>,
    ) -> Result<T> {
        let host = if self.use_host_names {
            &datanode.host_name
        } else {
            &datanode.ip_addr
        };
        let direct = || connect(&format!("{host}:{port}"));
        match self.namenode.as_ref().filter(|_| datanode.is_relayed()) {
            None => direct(),
            // Finding an address unreachable can take seconds.
            Some(namenode) if self.unreachable.lock().as_ref() == Some(datanode) => {
                connect(namenode)
            }
            Some(namenode) => direct().or_else(|_| {
                *self.unreachable.lock() = Some(datanode.clone());
                connect(namenode)
            }),
        }
    }

    /// Fails as `Unreachable` if `datanode` is down or frozen, before a call that could not tell.
    pub fn probe(&self, datanode: &DatanodeId) -> Result<()> {
        let reached = self.reach(datanode, datanode.xfer_port, net::dial)?;
        Ok(super::socket::probe(reached.peer_addr()?)?)
    }

    /// Sends `op`, and returns the response, be it a refusal, and the connection for what follows.
    pub fn start<O: Op>(
        &self,
        datanode: &DatanodeId,
        op: &O,
        timeout: Duration,
        patience: Patience,
    ) -> Result<(BlockOpResponse, Connection)> {
        let send = |mut connection: Connection| {
            connection.set_timeout(timeout, patience)?;
            connection.put_bytes(&[VERSION[0], VERSION[1], O::CODE])?;
            connection.send(op)?;
            connection.peek()?.ok_or(io::ErrorKind::ConnectionReset)?;
            io::Result::Ok(connection)
        };
        let mut connection = match self.take(&datanode.transfer_address()).map(send) {
            Some(Ok(connection)) => connection,
            Some(Err(error)) if error.kind() == io::ErrorKind::TimedOut => return Err(error.into()),
            // The datanode may have closed an idle connection, and then it never saw the op.
            _ => send(Connection::new(self.reach(
                datanode,
                datanode.xfer_port,
                net::dial,
            )?))?,
        };
        Ok((connection.receive()?, connection))
    }

    /// Takes back a connection whose op has ended well.
    pub fn release(&self, datanode: &DatanodeId, connection: Connection) {
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(Idle {
                address: datanode.transfer_address(),
                connection,
                since: Instant::now(),
            });
        }
    }

    fn take(&self, address: &str) -> Option<Connection> {
        let mut idle = self.idle.lock();
        let expired = idle.partition_point(|idle| idle.since.elapsed() >= IDLE_TIMEOUT);
        idle.drain(..expired);
        let newest = idle.iter().rposition(|idle| idle.address == address)?;
        Some(idle.remove(newest).connection)
    }
}
