//! Sends one block down a pipeline, and rebuilds the pipeline when a datanode fails.
//!
//! Packets are kept until they are acknowledged. After a failure the block gets a new generation
//! stamp, which marks the failed datanode's replica as stale, and the others get those packets again.
//! The namenode makes up the missing replica once the block is finished.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use protocol::hdfs::calls::{AbandonBlock, AddBlock, UpdateBlockForPipeline, UpdatePipeline};
use protocol::hdfs::{ExtendedBlock, LocatedBlock};
use protocol::transfer::{
    ClientHeader, Fault, HEARTBEAT_SEQNO, OpWriteBlock, Packet, PacketHeader, Patience, Pipeline,
    Stage,
};
use protocol::{Error, ErrorKind, Result};

use super::cluster::{Cluster, no_replica};

/// How many packets may be on their way: 4 MiB, which covers a local network's round trip.
const WINDOW_PACKETS: usize = 8;

/// A file that this client has open for writing.
pub struct OpenFile {
    pub cluster: Arc<Cluster>,
    pub path: String,
    pub id: u64,
    /// The client name that holds its lease.
    pub holder: String,
}

pub struct BlockWriter {
    /// The block at its acknowledged length, and the datanodes of the pipeline.
    located: LocatedBlock,
    /// Broken only if a heartbeat has found it so.
    pipeline: Result<Pipeline, Fault>,
    unacked: VecDeque<Packet>,
    sent_bytes: u64,
    next_seqno: i64,
    /// An acknowledged packet, whose buffers the next one takes.
    spare: Packet,
}

impl BlockWriter {
    /// Starts the block after `previous`, on datanodes that answer.
    pub fn create(file: &OpenFile, previous: Option<ExtendedBlock>) -> Result<Self> {
        let cluster = &file.cluster;
        let mut request = AddBlock {
            src: file.path.clone(),
            client_name: file.holder.clone(),
            previous,
            exclude_nodes: cluster.suspects(),
            file_id: file.id,
            favored_nodes: cluster.node_name.iter().cloned().collect(),
        };
        let mut mere_suspects = request.exclude_nodes.len();
        let mut failure = None;
        let (mut patience, mut may_thaw) = (Patience::WhileAlive, false);
        loop {
            let mut located = match cluster.call(&request) {
                Ok(added) => added.block,
                // They may be the only datanodes there are, and may be back.
                Err(_) if mere_suspects > 0 => {
                    request.exclude_nodes.drain(..mem::take(&mut mere_suspects));
                    continue;
                }
                // With no other datanode, one that is frozen is worth waiting for.
                Err(_) if may_thaw && patience == Patience::WhileAlive => {
                    patience = Patience::Full;
                    request.exclude_nodes.clear();
                    continue;
                }
                Err(error) => return Err(failure.unwrap_or(error)),
            };
            located.b.num_bytes = 0;
            let fault = match open_pipeline(file, &located, Stage::Create, 0, 0, patience) {
                Ok(pipeline) => return Ok(Self::new(located, Ok(pipeline))),
                Err(fault) => fault,
            };
            may_thaw |= fault.error.kind() == ErrorKind::Unreachable;
            cluster.call(&AbandonBlock {
                b: located.b,
                src: file.path.clone(),
                holder: file.holder.clone(),
                file_id: file.id,
            })?;
            let failed = located
                .locs
                .into_iter()
                .nth(fault.node)
                .ok_or_else(no_replica)?;
            let error = failed.id.blame(&fault.error);
            if request
                .exclude_nodes
                .iter()
                .any(|excluded| excluded.id == failed.id)
            {
                return Err(error);
            }
            cluster.suspect(&failed);
            request.exclude_nodes.push(failed);
            failure = Some(error);
        }
    }

    /// Goes on with a file's partial last block.
    pub fn append(file: &OpenFile, located: LocatedBlock) -> Result<Self> {
        let mut writer = Self::new(located, Err(no_replica().into()));
        if let Err(fault) = writer.rebuild(file, Stage::Append)? {
            writer.recover(file, fault, Stage::AppendRecovery)?;
        }
        Ok(writer)
    }

    fn new(located: LocatedBlock, pipeline: Result<Pipeline, Fault>) -> Self {
        Self {
            sent_bytes: located.b.num_bytes,
            located,
            pipeline,
            unacked: VecDeque::new(),
            next_seqno: 0,
            spare: Packet::default(),
        }
    }

    /// Sends `data` as the next packet, and leaves an empty buffer in its place.
    pub fn send(&mut self, file: &OpenFile, data: &mut Vec<u8>, sync: bool) -> Result<()> {
        let mut packet = mem::take(&mut self.spare);
        packet.data.clear();
        mem::swap(&mut packet.data, data);
        file.cluster
            .checksum
            .compute(&packet.data, &mut packet.sums);
        packet.header = PacketHeader {
            offset: self.sent_bytes,
            seqno: self.next_seqno,
            last: false,
            data_len: packet.data.len() as u32,
            sync,
        };
        self.push(file, packet, WINDOW_PACKETS)
    }

    /// Waits until every datanode has every packet, and returns the block's id.
    pub fn drain(&mut self, file: &OpenFile) -> Result<u64> {
        self.settle(file, Ok(()), 0)?;
        Ok(self.located.b.block_id)
    }

    /// Ends the block, and returns it once it is durable on every datanode of the pipeline.
    pub fn finish(mut self, file: &OpenFile) -> Result<ExtendedBlock> {
        let header = PacketHeader {
            // Apache's datanodes sync only when asked.
            sync: true,
            ..PacketHeader::last(self.sent_bytes, self.next_seqno)
        };
        self.push(
            file,
            Packet {
                header,
                ..Packet::default()
            },
            0,
        )?;
        if let Ok(pipeline) = self.pipeline {
            pipeline.finish(&file.cluster.pool);
        }
        Ok(self.located.b)
    }

