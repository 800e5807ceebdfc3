//! Reads whole chunks of one replica into the caller's buffer, and verifies them there.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;

use protocol::checksum::Checksum;
use protocol::datanode_calls::{Replica, ReplicaState};
use protocol::hdfs::{DatanodeId, DatanodeInfo, ExtendedBlock, LocatedBlock};
use protocol::replica::{self, ReplicaFile};
use protocol::transfer::{
    ClientHeader, ClientReadStatus, Connection, OpReadBlock, Patience, Status,
};
use protocol::{Error, Result, net};

use super::cluster::Cluster;

pub struct BlockReader {
    /// What is still to come. It starts on a chunk.
    range: Range<u64>,
    checksum: Checksum,
    sums: Vec<u8>,
    via: Via,
}

enum Via {
    /// The replica's file, on our own node.
    File(ReplicaFile),
    Socket(Stream),
}

/// The packets of a `READ_BLOCK`.
struct Stream {
    datanode: DatanodeId,
    /// Goes back to the pool after the last packet.
    connection: Option<Connection>,
    /// The bytes of the block that the current packet holds.
    packet: Range<u64>,
}

impl BlockReader {
    /// Starts reading the chunks that hold `wanted` from `datanode`'s replica.
    pub fn open(
        cluster: &Cluster,
        block: &LocatedBlock,
        datanode: &DatanodeInfo,
        wanted: Range<u64>,
        patience: Patience,
    ) -> Result<Self> {
        let local = cluster
            .is_local(datanode)
            .then(|| open_file(cluster, &block.b));
        let (checksum, via) = match local.flatten() {
            Some(file) => (file.checksum(), Via::File(file)),
            None => Stream::open(cluster, block, &datanode.id, &wanted, patience)?,
        };
        let end = wanted.end.next_multiple_of(checksum.chunk_bytes() as u64);
        Ok(Self {
            range: checksum.chunk_start(wanted.start)..end.min(block.b.num_bytes),
            checksum,
            sums: Vec::new(),
            via,
        })
    }

    /// Whether the next chunk holds `offset`.
    pub fn is_at(&self, offset: u64) -> bool {
        self.range.contains(&offset) && self.checksum.chunk_start(offset) == self.range.start
    }

    /// Fills the front of `out`, which has room for a chunk, and says with which bytes of the block.
    /// Only a replica that fails its checksums gives a `Corrupt` error.
    pub fn read(&mut self, cluster: &Cluster, out: &mut [u8]) -> Result<Range<u64>> {
        let start = self.range.start;
        let room = start + self.checksum.chunk_start(out.len() as u64);
        let end = match &mut self.via {
            Via::File(file) => {
                let end = room.min(self.range.end);
                file.read(start, &mut out[..(end - start) as usize], &mut self.sums)?;
                end
            }
            Via::Socket(stream) => {
                let connection = stream.connection.as_mut().ok_or_else(out_of_step)?;
                if start == stream.packet.end {
                    let header = connection.read_packet_head(self.checksum, &mut self.sums)?;
                    stream.packet = start..start + u64::from(header.data_len);
                    let is_whole =
                        self.checksum.chunk_start(stream.packet.end) == stream.packet.end;
                    let fits = is_whole || stream.packet.end >= self.range.end;
                    if header.offset != start || stream.packet.is_empty() || !fits {
                        return Err(out_of_step());
                    }
                }
                let end = room.min(stream.packet.end);
                let data = &mut out[..(end - start) as usize];
                connection.read_exact(data)?;
                let verified = self
                    .checksum
                    .sums_bytes((start - stream.packet.start) as usize);
                self.checksum.verify(start, data, &self.sums[verified..])?;
                if end >= self.range.end {
                    // The bytes are good, even if the connection cannot be used again.
                    drop(stream.finish(cluster, self.checksum));
                }
                end
            }
        };
        self.range.start = end;
        Ok(start..end)
    }
}

/// The finalized replica on our own node. For anything else, the datanode must be asked.
fn open_file(cluster: &Cluster, block: &ExtendedBlock) -> Option<ReplicaFile> {
    let name = replica::file_name(Replica {
        block: block.block(),
        state: ReplicaState::Finalized,
    });
    let open =
        |disk: &PathBuf| File::open(replica::directory(disk, &block.pool_id).join(&name)).ok();
    let file = cluster.disks.iter().find_map(open)?;
    ReplicaFile::open(file, &block.pool_id, block.block_id, block.num_bytes).ok()
}

impl Stream {
    fn open(
        cluster: &Cluster,
        block: &LocatedBlock,
        datanode: &DatanodeId,
        wanted: &Range<u64>,
        patience: Patience,
    ) -> Result<(Checksum, Via)> {
        let op = OpReadBlock {
            header: ClientHeader {
                base: block.into(),
                client_name: cluster.new_client_name(),
            },
            offset: wanted.start,
            len: wanted.end - wanted.start,
        };
        let (response, connection) = cluster.pool.start(datanode, &op, net::TIMEOUT, patience)?;
        response.check()?;
        let info = response.read_info.unwrap_or_default();
        let checksum = info.checksum.checksum()?;
        let start = checksum.chunk_start(wanted.start);
        let stream = Self {
            datanode: datanode.clone(),
            connection: Some(connection),
            packet: start..start,
        };
        Ok((checksum, Via::Socket(stream)))
    }

    fn finish(&mut self, cluster: &Cluster, checksum: Checksum) -> Result<()> {
        let mut connection = self.connection.take().ok_or_else(out_of_step)?;
        if connection.read_packet_head(checksum, &mut Vec::new())?.last {
            let status = Status::ChecksumOk as i32;
            connection.send(&ClientReadStatus { status })?;
            cluster.pool.release(&self.datanode, connection);
        }
        Ok(())
    }
}

fn out_of_step() -> Error {
    Error::other("the datanode sent other bytes than were asked for")
}
