//! A file's blocks across the nodes that hold them, and its first lines.

use std::collections::BTreeSet;

use client::fs::{FileStatus, FileSystem};
use client::hdfs::Hdfs;
use protocol::hdfs::calls::{DatanodeReportType, GetBlockLocations};
use protocol::{Error, Result};
use serde::Serialize;

use crate::figures::{Figure, Percent};

const PAGE_BLOCKS: usize = 48;
/// In a cluster no larger than this, nodes with no replica are drawn too.
const SMALL_CLUSTER: usize = 12;
const PREVIEW_BYTES: usize = 32 << 10;
const DUMPED_BYTES: usize = 512;
/// How many colours the stylesheet has for blocks.
const COLOURS: u64 = 3;

#[derive(Serialize)]
pub(super) struct Blocks {
    pub blocks: Vec<Block>,
    /// The `offset` of the next page, if there is one.
    pub next_offset: Option<u64>,
    pub is_being_written: bool,
    /// The rows of the drawing: each node's name, and whether it is live.
    #[serde(skip)]
    pub nodes: Vec<(String, bool)>,
}

#[derive(Serialize)]
pub(super) struct Block {
    pub id: String,
    pub offset: u64,
    pub length: u64,
    /// The live nodes with a replica.
    pub nodes: Vec<String>,
    /// Whether every one of those is corrupt.
    pub is_corrupt: bool,
    #[serde(skip)]
    pub number: u64,
    #[serde(skip)]
    pub x: Percent,
    #[serde(skip)]
    pub width: Percent,
}

/// The start of what `dfs -text` prints.
#[derive(Default, Serialize)]
pub(super) struct Preview {
    pub text: String,
    /// Whether `text` is a hex dump.
    pub is_binary: bool,
    pub is_whole: bool,
    pub error: Option<String>,
}

impl Blocks {
    pub fn read(hdfs: &Hdfs, file: &FileStatus, offset: u64) -> Result<Self> {
        let request = GetBlockLocations {
            src: file.path.clone(),
            offset: offset.min(file.length),
            length: file.block_size.saturating_mul(PAGE_BLOCKS as u64),
        };
        let mut located = hdfs.call(&request)?.locations.unwrap_or_default();
        located.blocks.truncate(PAGE_BLOCKS);
        let start = located.blocks.first().map_or(0, |block| block.offset);
        let end = located.blocks.last().map_or(0, |block| block.range().end);

        // A short block, or one that has just begun, still gets room to be seen.
        let least = (end - start) / PAGE_BLOCKS as u64 / 2 + 1;
        let drawn = |length: u64| length.max(least);
        let span: u64 = located.blocks.iter().map(|it| drawn(it.b.num_bytes)).sum();
        let (mut blocks, mut x) = (Vec::new(), 0);
        for (number, block) in (start / file.block_size.max(1)..).zip(&located.blocks) {
            let nodes = block.locs.iter().map(|node| node.node_name().to_owned());
            let mut nodes: Vec<_> = nodes.collect();
            nodes.sort();
            blocks.push(Block {
                id: format!("blk_{}", block.b.block_id),
                offset: block.offset,
                length: block.b.num_bytes,
                nodes,
                is_corrupt: block.corrupt,
                number,
                x: x.of(span),
                width: drawn(block.b.num_bytes).of(span),
            });
            x += drawn(block.b.num_bytes);
        }
        Ok(Self {
            nodes: rows(hdfs, &blocks)?,
            next_offset: (!blocks.is_empty() && end < file.length).then_some(end),
            blocks,
            is_being_written: located.under_construction,
        })
    }

    pub fn is_first_page(&self) -> bool {
        self.blocks.first().is_none_or(|block| block.offset == 0)
    }

    pub fn lost(&self) -> usize {
        self.blocks.iter().filter(|block| block.is_lost()).count()
    }
}

impl Block {
    pub fn is_lost(&self) -> bool {
        self.is_corrupt || self.nodes.is_empty()
    }

