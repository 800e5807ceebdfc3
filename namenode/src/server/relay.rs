//! Lets the namenode's port stand in for a cluster's only datanode.
//!
//! Behind a port mapping, that port may be all that a client can reach. Connections that are meant
//! for a datanode are told by their first bytes and passed on as they are, so the datanode still
//! checks every block token. An op does not name its datanode, so this cannot serve more than one.

use protocol::{Context, Error, Result};
use tokio::io::{AsyncWriteExt, copy_bidirectional_with_sizes};
use tokio::net::TcpStream;

use super::shared::Shared;

const BUFFER_BYTES: usize = 128 << 10;

/// Joins `client` to the datanode, which is first sent the bytes that were `already_read`.
pub async fn relay(client: &mut TcpStream, already_read: &[u8], shared: &Shared) -> Result<()> {
    let address = shared.step(|namenode| namenode.only_datanode()).await;
    let address = address.ok_or_else(|| Error::other("there is not exactly one datanode"))?;
    let connected = TcpStream::connect(&address).await;
    let mut datanode = connected.context(|| format!("cannot connect to {address}"))?;
    datanode.set_nodelay(true)?;
    datanode.write_all(already_read).await?;
    copy_bidirectional_with_sizes(client, &mut datanode, BUFFER_BYTES, BUFFER_BYTES).await?;
    Ok(())
}
