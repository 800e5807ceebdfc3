//! A client that writes a file as Hadoop's does, straight into simulated datanodes.

use namenode::Namenode;
use protocol::datanode_calls::{Block, ReplicaState};
use protocol::hdfs::calls::{
    AbandonBlock, AddBlock, Append, Complete, UpdateBlockForPipeline, UpdatePipeline,
};
use protocol::hdfs::{DatanodeInfo, ExtendedBlock};
use protocol::{Error, Result};

use crate::cluster::{BLOCK_BYTES, Cluster, create, nodes_of};

#[derive(Debug)]
pub struct Writer {
    pub client: String,
    pub file_id: u64,
    pub favored: Vec<String>,
    pub last: Option<Block>,
    /// Empty once the last block is finalized.
    pub pipeline: Vec<usize>,
    /// Whether the pipeline is an append's that has not been set up yet.
    is_unopened: bool,
}

impl Writer {
    pub fn create(cluster: &mut Cluster, path: &str, replication: u32) -> Result<Self> {
        let client = format!("creator at {}", cluster.now.uptime_ms);
        let status = cluster
            .call(Namenode::create, &create(path, replication, &client))?
            .fs;
        Ok(Self::new(client, status.unwrap().file_id))
    }

    pub fn append(cluster: &mut Cluster, path: &str) -> Result<Self> {
        let client_name = format!("appender at {}", cluster.now.uptime_ms);
        let call = Append {
            src: path.to_owned(),
            client_name,
            flag: 0,
        };
        let reply = cluster.call(Namenode::append, &call)?;
        Ok(Self {
            last: reply.block.as_ref().map(|block| block.b.block()),
            pipeline: reply.block.as_ref().map(nodes_of).unwrap_or_default(),
            is_unopened: reply.block.is_some(),
            ..Self::new(call.client_name, reply.stat.unwrap().file_id)
        })
    }

    /// Writes bytes, and has them acknowledged.
    pub fn write(&mut self, cluster: &mut Cluster, bytes: &[u8]) -> Result<()> {
        bytes
            .iter()
            .try_for_each(|&byte| self.send(cluster, byte, usize::MAX))
    }

    /// Sends a byte, which gets no further than the first `reach` datanodes.
    pub fn send(&mut self, cluster: &mut Cluster, byte: u8, reach: usize) -> Result<()> {
        if self.last.is_some_and(|last| last.length == BLOCK_BYTES) {
            self.finalize(cluster)?;
        }
        if self.pipeline.is_empty() {
            self.add_block(cluster)?;
        }
        self.mend(cluster)?;
        let last = self.last.as_mut().unwrap();
        for &node in self.pipeline.iter().take(reach) {
            cluster.nodes[node]
                .disk
                .get_mut(&last.id)
                .unwrap()
                .bytes
                .push(byte);
        }
        last.length += 1;
        Ok(())
    }

    /// Finishes the last block, and asks once for the file to be closed.
    pub fn complete(&mut self, cluster: &mut Cluster) -> Result<bool> {
        self.finalize(cluster)?;
        let call = Complete {
            client_name: self.client.clone(),
            last: self.last.map(extended),
            file_id: self.file_id,
            ..Complete::default()
        };
        Ok(cluster.call(Namenode::complete, &call)?.result)
    }

    pub fn close(mut self, cluster: &mut Cluster) {
        self.finalize(cluster).unwrap();
        cluster.settle();
        assert!(self.complete(cluster).unwrap());
    }

    pub fn add_block_call(&self) -> AddBlock {
        AddBlock {
            client_name: self.client.clone(),
            previous: self.last.map(extended),
            file_id: self.file_id,
            favored_nodes: self.favored.clone(),
            ..AddBlock::default()
        }
    }

    fn new(client: String, file_id: u64) -> Self {
        Self {
            client,
            file_id,
            favored: Vec::new(),
            last: None,
            pipeline: Vec::new(),
            is_unopened: false,
        }
    }

    fn add_block(&mut self, cluster: &mut Cluster) -> Result<()> {
        let mut call = self.add_block_call();
        loop {
            let located = cluster.call(Namenode::add_block, &call)?.block;
            let (block, pipeline) = (located.b.block(), nodes_of(&located));
            let Some(down) = pipeline.iter().position(|&node| !cluster.nodes[node].is_up) else {
                for &node in &pipeline {
                    cluster.nodes[node].open(block.id, block.stamp, Vec::new());
                }
                (self.last, self.pipeline) = (Some(block), pipeline);
                return Ok(());
            };
            call.exclude_nodes.push(located.locs[down].clone());
            let abandon = AbandonBlock {
                b: located.b,
                holder: self.client.clone(),
                file_id: self.file_id,
                ..AbandonBlock::default()
            };
            cluster.call(Namenode::abandon_block, &abandon)?;
        }
    }

    /// Goes on under a new stamp with the datanodes that are left, if any has failed.
    fn mend(&mut self, cluster: &mut Cluster) -> Result<()> {
        let old = self.last.unwrap();
        let state = if self.is_unopened {
            ReplicaState::Finalized
        } else {
            ReplicaState::BeingWritten
        };
        let before = self.pipeline.len();
        self.pipeline.retain(|&node| {
            let node = &cluster.nodes[node];
            let is_sound = node
                .replica(old.id)
                .is_some_and(|replica| (replica.block, replica.state) == (old, state));
            node.is_up && is_sound && node.disk[&old.id].frozen_for <= old.stamp
        });
        if self.pipeline.is_empty() {
            return Err(Error::other("All datanodes are bad"));
        }
        if self.pipeline.len() == before && !self.is_unopened {
            return Ok(());
        }
        let call = UpdateBlockForPipeline {
            block: extended(old),
            client_name: self.client.clone(),
        };
        let new = cluster
            .call(Namenode::update_block_for_pipeline, &call)?
            .block
            .b
            .block();
        let mut new_nodes = Vec::new();
        for &node in &self.pipeline {
            let node = &mut cluster.nodes[node];
            node.open(new.id, new.stamp, node.disk[&new.id].bytes.clone());
            new_nodes.push(DatanodeInfo::from(&node.identity).id);
        }
        let call = UpdatePipeline {
            client_name: call.client_name,
            old_block: call.block,
            new_block: extended(new),
            new_nodes,
            storage_ids: Vec::new(),
        };
        cluster.call(Namenode::update_pipeline, &call)?;
        (self.last, self.is_unopened) = (Some(new), false);
        Ok(())
    }

    fn finalize(&mut self, cluster: &mut Cluster) -> Result<()> {
        // An append that wrote nothing never calls a datanode.
        if !self.pipeline.is_empty() && !self.is_unopened {
            self.mend(cluster)?;
            for node in self.pipeline.drain(..) {
                cluster.nodes[node].finalize(self.last.unwrap().id);
            }
        }
        Ok(())
    }
}

pub fn extended(block: Block) -> ExtendedBlock {
    ExtendedBlock::new("BP-1", block)
}
