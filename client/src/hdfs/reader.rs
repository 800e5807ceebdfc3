//! Reads a file block by block, moving to another replica whenever one fails.

use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use protocol::checksum::MAX_CHUNK_BYTES;
use protocol::hdfs::calls::{
    DATANODE_PROTOCOL, GetFileInfo, GetReplicaVisibleLength, ReportBadBlocks,
};
use protocol::hdfs::{DatanodeInfo, LocatedBlock};
use protocol::transfer::Patience;
use protocol::{Context, Error, ErrorKind, Result, ipc};

use super::block_reader::BlockReader;
use super::cluster::{Cluster, no_replica};
use crate::fs::FileReader;

/// The most that is fetched for a small `read`.
const BUFFER_BYTES: u64 = 256 << 10;
/// The least that is asked for beyond the expected end.
const OVERRUN_BYTES: u64 = 64 << 10;

pub struct Reader {
    cluster: Arc<Cluster>,
    path: String,
    /// What to ask the namenode for: the path, or a long file's id, which no other file can take.
    locator: String,
    /// In order: all of a short file's, and of a long one's the last and those that were needed.
    blocks: Vec<LocatedBlock>,
    length: u64,
    position: u64,
    expected_end: u64,
    buffer: Vec<u8>,
    /// The bytes of the file that the front of the buffer holds.
    buffered: Range<u64>,
    /// The index of the block being read, the datanode it comes from, and its reader.
    current: Option<(usize, DatanodeInfo, BlockReader)>,
}

impl Reader {
    pub fn open(cluster: Arc<Cluster>, path: &str) -> Result<Self> {
        // In a snapshot of Apache's HDFS, a file has the id of the live one, which may have changed.
        let at_once = match path.contains("/.snapshot/") {
            true => u64::MAX,
            false => cluster.prefetch_bytes,
        };
        let mut located = cluster.locate(path, 0..at_once)?;
        let mut locator = path.to_owned();
        // Each map of a long file opens it, and must not be sent the blocks of all the others.
        if located.file_length > at_once {
            let status = cluster.call(&GetFileInfo { src: locator })?.fs;
            locator = format!("/.reserved/.inodes/{}", status.unwrap_or_default().file_id);
            located = cluster.locate(&locator, 0..1).context(|| path)?;
        }
        let mut blocks = located.blocks;
        if let Some(mut last) = located.last_block {
            if !located.is_last_block_complete {
                let what = || format!("cannot find the length of {path}, which is being written");
                last.b.num_bytes = visible_length(&cluster, &last).context(what)?;
            }
            blocks.retain(|block| block.b.block_id != last.b.block_id);
            blocks.push(last);
        }
        let length = blocks.last().map_or(0, |last| last.range().end);
        Ok(Self {
            cluster,
            path: path.to_owned(),
            locator,
            blocks,
            length,
            position: 0,
            expected_end: length,
            buffer: Vec::new(),
            buffered: 0..0,
            current: None,
        })
    }

    /// Fills the front of `out` with verified bytes from the start of the chunk that holds the
    /// position, and says which bytes of the file they are. `out` has room for a chunk.
    fn fetch(&mut self, out: &mut [u8]) -> Result<Range<u64>> {
        let index = self.find_block()?;
        let mut read = self.read_block(index, out, Patience::WhileAlive);
        // Replicas move, datanodes thaw or restart on other ports, and tokens expire.
        if read.is_err() {
            self.refresh();
            read = self.read_block(index, out, Patience::Full).or(read);
        }
        let block = &self.blocks[index];
        let what = || {
            format!(
                "Could not obtain block blk_{} of {}",
                block.b.block_id, self.path
            )
        };
        let read = read.context(what)?;
        Ok(block.offset + read.start..block.offset + read.end.min(block.b.num_bytes))
    }

    /// The index of the block at the position. If that is not known, all up to the expected end are
    /// located, so a reader of the whole file asks once and then outlives the namenode.
    fn find_block(&mut self) -> Result<usize> {
        let position = self.position;
        let find =
            |blocks: &[LocatedBlock]| blocks.partition_point(|it| it.range().end <= position);
        let next = find(&self.blocks);
        let gap_end = self.blocks[next].offset;
        if gap_end > position {
            let wanted = position..self.fetch_end().clamp(position + 1, gap_end);
            let located = self.cluster.locate(&self.locator, wanted);
            let gap_start = self.blocks[..next].last().map_or(0, |it| it.range().end);
            let fits = |it: &LocatedBlock| gap_start <= it.offset && it.range().end <= gap_end;
            let found = located
                .context(|| &self.path)?
                .blocks
                .into_iter()
                .filter(fits);
            self.blocks.splice(next..next, found);
            self.current = None;
        }
        Ok(find(&self.blocks))
    }