    pub fn is_on(&self, node: &str) -> bool {
        self.nodes.iter().any(|holder| holder == node)
    }

    pub fn tone(&self) -> &'static str {
        match self.is_lost() {
            true => "bad",
            false => ["map", "combine", "reduce"][(self.number % COLOURS) as usize],
        }
    }
}

fn rows(hdfs: &Hdfs, blocks: &[Block]) -> Result<Vec<(String, bool)>> {
    let names = |kind| -> Result<BTreeSet<String>> {
        let datanodes = hdfs.datanodes(kind)?;
        Ok(datanodes.iter().map(|it| it.node_name().into()).collect())
    };
    let (all, live) = (DatanodeReportType::All, DatanodeReportType::Live);
    let (mut shown, live) = (names(all)?, names(live)?);
    if shown.len() > SMALL_CLUSTER {
        shown = blocks.iter().flat_map(|it| it.nodes.clone()).collect();
    }
    let rows = shown.into_iter().map(|name| {
        let is_live = live.contains(&name);
        (name, is_live)
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|(name, _)| name.len());
    Ok(rows)
}

impl Preview {
    pub fn read(hdfs: &Hdfs, path: &str) -> Result<Self> {
        let mut file = hdfs.open(path)?;
        file.expect_end(2 * PREVIEW_BYTES as u64);
        let mut bytes = vec![0; PREVIEW_BYTES];
        let mut room = &mut bytes[..];
        // Running out of room is the failure that stops a long file.
        let decoded = client::shell::decode(file, path, &mut room);
        let (is_whole, length) = (decoded.is_ok(), PREVIEW_BYTES - room.len());
        let error = decoded.err().filter(|_| length < PREVIEW_BYTES);
        let recoded = from_utf16(&bytes[..length]);
        let bytes = recoded.as_ref().map_or(&bytes[..length], String::as_bytes);
        let length = bytes.len();
        let is_binary = looks_binary(bytes);
        Ok(Self {
            text: match is_binary {
                true => hex_dump(&bytes[..length.min(DUMPED_BYTES)]),
                false => text(bytes, is_whole),
            },
            is_binary,
            is_whole: is_whole && !(is_binary && length > DUMPED_BYTES),
            error: error.map(|error| error.to_string()),
        })
    }

    pub fn failed(error: Error) -> Self {
        Self {
            error: Some(error.to_string()),
            ..Self::default()
        }
    }
}

/// Windows saves "Unicode text" this way, after a byte order mark.
fn from_utf16(bytes: &[u8]) -> Option<String> {
    let (mark, units) = bytes.as_chunks().0.split_first()?;
    let read = [u16::from_le_bytes, u16::from_be_bytes];
    let read = read.into_iter().find(|read| read(*mark) == 0xfeff)?;
    let units: Vec<_> = units.iter().copied().map(read).collect();
    Some(String::from_utf16_lossy(&units))
}

/// Text in any one-byte encoding has hardly any control characters.
fn looks_binary(bytes: &[u8]) -> bool {
    let is_odd = |byte: &&u8| byte.is_ascii_control() && !b"\t\n\x0c\r\x01\x1b".contains(byte);
    bytes.contains(&0) || bytes.iter().filter(is_odd).count() * 20 > bytes.len()
}

/// Ends at a whole line, if the rest is cut and there is one.
fn text(bytes: &[u8], is_whole: bool) -> String {
    let last_line = bytes.iter().rposition(|byte| *byte == b'\n');
    let end = last_line.filter(|_| !is_whole).unwrap_or(bytes.len());
    String::from_utf8_lossy(&bytes[..end]).into_owned()
}

fn hex_dump(bytes: &[u8]) -> String {
    let letter = |&byte: &u8| match byte {
        b' '..=b'~' => char::from(byte),
        _ => '.',
    };
    let lines = bytes.chunks(16).enumerate().map(|(row, bytes)| {
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x} ")).collect();
        let letters: String = bytes.iter().map(letter).collect();
        format!("{:08x}  {hex:48} {letters}\n", row * 16)
    });
    lines.collect()
}
