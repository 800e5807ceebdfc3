//! The messages of `RpcHeader.proto`, `IpcConnectionContext.proto` and `ProtobufRpcEngine2.proto`.

use crate::hdfs::{enums, messages};

/// Call ids that are not calls.
pub const CONTEXT_CALL_ID: i32 = -3;
pub const PING_CALL_ID: i32 = -4;
pub const SASL_CALL_ID: i32 = -33;
pub const KIND_PROTOCOL_BUFFER: i32 = 2;
/// The ways to sign in: with a token, or by giving a name.
pub const TOKEN: &str = "TOKEN";
pub const SIMPLE: &str = "SIMPLE";

enums! {
    RpcStatus { Success = 0, Failed = 1, Fatal = 2 }
    SaslState { Success = 0, Negotiate = 1, Initiate = 2 }
    RpcErrorCode { Application = 1, NoSuchMethod = 2, FatalUnknown = 10 }
}

messages! {
    RpcRequestHeader {
        1 required int32 rpc_kind: i32,
        2 required int32 rpc_op: i32,
        3 required sint32 call_id: i32,
        4 required bytes client_id: Vec<u8>,
        5 required sint32 retry_count: i32,
    }
    RpcResponseHeader {
        1 required uint32 call_id: u32,
        2 required int32 status: i32,
        3 required uint32 server_ipc_version_num: u32,
        4 optional string exception_class_name: Option<String>,
        5 optional string error_msg: Option<String>,
        6 optional int32 error_detail: Option<i32>,
        7 required bytes client_id: Vec<u8>,
        8 required sint32 retry_count: i32,
    }
    RpcSasl {
        2 required int32 state: i32,
        3 optional bytes token: Option<Vec<u8>>,
        4 repeated message auths: Vec<SaslAuth>,
    }
    SaslAuth {
        1 required string method: String,
        2 required string mechanism: String,
        3 optional string protocol: Option<String>,
        4 optional string server_id: Option<String>,
        5 optional bytes challenge: Option<Vec<u8>>,
    }
    UserInformation { 1 optional string effective_user: Option<String> }
    ConnectionContext {
        2 required message user_info: UserInformation,
        3 required string protocol: String,
    }
    MethodHeader {
        1 required string method_name: String,
        2 required string protocol: String,
        3 required uint64 protocol_version: u64,
    }
}
