//! Datanodes that are silent: when to wait for them, and when to stop.
//!
//! When many go silent together, the cause is more often a switch or a restart than their disks.
//! Copying all that they hold would swamp the rest just before they return.

use super::Namenode;
use crate::blocks::{Node, SUSPECT_AFTER_MS};
use crate::namespace::{Edit, NodeId, Standing};

/// How long repair waits for the datanodes of an outage.
const OUTAGE_WAIT_MS: u64 = 60_000;
const RETIRE_AFTER_MS: u64 = 300_000;

/// Datanodes that went silent together.
pub struct Outage {
    silent: Vec<NodeId>,
    /// How many there were in all.
    cluster_size: usize,
    until_ms: u64,
}

impl Namenode {
    pub(super) fn handle_absences(&mut self) {
        let now_ms = self.now.uptime_ms;
        let absent: Vec<_> = self
            .namespace
            .expected_datanodes()
            .filter(|&node| !self.blocks.nodes.is_live(node))
            .collect();
        if self
            .awaiting_until_ms
            .take_if(|until_ms| absent.is_empty() || *until_ms <= now_ms)
            .is_some()
        {
            self.begin_outage(absent.clone());
        }
        self.retire(&absent);
        self.expire_datanodes();
        self.outage = self
            .outage
            .take()
            .filter(|outage| now_ms < outage.until_ms && self.is_wide(outage));
    }

    fn expire_datanodes(&mut self) {
        let (now_ms, limit_ms) = (self.now.uptime_ms, self.config.dead_after_ms);
        let is_dead = |node: &Node| node.heard_ms + limit_ms < now_ms;
        let dead = self.blocks.nodes.live().filter(|(_, node)| is_dead(node));
        let dead = dead.inspect(|(_, node)| {
            tracing::warn!(
                "{} has gone silent; its replicas will be copied again",
                node.datanode.name
            )
        });
        let Some(heard_ms) = dead.map(|(_, node)| node.heard_ms).max() else {
            return;
        };
        self.dismiss_where(|_, node| is_dead(node));
        let together = self.blocks.nodes.iter().filter(|(_, node)| {
            node.is_suspect(now_ms) && node.heard_ms.abs_diff(heard_ms) <= SUSPECT_AFTER_MS
        });
        self.begin_outage(together.map(|(id, _)| id).collect());
    }

    fn begin_outage(&mut self, silent: Vec<NodeId>) {
        let outage = Outage {
            cluster_size: self.blocks.nodes.live_count() + silent.len()
                - self.live_among(&silent).len(),
            silent,
            until_ms: self.now.uptime_ms + OUTAGE_WAIT_MS,
        };
        if self.is_wide(&outage) {
            let (silent, all) = (outage.silent.len(), outage.cluster_size);
            tracing::warn!(
                "{silent} of {all} datanodes are silent; repair waits a minute for them"
            );
            self.outage = Some(outage);
        }
    }

    /// Whether several datanodes, and over a third of all, are still silent.
    fn is_wide(&self, outage: &Outage) -> bool {
        let is_back = |node: &Node| node.is_live() && !node.is_suspect(self.now.uptime_ms);
        let silent = outage
            .silent
            .iter()
            .filter(|&&id| !self.blocks.nodes.get(id).is_some_and(is_back));
        silent.count() > (outage.cluster_size / 3).max(1)
    }

    fn retire(&mut self, absent: &[NodeId]) {
        // With none at all, it is the namenode that is cut off.
        if self.blocks.nodes.live_count() == 0 || self.is_in_safe_mode {
            return;
        }
        for &id in absent {
            let heard_ms = self
                .blocks
                .nodes
                .get(id)
                .map_or(self.started_ms, |node| node.heard_ms);
            if heard_ms + RETIRE_AFTER_MS < self.now.uptime_ms {
                self.set_retired(id, true);
            }
        }
    }

    pub(super) fn set_retired(&mut self, id: NodeId, is_retired: bool) {
        let old = self.namespace.standing(id);
        if old.is_retired != is_retired {
            self.edit(Edit::SetStanding(id, Standing { is_retired, ..old }));
        }
    }
}
