//! The messages that calls share: `hdfs.proto`.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::datanode_calls::{Block, Datanode};
use crate::{Error, ErrorKind};

enums! {
    AdminState { Normal = 0, Decommissioning = 1, Decommissioned = 2 }
    ChecksumType { Null = 0, Crc32 = 1, Crc32c = 2 }
    DiskState { Healthy = 0, Full = 1, ReadOnly = 2, Failed = 3 }
    FileType { Dir = 1, File = 2, Symlink = 3 }
    StorageType { Disk = 1 }
}

messages! {
    ExtendedBlock {
        1 required string pool_id: String,
        2 required uint64 block_id: u64,
        3 required uint64 generation_stamp: u64,
        4 required uint64 num_bytes: u64,
    }
    Token {
        1 required bytes identifier: Vec<u8>,
        2 required bytes password: Vec<u8>,
        3 required string kind: String,
        4 required string service: String,
    }
    /// `is_relayed` is Howdah's own: the namenode's port leads to this datanode too.
    DatanodeId {
        1 required string ip_addr: String,
        2 required string host_name: String,
        3 required string datanode_uuid: String,
        4 required uint32 xfer_port: u32,
        5 required uint32 info_port: u32,
        6 required uint32 ipc_port: u32,
        1000 optional bool is_relayed: Option<bool>,
    }
    /// Howdah sends a datanode's node name as its `upgrade_domain`. The fields from 1000 on are
    /// its own, and only a datanode report has them. `blocks_to_drain` is set while the datanode
    /// is being decommissioned; `incoming_copies` counts the repairs and moves on their way to it.
    DatanodeInfo {
        1 required message id: DatanodeId,
        2 required uint64 capacity: u64,
        3 required uint64 dfs_used: u64,
        4 required uint64 remaining: u64,
        5 required uint64 block_pool_used: u64,
        6 required uint64 last_update: u64,
        7 required uint32 xceiver_count: u32,
        8 required string location: String,
        9 required uint64 non_dfs_used: u64,
        10 required int32 admin_state: i32,
        14 optional string upgrade_domain: Option<String>,
        17 required uint32 num_blocks: u32,
        1000 optional message vitals: Option<Vitals>,
        1001 optional uint64 blocks_to_drain: Option<u64>,
        1002 optional uint64 incoming_copies: Option<u64>,
    }
    /// What a datanode says of itself, for people to read. Its counters begin when it starts.
    #[derive(Serialize, Deserialize)]
    Vitals {
        1 repeated message disks: Vec<DiskReport>,
        2 required uint64 bytes_read: u64,
        3 required uint64 bytes_written: u64,
    }
    /// One of a datanode's disks. `cause` says why it is read-only or has failed.
    #[derive(Serialize, Deserialize)]
    DiskReport {
        1 required string path: String,
        2 required int32 state: i32,
        3 optional string cause: Option<String>,
        4 required uint64 capacity: u64,
        5 required uint64 used: u64,
        6 required uint64 remaining: u64,
        7 required uint64 replicas: u64,
    }
    /// Clients index `storage_types` and `storage_ids` by replica.
    LocatedBlock {
        1 required message b: ExtendedBlock,
        2 required uint64 offset: u64,
        3 repeated message locs: Vec<DatanodeInfo>,
        4 required bool corrupt: bool,
        5 required message block_token: Token,
        6 repeated bool is_cached: Vec<bool>,
        7 repeated int32 storage_types: Vec<i32>,
        8 repeated string storage_ids: Vec<String>,
    }
    /// Apache HDFS sets the last two fields for encrypted and erasure-coded files.
    LocatedBlocks {
        1 required uint64 file_length: u64,
        2 repeated message blocks: Vec<LocatedBlock>,
        3 required bool under_construction: bool,
        4 optional message last_block: Option<LocatedBlock>,
        5 required bool is_last_block_complete: bool,
        6 optional bytes file_encryption_info: Option<Vec<u8>>,
        7 optional bytes ec_policy: Option<Vec<u8>>,
    }
    FsPermission { 1 required uint32 perm: u32 }
    HdfsFileStatus {
        1 required int32 file_type: i32,
        2 required bytes path: Vec<u8>,
        3 required uint64 length: u64,
        4 required message permission: FsPermission,
        5 required string owner: String,
        6 required string group: String,
        7 required uint64 modification_time: u64,
        8 required uint64 access_time: u64,
        10 required uint32 block_replication: u32,
        11 required uint64 block_size: u64,
        12 optional message locations: Option<LocatedBlocks>,
        13 required uint64 file_id: u64,
        14 required int32 children_num: i32,
        15 optional bytes file_encryption_info: Option<Vec<u8>>,
        17 optional bytes ec_policy: Option<Vec<u8>>,
    }
    DirectoryListing {
        1 repeated message partial_listing: Vec<HdfsFileStatus>,
        2 required uint32 remaining_entries: u32,
    }
    /// A quota of `u64::MAX` is none.
    ContentSummary {
        1 required uint64 length: u64,
        2 required uint64 file_count: u64,
        3 required uint64 directory_count: u64,
        4 required uint64 quota: u64,
        5 required uint64 space_consumed: u64,
        6 required uint64 space_quota: u64,
        12 optional string erasure_coding_policy: Option<String>,
    }
    FsServerDefaults {
        1 required uint64 block_size: u64,
        2 required uint32 bytes_per_checksum: u32,
        3 required uint32 write_packet_size: u32,
        4 required uint32 replication: u32,
        5 required uint32 file_buffer_size: u32,
        6 required bool encrypt_data_transfer: bool,
        7 required uint64 trash_interval: u64,
        8 required int32 checksum_type: i32,
    }
}

