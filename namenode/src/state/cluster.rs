//! Calls from datanodes, and clients' calls about the cluster as a whole.

use std::collections::BTreeSet;

use protocol::datanode_calls::{
    Change, Command, Heartbeat, Register, Registered, Replica, ReplicaState, Report, Session, Usage,
};
use protocol::hdfs::calls::{
    AdminState, DatanodeReportType, DatanodesResponse, DefaultsResponse, Done, FsStats,
    GetDatanodeReport, GetFsReplicatedBlockStats, GetFsStats, GetServerDefaults, Outcome,
    ReplicatedBlockStats, ReportBadBlocks, SafeModeAction, SetSafeMode,
};
use protocol::hdfs::{ChecksumType, DatanodeInfo, FsServerDefaults, Vitals};
use protocol::{Error, Result};

use super::admin::admin_state;
use super::permissions::READ;
use super::{Namenode, Origin, REPAIRS_PER_CALL, denied};
use crate::blocks::{Health, Node};
use crate::namespace::{Edit, NodeId};

/// A count of damaged blocks is reused for a millisecond per this many blocks, so that status pages
/// cannot keep a large namenode busy counting.
const BLOCKS_PER_MS_OF_REUSE: u64 = 200;

impl Namenode {
    /// Admits a datanode, and replaces all that was known of its replicas.
    pub fn register(&mut self, mut call: Register) -> Result<Registered> {
        let cluster_id = self.namespace.cluster_id().to_owned();
        let name = call.datanode.name.clone();
        if let Some(other) = call.cluster_id.filter(|other| *other != cluster_id) {
            return Err(Error::invalid(format!(
                "Incompatible clusterIDs: {name} holds the replicas of {other}, but this is {cluster_id}"
            )));
        }
        let id = self.enroll(&call.datanode.uuid)?;
        // Its own earlier session is over, and so is that of whoever had its address.
        let address = (&call.datanode.ip, call.datanode.transfer_port);
        self.dismiss_where(|other, node| {
            other == id || (&node.datanode.ip, node.datanode.transfer_port) == address
        });
        let nonce = self.blocks.random.u64(..);
        let session =
            self.blocks
                .nodes
                .admit(id, call.datanode, call.usage, nonce, self.now.uptime_ms);
        self.blocks.nodes[id].vitals = call.vitals;
        self.blocks
            .nodes
            .set_leaving(id, self.namespace.standing(id).is_leaving);

        call.replicas
            .sort_unstable_by_key(|replica| replica.block.id);
        self.blocks
            .renew_marks(&self.namespace, id, &call.replicas, &call.corrupt);
        let replicas = call.replicas.len();
        call.replicas
            .retain(|&replica| !self.blocks.handle_replica(&self.namespace, id, replica));
        tracing::info!("{name} has registered with {replicas} replicas");
        if !call.replicas.is_empty() {
            let unknown = call.replicas.len();
            tracing::warn!(
                "{name} has {unknown} replicas that are newer than this namespace; they are left alone"
            );
        }

        // A count from before its report would go on calling its blocks missing.
        self.health = Default::default();
        self.set_retired(id, false);
        self.blocks.suspect_all();
        self.tick();
        Ok(Registered {
            cluster_id,
            session,
        })
    }

    /// Notes that a datanode lives.
    pub fn heartbeat(&mut self, call: &Heartbeat) -> Result<()> {
        self.hear(call.session, call.usage, &call.vitals).map(drop)
    }

    /// Takes the next of the commands that wait for a datanode.
    pub fn take_commands(&mut self, session: Session) -> Result<Vec<Command>> {
        let node = self.blocks.nodes.of_session(session)?;
        Ok(self.blocks.nodes.take_commands(node))
    }

