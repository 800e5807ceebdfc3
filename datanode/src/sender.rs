//! Answers `READ_BLOCK`.
//!
//! Bytes go out with their stored CRCs, unread. The reader verifies them, which covers the network
//! too, and reports a bad replica to the namenode.

use std::ops::Range;

use protocol::replica::ReplicaFile;
use protocol::transfer::{
    BlockOpResponse, ClientReadStatus, Connection, OpReadBlock, PACKET_BYTES, Packet, PacketHeader,
    ReadChecksumInfo,
};
use protocol::{Result, os};

use crate::Node;
use crate::pace::Pace;
use crate::server::Next;

/// Below this, copying the bytes costs less than a system call and a TCP segment of their own.
const MIN_SEND_FILE_BYTES: usize = 16 << 10;

pub fn read_block(node: &Node, client: &mut Connection, op: &OpReadBlock) -> Result<Next> {
    let (_, file) = node.store.open_reader(op.header.base.block.block())?;
    let range = file.widen(op.offset..op.offset.saturating_add(op.len))?;
    client.put(&BlockOpResponse {
        read_info: Some(ReadChecksumInfo {
            checksum: file.checksum().into(),
            chunk_offset: range.start,
        }),
        ..BlockOpResponse::default()
    });
    // A reader that has seen enough just hangs up.
    let pace = node.traffic.pace(&op.header.client_name);
    let sent = send(&file, range, client, pace).and_then(|()| client.receive::<ClientReadStatus>());
    Ok(sent.map_or(Next::Close, |_| Next::Op))
}

fn send(
    file: &ReplicaFile,
    range: Range<u64>,
    client: &mut Connection,
    mut pace: Pace,
) -> Result<()> {
    let mut packet = Packet::default();
    for run in file.runs(range.clone(), PACKET_BYTES) {
        pace.read(run.bytes);
        packet.header.offset = run.offset;
        packet.header.data_len = run.bytes as u32;
        file.read_sums(run, &mut packet.sums)?;
        if run.bytes < MIN_SEND_FILE_BYTES {
            packet.data.resize(run.bytes, 0);
            file.read_unverified(run, &mut packet.data)?;
            client.put_packet(&packet)?;
        } else {
            client.put_packet_head(&packet.header, &packet.sums)?;
            client.flush()?;
            let bytes = run.data_at..run.data_at + run.bytes as u64;
            os::send_file(client.socket(), file.file(), bytes)?;
        }
        packet.header.seqno += 1;
    }
    client.put_packet_head(&PacketHeader::last(range.end, packet.header.seqno), &[])?;
    Ok(client.flush()?)
}
