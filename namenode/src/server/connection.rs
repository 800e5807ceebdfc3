//! The port that clients call: Hadoop IPC.
//!
//! One task serves a connection. Its calls run side by side and are answered as they finish, and
//! replies that are ready together leave in one write.

use std::sync::Arc;

use bytes::{Buf, BytesMut};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use protocol::hdfs::calls::DATANODE_PROTOCOL;
use protocol::ipc::{MAX_REQUEST_BYTES, PREAMBLE_BYTES, Received, ServerSession, frame_length};
use protocol::net::{Guest, Listener};
use protocol::trust::{Caller, groups_of};
use protocol::{Error, Result, transfer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::calls::{Peer, dispatch};
use super::relay::relay;
use super::shared::Shared;
use crate::User;

/// With this many calls unanswered, or this many bytes in them, a connection is not read.
const MAX_CALLS_IN_FLIGHT: usize = 256;
const MAX_BYTES_IN_FLIGHT: usize = 4 << 20;
/// Replies stop gathering for one write at this size.
const MAX_WRITE_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 16 << 10;
/// The largest frame that a caller may send before it is known.
const MAX_INTRODUCTION_BYTES: usize = 16 << 10;

struct Connection {
    socket: TcpStream,
    input: BytesMut,
}

enum Introduction {
    ForNamenode(ServerSession, Peer),
    /// With the bytes that stand for all that was read.
    ForDatanode(Vec<u8>),
}

pub async fn serve(listener: Listener, shared: Arc<Shared>) -> Result<()> {
    let task = move |socket, guest| {
        let shared = shared.clone();
        async move {
            let input = BytesMut::new();
            let mut connection = Connection { socket, input };
            if let Err(error) = connection.serve(shared, &guest).await {
                tracing::debug!("closing a connection: {error}");
                let farewell = ServerSession::farewell(&error);
                // The client may be gone, and then there is nobody to tell.
                drop(connection.socket.try_write(&farewell));
            }
        }
    };
    listener.serve_tasks(task).await
}

impl Connection {
    async fn serve(&mut self, shared: Arc<Shared>, guest: &Guest) -> Result<()> {
        let introduction = self.introduce(shared.clone()).await?;
        // A relayed stranger is the datanode's to judge, and to send away.
        guest.welcome();
        let (mut session, peer) = match introduction {
            Introduction::ForNamenode(session, peer) => (session, peer),
            Introduction::ForDatanode(read) => {
                let _busy = guest.busy();
                // An IPC farewell would only garble a block's bytes.
                if let Err(error) = relay(&mut self.socket, &read, &shared).await {
                    tracing::debug!("a relayed connection ended: {error}");
                }
                return Ok(());
            }
        };

        let mut calls = FuturesUnordered::new();
        let mut bytes_in_flight = 0;
        loop {
            let has_room =
                |calls: usize, bytes| calls < MAX_CALLS_IN_FLIGHT && bytes < MAX_BYTES_IN_FLIGHT;
            while has_room(calls.len(), bytes_in_flight)
                && let Some(frame) = self.take_frame(MAX_REQUEST_BYTES)?
            {
                if let Received::Call(call) = session.receive(&frame)? {
                    let bytes = frame.len();
                    bytes_in_flight += bytes;
                    calls.push(dispatch(&peer, &call).map(move |reply| (reply, bytes)));
                }
            }
            let _busy = (!calls.is_empty()).then(|| guest.busy());
            tokio::select! {
                biased;
                Some((mut replies, bytes)) = calls.next() => {
                    bytes_in_flight -= bytes;
                    while replies.len() < MAX_WRITE_BYTES
                        && let Some(Some((reply, bytes))) = calls.next().now_or_never()
                    {
                        bytes_in_flight -= bytes;
                        replies.extend(reply);
                    }
                    self.socket.write_all(&replies).await?;
                }
                read = self.read(), if has_room(calls.len(), bytes_in_flight) => read?,
            }
        }
    }

    /// Reads up to the connection context, and finds out who calls.
    async fn introduce(&mut self, shared: Arc<Shared>) -> Result<Introduction> {
        let mut preamble = [0; PREAMBLE_BYTES];
        self.socket.read_exact(&mut preamble).await?;
        if preamble.starts_with(&transfer::VERSION) {
            return Ok(Introduction::ForDatanode(preamble.to_vec()));
        }
        let mut session = ServerSession::new(preamble)?;
        let claimed = loop {
            match self.take_frame(MAX_INTRODUCTION_BYTES)? {
                None => self.read().await?,
                Some(frame) => match session.receive(&frame)? {
                    Received::Context { protocol, .. } if protocol == DATANODE_PROTOCOL => {
                        let length = (frame.len() as u32).to_be_bytes();
                        let read = [&preamble[..], &length, &frame, &self.input].concat();
                        return Ok(Introduction::ForDatanode(read));
                    }
                    Received::Context { user, .. } => break user,
                    Received::Answer(answer) => self.socket.write_all(&answer).await?,
                    Received::Call(_) | Received::Ping => {}
                },
            }
        };
        let (local, remote) = (self.socket.local_addr()?, self.socket.peer_addr()?);
        let identify = move || {
            let caller = Caller::of(local, remote)?;
            let name = caller.act_as(claimed.as_deref())?;
            // A superuser who claims another's name is treated as that user would be.
            let is_superuser =
                caller.is_superuser() && (name == caller.name() || name == shared.owner);
            let user = User {
                groups: groups_of(&name),
                name,
                is_superuser,
                host: remote.ip().to_string(),
            };
            Ok(Introduction::ForNamenode(session, Peer { shared, user }))
        };
        tokio::task::spawn_blocking(identify)
            .await
            .map_err(Error::other)?
    }

    async fn read(&mut self) -> Result<()> {
        self.input.reserve(READ_BYTES);
        match self.socket.read_buf(&mut self.input).await? {
            0 => Err(Error::other("the client has closed it")),
            _ => Ok(()),
        }
    }

    /// The next frame, if all of it has arrived.
    fn take_frame(&mut self, limit: usize) -> Result<Option<BytesMut>> {
        let Some((&prefix, rest)) = self.input.split_first_chunk() else {
            return Ok(None);
        };
        let length = frame_length(prefix, limit)?;
        if rest.len() < length {
            return Ok(None);
        }
        self.input.advance(prefix.len());
        Ok(Some(self.input.split_to(length)))
    }
}
