//! The calls of `ClientNamenodeProtocol` and `ClientDatanodeProtocol`.
//!
//! Responses of one shape share a type, such as [`Done`] and [`Outcome`].

use super::{
    ContentSummary, DatanodeId, DatanodeInfo, DirectoryListing, ExtendedBlock, FsPermission,
    FsServerDefaults, HdfsFileStatus, LocatedBlock, LocatedBlocks,
};
use crate::ipc::Rpc;

pub const NAMENODE_PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
pub const DATANODE_PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol";

/// Ends the name of a client whose open file is to be deleted, and not recovered, if it dies.
pub const DRAFT_SUFFIX: &str = "_howdah_draft";

/// Bits of [`Create::create_flag`] and [`Append::flag`].
pub mod create_flag {
    pub const CREATE: u32 = 1;
    pub const OVERWRITE: u32 = 2;
    pub const APPEND: u32 = 4;
    pub const NEW_BLOCK: u32 = 32;
    /// Plain replicas, even in an erasure-coded directory.
    pub const SHOULD_REPLICATE: u32 = 128;
}

macro_rules! calls {
    ($($method:literal: $request:ident -> $response:ident,)*) => {$(
        impl Rpc for $request {
            const METHOD: &'static str = $method;
            type Response = $response;
        }
    )*};
}

calls! {
    "abandonBlock": AbandonBlock -> Done,
    "addBlock": AddBlock -> BlockResponse,
    "append": Append -> AppendResponse,
    "checkAccess": CheckAccess -> Done,
    "complete": Complete -> Outcome,
    "concat": Concat -> Done,
    "create": Create -> StatusResponse,
    "delete": Delete -> Outcome,
    "fsync": Fsync -> Done,
    "getAdditionalDatanode": GetAdditionalDatanode -> BlockResponse,
    "getBlockLocations": GetBlockLocations -> LocationsResponse,
    "getContentSummary": GetContentSummary -> SummaryResponse,
    "getDatanodeReport": GetDatanodeReport -> DatanodesResponse,
    "getFileInfo": GetFileInfo -> StatusResponse,
    "getFileLinkInfo": GetFileLinkInfo -> StatusResponse,
    "getFsECBlockGroupStats": GetFsEcBlockGroupStats -> EcBlockGroupStats,
    "getFsReplicatedBlockStats": GetFsReplicatedBlockStats -> ReplicatedBlockStats,
    "getFsStats": GetFsStats -> FsStats,
    "getHAServiceState": GetHaServiceState -> HaServiceState,
    "getListing": GetListing -> ListingResponse,
    "getLocatedFileInfo": GetLocatedFileInfo -> StatusResponse,
    "getPreferredBlockSize": GetPreferredBlockSize -> Length,
    "getServerDefaults": GetServerDefaults -> DefaultsResponse,
    "isFileClosed": IsFileClosed -> Outcome,
    "mkdirs": Mkdirs -> Outcome,
    "recoverLease": RecoverLease -> Outcome,
    "rename": Rename -> Outcome,
    "rename2": Rename2 -> Done,
    "renewLease": RenewLease -> Done,
    "reportBadBlocks": ReportBadBlocks -> Done,
    "setOwner": SetOwner -> Done,
    "setPermission": SetPermission -> Done,
    "setReplication": SetReplication -> Outcome,
    "setSafeMode": SetSafeMode -> Outcome,
    "setTimes": SetTimes -> Done,
    "truncate": Truncate -> Outcome,
    "updateBlockForPipeline": UpdateBlockForPipeline -> BlockResponse,
    "updatePipeline": UpdatePipeline -> Done,

    "getReplicaVisibleLength": GetReplicaVisibleLength -> Length,

    // Features that Howdah lacks, where an empty response says "none".
    "getDelegationToken": GetDelegationToken -> Done,
    "getEZForPath": GetEzForPath -> Done,
    "getErasureCodingPolicy": GetErasureCodingPolicy -> Done,
    "getSlowDatanodeReport": GetSlowDatanodeReport -> Done,
    "getXAttrs": GetXAttrs -> Done,
    "listXAttrs": ListXAttrs -> Done,
    "msync": Msync -> Done,
}

