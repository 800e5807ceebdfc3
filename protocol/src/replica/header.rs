//! The first bytes of a replica, which say whose it is and how to read it.

use crate::checksum::Checksum;
use crate::{Error, ErrorKind, Result};

pub const BYTES: usize = 34;
pub const PROMISE_BYTES: usize = 12;

const VERSION: u8 = 1;

pub fn encode(cluster_id: &str, block_id: u64, checksum: Checksum) -> Vec<u8> {
    let mut header = vec![VERSION, checksum.kind() as u8];
    header.extend((checksum.chunk_bytes() as u32).to_be_bytes());
    header.extend(block_id.to_be_bytes());
    header.extend(&blake3::hash(cluster_id.as_bytes()).as_bytes()[..16]);
    header.extend(crc32fast::hash(&header).to_be_bytes());
    header
}

/// A damaged header is `Corrupt`. A sound one that is not ours to read is `Unsupported`.
pub fn decode(header: [u8; BYTES], cluster_id: &str, block_id: u64) -> Result<Checksum> {
    let [version, kind, a, b, c, d, ..] = header;
    if version > VERSION {
        let message = format!("the replica has format {version}, from a newer release of Howdah");
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let (fields, crc) = header.split_at(BYTES - 4);
    let checksum = Checksum::new(kind.into(), u32::from_be_bytes([a, b, c, d])).ok();
    let checksum = checksum.filter(|_| crc32fast::hash(fields).to_be_bytes() == crc);
    let checksum = checksum.ok_or_else(|| Error::corrupt("the replica's header is damaged"))?;
    if encode(cluster_id, block_id, checksum) != header {
        let message = "the replica belongs to another cluster or block";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    Ok(checksum)
}

pub fn encode_promise(length: u64) -> Vec<u8> {
    let length = length.to_be_bytes();
    [&length[..], &crc32fast::hash(&length).to_be_bytes()].concat()
}

/// One that is absent or damaged promises nothing.
pub fn decode_promise(note: [u8; PROMISE_BYTES]) -> u64 {
    let [length @ .., _, _, _, _] = note;
    let length = u64::from_be_bytes(length);
    if encode_promise(length) == note {
        length
    } else {
        0
    }
}
