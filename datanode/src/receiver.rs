//! Answers `WRITE_BLOCK`: stores a block's packets, and passes them down the pipeline.
//!
//! Packets flow down and acks flow back up. One thread serves both directions, by waiting on both
//! sockets whenever an ack is due. A packet is stored before it is passed on, so a datanode always
//! has what those below it have; and passed on before it is synced, so that they all sync at once.

use std::collections::VecDeque;
use std::io;
use std::net::Shutdown;
use std::time::{Duration, Instant};

use protocol::checksum::Checksum;
use protocol::datanode_calls::Block;
use protocol::transfer::{
    BlockOpResponse, Connection, Fault, OpWriteBlock, PROBE_AFTER, Packet, Patience, Pipeline,
    PipelineAck, Stage, Status,
};
use protocol::{Error, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use tracing::warn;

use crate::Node;
use crate::pace::Pace;
use crate::server::Next;
use crate::store::Writer;

/// Above the 80 that Java's client keeps on their way.
const MAX_UNACKED_PACKETS: usize = 128;
/// The sequence number of an ack that reports a failure.
const UNKNOWN_SEQNO: i64 = -2;

pub fn write_block(
    node: &Node,
    upstream: &mut Connection,
    op: OpWriteBlock,
    packet: &mut Packet,
) -> Result<Next> {
    let stage = Stage::try_from(op.stage).map_err(Error::invalid)?;
    let checksum = op.requested_checksum.checksum()?;
    let writer = open_writer(node, &op, stage, checksum)?;
    let id = op.header.base.block.block_id;
    let is_copy = matches!(stage, Stage::TransferUnfinished | Stage::TransferFinalized);

    let pace = node.traffic.pace(&op.header.client_name);
    let targets = op.targets.clone();
    let mirror = (!targets.is_empty())
        .then(|| Pipeline::open(&node.pool, &targets, op, Patience::WhileAlive));
    let mirror = match mirror.transpose() {
        Ok(mirror) => mirror,
        Err(fault) => {
            if is_copy || stage == Stage::Create {
                writer.discard();
            }
            upstream.send(&BlockOpResponse {
                first_bad_link: targets[fault.node].id.transfer_address(),
                ..BlockOpResponse::refusal(&fault.error)
            })?;
            return Ok(Next::Close);
        }
    };

    let mut receiver = Receiver {
        upstream,
        mirror,
        writer,
        checksum,
        stage,
        pace,
        nodes: 1 + targets.len(),
        unacked: VecDeque::new(),
    };
    if stage == Stage::CloseRecovery {
        // Every datanode has every byte, and no packets follow.
        receiver.writer.finalize()?;
        receiver.upstream.send(&BlockOpResponse::default())?;
    } else if let Err(fault) = receiver.receive(packet) {
        warn!(
            "cannot write blk_{id}: {}",
            fault.error.message().escape_debug()
        );
        let Receiver { writer, .. } = { receiver };
        if is_copy {
            writer.discard();
        }
        // If the sender has gone, there is nobody left to tell.
        drop(report_fault(upstream, &fault));
        return Ok(Next::Close);
    }
    if let Some(mirror) = receiver.mirror {
        mirror.finish(&node.pool);
    }
    Ok(Next::Op)
}

fn open_writer<'a>(
    node: &'a Node,
    op: &OpWriteBlock,
    stage: Stage,
    checksum: Checksum,
) -> Result<Writer<'a>> {
    // Java's client puts the file's block size in place of the block's length.
    let Block { id, stamp, .. } = op.header.base.block.block();
    let new_stamp = stamp.max(op.latest_generation_stamp);
    match stage {
        Stage::Create | Stage::TransferUnfinished | Stage::TransferFinalized => {
            node.store.create(id, new_stamp, checksum)
        }
        Stage::Append | Stage::AppendRecovery | Stage::StreamingRecovery | Stage::CloseRecovery => {
            // The new stamp outdates every replica outside the pipeline.
            if stage == Stage::Append {
                node.store.verify_for_append(op.header.base.block.block())?;
            } else {
                node.store.verify(op.header.base.block.block(), |_| {})?;
            }
            let lengths = op.min_bytes_rcvd..=op.max_bytes_rcvd;
            node.store.reopen(id, stamp..=new_stamp, lengths)
        }
    }
}

struct Receiver<'a> {
    upstream: &'a mut Connection,
    /// The rest of the pipeline.
    mirror: Option<Pipeline>,
    writer: Writer<'a>,
    checksum: Checksum,
    stage: Stage,
    pace: Pace<'a>,
    /// How many datanodes an ack speaks for.
    nodes: usize,
    unacked: VecDeque<Unacked>,
}