    /// Reads on from the current replica, or else from the first that works.
    fn read_block(
        &mut self,
        index: usize,
        out: &mut [u8],
        patience: Patience,
    ) -> Result<Range<u64>> {
        let block = &self.blocks[index];
        let offset = self.position.checked_sub(block.offset);
        let offset = offset.ok_or_else(|| Error::other("the block before it is missing"))?;
        if let Some((current, datanode, reader)) = &mut self.current
            && *current == index
            && reader.is_at(offset)
        {
            match reader.read(&self.cluster, out) {
                Ok(read) => return Ok(read),
                Err(error) if error.kind() == ErrorKind::Unreachable => {
                    self.cluster.suspect(datanode)
                }
                // This says little: a datanode gives up on a reader that pauses.
                Err(_) => {}
            }
        }
        self.current = None;
        let wanted = offset..self.fetch_end().min(block.range().end) - block.offset;
        let mut failure = no_replica();
        for datanode in self.cluster.rank(&block.locs) {
            let reader =
                BlockReader::open(&self.cluster, block, datanode, wanted.clone(), patience);
            match reader.and_then(|mut reader| Ok((reader.read(&self.cluster, out)?, reader))) {
                Ok((read, reader)) => {
                    self.current = Some((index, datanode.clone(), reader));
                    return Ok(read);
                }
                Err(error) => {
                    self.complain(block, datanode, &error);
                    failure = datanode.id.blame(&error);
                }
            }
        }
        Err(failure)
    }

    /// Where a new request ends. Past the expected end, each one doubles the overrun.
    fn fetch_end(&self) -> u64 {
        match self.position.checked_sub(self.expected_end) {
            Some(overrun) => self.position + overrun.max(OVERRUN_BYTES),
            None => self.expected_end,
        }
    }

    /// Takes the namenode's present view of our blocks, if it has one.
    fn refresh(&mut self) {
        let wanted = self.position..self.fetch_end().max(self.position + 1);
        let Ok(located) = self.cluster.locate(&self.locator, wanted) else {
            return;
        };
        for fresh in located.blocks.into_iter().chain(located.last_block) {
            let index = self
                .blocks
                .partition_point(|block| block.offset < fresh.offset);
            let block = self.blocks.get_mut(index);
            if let Some(block) = block.filter(|block| block.b.block_id == fresh.b.block_id) {
                (block.locs, block.block_token) = (fresh.locs, fresh.block_token);
            }
        }
    }

    fn complain(&self, block: &LocatedBlock, datanode: &DatanodeInfo, error: &Error) {
        match error.kind() {
            ErrorKind::Corrupt => {
                let blocks = vec![block.only_on(datanode)];
                // The read goes on whether or not the namenode hears this.
                drop(self.cluster.call(&ReportBadBlocks { blocks }));
            }
            ErrorKind::Unreachable => self.cluster.suspect(datanode),
            _ => {}
        }
    }
}

/// How much of a block that is being written its pipeline has acknowledged.
fn visible_length(cluster: &Cluster, last: &LocatedBlock) -> Result<u64> {
    let request = GetReplicaVisibleLength {
        block: last.b.clone(),
    };
    let mut without_replica = 0;
    let length = cluster.ask_any(&last.locs, |datanode, patience| {
        if patience == Patience::WhileAlive {
            cluster.pool.probe(datanode)?;
        }
        // Apache's HDFS gives no block tokens unless it is told to.
        let token = Some(&last.block_token).filter(|token| !token.identifier.is_empty());
        let connect = |address: &str| {
            ipc::Client::connect_with(address, DATANODE_PROTOCOL, &cluster.user, token.cloned())
        };
        let response = cluster
            .pool
            .reach(datanode, datanode.ipc_port, connect)?
            .call(&request);
        if response
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::ReplicaNotFound)
        {
            without_replica += 1;
        }
        Ok(response?.length)
    });
    match length {
        // The pipeline is not set up yet.
        Err(_)
            if without_replica == last.locs.len()
                && (without_replica > 0 || last.b.num_bytes == 0) =>
        {
            Ok(0)
        }
        length => length,
    }
}

impl Read for Reader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let is_large = out.len() >= MAX_CHUNK_BYTES;
        if is_large && self.position < self.length && !self.buffered.contains(&self.position) {
            let read = self.fetch(out)?;
            let wanted = (self.position - read.start) as usize..(read.end - read.start) as usize;
            if wanted.start > 0 {
                out.copy_within(wanted.clone(), 0);
            }
            self.position = read.end;
            return Ok(wanted.len());
        }
        let bytes = self.fill_buf()?.read(out)?;
        self.consume(bytes);
        Ok(bytes)
    }
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position >= self.length {
            return Ok(&[]);
        }
        if !self.buffered.contains(&self.position) {
            let mut buffer = mem::take(&mut self.buffer);
            self.buffered = 0..0;
            // The slack is for a last chunk that has grown since the file was opened.
            let bytes = self
                .length
                .saturating_add(MAX_CHUNK_BYTES as u64)
                .min(BUFFER_BYTES);
            buffer.resize(bytes as usize, 0);
            self.buffered = self.fetch(&mut buffer)?;
            self.buffer = buffer;
        }
        let Range { start, end } = self.buffered;
        Ok(&self.buffer[(self.position - start) as usize..(end - start) as usize])
    }

    fn consume(&mut self, bytes: usize) {
        self.position += bytes as u64;
    }
}

impl Seek for Reader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
            SeekFrom::End(by) => self.length.checked_add_signed(by),
        };
        self.position =
            position.ok_or_else(|| Error::invalid("Cannot seek to a negative offset"))?;
        Ok(self.position)
    }
}

impl FileReader for Reader {
    fn length(&self) -> u64 {
        self.length
    }

    fn expect_end(&mut self, offset: u64) {
        self.expected_end = offset;
    }
}
