//! Files, directories and blocks, as they lie in memory and on disk.
//!
//! The fields of these types and their order are the stored format, so a change needs a new
//! version. What is skipped is worked out again on loading.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::children::Children;

/// Names a file or directory for as long as it exists. Clients know it as `fileId`.
pub type InodeId = u64;
/// Names a block.
pub type BlockId = u64;
/// Names a datanode: its place among all that ever registered.
pub type NodeId = u16;
/// Names a user or group: its place among all that were ever used.
pub type NameId = u32;

/// The root directory, under the id it has in HDFS.
pub const ROOT: InodeId = 16385;
/// A second root, which no caller can reach. It holds large deleted trees until they are taken apart.
pub const LIMBO: InodeId = ROOT - 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inode {
    pub parent: InodeId,
    pub name: Box<str>,
    pub attributes: Attributes,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes {
    pub owner: NameId,
    pub group: NameId,
    pub mode: u16,
    pub modified_ms: u64,
    pub accessed_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    Directory(#[serde(skip)] Children),
    File(File),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub replication: u16,
    pub block_size: u64,
    /// Present while the file is open.
    pub writer: Option<Box<Writer>>,
    #[serde(skip)]
    pub blocks: SmallVec<[BlockId; 1]>,
    /// The sum of the blocks' lengths.
    #[serde(skip)]
    pub length: u64,
}

/// Who has a file open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Writer {
    pub holder: Holder,
    /// The datanodes on which the last block is being written. Empty once its length is committed.
    pub pipeline: Vec<NodeId>,
}

/// Who holds a file's lease.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Holder {
    /// The user is part of it, because client names are no secret.
    Client { name: String, user: NameId },
    /// The namenode, while it settles the length of the last block.
    Recovery,
    /// The namenode, while it has the last block cut to the length on record.
    Truncation,
}

/// A block names its file, and not the reverse, so that no stored record grows with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockRecord {
    pub file: InodeId,
    /// Its place among the file's blocks.
    pub position: u32,
    pub stamp: u64,
    pub length: u64,
}

impl Inode {
    pub fn file(&self) -> Option<&File> {
        match &self.content {
            Content::File(file) => Some(file),
            Content::Directory(_) => None,
        }
    }

    pub fn children(&self) -> Option<&Children> {
        match &self.content {
            Content::Directory(children) => Some(children),
            Content::File(_) => None,
        }
    }

    pub fn is_directory(&self) -> bool {
        self.children().is_some()
    }

    pub fn has_children(&self) -> bool {
        self.children().is_some_and(|children| !children.is_empty())
    }
}

impl File {
    pub fn is_truncating(&self) -> bool {
        self.writer
            .as_ref()
            .is_some_and(|writer| writer.holder == Holder::Truncation)
    }

    /// The last block and its pipeline, while that block is under construction.
    pub fn open_block(&self) -> Option<(BlockId, &[NodeId])> {
        let pipeline = &self.writer.as_ref()?.pipeline;
        Some((*self.blocks.last()?, &pipeline[..])).filter(|_| !pipeline.is_empty())
    }
}
