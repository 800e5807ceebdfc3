//! `dfsadmin -restoreImage`, which unlike the rest of `dfsadmin` works on a stopped cluster.

use std::io::{Write, stdout};
use std::path::Path;

use protocol::{Error, Result};

use super::{Cluster, Daemon, Role};

/// Puts an exported namespace in the place of the local cluster's, which is kept beside it.
pub fn restore(export: &Path) -> Result<()> {
    let cluster = Cluster::locate()?;
    cluster.require_chosen("restored")?;
    let _lock = cluster.lock()?;
    if cluster.state()?.joined_as.is_some() {
        return Err(Error::invalid(
            "the namespace is on the master: run this there",
        ));
    }
    if !cluster.running()?.is_empty() {
        return Err(Error::invalid(
            "the cluster is running: run `howdah stop` first",
        ));
    }
    let namenode = Daemon::all(0).find(|daemon| daemon.role == Role::Namenode);
    let dir = namenode
        .expect("every cluster has a namenode")
        .dir(&cluster);
    let replaced = namenode::Storage::restore(&dir, export)?;
    Ok(writeln!(
        stdout(),
        "Restored {}, which `howdah start` will serve. The namespace it replaces is kept in {}.",
        export.display(),
        replaced.display()
    )?)
}