struct Unacked {
    seqno: i64,
    /// The block's length after the packet.
    end: u64,
    since: Instant,
}

impl Receiver<'_> {
    fn receive(&mut self, packet: &mut Packet) -> Result<(), Fault> {
        self.upstream.put(&BlockOpResponse::default());
        loop {
            // While packets are at hand, small writes gather in the buffers.
            if self.upstream.buffered().is_empty() || self.unacked.len() >= MAX_UNACKED_PACKETS {
                self.acknowledge(false)?;
            }
            self.upstream.read_packet(self.checksum, packet)?;
            self.store(packet)?;
            self.pace.wrote(packet.data.len());
            if packet.header.last {
                return self.acknowledge(true);
            }
        }
    }

    fn store(&mut self, packet: &Packet) -> Result<(), Fault> {
        let header = &packet.header;
        self.checksum
            .verify(header.offset, &packet.data, &packet.sums)?;
        if !packet.data.is_empty() {
            self.writer.append(packet, self.checksum)?;
        }
        let end = header.offset + packet.data.len() as u64;
        if header.last && end != self.writer.length() {
            let length = self.writer.length();
            return Err(
                Error::invalid(format!("a block of {length} bytes cannot end at {end}")).into(),
            );
        }
        if let Some(mirror) = &mut self.mirror {
            mirror.put(packet).map_err(downstream)?;
            if header.last || header.sync {
                mirror.flush().map_err(downstream)?;
            }
        }
        if header.last && self.stage != Stage::TransferUnfinished {
            self.writer.finalize()?;
        } else if header.last || header.sync {
            self.writer.sync()?;
        }
        self.unacked.push_back(Unacked {
            seqno: header.seqno,
            end,
            since: Instant::now(),
        });
        Ok(())
    }

    /// Passes acks up until none is owed or, unless `all` are wanted, until a packet comes.
    fn acknowledge(&mut self, all: bool) -> Result<(), Fault> {
        while let Some(&Unacked { seqno, end, since }) = self.unacked.front() {
            if let Some(mirror) = &mut self.mirror {
                mirror.flush().map_err(downstream)?;
                if mirror.connection().buffered().is_empty() {
                    self.upstream.flush()?;
                    let may_read_on = !all && self.unacked.len() < MAX_UNACKED_PACKETS;
                    if may_read_on && packet_comes_first(self.upstream, mirror.connection(), since)?
                    {
                        return Ok(());
                    }
                }
                if mirror.next_ack().map_err(downstream)? != seqno {
                    return Err(downstream(Error::invalid("an ack is out of order").into()));
                }
            }
            self.writer.acknowledge(end);
            self.upstream.put(&PipelineAck {
                seqno,
                replies: vec![Status::Success as i32; self.nodes],
                cause: None,
            });
            self.unacked.pop_front();
        }
        Ok(self.upstream.flush()?)
    }
}

/// Waits for the next packet, or for the ack that `mirror` has owed `since` then. One that is late
/// is left to a plain read, which finds out whether the mirror lives.
fn packet_comes_first(
    upstream: &Connection,
    mirror: &Connection,
    since: Instant,
) -> Result<bool, Fault> {
    let packet_is_here = !upstream.buffered().is_empty();
    let patience = PROBE_AFTER.saturating_sub(since.elapsed());
    let timeout = if packet_is_here {
        Duration::ZERO
    } else {
        patience
    };
    let timeout = Timespec::try_from(timeout).map_err(Error::other)?;
    let mut sockets = [mirror, upstream].map(|peer| PollFd::new(peer.socket(), PollFlags::IN));
    let ready = retry_on_intr(|| poll(&mut sockets, Some(&timeout))).map_err(io::Error::from)?;
    let is_late = patience.is_zero() || ready == 0 && !packet_is_here;
    Ok(sockets[0].revents().is_empty() && !is_late)
}

/// Names the datanode at fault to the sender.
fn report_fault(upstream: &mut Connection, fault: &Fault) -> io::Result<()> {
    let mut replies = vec![Status::Success as i32; fault.node];
    replies.push(Status::Failed as i32);
    upstream.send(&PipelineAck {
        seqno: UNKNOWN_SEQNO,
        replies,
        cause: Some(fault.error.to_string()),
    })?;
    // Closing on unread packets would reset the connection, and the sender would blame us.
    upstream.socket().shutdown(Shutdown::Write)?;
    io::copy(upstream, &mut io::sink()).map(drop)
}

/// A fault of the mirror's pipeline, as one of ours.
fn downstream(fault: Fault) -> Fault {
    Fault {
        node: fault.node + 1,
        ..fault
    }
}
