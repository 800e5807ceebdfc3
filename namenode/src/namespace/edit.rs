//! The changes that the journal records.

use protocol::datanode_calls::Block;
use serde::{Deserialize, Serialize};

use super::{
    Attributes, BlockId, BlockRecord, Children, Content, File, Inode, InodeId, Key, LIMBO, NameId,
    Namespace, NodeId, ROOT, Standing, Writer,
};

/// One change, with every decision already taken. The names and fields are the stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Edit {
    AddName(String),
    AddDatanode(String),
    Add(InodeId, Inode),
    /// Removes a whole subtree.
    Remove {
        id: InodeId,
        now_ms: u64,
    },
    Move {
        id: InodeId,
        parent: InodeId,
        name: Box<str>,
        now_ms: u64,
    },
    SetAttributes(InodeId, Attributes),
    SetReplication(InodeId, u16),
    SetWriter(InodeId, Option<Writer>),
    AddBlock(InodeId, Block),
    SetBlock(Block),
    /// Drops all but a file's first blocks.
    KeepBlocks {
        file: InodeId,
        count: usize,
    },
    /// Moves all of one file's blocks to the end of another.
    MoveBlocks {
        from: InodeId,
        to: InodeId,
    },
    IssueStamp(u64),
    SetStanding(NodeId, Standing),
    /// Moves a subtree, in which no file is open, to [`LIMBO`].
    Discard {
        id: InodeId,
        now_ms: u64,
    },
    /// Removes up to this many inodes from there, from the leaves up.
    Reap(usize),
}

impl Namespace {
    /// Makes a change, and returns the blocks that it dropped.
    pub(crate) fn apply(&mut self, edit: &Edit) -> Vec<BlockId> {
        match *edit {
            Edit::AddName(ref name) => {
                self.name_ids
                    .insert(name.clone(), self.header.names.len() as NameId);
                self.header.names.push(name.clone());
            }
            Edit::AddDatanode(ref uuid) => self.header.datanodes.push(uuid.clone()),
            Edit::Add(id, ref inode) => self.add(id, inode),
            Edit::Remove { id, now_ms } => return self.remove(id, now_ms),
            Edit::Discard { id, now_ms } => self.discard(id, now_ms),
            Edit::Reap(count) => return self.reap(count),
            Edit::Move {
                id,
                parent,
                ref name,
                now_ms,
            } => {
                self.unlink(id, now_ms);
                let inode = self.inode_mut(id);
                (inode.parent, inode.name) = (parent, name.clone());
                self.link(id, now_ms);
            }
            Edit::SetAttributes(id, attributes) => self.inode_mut(id).attributes = attributes,
            Edit::SetReplication(id, replication) => self.file_mut(id).replication = replication,
            Edit::SetWriter(id, ref writer) => {
                self.file_mut(id).writer = writer.clone().map(Box::new);
                match writer {
                    Some(_) => self.open_files.insert(id),
                    None => self.open_files.remove(&id),
                };
            }
            Edit::AddBlock(file, block) => {
                match self.header.issued.last_mut() {
                    Some(range) if range.end == block.id => range.end += 1,
                    _ => self.header.issued.push(block.id..block.id + 1),
                }
                self.header.last_stamp = block.stamp;
                self.push_block(file, block);
            }
            Edit::SetBlock(Block { id, stamp, length }) => {
                self.changed.insert(Key::of_block(id));
                let old = self.blocks[id];
                self.blocks[id] = BlockRecord {
                    stamp,
                    length,
                    ..old
                };
                let file = self.file_mut(old.file);
                file.length = file.length - old.length + length;
            }
            Edit::KeepBlocks { file, count } => {
                return self
                    .take_blocks(file, count)
                    .iter()
                    .map(|block| block.id)
                    .collect();
            }
            Edit::MoveBlocks { from, to } => {
                for block in self.take_blocks(from, 0) {
                    self.push_block(to, block);
                }
            }
            Edit::IssueStamp(stamp) => self.header.last_stamp = stamp,
            Edit::SetStanding(node, standing) => {
                self.header.standings.insert(node, standing);
            }
        }
        Vec::new()
    }

    fn add(&mut self, id: InodeId, inode: &Inode) {
        self.header.last_inode = id;
        self.changed.insert(Key::of_inode(id));
        self.inodes.insert(id, inode.clone());
        if inode.file().is_some_and(|file| file.writer.is_some()) {
            self.open_files.insert(id);
        }
        if id != ROOT {
            self.link(id, inode.attributes.modified_ms);
        }
    }

