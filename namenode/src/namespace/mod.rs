//! All that the namenode must remember: the tree, its files' blocks, and who has which file open.
//!
//! It changes only by [`Edit`]s, the same way when serving as when replaying the journal. It takes
//! no decisions and checks no permissions. An id that dangles here is a bug, and panics.

mod children;
mod edit;
mod inode;
mod records;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::HashMap;
use protocol::datanode_calls::Block;
use serde::{Deserialize, Serialize};

pub use children::Children;
use children::Position;
pub use edit::Edit;
pub use inode::{
    Attributes, BlockId, BlockRecord, Content, File, Holder, Inode, InodeId, LIMBO, NameId, NodeId,
    ROOT, Writer,
};
pub use records::{Key, Loader, Record};

use crate::table::Table;

/// The tree of files, and their blocks.
#[derive(Clone, Debug, Default)]
pub struct Namespace {
    header: Header,
    inodes: Table<Inode>,
    blocks: Table<BlockRecord>,
    name_ids: HashMap<String, NameId>,
    open_files: BTreeSet<InodeId>,
    /// The records that have changed since they were last taken.
    changed: BTreeSet<Key>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Header {
    cluster_id: String,
    /// Users and groups, by [`NameId`].
    names: Vec<String>,
    /// The uuids of datanodes, by [`NodeId`].
    datanodes: Vec<String>,
    /// Every block id that this namespace ever issued, in order.
    issued: Vec<Range<BlockId>>,
    last_inode: InodeId,
    last_stamp: u64,
    standings: BTreeMap<NodeId, Standing>,
}

/// What is expected of a datanode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    /// It has been away for so long that a start does not wait for it.
    pub is_retired: bool,
    /// An operator wants its replicas copied to others.
    pub is_leaving: bool,
}

impl Namespace {
    /// A new namespace, which holds the home directory of `owner`.
    pub fn format(cluster_id: &str, owner: &str, group: &str, now_ms: u64) -> Self {
        let mut namespace = Self::default();
        namespace.header.cluster_id = cluster_id.to_owned();
        // Stamps start where Hadoop's do.
        namespace.header.last_stamp = 1000;
        for name in [owner, group] {
            namespace.apply(&Edit::AddName(name.to_owned()));
        }
        let attributes = Attributes {
            owner: 0,
            group: 1,
            mode: 0o755,
            modified_ms: now_ms,
            accessed_ms: 0,
        };
        for (id, name) in (ROOT..).zip(["", "user", owner]) {
            let content = Content::Directory(Children::default());
            let inode = Inode {
                parent: id - 1,
                name: name.into(),
                attributes,
                content,
            };
            namespace.apply(&Edit::Add(id, inode));
        }
        namespace
    }

    /// The id that tells this cluster's replicas from any other's.
    pub fn cluster_id(&self) -> &str {
        &self.header.cluster_id
    }
}

impl Namespace {
    /// An inode, unless it has been deleted.
    pub(crate) fn get(&self, id: InodeId) -> Option<&Inode> {
        let inode = self.inodes.get(id)?;
        (!self.has_limbo() || self.ancestry(id).last() == Some(ROOT)).then_some(inode)
    }

    /// Whether deleted trees are yet to be taken apart.
    pub(crate) fn has_limbo(&self) -> bool {
        self.inodes.get(LIMBO).is_some()
    }

    pub(crate) fn inode(&self, id: InodeId) -> &Inode {
        &self.inodes[id]
    }

    pub(crate) fn file(&self, id: InodeId) -> &File {
        self.inodes[id].file().expect("the inode is a file")
    }

    pub(crate) fn child(&self, directory: InodeId, name: &str) -> Option<InodeId> {
        let children = self.inodes[directory].children()?;
        Some(children.get(self.search(children, name).ok()?))
    }

    /// The first `limit` entries whose names follow `after`, and how many more there are.
    pub(crate) fn entries_after(
        &self,
        children: &Children,
        after: &str,
        limit: usize,
    ) -> (Vec<InodeId>, usize) {
        let start = self
            .search(children, after)
            .map_or_else(|at| at, Position::next);
        let entries: Vec<_> = children.iter_from(start).take(limit).collect();
        let remaining = children.count_from(start) - entries.len();
        (entries, remaining)
    }

    /// `id`, its parent, and so on up to the root.
    pub(crate) fn ancestry(&self, id: InodeId) -> impl Iterator<Item = InodeId> {
        std::iter::successors(Some(id), |&id| (id > ROOT).then(|| self.inodes[id].parent))
    }

    /// `id` and all beneath it. It does not recurse, because renames can build any depth.
    pub(crate) fn subtree(&self, id: InodeId) -> impl Iterator<Item = (InodeId, &Inode)> {
        let mut pending = vec![id];
        std::iter::from_fn(move || {
            let id = pending.pop()?;
            let inode = &self.inodes[id];
            pending.extend(inode.children().into_iter().flat_map(Children::iter));
            Some((id, inode))
        })
    }

    pub(crate) fn path(&self, id: InodeId) -> String {
        let mut names: Vec<_> = self.ancestry(id).map(|id| &*self.inodes[id].name).collect();
        names.reverse();
        if id == ROOT {
            "/".to_owned()
        } else {
            names.join("/")
        }
    }

    pub(crate) fn open_files(&self) -> impl Iterator<Item = (InodeId, &Writer)> {
        let writer = |&id| Some((id, self.file(id).writer.as_deref()?));
        self.open_files.iter().filter_map(writer)
    }

    pub(crate) fn blocks(&self) -> &Table<BlockRecord> {
        &self.blocks
    }

    pub(crate) fn block(&self, id: BlockId) -> Block {
        let BlockRecord { stamp, length, .. } = self.blocks[id];
        Block { id, stamp, length }
    }

    /// Whether `id` was ever a block here. If it is none now, its deletion was journalled.
    pub(crate) fn issued(&self, id: BlockId) -> bool {
        let ranges = &self.header.issued;
        let range = ranges.get(ranges.partition_point(|range| range.end <= id));
        range.is_some_and(|range| range.contains(&id))
    }

    pub(crate) fn next_block_id(&self) -> BlockId {
        self.header.issued.last().map_or(0, |range| range.end)
    }

    pub(crate) fn next_inode_id(&self) -> InodeId {
        self.header.last_inode + 1
    }

    pub(crate) fn next_stamp(&self) -> u64 {
        self.header.last_stamp + 1
    }

    pub(crate) fn name(&self, id: NameId) -> &str {
        &self.header.names[id as usize]
    }

    pub(crate) fn name_id(&self, name: &str) -> Option<NameId> {
        self.name_ids.get(name).copied()
    }

    pub(crate) fn datanodes(&self) -> &[String] {
        &self.header.datanodes
    }

    pub(crate) fn standing(&self, node: NodeId) -> Standing {
        self.header
            .standings
            .get(&node)
            .copied()
            .unwrap_or_default()
    }

    /// The datanodes that are not retired.
    pub(crate) fn expected_datanodes(&self) -> impl Iterator<Item = NodeId> {
        let all = (0..=NodeId::MAX).take(self.header.datanodes.len());
        all.filter(|&node| !self.standing(node).is_retired)
    }

    fn search(&self, children: &Children, name: &str) -> Result<Position, Position> {
        children.search(name, |id| &self.inodes[id].name)
    }
}

impl PartialEq for Namespace {
    fn eq(&self, other: &Self) -> bool {
        self.header == other.header
            && self.inodes == other.inodes
            && self.blocks == other.blocks
            && self.name_ids == other.name_ids
            && self.open_files == other.open_files
    }
}
