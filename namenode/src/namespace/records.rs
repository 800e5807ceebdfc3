//! The namespace as keys and values, for sled and for the export.
//!
//! There is one header, and a record for each page of inodes and of blocks: a few kilobytes, since
//! sled's cost is by the record. A value is a version byte and MessagePack.

use std::collections::BTreeMap;
use std::mem;

use protocol::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{BlockId, Children, Content, InodeId, Namespace, ROOT};
use crate::storage::{VERSION, check_version};
use crate::table::page_of;

const HEADER: u8 = b'h';
const INODES: u8 = b'i';
const BLOCKS: u8 = b'b';

/// A record's kind, then its big-endian page number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub [u8; 9]);

/// A key with its new value, or with none if the record is gone.
pub type Record = (Key, Option<Vec<u8>>);

impl Key {
    pub(super) fn of_inode(id: InodeId) -> Self {
        Self::new(INODES, page_of(id))
    }

    pub(super) fn of_block(id: BlockId) -> Self {
        Self::new(BLOCKS, page_of(id))
    }

    fn new(kind: u8, page: u64) -> Self {
        let mut key = [kind; 9];
        key[1..].copy_from_slice(&page.to_be_bytes());
        Self(key)
    }

    fn parts(self) -> (u8, u64) {
        let [kind, page @ ..] = self.0;
        (kind, u64::from_be_bytes(page))
    }
}

impl Namespace {
    pub(crate) fn take_all_records(&mut self) -> Vec<Record> {
        let inodes = self
            .inodes
            .page_numbers()
            .map(|page| Key::new(INODES, page));
        let blocks = self
            .blocks
            .page_numbers()
            .map(|page| Key::new(BLOCKS, page));
        self.changed.extend(inodes.chain(blocks));
        self.take_changed_records()
    }

    /// The records that have changed since this was last called.
    pub(crate) fn take_changed_records(&mut self) -> Vec<Record> {
        self.changed.insert(Key::new(HEADER, 0));
        let record = |key: Key| match key.parts() {
            (INODES, page) => (key, self.inodes.page(page).map(encode)),
            (BLOCKS, page) => (key, self.blocks.page(page).map(encode)),
            _ => (key, Some(encode(&self.header))),
        };
        mem::take(&mut self.changed)
            .into_iter()
            .map(record)
            .collect()
    }
}

/// Puts a namespace together from its records, which may come in any order.
#[derive(Default)]
pub struct Loader(Namespace);

impl Loader {
    pub fn add(&mut self, key: Key, value: &[u8]) -> Result<()> {
        match key.parts() {
            (HEADER, _) => self.0.header = decode(value)?,
            (INODES, page) => self.0.inodes.insert_page(page, decode(value)?),
            (BLOCKS, page) => self.0.blocks.insert_page(page, decode(value)?),
            _ => return Err(Error::corrupt("a record is of no known kind")),
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Namespace> {
        if self.0.inodes.get(ROOT).is_none() {
            return Err(Error::corrupt("the root directory is missing"));
        }
        self.link_inodes()?;
        self.link_blocks()?;
        self.0.name_ids = self.0.header.names.iter().cloned().zip(0..).collect();
        Ok(self.0)
    }

    fn link_inodes(&mut self) -> Result<()> {
        let Namespace {
            inodes, open_files, ..
        } = &mut self.0;
        let mut families = BTreeMap::<InodeId, Vec<InodeId>>::new();
        for (id, inode) in inodes.iter().filter(|&(id, _)| id > ROOT) {
            families.entry(inode.parent).or_default().push(id);
            if inode.file().is_some_and(|file| file.writer.is_some()) {
                open_files.insert(id);
            }
        }
        for (parent, mut ids) in families {
            ids.sort_by_cached_key(|&id| &*inodes[id].name);
            match inodes.get_mut(parent).map(|inode| &mut inode.content) {
                Some(Content::Directory(children)) => *children = Children::from_sorted(&ids),
                _ => return Err(Error::corrupt(format!("directory {parent} is missing"))),
            }
        }
        Ok(())
    }

    fn link_blocks(&mut self) -> Result<()> {
        let Namespace { inodes, blocks, .. } = &mut self.0;
        for (id, block) in blocks.iter() {
            let content = inodes.get_mut(block.file).map(|inode| &mut inode.content);
            let Some(Content::File(file)) = content else {
                return Err(Error::corrupt(format!("the file of block {id} is missing")));
            };
            // After a concat, a file's blocks are not in the order of their ids.
            let position = block.position as usize;
            file.blocks.resize(file.blocks.len().max(position + 1), 0);
            file.blocks[position] = id;
            file.length += block.length;
        }
        Ok(())
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![VERSION];
    rmp_serde::encode::write(&mut bytes, value).expect("plain data can be written to memory");
    bytes
}

fn decode<T: DeserializeOwned>(value: &[u8]) -> Result<T> {
    rmp_serde::from_slice(check_version(value)?).map_err(Error::corrupt)
}