enums! {
    DatanodeReportType { All = 1, Live = 2, Dead = 3, Decommissioning = 4 }
    AdminState { Normal = 0, DecommissionInProgress = 1, Decommissioned = 2 }
    SafeModeAction { Leave = 1, Enter = 2, Get = 3, ForceExit = 4 }
}

messages! {
    AbandonBlock {
        1 required message b: ExtendedBlock,
        2 required string src: String,
        3 required string holder: String,
        4 required uint64 file_id: u64,
    }
    /// A favoured node is a `host:port`; Howdah's namenode also takes a node name.
    AddBlock {
        1 required string src: String,
        2 required string client_name: String,
        3 optional message previous: Option<ExtendedBlock>,
        4 repeated message exclude_nodes: Vec<DatanodeInfo>,
        5 required uint64 file_id: u64,
        6 repeated string favored_nodes: Vec<String>,
    }
    Append {
        1 required string src: String,
        2 required string client_name: String,
        3 required uint32 flag: u32,
    }
    /// `mode` holds the bits of `rwx`.
    CheckAccess { 1 required string path: String, 2 required int32 mode: i32 }
    Complete {
        1 required string src: String,
        2 required string client_name: String,
        3 optional message last: Option<ExtendedBlock>,
        4 required uint64 file_id: u64,
    }
    Concat { 1 required string trg: String, 2 repeated string srcs: Vec<String> }
    Create {
        1 required string src: String,
        2 required message masked: FsPermission,
        3 required string client_name: String,
        4 required uint32 create_flag: u32,
        5 required bool create_parent: bool,
        6 required uint32 replication: u32,
        7 required uint64 block_size: u64,
        8 repeated int32 crypto_protocol_version: Vec<i32>,
    }
    Delete { 1 required string src: String, 2 required bool recursive: bool }
    /// A `last_block_length` that is absent or negative leaves the length alone.
    Fsync {
        1 required string src: String,
        2 required string client: String,
        3 optional sint64 last_block_length: Option<i64>,
        4 required uint64 file_id: u64,
    }
    GetAdditionalDatanode {
        1 required string src: String,
        2 required message blk: ExtendedBlock,
        3 repeated message existings: Vec<DatanodeInfo>,
        4 repeated message excludes: Vec<DatanodeInfo>,
        5 required uint32 num_additional_nodes: u32,
        6 required string client_name: String,
        7 repeated string existing_storage_uuids: Vec<String>,
        8 required uint64 file_id: u64,
    }
    GetBlockLocations {
        1 required string src: String,
        2 required uint64 offset: u64,
        3 required uint64 length: u64,
    }
    GetContentSummary { 1 required string path: String }
    GetDatanodeReport { 1 required int32 report_type: i32 }
    GetDelegationToken { 1 required string renewer: String }
    GetErasureCodingPolicy { 1 required string src: String }
    GetEzForPath { 1 required string src: String }
    GetFileInfo { 1 required string src: String }
    GetFileLinkInfo { 1 required string src: String }
    GetFsEcBlockGroupStats {}
    GetFsReplicatedBlockStats {}
    GetFsStats {}
    GetHaServiceState {}
    GetListing {
        1 required string src: String,
        2 required bytes start_after: Vec<u8>,
        3 required bool need_location: bool,
    }
    GetLocatedFileInfo { 1 required string src: String, 2 required bool need_block_token: bool }
    GetPreferredBlockSize { 1 required string filename: String }
    GetReplicaVisibleLength { 1 required message block: ExtendedBlock }
    GetServerDefaults {}
    GetSlowDatanodeReport {}
    GetXAttrs { 1 required string src: String }
    IsFileClosed { 1 required string src: String }
    ListXAttrs { 1 required string src: String }
    Mkdirs {
        1 required string src: String,
        2 required message masked: FsPermission,
        3 required bool create_parent: bool,
    }
    Msync {}
    RecoverLease { 1 required string src: String, 2 required string client_name: String }
    Rename { 1 required string src: String, 2 required string dst: String }
    Rename2 {
        1 required string src: String,
        2 required string dst: String,
        3 required bool overwrite_dest: bool,
        4 required bool move_to_trash: bool,
    }
    RenewLease { 1 required string client_name: String }
    ReportBadBlocks { 1 repeated message blocks: Vec<LocatedBlock> }
    SetOwner {
        1 required string src: String,
        2 optional string username: Option<String>,
        3 optional string groupname: Option<String>,
    }
    SetPermission { 1 required string src: String, 2 required message permission: FsPermission }
    SetReplication { 1 required string src: String, 2 required uint32 replication: u32 }
    SetSafeMode { 1 required int32 action: i32, 2 required bool checked: bool }
    /// A time of `u64::MAX` is left alone.
    SetTimes {
        1 required string src: String,
        2 required uint64 mtime: u64,
        3 required uint64 atime: u64,
    }
    Truncate {
        1 required string src: String,
        2 required uint64 new_length: u64,
        3 required string client_name: String,
    }
    UpdateBlockForPipeline {
        1 required message block: ExtendedBlock,
        2 required string client_name: String,
    }
    UpdatePipeline {
        1 required string client_name: String,
        2 required message old_block: ExtendedBlock,
        3 required message new_block: ExtendedBlock,
        4 repeated message new_nodes: Vec<DatanodeId>,
        5 repeated string storage_ids: Vec<String>,
    }
}

