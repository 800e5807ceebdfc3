//! Answers `BLOCK_CHECKSUM` from the stored CRCs, without reading the data.

use md5::{Digest, Md5};
use protocol::Result;
use protocol::checksum::CompositeCrc;
use protocol::replica::ReplicaFile;
use protocol::transfer::{
    BlockChecksumResponse, BlockChecksumType, BlockOpResponse, Connection, OpBlockChecksum,
};

use crate::Node;

pub fn block_checksum(node: &Node, client: &mut Connection, op: OpBlockChecksum) -> Result<()> {
    let (_, file) = node.store.open_reader(op.header.block.block())?;
    let (checksum, length) = (file.checksum(), op.header.block.num_bytes);
    let kind = op.options.as_ref().map(|options| options.kind);
    let block_checksum = if kind == Some(BlockChecksumType::CompositeCrc as i32) {
        let mut crc = CompositeCrc::new(checksum.kind());
        for_each_sum(&file, length, |sum, bytes| crc.push(sum, bytes))?;
        crc.sum().to_vec()
    } else {
        let mut md5 = Md5::new();
        for_each_sum(&file, length, |sum, _| md5.update(sum))?;
        md5.finalize().to_vec()
    };
    Ok(client.send(&BlockOpResponse {
        checksum_response: Some(BlockChecksumResponse {
            bytes_per_crc: checksum.chunk_bytes() as u32,
            crc_per_block: checksum.sums_bytes(file.length() as usize) as u64 / 4,
            block_checksum,
            crc_type: checksum.kind() as i32,
            options: op.options,
        }),
        ..BlockOpResponse::default()
    })?)
}

/// Visits the CRC and the size of each chunk in the replica's first `length` bytes.
fn for_each_sum(
    file: &ReplicaFile,
    length: u64,
    mut visit: impl FnMut([u8; 4], u64),
) -> Result<()> {
    let checksum = file.checksum();
    let tail = file.read_partial_chunk(length)?;
    let mut sums = Vec::new();
    let mut visit_all = |sums: &[u8], bytes: usize| {
        for sum in sums.as_chunks().0 {
            visit(*sum, bytes as u64);
        }
    };
    for run in file.runs(0..checksum.chunk_start(length), usize::MAX) {
        file.read_sums(run, &mut sums)?;
        visit_all(&sums, checksum.chunk_bytes());
    }
    checksum.compute(&tail, &mut sums);
    visit_all(&sums, tail.len());
    Ok(())
}