    fn remove(&mut self, id: InodeId, now_ms: u64) -> Vec<BlockId> {
        self.unlink(id, now_ms);
        let mut doomed: Vec<_> = self.subtree(id).map(|(id, _)| id).collect();
        // From the top down, each page is emptied without moving its entries.
        doomed.sort_unstable();
        let mut dropped = Vec::new();
        for id in doomed.into_iter().rev() {
            self.changed.insert(Key::of_inode(id));
            self.open_files.remove(&id);
            if let Some(Content::File(file)) = self.inodes.remove(id).map(|inode| inode.content) {
                dropped.extend(file.blocks);
            }
        }
        for &id in &dropped {
            self.changed.insert(Key::of_block(id));
            self.blocks.remove(id);
        }
        dropped
    }

    fn discard(&mut self, id: InodeId, now_ms: u64) {
        if !self.has_limbo() {
            let limbo = Inode {
                parent: LIMBO,
                name: "".into(),
                attributes: self.inodes[ROOT].attributes,
                content: Content::Directory(Children::default()),
            };
            self.inodes.insert(LIMBO, limbo);
        }
        self.unlink(id, now_ms);
        let inode = self.inode_mut(id);
        (inode.parent, inode.name) = (LIMBO, id.to_string().into());
        self.link(id, now_ms);
    }

    fn reap(&mut self, count: usize) -> Vec<BlockId> {
        let (mut at, mut dropped) = (LIMBO, Vec::new());
        for _ in 0..count {
            while let Some(child) = self.inodes[at].children().and_then(Children::last) {
                at = child;
            }
            if at == LIMBO {
                self.changed.insert(Key::of_inode(LIMBO));
                self.inodes.remove(LIMBO);
                break;
            }
            let parent = self.inodes[at].parent;
            dropped.extend(self.remove(at, 0));
            at = parent;
        }
        dropped
    }

    fn link(&mut self, id: InodeId, now_ms: u64) {
        let Inode {
            parent, ref name, ..
        } = self.inodes[id];
        let at = self
            .search(self.children(parent), name)
            .expect_err("the name is free");
        self.children_mut(parent, now_ms).insert(at, id);
    }

    fn unlink(&mut self, id: InodeId, now_ms: u64) {
        let Inode {
            parent, ref name, ..
        } = self.inodes[id];
        let at = self
            .search(self.children(parent), name)
            .expect("a parent lists its child");
        self.children_mut(parent, now_ms).remove(at);
    }

    fn push_block(&mut self, file: InodeId, Block { id, stamp, length }: Block) {
        let owner = self.file_mut(file);
        let position = owner.blocks.len() as u32;
        owner.blocks.push(id);
        owner.length += length;
        self.changed.insert(Key::of_block(id));
        self.blocks.insert(
            id,
            BlockRecord {
                file,
                position,
                stamp,
                length,
            },
        );
    }

    fn take_blocks(&mut self, file: InodeId, keep: usize) -> Vec<Block> {
        let ids = &self.file(file).blocks[keep..];
        let taken: Vec<_> = ids.iter().map(|&id| self.block(id)).collect();
        for block in &taken {
            self.changed.insert(Key::of_block(block.id));
            self.blocks.remove(block.id);
        }
        let file = self.file_mut(file);
        file.blocks.truncate(keep);
        file.length -= taken.iter().map(|block| block.length).sum::<u64>();
        taken
    }

    fn children(&self, directory: InodeId) -> &Children {
        self.inodes[directory]
            .children()
            .expect("a parent is a directory")
    }

    fn children_mut(&mut self, directory: InodeId, now_ms: u64) -> &mut Children {
        let inode = self.inode_mut(directory);
        inode.attributes.modified_ms = now_ms;
        match &mut inode.content {
            Content::Directory(children) => children,
            Content::File(_) => panic!("inode {directory} is no directory"),
        }
    }

    fn file_mut(&mut self, id: InodeId) -> &mut File {
        match &mut self.inode_mut(id).content {
            Content::File(file) => file,
            Content::Directory(_) => panic!("inode {id} is no file"),
        }
    }

    fn inode_mut(&mut self, id: InodeId) -> &mut Inode {
        self.changed.insert(Key::of_inode(id));
        &mut self.inodes[id]
    }
}
