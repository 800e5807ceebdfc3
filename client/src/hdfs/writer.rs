//! Cuts a file's bytes into packets and blocks.

use std::io::{self, Write};
use std::sync::Arc;

use protocol::hdfs::calls::{Complete, Fsync};
use protocol::hdfs::{ExtendedBlock, HdfsFileStatus, LocatedBlock};
use protocol::transfer::PACKET_BYTES;
use protocol::{Context, Error, Result};

use super::block_writer::{BlockWriter, OpenFile};
use super::cluster::{Cluster, not_plain};
use super::leases::Lease;
use crate::fs::FileWriter;

pub struct Writer {
    file: OpenFile,
    lease: Arc<Lease>,
    block_size: u64,
    /// The next packet's data, and its offset in its block.
    data: Vec<u8>,
    offset: u64,
    /// How many bytes that packet may have.
    room: usize,
    /// The last block that was finished.
    previous: Option<ExtendedBlock>,
    /// The partial last block of a file opened for append, until there are bytes for it.
    partial: Option<LocatedBlock>,
    /// The last block that the namenode was asked to persist.
    persisted: Option<u64>,
    /// After a failure some bytes may be missing, so nothing later may succeed.
    failure: Option<Error>,
}

impl Writer {
    /// A writer for a file that `create` or `append` has just opened under `lease`.
    pub fn new(
        cluster: Arc<Cluster>,
        lease: Arc<Lease>,
        path: &str,
        status: Option<HdfsFileStatus>,
        partial: Option<LocatedBlock>,
    ) -> Result<Self> {
        let status = status.unwrap_or_default();
        if status.ec_policy.is_some() || status.file_encryption_info.is_some() {
            return Err(not_plain(path));
        }
        let offset = partial.as_ref().map_or(0, |block| block.b.num_bytes);
        if offset >= status.block_size {
            return Err(Error::corrupt(format!(
                "the namenode gave {path} no room in a block"
            )));
        }
        let mut writer = Self {
            file: OpenFile {
                cluster,
                path: path.to_owned(),
                id: status.file_id,
                holder: lease.holder.clone(),
            },
            lease,
            block_size: status.block_size,
            data: Vec::new(),
            offset,
            room: 0,
            previous: partial.as_ref().map(|block| block.b.clone()),
            partial,
            persisted: None,
            failure: None,
        };
        writer.measure_room();
        Ok(writer)
    }

    /// A packet that starts inside a chunk must end with that chunk.
    fn measure_room(&mut self) {
        let checksum = self.file.cluster.checksum;
        let room = match self.offset - checksum.chunk_start(self.offset) {
            0 => checksum.chunk_start(PACKET_BYTES as u64),
            inside => checksum.chunk_bytes() as u64 - inside,
        };
        self.room = room.min(self.block_size - self.offset) as usize;
    }

    /// Runs a step, unless an earlier one has failed.
    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.failure.is_none() {
            self.failure = step(self)
                .context(|| format!("cannot write {}", self.file.path))
                .err();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Sends the buffered bytes, which may be none, and ends the block if they fill it.
    fn send(&mut self, sync: bool) -> Result<()> {
        let mut slot = self.lease.block.lock();
        let block = match (&mut *slot, self.data.is_empty()) {
            (Some(block), is_empty) if sync || !is_empty => block,
            (_, true) => return Ok(()),
            (slot, false) => slot.insert(match self.partial.take() {
                Some(partial) => BlockWriter::append(&self.file, partial)?,
                None => BlockWriter::create(&self.file, self.previous.take())?,
            }),
        };
        self.offset += self.data.len() as u64;
        block.send(&self.file, &mut self.data, sync)?;
        drop(slot);
        if self.offset == self.block_size {
            self.end_block()?;
        }
        self.measure_room();
        Ok(())
    }

    fn end_block(&mut self) -> Result<()> {
        let block = self.lease.block.lock().take();
        if let Some(block) = block {
            self.previous = Some(block.finish(&self.file)?);
            self.offset = 0;
        }
        Ok(())
    }

    fn flush_to_datanodes(&mut self, sync: bool) -> Result<()> {
        self.send(sync)?;
        let current = match &mut *self.lease.block.lock() {
            Some(block) => Some(block.drain(&self.file)?),
            None => self.previous.as_ref().map(|block| block.block_id),
        };
        // Apache's namenode logs a new block without syncing it.
        if current != self.persisted {
            self.file.cluster.call(&Fsync {
                src: self.file.path.clone(),
                client: self.file.holder.clone(),
                last_block_length: None,
                file_id: self.file.id,
            })?;
            self.persisted = current;
        }
        Ok(())
    }

    fn complete(&mut self) -> Result<()> {
        self.send(false)?;
        self.end_block()?;
        let request = Complete {
            src: self.file.path.clone(),
            client_name: self.file.holder.clone(),
            last: self.previous.take(),
            file_id: self.file.id,
        };
        if !self
            .file
            .cluster
            .call_until(&request, |closed| closed.result)?
            .result
        {
            return Err(Error::other("no datanode has reported its last block"));
        }
        Ok(())
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.data.len() >= self.room || self.failure.is_some() {
            self.attempt(|writer| writer.send(false))?;
        }
        let taken = bytes.len().min(self.room - self.data.len());
        self.data.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    /// Does nothing, as in Hadoop: it is [`FileWriter::hflush`] that shows bytes to readers.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for Writer {
    fn hflush(&mut self) -> Result<()> {
        self.attempt(|writer| writer.flush_to_datanodes(false))
    }

    fn hsync(&mut self) -> Result<()> {
        self.attempt(|writer| writer.flush_to_datanodes(true))
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        self.attempt(Self::complete)
    }
}
