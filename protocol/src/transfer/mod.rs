//! HDFS's block transfer protocol, by which clients and datanodes move a block's bytes.
//!
//! A request is the version, an op code and a message. A [`BlockOpResponse`] answers it, and for
//! reads and writes packets follow. After an op that went well, the connection can carry another.

mod connection;
mod messages;
mod packet;
mod pipeline;
mod pool;
mod socket;

pub use connection::Connection;
pub use messages::{
    BaseHeader, BlockChecksumOptions, BlockChecksumResponse, BlockChecksumType, BlockOpResponse,
    ChecksumMessage, ClientHeader, ClientReadStatus, OpBlockChecksum, OpReadBlock, OpTransferBlock,
    OpWriteBlock, PacketHeader, PipelineAck, ReadChecksumInfo, Stage, Status,
};
pub use packet::{HEARTBEAT_SEQNO, PACKET_BYTES, Packet};
pub use pipeline::{Fault, Pipeline};
pub use pool::Pool;
pub use socket::{PROBE_AFTER, Patience};

/// The first bytes of every request: version 28.
pub const VERSION: [u8; 2] = [0, 28];

/// A request, which names its op code.
pub trait Op: prost::Message + Default {
    /// The byte after [`VERSION`].
    const CODE: u8;
}

impl Op for OpWriteBlock {
    const CODE: u8 = 80;
}

impl Op for OpReadBlock {
    const CODE: u8 = 81;
}

impl Op for OpBlockChecksum {
    const CODE: u8 = 85;
}

impl Op for OpTransferBlock {
    const CODE: u8 = 86;
}
