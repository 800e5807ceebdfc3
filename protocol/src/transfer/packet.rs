//! Packets: a `u32` length, a `u16` header length, the header, the sums and the data.
//!
//! The first length counts itself, the sums and the data, but not the header.

use std::io::{self, Read};

use prost::Message;

use super::{Connection, PacketHeader};
use crate::checksum::Checksum;
use crate::{Error, Result};

/// The data in the packets that Howdah sends. Eight times Hadoop's, for fewer system calls, yet
/// small enough to stay in a core's cache from one copy to the next.
pub const PACKET_BYTES: usize = 512 << 10;
/// The sequence number of an empty packet that keeps an idle pipeline open.
pub const HEARTBEAT_SEQNO: i64 = -1;

/// Hadoop's limit.
const MAX_PACKET_BYTES: usize = 16 << 20;

/// Some of a block's bytes. The last packet of a block has none.
#[derive(Debug, Default)]
pub struct Packet {
    /// Where the data belongs. Its `data_len` is the length of `data`.
    pub header: PacketHeader,
    /// The CRCs of `data`, in chunks counted from its start.
    pub sums: Vec<u8>,
    /// The bytes.
    pub data: Vec<u8>,
}

impl PacketHeader {
    /// The header of the empty packet that ends a stream at `offset`.
    pub fn last(offset: u64, seqno: i64) -> Self {
        Self {
            offset,
            seqno,
            last: true,
            ..Self::default()
        }
    }
}

impl Connection {
    /// Reads a packet into `packet`'s buffers. It is for the caller to verify it.
    pub fn read_packet(&mut self, checksum: Checksum, packet: &mut Packet) -> Result<()> {
        packet.header = self.read_packet_head(checksum, &mut packet.sums)?;
        packet.data.resize(packet.header.data_len as usize, 0);
        Ok(self.read_exact(&mut packet.data)?)
    }

    /// Reads a packet up to its data, so that the caller can choose where that goes.
    pub fn read_packet_head(
        &mut self,
        checksum: Checksum,
        sums: &mut Vec<u8>,
    ) -> Result<PacketHeader> {
        let length = u32::from_be_bytes(self.read_array()?) as usize;
        if length > MAX_PACKET_BYTES {
            return Err(Error::invalid(format!(
                "a packet of {length} bytes is above the limit of {MAX_PACKET_BYTES}"
            )));
        }
        let mut header = vec![0; u16::from_be_bytes(self.read_array()?).into()];
        self.read_exact(&mut header)?;
        let header = PacketHeader::decode(&header[..]).map_err(Error::invalid)?;
        let data_bytes = header.data_len as usize;
        let sums_bytes = checksum.sums_bytes(data_bytes);
        if length != 4 + sums_bytes + data_bytes || header.offset > i64::MAX as u64 {
            return Err(Error::invalid("a packet disagrees with its header"));
        }
        sums.resize(sums_bytes, 0);
        self.read_exact(sums)?;
        Ok(header)
    }

    /// Writes a packet. A small one stays buffered.
    pub fn put_packet(&mut self, packet: &Packet) -> io::Result<()> {
        self.put_packet_head(&packet.header, &packet.sums)?;
        self.put_bytes(&packet.data)
    }

    /// Writes a packet up to its data.
    pub fn put_packet_head(&mut self, header: &PacketHeader, sums: &[u8]) -> io::Result<()> {
        let length = 4 + sums.len() as u32 + header.data_len;
        let header = header.encode_to_vec();
        self.put_bytes(&length.to_be_bytes())?;
        self.put_bytes(&(header.len() as u16).to_be_bytes())?;
        self.put_bytes(&header)?;
        self.put_bytes(sums)
    }
}
