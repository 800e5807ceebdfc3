//! Accepts connections and runs their ops.
//!
//! One port serves both the block transfer protocol and `ClientDatanodeProtocol`, whose first
//! bytes differ.

use std::convert::Infallible;
use std::net::TcpStream;
use std::sync::Arc;
use std::thread;

use protocol::hdfs::calls::{GetReplicaVisibleLength, Length};
use protocol::hdfs::{Access, Token};
use protocol::ipc::{self, Call, Received, Rpc, ServerSession};
use protocol::net::{Guest, Listener};
use protocol::transfer::{
    self, BaseHeader, BlockOpResponse, Connection, Op, OpBlockChecksum, OpReadBlock,
    OpTransferBlock, OpWriteBlock, Packet,
};
use protocol::{Error, ErrorKind, Result, net};
use tracing::{debug, warn};

use crate::{Node, block_checksum, copy, receiver, sender};

/// The only call names one block.
const MAX_CALL_BYTES: usize = 64 << 10;

/// What a connection is good for after an op. An op's `Err` is a refusal that is yet to be sent.
pub enum Next {
    Op,
    Close,
}

pub fn serve(listener: Listener, node: &Arc<Node>, max_connections: usize) -> Infallible {
    listener.serve(max_connections, |socket, guest| {
        let guest = match guest {
            Ok(guest) => guest,
            Err(full) => return refuse(&mut Connection::new(socket), &full),
        };
        let node = Arc::clone(node);
        let thread = thread::Builder::new().spawn(move || {
            if let Err(error) = serve_connection(&node, socket, &guest) {
                debug!("a connection ended: {error}");
            }
        });
        thread.map(drop)
    })
}

fn serve_connection(node: &Node, socket: TcpStream, guest: &Guest) -> Result<()> {
    net::tune(&socket)?;
    let mut client = Connection::new(socket);
    if client.peek()? == Some(ipc::MAGIC[0]) {
        return serve_calls(node, &mut client, guest).or_else(|error| {
            client.put_bytes(&ServerSession::farewell(&error))?;
            client.flush()?;
            Err(error)
        });
    }
    let mut packet = Packet::default();
    // Clients keep a connection for a few seconds, and an idle one ends with the read's timeout.
    while client.peek()?.is_some() {
        match serve_op(node, &mut client, guest, &mut packet) {
            Ok(Next::Op) => {}
            Ok(Next::Close) => break,
            Err(error) => return Ok(refuse(&mut client, &error)?),
        }
    }
    Ok(())
}

fn serve_op(
    node: &Node,
    client: &mut Connection,
    guest: &Guest,
    packet: &mut Packet,
) -> Result<Next> {
    let [version @ .., code] = client.read_array::<3>()?;
    if version != transfer::VERSION {
        return Err(Error::invalid(
            "this port speaks version 28 of HDFS's block transfer protocol",
        ));
    }
    let admit = |header: &BaseHeader, access| {
        node.admit(header, access)?;
        guest.welcome();
        Result::<_>::Ok(guest.busy())
    };
    match code {
        OpWriteBlock::CODE => {
            let op: OpWriteBlock = client.receive()?;
            let _busy = admit(&op.header.base, Access::Write)?;
            receiver::write_block(node, client, op, packet)
        }
        OpReadBlock::CODE => {
            let op: OpReadBlock = client.receive()?;
            let _busy = admit(&op.header.base, Access::Read)?;
            sender::read_block(node, client, &op)
        }
        OpBlockChecksum::CODE => {
            let op: OpBlockChecksum = client.receive()?;
            let _busy = admit(&op.header, Access::Read)?;
            block_checksum::block_checksum(node, client, op).map(|()| Next::Op)
        }
        OpTransferBlock::CODE => {
            let op: OpTransferBlock = client.receive()?;
            let _busy = admit(&op.header.base, Access::Write)?;
            copy::transfer_block(node, client, op).map(|()| Next::Op)
        }
        _ => Err(Error::new(
            ErrorKind::Unsupported,
            format!("Howdah does not support block op {code}"),
        )),
    }
}

fn refuse(client: &mut Connection, error: &Error) -> std::io::Result<()> {
    warn!("refused: {}", error.message().escape_debug());
    client.send(&BlockOpResponse::refusal(error))
}

fn serve_calls(node: &Node, client: &mut Connection, guest: &Guest) -> Result<()> {
    let mut session = ServerSession::new(client.read_array()?)?;
    let mut token = Token::default();
    while client.peek()?.is_some() {
        let frame = ipc::read_frame(client, MAX_CALL_BYTES)?;
        let answer = match session.receive(&frame)? {
            Received::Context { .. } | Received::Ping => continue,
            Received::Answer(answer) => answer,
            Received::Proof(proof) => {
                token = node.tokens.complete(proof.identifier().to_vec());
                proof.verify(&token.password)?
            }
            Received::Call(call) => match visible_length(node, &token, &call) {
                Ok(length) => {
                    guest.welcome();
                    call.reply_to.success(&Length { length })
                }
                Err(error) => call.reply_to.failure(&error),
            },
        };
        client.put_bytes(&answer)?;
        client.flush()?;
    }
    Ok(())
}

/// The call has no room for a block token, so its connection signs in with one.
fn visible_length(node: &Node, token: &Token, call: &Call<'_>) -> Result<u64> {
    if call.method != GetReplicaVisibleLength::METHOD {
        return Err(call.no_such_method());
    }
    let request: GetReplicaVisibleLength = call.request()?;
    let block = request.block.block();
    node.tokens
        .verify(token, block.id, Access::Read, protocol::now_ms())?;
    node.store.visible_length(block)
}