    /// Tells the datanodes that the writer lives. A failure is kept for the writer's next step.
    pub fn heartbeat(&mut self) {
        let mut heartbeat = Packet::default();
        heartbeat.header.seqno = HEARTBEAT_SEQNO;
        let mut beat = || {
            while self.pipeline()?.has_ack() {
                self.take_ack()?;
            }
            self.pipeline()?.put(&heartbeat)?;
            self.pipeline()?.flush()
        };
        if let Err(fault) = beat() {
            self.pipeline = Err(fault);
        }
    }

    fn push(&mut self, file: &OpenFile, packet: Packet, window: usize) -> Result<()> {
        self.sent_bytes += packet.data.len() as u64;
        self.next_seqno += 1;
        let sent = self.pipeline().and_then(|pipeline| pipeline.put(&packet));
        self.unacked.push_back(packet);
        self.settle(file, sent, window)
    }

    /// Waits until at most `window` packets are unacknowledged, and recovers from every fault.
    fn settle(
        &mut self,
        file: &OpenFile,
        mut step: Result<(), Fault>,
        window: usize,
    ) -> Result<()> {
        loop {
            if let Err(fault) = step {
                let is_closing = self
                    .unacked
                    .front()
                    .is_some_and(|packet| packet.header.last);
                if is_closing {
                    self.unacked.clear();
                    return self.recover(file, fault, Stage::CloseRecovery);
                }
                self.recover(file, fault, Stage::StreamingRecovery)?;
                step = self.resend();
            } else if self.unacked.len() > window {
                step = self.take_ack();
            } else {
                return Ok(());
            }
        }
    }

    fn take_ack(&mut self) -> Result<(), Fault> {
        let seqno = self.pipeline()?.next_ack()?;
        if seqno != HEARTBEAT_SEQNO {
            let packet = self
                .unacked
                .pop_front_if(|packet| packet.header.seqno == seqno);
            self.spare = packet.ok_or_else(|| Error::corrupt("an ack is out of order"))?;
            self.located.b.num_bytes += self.spare.data.len() as u64;
        }
        Ok(())
    }

    fn resend(&mut self) -> Result<(), Fault> {
        let pipeline = self.pipeline.as_mut().map_err(|fault| fault.clone())?;
        self.unacked
            .iter()
            .try_for_each(|packet| pipeline.put(packet))
    }

    fn pipeline(&mut self) -> Result<&mut Pipeline, Fault> {
        self.pipeline.as_mut().map_err(|fault| fault.clone())
    }

    /// Drops the datanode at fault, and any more that fail, until a pipeline stands.
    fn recover(&mut self, file: &OpenFile, mut fault: Fault, stage: Stage) -> Result<()> {
        loop {
            self.pipeline = Err(fault.clone());
            let failed = self
                .located
                .remove_replica(fault.node)
                .ok_or_else(no_replica)?;
            file.cluster.suspect(&failed);
            if self.located.locs.is_empty() {
                return Err(failed.id.blame(&fault.error));
            }
            match self.rebuild(file, stage)? {
                Ok(()) => return Ok(()),
                Err(next) => fault = next,
            }
        }
    }

    /// Sets up a pipeline under a new stamp. The outer error is the namenode's, and is final.
    fn rebuild(&mut self, file: &OpenFile, stage: Stage) -> Result<Result<(), Fault>> {
        let renewed = file.cluster.call(&UpdateBlockForPipeline {
            block: self.located.b.clone(),
            client_name: file.holder.clone(),
        })?;
        let stamp = renewed.block.b.generation_stamp;
        self.located.block_token = renewed.block.block_token;
        let patience = match self.located.locs.len() {
            1 => Patience::Full,
            _ => Patience::WhileAlive,
        };
        match open_pipeline(file, &self.located, stage, stamp, self.sent_bytes, patience) {
            Ok(pipeline) => self.pipeline = Ok(pipeline),
            Err(fault) => return Ok(Err(fault)),
        }
        let old_block = self.located.b.clone();
        self.located.b.generation_stamp = stamp;
        file.cluster.call(&UpdatePipeline {
            client_name: file.holder.clone(),
            old_block,
            new_block: self.located.b.clone(),
            new_nodes: self
                .located
                .locs
                .iter()
                .map(|node| node.id.clone())
                .collect(),
            storage_ids: self.located.storage_ids.clone(),
        })?;
        Ok(Ok(()))
    }
}

fn open_pipeline(
    file: &OpenFile,
    located: &LocatedBlock,
    stage: Stage,
    new_stamp: u64,
    sent_bytes: u64,
    patience: Patience,
) -> Result<Pipeline, Fault> {
    let op = OpWriteBlock {
        header: ClientHeader {
            base: located.into(),
            client_name: file.holder.clone(),
        },
        targets: Vec::new(),
        stage: stage as i32,
        pipeline_size: located.locs.len() as u32,
        min_bytes_rcvd: located.b.num_bytes,
        max_bytes_rcvd: sent_bytes,
        latest_generation_stamp: new_stamp,
        requested_checksum: file.cluster.checksum.into(),
    };
    let mut pipeline = Pipeline::open(&file.cluster.pool, &located.locs, op, patience)?;
    // Once bytes are sent, the last datanode cannot be replaced.
    if located.locs.len() == 1 {
        pipeline.be_patient()?;
    }
    Ok(pipeline)
}