    /// Takes in what has happened to a datanode's replicas.
    pub fn report(&mut self, call: &Report) -> Result<()> {
        let node = self.hear(call.session, call.usage, &call.vitals)?;
        for &change in &call.changes {
            match change {
                Change::Finalized(block) => {
                    let state = ReplicaState::Finalized;
                    self.blocks
                        .handle_replica(&self.namespace, node, Replica { block, state });
                    self.blocks.suspect(block.id);
                    self.handle_recovered(block);
                }
                Change::Deleted(id) => self.blocks.handle_deleted(node, id),
                Change::Corrupt(block) => {
                    self.blocks
                        .handle_corrupt(&self.namespace, node, block.id, block.stamp);
                    self.blocks.condemn_open(node, block);
                    self.handle_uncut(node, block.id);
                }
                Change::Verified(block) => {
                    self.blocks.handle_verified(&self.namespace, node, block)
                }
                Change::CopyFailed(id) => {
                    self.blocks.handle_copy_failed(node, id, self.now.uptime_ms)
                }
                Change::Frozen {
                    id,
                    recovery_stamp,
                    replica,
                } => self.handle_frozen(node, id, recovery_stamp, replica),
            }
        }
        self.repair(call.changes.len() + REPAIRS_PER_CALL);
        Ok(())
    }

    /// Takes a reader's word that replicas fail their checksums.
    pub fn report_bad_blocks(
        &mut self,
        Origin { user, .. }: Origin,
        call: &ReportBadBlocks,
    ) -> Result<Done> {
        for located in &call.blocks {
            let block = located.b.block();
            let file = self
                .namespace
                .blocks()
                .get(block.id)
                .map(|block| block.file);
            if file.is_some_and(|file| self.allows(user, file, READ)) {
                for node in self.node_ids(located.locs.iter().map(|node| &*node.id.datanode_uuid)) {
                    self.blocks.handle_complaint(&self.namespace, node, block);
                }
            }
        }
        self.repair(REPAIRS_PER_CALL);
        Ok(Done {})
    }

    /// The datanodes that have registered since the namenode started.
    pub fn get_datanode_report(
        &mut self,
        _: Origin,
        call: &GetDatanodeReport,
    ) -> Result<DatanodesResponse> {
        let is_wanted =
            |&(id, node): &(NodeId, &Node)| match DatanodeReportType::try_from(call.report_type) {
                Ok(DatanodeReportType::All) => true,
                Ok(DatanodeReportType::Live) => node.is_live(),
                Ok(DatanodeReportType::Dead) => !node.is_live(),
                Ok(DatanodeReportType::Decommissioning) => {
                    admin_state(self.blocks_to_drain(id)) == AdminState::DecommissionInProgress
                }
                Err(_) => false,
            };
        let describe = |(id, node): (NodeId, &Node)| {
            let Usage {
                capacity,
                used,
                remaining,
            } = node.usage;
            let blocks_to_drain = self.blocks_to_drain(id);
            DatanodeInfo {
                capacity,
                dfs_used: used,
                block_pool_used: used,
                remaining,
                non_dfs_used: capacity.saturating_sub(used).saturating_sub(remaining),
                last_update: self
                    .now
                    .unix_ms
                    .saturating_sub(self.now.uptime_ms - node.heard_ms),
                num_blocks: node.replicas as u32,
                admin_state: admin_state(blocks_to_drain) as i32,
                vitals: Some(node.vitals.clone()),
                blocks_to_drain,
                incoming_copies: Some(self.blocks.copies_to(id)),
                ..DatanodeInfo::from(&node.datanode)
            }
        };
        let nodes = self.blocks.nodes.iter();
        Ok(DatanodesResponse {
            datanodes: nodes.filter(is_wanted).map(describe).collect(),
        })
    }

    /// The live datanodes' space, and how many blocks are in trouble.
    pub fn get_fs_stats(&mut self, _: Origin, _: &GetFsStats) -> Result<FsStats> {
        let health = self.health();
        let total = |part: fn(Usage) -> u64| {
            self.blocks
                .nodes
                .live()
                .map(|(_, node)| part(node.usage))
                .fold(0, u64::saturating_add)
        };
        Ok(FsStats {
            capacity: total(|usage| usage.capacity),
            used: total(|usage| usage.used),
            remaining: total(|usage| usage.remaining),
            under_replicated: health.under_replicated,
            corrupt_blocks: health.corrupt,
            missing_blocks: health.missing,
            is_repair_waiting: Some(!self.may_repair()),
            ..FsStats::default()
        })
    }

    /// How many blocks are in trouble.
    pub fn get_fs_replicated_block_stats(
        &mut self,
        _: Origin,
        _: &GetFsReplicatedBlockStats,
    ) -> Result<ReplicatedBlockStats> {
        let health = self.health();
        Ok(ReplicatedBlockStats {
            low_redundancy: health.under_replicated,
            corrupt_blocks: health.corrupt,
            missing_blocks: health.missing,
            ..ReplicatedBlockStats::default()
        })
    }

