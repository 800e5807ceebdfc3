//! A file's checksum, from those that datanodes give for its blocks.

use md5::{Digest, Md5};
use protocol::checksum::CompositeCrc;
use protocol::hdfs::{ChecksumType, LocatedBlock};
use protocol::transfer::{
    BlockChecksumOptions, BlockChecksumResponse, BlockChecksumType, OpBlockChecksum,
};
use protocol::{Context, Error, Result, net};

use super::cluster::Cluster;
use crate::fs::{ChecksumMode, FileChecksum};

pub fn file_checksum(cluster: &Cluster, path: &str, mode: ChecksumMode) -> Result<FileChecksum> {
    let located = cluster.locate(path, 0..u64::MAX)?;
    if located.under_construction {
        return Err(Error::other(format!(
            "Fail to get checksum, since file {path} is under construction."
        )));
    }
    let blocks = located.blocks.iter();
    let sums = blocks
        .clone()
        .map(|block| block_checksum(cluster, block, mode));
    let sums = sums
        .collect::<Result<Vec<_>>>()
        .context(|| format!("cannot checksum {path}"))?;
    // Hadoop gives an empty file the MD5 form in either mode, and calls its CRC plain CRC32.
    let first = sums.first().cloned().unwrap_or_default();
    if sums.iter().any(|sum| sum.crc_type != first.crc_type) {
        return Err(Error::other(format!(
            "the blocks of {path} have different kinds of CRC"
        )));
    }
    let (kind, name) = match ChecksumType::try_from(first.crc_type) {
        Ok(ChecksumType::Crc32c) => (ChecksumType::Crc32c, "CRC32C"),
        _ => (ChecksumType::Crc32, "CRC32"),
    };

    if mode == ChecksumMode::CompositeCrc && !sums.is_empty() {
        let mut crc = CompositeCrc::new(kind);
        for (block, sum) in blocks.zip(sums) {
            let sum = sum.block_checksum.try_into();
            let sum = sum.map_err(|_| Error::other("a datanode gave no composite CRC"))?;
            crc.push(sum, block.b.num_bytes);
        }
        return Ok(FileChecksum {
            algorithm: format!("COMPOSITE-{name}"),
            bytes: crc.sum().to_vec(),
        });
    }

    let bytes_per_crc = first.bytes_per_crc;
    let crc_per_block = if sums.len() > 1 {
        first.crc_per_block
    } else {
        0
    };
    let mut digests: Vec<u8> = sums
        .into_iter()
        .flat_map(|sum| sum.block_checksum)
        .collect();
    // Hadoop hashes the whole of a buffer that starts at 32 bytes and doubles.
    digests.resize(digests.len().next_power_of_two().max(32), 0);
    let md5 = Md5::digest(&digests);
    Ok(FileChecksum {
        algorithm: format!("MD5-of-{crc_per_block}MD5-of-{bytes_per_crc}{name}"),
        bytes: [
            &bytes_per_crc.to_be_bytes()[..],
            &crc_per_block.to_be_bytes(),
            &md5,
        ]
        .concat(),
    })
}

fn block_checksum(
    cluster: &Cluster,
    block: &LocatedBlock,
    mode: ChecksumMode,
) -> Result<BlockChecksumResponse> {
    let kind = match mode {
        ChecksumMode::Md5OfMd5 => BlockChecksumType::Md5,
        ChecksumMode::CompositeCrc => BlockChecksumType::CompositeCrc,
    };
    let op = OpBlockChecksum {
        header: block.into(),
        options: Some(BlockChecksumOptions { kind: kind as i32 }),
    };
    cluster.ask_any(&block.locs, |datanode, patience| {
        let (response, connection) = cluster.pool.start(datanode, &op, net::TIMEOUT, patience)?;
        response.check()?;
        cluster.pool.release(datanode, connection);
        let sum = response.checksum_response;
        sum.ok_or_else(|| Error::other("a datanode gave no checksum"))
    })
}
