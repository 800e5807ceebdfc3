//! An operator's calls about datanodes.

use protocol::admin_calls::{Balance, Decommission, Round};
use protocol::hdfs::calls::AdminState;
use protocol::{Error, Result};

use super::{Namenode, not_found, not_yet};
use crate::namespace::{Edit, NodeId, Standing};

impl Namenode {
    /// Starts to copy a datanode's replicas to the others, or lets them count again.
    pub fn decommission(&mut self, call: &Decommission) -> Result<()> {
        let (name, is_leaving) = (&call.node, call.is_leaving);
        self.require_writable("change the service of", name)?;
        let named = self
            .blocks
            .nodes
            .iter()
            .filter(|(_, node)| node.answers_to(name));
        let named: Vec<_> = named.map(|(id, _)| id).collect();
        if named.is_empty() {
            return Err(not_found(format!(
                "no datanode is called {name}: `howdah dfsadmin -report` lists them"
            )));
        }
        if is_leaving
            && self
                .blocks
                .nodes
                .serving()
                .all(|(id, _)| named.contains(&id))
        {
            return Err(Error::invalid(format!(
                "without {name}, no live datanode would be in service"
            )));
        }
        for id in named {
            let old = self.namespace.standing(id);
            self.edit(Edit::SetStanding(id, Standing { is_leaving, ..old }));
            self.blocks.nodes.set_leaving(id, is_leaving);
        }
        self.blocks.suspect_all();
        Ok(())
    }

    /// Starts the balancer's next round.
    pub fn balance(&mut self, call: &Balance) -> Result<Round> {
        self.require_writable("balance", "the cluster")?;
        if !self.may_repair() {
            return Err(not_yet("the namenode is waiting for datanodes".to_owned()));
        }
        if self.blocks.is_moving(&self.namespace) {
            return Err(not_yet("the last moves have not ended".to_owned()));
        }
        Ok(self
            .blocks
            .start_moves(&self.namespace, call.threshold, self.now.uptime_ms))
    }

    /// How many blocks keep a datanode from being stopped, if it is being decommissioned.
    pub(super) fn blocks_to_drain(&self, node: NodeId) -> Option<u64> {
        let is_leaving = self.namespace.standing(node).is_leaving;
        is_leaving.then(|| self.blocks.undrained(&self.namespace, node) as u64)
    }
}

pub(super) fn admin_state(blocks_to_drain: Option<u64>) -> AdminState {
    match blocks_to_drain {
        None => AdminState::Normal,
        Some(0) => AdminState::Decommissioned,
        Some(_) => AdminState::DecommissionInProgress,
    }
}
