//! Connections to datanodes, kept from one op to the next.

use std::io;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{BlockOpResponse, Connection, Op, VERSION};
use crate::hdfs::DatanodeId;
use crate::{Result, net};

/// Apache's datanodes wait no longer than this for the next op on a connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

const MAX_IDLE_CONNECTIONS: usize = 256;

/// Starts ops on datanodes.
#[derive(Debug, Default)]
pub struct Pool {
    use_host_names: bool,
    idle: Mutex<Vec<Idle>>,
}

#[derive(Debug)]
struct Idle {
    address: String,
    connection: Connection,
    since: Instant,
}

impl Pool {
    /// A pool that dials datanodes by their host names, or else by their IP addresses.
    pub fn new(use_host_names: bool) -> Self {
        Self {
            use_host_names,
            idle: Mutex::default(),
        }
    }

    /// The host at which to dial `datanode`.
    pub fn host<'a>(&self, datanode: &'a DatanodeId) -> &'a str {
        if self.use_host_names {
            &datanode.host_name
        } else {
            &datanode.ip_addr
        }
    }

    /// Sends `op`, and returns the response, be it a refusal, and the connection for what follows.
    pub fn start<O: Op>(
        &self,
        datanode: &DatanodeId,
        op: &O,
        timeout: Duration,
    ) -> Result<(BlockOpResponse, Connection)> {
        let send = |mut connection: Connection| {
            connection.set_timeout(timeout)?;
            connection.put_bytes(&[VERSION[0], VERSION[1], O::CODE])?;
            connection.send(op)?;
            connection.peek()?.ok_or(io::ErrorKind::ConnectionReset)?;
            io::Result::Ok(connection)
        };
        let mut connection = match self.take(&datanode.transfer_address()).map(send) {
            Some(Ok(connection)) => connection,
            Some(Err(error)) if error.kind() == io::ErrorKind::TimedOut => return Err(error.into()),
            // The datanode may have closed an idle connection, and then it never saw the op.
            _ => send(self.dial(datanode)?)?,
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

    fn dial(&self, datanode: &DatanodeId) -> Result<Connection> {
        let address = format!("{}:{}", self.host(datanode), datanode.xfer_port);
        net::dial(&address).map(Connection::new)
    }
}