impl ExtendedBlock {
    /// `block`, as clients of the cluster `pool_id` name it.
    pub fn new(pool_id: &str, block: Block) -> Self {
        Self {
            pool_id: pool_id.to_owned(),
            block_id: block.id,
            generation_stamp: block.stamp,
            num_bytes: block.length,
        }
    }

    /// The block without its pool.
    pub fn block(&self) -> Block {
        Block {
            id: self.block_id,
            stamp: self.generation_stamp,
            length: self.num_bytes,
        }
    }
}

impl LocatedBlock {
    /// The block's bytes within its file.
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.b.num_bytes)
    }

    /// Takes the replica at `index` out of every list that has it.
    pub fn remove_replica(&mut self, index: usize) -> Option<DatanodeInfo> {
        fn remove<T>(list: &mut Vec<T>, index: usize) -> Option<T> {
            (index < list.len()).then(|| list.remove(index))
        }
        remove(&mut self.is_cached, index);
        remove(&mut self.storage_types, index);
        remove(&mut self.storage_ids, index);
        remove(&mut self.locs, index)
    }

    /// The block with only its replica on `datanode`.
    pub fn only_on(&self, datanode: &DatanodeInfo) -> Self {
        let mut block = self.clone();
        while let Some(other) = block.locs.iter().position(|node| node.id != datanode.id) {
            block.remove_replica(other);
        }
        block
    }
}

impl DatanodeId {
    /// `error`, with this datanode named as its source.
    pub fn blame(&self, error: &Error) -> Error {
        // To callers, `Unreachable` and `AccessDenied` speak of the namenode.
        let kind = Some(error.kind()).filter(|kind| *kind == ErrorKind::Corrupt);
        let message = format!("datanode {}: {error}", self.transfer_address());
        Error::new(kind.unwrap_or(ErrorKind::Io), message)
    }

    /// The `ip:port` of the block transfer protocol, by which Java's client knows a datanode.
    pub fn transfer_address(&self) -> String {
        format!("{}:{}", self.ip_addr, self.xfer_port)
    }
}

impl DiskReport {
    /// Its state in a word, for people.
    pub fn condition(&self) -> &'static str {
        match DiskState::try_from(self.state) {
            Ok(DiskState::Healthy) => "Healthy",
            Ok(DiskState::Full) => "Full",
            Ok(DiskState::ReadOnly) => "Read-only",
            Ok(DiskState::Failed) | Err(_) => "Failed",
        }
    }
}

impl DatanodeInfo {
    /// The name that the datanode shares with its tasktracker; in Apache HDFS, its host.
    pub fn node_name(&self) -> &str {
        self.upgrade_domain.as_ref().unwrap_or(&self.id.host_name)
    }
}

impl From<&Datanode> for DatanodeInfo {
    /// A datanode with its figures left at zero.
    fn from(datanode: &Datanode) -> Self {
        Self {
            id: DatanodeId {
                ip_addr: datanode.ip.clone(),
                host_name: datanode.host.clone(),
                datanode_uuid: datanode.uuid.clone(),
                xfer_port: datanode.transfer_port.into(),
                info_port: 0,
                ipc_port: datanode.ipc_port.into(),
                is_relayed: None,
            },
            location: datanode.rack.clone(),
            upgrade_domain: Some(datanode.name.clone()),
            ..Self::default()
        }
    }
}