messages! {
    Done {}
    Outcome { 1 required bool result: bool }
    Length { 1 required uint64 length: u64 }
    AppendResponse {
        1 optional message block: Option<LocatedBlock>,
        2 optional message stat: Option<HdfsFileStatus>,
    }
    BlockResponse { 1 required message block: LocatedBlock }
    DatanodesResponse { 1 repeated message datanodes: Vec<DatanodeInfo> }
    DefaultsResponse { 1 required message server_defaults: FsServerDefaults }
    ListingResponse { 1 optional message dir_list: Option<DirectoryListing> }
    LocationsResponse { 1 optional message locations: Option<LocatedBlocks> }
    StatusResponse { 1 optional message fs: Option<HdfsFileStatus> }
    SummaryResponse { 1 required message summary: ContentSummary }
    /// A `state` of 1 is active.
    HaServiceState { 1 required int32 state: i32 }
    /// `is_repair_waiting` is Howdah's own: for datanodes that may return, or for safe mode to end.
    FsStats {
        1 required uint64 capacity: u64,
        2 required uint64 used: u64,
        3 required uint64 remaining: u64,
        4 required uint64 under_replicated: u64,
        5 required uint64 corrupt_blocks: u64,
        6 required uint64 missing_blocks: u64,
        7 required uint64 missing_repl_one_blocks: u64,
        8 required uint64 blocks_in_future: u64,
        9 required uint64 pending_deletion_blocks: u64,
        1000 optional bool is_repair_waiting: Option<bool>,
    }
    ReplicatedBlockStats {
        1 required uint64 low_redundancy: u64,
        2 required uint64 corrupt_blocks: u64,
        3 required uint64 missing_blocks: u64,
        4 required uint64 missing_repl_one_blocks: u64,
        5 required uint64 blocks_in_future: u64,
        6 required uint64 pending_deletion_blocks: u64,
        7 required uint64 highest_prio_low_redundancy_blocks: u64,
        8 required uint64 badly_distributed_blocks: u64,
    }
    EcBlockGroupStats {
        1 required uint64 low_redundancy: u64,
        2 required uint64 corrupt_blocks: u64,
        3 required uint64 missing_blocks: u64,
        4 required uint64 blocks_in_future: u64,
        5 required uint64 pending_deletion_blocks: u64,
        6 required uint64 highest_prio_low_redundancy_blocks: u64,
        7 required uint64 badly_distributed_blocks: u64,
    }
}
