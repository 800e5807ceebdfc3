//! What `start` asks of the other hosts before it changes anything.

use std::time::Duration;

use client::hdfs::Hdfs;
use protocol::control::{BlockingClient, Greet};
use protocol::hdfs::DatanodeInfo;
use protocol::hdfs::calls::{AdminState, DatanodeReportType};
use protocol::settings::keys;
use protocol::trust::{self, Secret};
use protocol::{Context, Error, Result, Settings, net};

/// Tokens carry their expiry from host to host. Kerberos allows the same.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(5 * 60);

/// Checks that the master is up, and is of this host's cluster, version and time. A daemon would
/// only wait for it.
pub(super) fn greet_master(secret: Secret, settings: &Settings) -> Result<()> {
    let client = BlockingClient::new(secret, settings)?;
    for (daemon, key) in [
        ("namenode", keys::NAMENODE_CONTROL_ADDRESS),
        ("jobtracker", keys::JOBTRACKER_ADDRESS),
    ] {
        let greeted = client.call(settings.require(key)?, &Greet);
        let checked = greeted.and_then(|theirs_ms| check_clock(protocol::now_ms(), theirs_ms));
        checked.context(|| format!("cannot join the cluster's {daemon}"))?;
    }
    Ok(())
}

/// Refuses a directory that was copied from a host that still runs, as a cloned machine's is. The
/// two would take turns to be the same node.
pub(super) fn refuse_twin(name: &str, settings: &Settings) -> Result<()> {
    let mut twins = other_hosts_nodes(settings)?.filter(|node| node.node_name() == name);
    // It may be this very node, which has just moved to another address.
    match twins.find(|node| net::dial(&node.id.transfer_address()).is_ok()) {
        None => Ok(()),
        Some(twin) => Err(Error::invalid(format!(
            "the node {name} already runs on {}, and this directory is a copy of its own: \
             join with HOWDAH_DIR set to a new directory",
            twin.id.ip_addr
        ))),
    }
}

/// Refuses to go back to loopback while other hosts may have the only replicas of some blocks.
pub(super) fn refuse_to_strand(settings: &Settings) -> Result<()> {
    let is_needed = |node: &DatanodeInfo| node.admin_state != AdminState::Decommissioned as i32;
    match other_hosts_nodes(settings)?.find(is_needed) {
        None => Ok(()),
        Some(node) => Err(Error::invalid(format!(
            "loopback would cut off the blocks on {}: run `howdah dfsadmin -decommission {}`, \
             or `howdah stop` first to leave them there",
            node.id.ip_addr,
            node.node_name()
        ))),
    }
}

fn other_hosts_nodes(settings: &Settings) -> Result<impl Iterator<Item = DatanodeInfo> + use<>> {
    let namenode = settings
        .require(keys::DEFAULT_FS)?
        .trim_start_matches("hdfs://");
    let hdfs = Hdfs::connect(namenode, settings, &trust::current_user()?)?;
    let nodes = hdfs.datanodes(DatanodeReportType::Live)?.into_iter();
    Ok(nodes.filter(|node| !node.id.ip_addr.parse().is_ok_and(net::is_local)))
}

fn check_clock(ours_ms: u64, theirs_ms: u64) -> Result<()> {
    let skew = Duration::from_millis(ours_ms.abs_diff(theirs_ms));
    if skew <= MAX_CLOCK_SKEW {
        return Ok(());
    }
    let side = if ours_ms > theirs_ms {
        "ahead of"
    } else {
        "behind"
    };
    Err(Error::invalid(format!(
        "this host's clock is {:.0} minutes {side} the master's, and may differ by {} at most: \
         set both clocks, best with NTP",
        skew.as_secs_f64() / 60.0,
        MAX_CLOCK_SKEW.as_secs() / 60
    )))
}
