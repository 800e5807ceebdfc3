//! Sends a replica to other datanodes: to repair a block, or to mend a writer's pipeline.

use protocol::Result;
use protocol::datanode_calls::ReplicaState;
use protocol::hdfs::DatanodeInfo;
use protocol::transfer::{
    BlockOpResponse, ClientHeader, Connection, Fault, OpTransferBlock, OpWriteBlock, PACKET_BYTES,
    Packet, PacketHeader, Patience, Pipeline, Stage,
};

use crate::Node;

/// How many packets may be on their way, so that unread acks never fill the socket.
const WINDOW_PACKETS: i64 = 64;

/// Answers `TRANSFER_BLOCK`.
pub fn transfer_block(node: &Node, client: &mut Connection, op: OpTransferBlock) -> Result<()> {
    send(node, op.header, &op.targets)?;
    Ok(client.send(&BlockOpResponse::default())?)
}

/// Gives `targets` a replica with the stamp, length and state of ours.
pub fn send(node: &Node, mut header: ClientHeader, targets: &[DatanodeInfo]) -> Result<()> {
    let (replica, file) = node.store.open_reader(header.base.block.block())?;
    header.base.block.generation_stamp = replica.block.stamp;
    let stage = match replica.state {
        ReplicaState::Finalized => Stage::TransferFinalized,
        _ => Stage::TransferUnfinished,
    };
    let mut pace = node.traffic.pace(&header.client_name);
    let op = OpWriteBlock {
        header,
        stage: stage as i32,
        requested_checksum: file.checksum().into(),
        ..OpWriteBlock::default()
    };
    let stream = || -> Result<(), Fault> {
        let mut pipeline = Pipeline::open(&node.pool, targets, op, Patience::WhileAlive)?;
        let mut packet = Packet::default();
        for run in file.runs(0..file.length(), PACKET_BYTES) {
            pace.read(run.bytes);
            packet.header.offset = run.offset;
            packet.header.data_len = run.bytes as u32;
            packet.data.resize(run.bytes, 0);
            let read = file.read(run.offset, &mut packet.data, &mut packet.sums);
            read.inspect_err(|error| node.store.suspect(replica, error))?;
            pipeline.put(&packet)?;
            packet.header.seqno += 1;
            if packet.header.seqno > WINDOW_PACKETS {
                pipeline.next_ack()?;
            }
        }
        let seqno = packet.header.seqno;
        pipeline.put(&Packet {
            header: PacketHeader::last(file.length(), seqno),
            ..Packet::default()
        })?;
        while pipeline.next_ack()? != seqno {}
        pipeline.finish(&node.pool);
        Ok(())
    };
    stream().map_err(|fault| fault.error)
}