    /// What clients use where they have no settings of their own.
    pub fn get_server_defaults(
        &mut self,
        _: Origin,
        _: &GetServerDefaults,
    ) -> Result<DefaultsResponse> {
        let server_defaults = FsServerDefaults {
            block_size: self.config.block_size,
            bytes_per_checksum: 512,
            write_packet_size: 64 << 10,
            replication: self.config.replication,
            file_buffer_size: 4096,
            encrypt_data_transfer: false,
            trash_interval: self.config.trash_interval,
            checksum_type: ChecksumType::Crc32c as i32,
        };
        Ok(DefaultsResponse { server_defaults })
    }

    /// Enters or leaves safe mode, in which clients change nothing, and says whether it is on. Only
    /// an operator turns it on: after a start, the calls that need a datanode wait for one.
    pub fn set_safe_mode(
        &mut self,
        Origin { user, .. }: Origin,
        call: &SetSafeMode,
    ) -> Result<Outcome> {
        let action = SafeModeAction::try_from(call.action).map_err(Error::invalid)?;
        if action != SafeModeAction::Get {
            if !self.is_exempt(user) {
                let name = &user.name;
                return Err(denied(format!(
                    "Access denied for user {name}. Superuser privilege is required"
                )));
            }
            self.is_in_safe_mode = action == SafeModeAction::Enter;
        }
        Ok(Outcome {
            result: self.is_in_safe_mode,
        })
    }

    /// The datanodes that were given commands, or dismissed, since this was last called.
    pub(crate) fn take_commanded(&mut self) -> BTreeSet<NodeId> {
        self.blocks.nodes.take_commanded()
    }

    pub(crate) fn node_of(&self, session: Session) -> Result<NodeId> {
        self.blocks.nodes.of_session(session)
    }

    pub(super) fn live_among(&self, nodes: &[NodeId]) -> Vec<NodeId> {
        nodes
            .iter()
            .copied()
            .filter(|&node| self.blocks.nodes.is_live(node))
            .collect()
    }

    /// The known datanodes among `uuids`, each once.
    pub(super) fn node_ids<'a>(&self, uuids: impl Iterator<Item = &'a str>) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        for uuid in uuids {
            let node = self
                .namespace
                .datanodes()
                .iter()
                .position(|known| known == uuid);
            nodes.extend(
                node.map(|node| node as NodeId)
                    .filter(|node| !nodes.contains(node)),
            );
        }
        nodes
    }

    /// A datanode's id, which is journalled, since the pipelines of open files are.
    fn enroll(&mut self, uuid: &str) -> Result<NodeId> {
        if let Some(id) = self.node_ids([uuid].into_iter()).pop() {
            return Ok(id);
        }
        let id = NodeId::try_from(self.namespace.datanodes().len());
        let id =
            id.map_err(|_| Error::other("a cluster can have known at most 65,536 datanodes"))?;
        self.edit(Edit::AddDatanode(uuid.to_owned()));
        Ok(id)
    }

    pub(super) fn dismiss_where(&mut self, is_gone: impl Fn(NodeId, &Node) -> bool) {
        let gone = self
            .blocks
            .nodes
            .live()
            .filter(|&(id, node)| is_gone(id, node));
        for id in gone.map(|(id, _)| id).collect::<Vec<_>>() {
            self.blocks.dismiss(id);
            self.blocks.suspect_all();
            self.abandon_recoveries_on(id);
        }
    }

    fn hear(&mut self, session: Session, usage: Usage, vitals: &Vitals) -> Result<NodeId> {
        let id = self.blocks.nodes.of_session(session)?;
        let node = &mut self.blocks.nodes[id];
        (node.usage, node.heard_ms) = (usage, self.now.uptime_ms);
        node.vitals.clone_from(vitals);
        Ok(id)
    }

    fn health(&mut self) -> Health {
        if self.health.1 <= self.now.uptime_ms {
            let reuse_ms = self.namespace.blocks().len() as u64 / BLOCKS_PER_MS_OF_REUSE;
            self.health = (
                self.blocks.health(&self.namespace),
                self.now.uptime_ms + reuse_ms,
            );
        }
        self.health.0
    }
}
