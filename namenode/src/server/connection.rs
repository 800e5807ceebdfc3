//! The port that clients call: Hadoop IPC.
//!
//! One task serves a connection. Its calls run side by side and are answered as they finish, and
//! replies that are ready together leave in one write.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use protocol::control::blocking;
use protocol::hdfs::calls::DATANODE_PROTOCOL;
use protocol::hdfs::{BlockTokens, Token};
use protocol::ipc::{
    MAX_INTRODUCTION_BYTES, MAX_REQUEST_BYTES, PREAMBLE_BYTES, Received, ServerSession,
    frame_length,
};
use protocol::net::{Guest, Listener};
use protocol::trust::calls::Identify;
use protocol::trust::{Caller, Claims, groups_of};
use protocol::{Error, Result, transfer};
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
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
const PARTING_TIMEOUT: Duration = Duration::from_secs(1);

struct Connection {
    socket: TcpStream,
    input: BytesMut,
}

enum Introduction {
    ForNamenode(ServerSession, Peer),
    /// With the block token that was proved, and the bytes that stand for all else that was read.
    ForDatanode(Option<Token>, Vec<u8>),
}

pub async fn serve(listener: Listener, shared: Arc<Shared>) -> Result<()> {
    let task = move |socket, guest| {
        let shared = shared.clone();
        async move {
            let input = BytesMut::new();
            let mut connection = Connection { socket, input };
            if let Err(error) = connection.serve(shared, &guest).await {
                tracing::debug!("closing a connection: {error}");
                // The client may be gone, and then there is nobody to tell.
                drop(tokio::time::timeout(PARTING_TIMEOUT, connection.part(&error)).await);
            }
        }
    };
    listener.serve_tasks(task).await
}

impl Connection {
    async fn serve(&mut self, shared: Arc<Shared>, guest: &Guest) -> Result<()> {
        let (mut session, peer) = match self.introduce(shared.clone()).await? {
            Introduction::ForNamenode(session, peer) => (session, peer),
            Introduction::ForDatanode(token, read) => {
                // A block op is the datanode's to judge, and one refusal ends it. A stranger could
                // stay by leaving refused calls unread, so those, which are brief, keep the deadline.
                if read.starts_with(&transfer::VERSION) {
                    guest.welcome();
                }
                let _busy = guest.busy();
                // An IPC farewell would only garble a block's bytes.
                if let Err(error) = relay(&mut self.socket, token, &read, &shared).await {
                    tracing::debug!("a relayed connection ended: {error}");
                }
                return Ok(());
            }
        };
        guest.welcome();

        let mut calls = FuturesUnordered::new();
        let mut bytes_in_flight = 0;
        loop {
            let has_room =
                |calls: usize, bytes| calls < MAX_CALLS_IN_FLIGHT && bytes < MAX_BYTES_IN_FLIGHT;
            let mut answered = Vec::new();
            while has_room(calls.len(), bytes_in_flight)
                && answered.len() < MAX_WRITE_BYTES
                && let Some(frame) = self.take_frame(MAX_REQUEST_BYTES)?
            {
                if let Received::Call(call) = session.receive(&frame)? {
                    let (mut reply, bytes) = (dispatch(&peer, &call), frame.len());
                    // Most reads wait for nothing, and need no place among the calls in flight.
                    if let Some(reply) = (&mut reply).now_or_never() {
                        answered.extend(reply);
                    } else {
                        bytes_in_flight += bytes;
                        calls.push(reply.map(move |reply| (reply, bytes)));
                    }
                }
            }
            if !answered.is_empty() {
                let _busy = guest.busy();
                self.socket.write_all(&answered).await?;
                continue;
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
            return Ok(Introduction::ForDatanode(None, preamble.to_vec()));
        }
        let mut session = ServerSession::new(preamble)?;
        let (authority, mut claims, mut block_token) = (&shared.authority, None, None);
        let claimed = loop {
            let frame = self.early_frame().await?;
            let answer = match session.receive(&frame)? {
                Received::Context { protocol, .. } if protocol == DATANODE_PROTOCOL => {
                    // Signing in sends a preamble of its own.
                    let preamble = if block_token.is_some() {
                        &[][..]
                    } else {
                        &preamble
                    };
                    let length = (frame.len() as u32).to_be_bytes();
                    let read = [preamble, &length, &frame, &self.input].concat();
                    return Ok(Introduction::ForDatanode(block_token, read));
                }
                Received::Context { user, .. } => break user,
                Received::Proof(proof) if BlockTokens::is_identifier(proof.identifier()) => {
                    let token = authority.block_tokens.complete(proof.identifier().to_vec());
                    proof.verify(&block_token.insert(token).password)?
                }
                Received::Proof(proof) => {
                    let welcome = proof.verify(&authority.signer.password(proof.identifier()))?;
                    let claims = claims.insert(Claims::parse(proof.identifier())?);
                    authority.validity.confirm(claims).await?;
                    welcome
                }
                Received::Answer(answer) => answer,
                Received::Call(_) | Received::Ping => continue,
            };
            self.socket.write_all(&answer).await?;
        };
        let (local, peer) = (self.socket.local_addr()?, self.socket.peer_addr()?);
        let caller = match claims {
            Some(claims) => Ok(Caller::holding(claims)),
            None => authority.identify(Identify { local, peer }).await,
        };
        let (name, caller) = match caller.and_then(|it| Ok((it.act_as(claimed.as_deref())?, it))) {
            Ok(known) => known,
            Err(refusal) => {
                drop(self.refuse_first_call(&mut session, &refusal).await);
                return Err(refusal);
            }
        };
        // A superuser who claims another's name is treated as that user would be.
        let is_superuser = name == shared.owner || caller.is_superuser() && name == caller.name();
        blocking(move || {
            let user = User {
                groups: groups_of(&name),
                name,
                is_superuser,
                host: peer.ip().to_string(),
                token: caller.token().cloned(),
            };
            Ok(Introduction::ForNamenode(session, Peer { shared, user }))
        })
        .await
    }

    /// Given only a farewell, hdfs-native would wait for ever for the answer to its call.
    async fn refuse_first_call(
        &mut self,
        session: &mut ServerSession,
        refusal: &Error,
    ) -> Result<()> {
        loop {
            let frame = self.early_frame().await?;
            if let Received::Call(call) = session.receive(&frame)? {
                let answer = call.reply_to.failure(refusal);
                return Ok(self.socket.write_all(&answer).await?);
            }
        }
    }

    /// The next frame of a caller who is not known.
    async fn early_frame(&mut self) -> Result<BytesMut> {
        loop {
            match self.take_frame(MAX_INTRODUCTION_BYTES)? {
                Some(frame) => return Ok(frame),
                None => self.read().await?,
            }
        }
    }

    /// Tells the client why. Closing a socket with bytes unread would reset it, and lose the answer.
    async fn part(&mut self, cause: &Error) -> io::Result<u64> {
        self.socket
            .write_all(&ServerSession::farewell(cause))
            .await?;
        self.socket.shutdown().await?;
        io::copy(
            &mut (&mut self.socket).take(READ_BYTES as u64),
            &mut io::sink(),
        )
        .await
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
