//! The messages of `datatransfer.proto`, declared as in [`crate::hdfs`].

#![allow(missing_docs)]

use crate::checksum::Checksum;
use crate::hdfs::{DatanodeInfo, ExtendedBlock, LocatedBlock, Token, enums, messages};
use crate::{Error, ErrorKind, Result};

enums! {
    Status { Success = 0, Failed = 1, BadToken = 5, ChecksumOk = 6, Unsupported = 7 }
    Stage {
        Append = 0,
        AppendRecovery = 1,
        StreamingRecovery = 3,
        CloseRecovery = 5,
        Create = 6,
        TransferUnfinished = 7,
        TransferFinalized = 8,
    }
    BlockChecksumType { Md5 = 1, CompositeCrc = 2 }
}

messages! {
    BaseHeader { 1 required message block: ExtendedBlock, 2 required message token: Token }
    ClientHeader { 1 required message base: BaseHeader, 2 required string client_name: String }
    ChecksumMessage { 1 required int32 kind: i32, 2 required uint32 bytes_per_checksum: u32 }
    BlockChecksumOptions { 1 required int32 kind: i32 }

    OpReadBlock {
        1 required message header: ClientHeader,
        2 required uint64 offset: u64,
        3 required uint64 len: u64,
    }
    /// `targets` are the datanodes after the one that receives this.
    OpWriteBlock {
        1 required message header: ClientHeader,
        2 repeated message targets: Vec<DatanodeInfo>,
        4 required int32 stage: i32,
        5 required uint32 pipeline_size: u32,
        6 required uint64 min_bytes_rcvd: u64,
        7 required uint64 max_bytes_rcvd: u64,
        8 required uint64 latest_generation_stamp: u64,
        9 required message requested_checksum: ChecksumMessage,
    }
    OpTransferBlock {
        1 required message header: ClientHeader,
        2 repeated message targets: Vec<DatanodeInfo>,
    }
    OpBlockChecksum {
        1 required message header: BaseHeader,
        2 optional message options: Option<BlockChecksumOptions>,
    }

    BlockOpResponse {
        1 required int32 status: i32,
        2 required string first_bad_link: String,
        3 optional message checksum_response: Option<BlockChecksumResponse>,
        4 optional message read_info: Option<ReadChecksumInfo>,
        5 optional string message: Option<String>,
    }
    ReadChecksumInfo {
        1 required message checksum: ChecksumMessage,
        2 required uint64 chunk_offset: u64,
    }
    BlockChecksumResponse {
        1 required uint32 bytes_per_crc: u32,
        2 required uint64 crc_per_block: u64,
        3 required bytes block_checksum: Vec<u8>,
        4 required int32 crc_type: i32,
        5 optional message options: Option<BlockChecksumOptions>,
    }
    ClientReadStatus { 1 required int32 status: i32 }

    PacketHeader {
        1 required fixed64 offset: u64,
        2 required sfixed64 seqno: i64,
        3 required bool last: bool,
        4 required fixed32 data_len: u32,
        5 required bool sync: bool,
    }
    /// One reply for each datanode from the sender on. `cause` is Howdah's own; others skip it.
    PipelineAck {
        1 required sint64 seqno: i64,
        2 repeated int32 replies: Vec<i32>,
        1000 optional string cause: Option<String>,
    }
}

impl From<&LocatedBlock> for BaseHeader {
    fn from(located: &LocatedBlock) -> Self {
        Self {
            block: located.b.clone(),
            token: located.block_token.clone(),
        }
    }
}

impl From<Checksum> for ChecksumMessage {
    fn from(checksum: Checksum) -> Self {
        Self {
            kind: checksum.kind() as i32,
            bytes_per_checksum: checksum.chunk_bytes() as u32,
        }
    }
}

impl ChecksumMessage {
    pub fn checksum(&self) -> Result<Checksum> {
        Checksum::new(self.kind, self.bytes_per_checksum)
    }
}

impl BlockOpResponse {
    /// The response that refuses an op.
    pub fn refusal(error: &Error) -> Self {
        let status = match error.kind() {
            ErrorKind::AccessDenied => Status::BadToken,
            ErrorKind::Unsupported => Status::Unsupported,
            _ => Status::Failed,
        };
        Self {
            status: status as i32,
            message: Some(error.to_string()),
            ..Self::default()
        }
    }

    /// The error, if this is a refusal.
    pub fn check(&self) -> Result<()> {
        let kind = match Status::try_from(self.status) {
            Ok(Status::Success) => return Ok(()),
            Ok(Status::BadToken) => ErrorKind::AccessDenied,
            Ok(Status::Unsupported) => ErrorKind::Unsupported,
            _ => ErrorKind::Io,
        };
        let message = self.message().lines().next();
        Err(Error::new(kind, message.unwrap_or("the datanode refused")))
    }
}
