//! HDFS's protobuf messages, under Hadoop's names less the `Proto` and `RequestProto` suffixes.
//!
//! Only the fields that Howdah reads or writes are listed; the decoder skips the rest. Where Hadoop
//! has an optional field whose default is zero, it is `required` here: always written, and zero
//! when absent. An enum field is an `i32`, as in `FileType::File as i32`.

// Hadoop's `.proto` files document the fields.
#![allow(missing_docs)]

/// Declares messages. Each field reads `tag label protobuf-type name: Rust type`.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident {
        $($tag:tt $label:ident $kind:ident $field:ident: $ty:ty),* $(,)?
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name {
            $(#[prost($kind, $label, tag = $tag)] pub $field: $ty,)*
        }
    )*};
}
pub(crate) use messages;

/// Declares protobuf enums.
macro_rules! enums {
    ($($name:ident { $($variant:ident = $value:tt),* $(,)? })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
        #[repr(i32)]
        pub enum $name {
            $($variant = $value,)*
        }
    )*};
}
pub(crate) use enums;

pub mod calls;
mod token;
mod types;

pub use token::{Access, BlockTokens};
pub use types::{
    AdminState, ChecksumType, ContentSummary, DatanodeId, DatanodeInfo, DirectoryListing,
    DiskReport, DiskState, ExtendedBlock, FileType, FsPermission, FsServerDefaults, HdfsFileStatus,
    LocatedBlock, LocatedBlocks, StorageType, Token, Vitals,
};
