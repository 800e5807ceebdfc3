//! Lets the namenode's port stand in for a cluster's only datanode.
//!
//! Behind a port mapping, that port may be all that a client can reach. Connections that are meant
//! for a datanode are told by their first bytes and passed on as they are, so the datanode still
//! checks every block token. An op does not name its datanode, so this cannot serve more than one.

use std::future;

use protocol::control::blocking;
use protocol::hdfs::Token;
use protocol::{Error, Result, ipc, net};
use tokio::io::{AsyncWriteExt, BufReader, copy_buf};
use tokio::net::TcpStream;

use super::shared::Shared;

const BUFFER_BYTES: usize = 128 << 10;

/// Joins `client` to the datanode, which is first sent the bytes that were `already_read`. A
/// client that has proved to us that it holds a block `token` is signed in there with it.
pub async fn relay(
    client: &mut TcpStream,
    token: Option<Token>,
    already_read: &[u8],
    shared: &Shared,
) -> Result<()> {
    let address = shared.step(|namenode| namenode.only_datanode()).await;
    let address = address.ok_or_else(|| Error::other("there is not exactly one datanode"))?;
    let datanode = blocking(move || {
        let mut datanode = net::dial(&address)?;
        token.map_or(Ok(()), |token| ipc::sign_in(&mut datanode, &token))?;
        datanode.set_nonblocking(true)?;
        Ok(datanode)
    });
    let mut datanode = TcpStream::from_std(datanode.await?)?;
    datanode.write_all(already_read).await?;
    let ((from_client, mut to_client), (from_datanode, mut to_datanode)) =
        (client.split(), datanode.split());
    let [mut from_client, mut from_datanode] =
        [from_client, from_datanode].map(|from| BufReader::with_capacity(BUFFER_BYTES, from));
    let forward = async {
        // If the datanode has stopped reading, its refusal may still be on the way.
        drop(copy_buf(&mut from_client, &mut to_datanode).await);
        drop(to_datanode.shutdown().await);
        future::pending().await
    };
    // It ends when the datanode hangs up, however long the client would stay.
    tokio::select! {
        never = forward => never,
        answered = copy_buf(&mut from_datanode, &mut to_client) => Ok(answered.map(drop)?),
    }
}
