//! `howdah status`, for people and for scripts.

use std::io::{Write, stdout};
use std::path::PathBuf;

use protocol::settings::keys;
use protocol::{Error, Result};
use serde::Serialize;

use super::{Cluster, Daemon};

#[derive(Serialize)]
pub struct Status {
    fs: String,
    pub http: String,
    nodes: u16,
    dir: PathBuf,
    conf: PathBuf,
    daemons: Vec<DaemonStatus>,
}

#[derive(Serialize)]
struct DaemonStatus {
    role: &'static str,
    node: Option<String>,
    pid: Option<i32>,
    alive: bool,
    dir: PathBuf,
    log: PathBuf,
}

/// Fails if no daemon runs, after printing what is known.
pub fn status(as_json: bool) -> Result<()> {
    let cluster = Cluster::locate()?;
    let status = Status::of(&cluster)?;
    let is_running = status.daemons.iter().any(|daemon| daemon.alive);
    if as_json {
        let json = serde_json::to_string_pretty(&status).map_err(Error::other)?;
        writeln!(stdout(), "{json}")?;
    } else if is_running {
        status.announce()?;
        status.list_daemons()?;
    }
    is_running
        .then_some(())
        .ok_or_else(|| cluster.not_running())
}

impl Status {
    pub(super) fn of(cluster: &Cluster) -> Result<Self> {
        let state = cluster.state()?;
        if state.nodes == 0 {
            return Err(cluster.not_running());
        }
        let daemons = Daemon::all(state.nodes).map(|daemon| {
            let process = daemon
                .process(cluster)?
                .filter(|process| !process.is_dying());
            Ok(DaemonStatus {
                role: daemon.role.name(),
                node: daemon.node_name(),
                pid: process.as_ref().map(|process| process.pid().as_raw_pid()),
                alive: process.is_some(),
                dir: daemon.dir(cluster),
                log: daemon.log_file(cluster),
            })
        });
        Ok(Self {
            fs: state.addresses.require(keys::DEFAULT_FS)?.to_owned(),
            http: format!("http://{}", state.addresses.require(keys::HTTP_ADDRESS)?),
            nodes: state.nodes,
            dir: cluster.dir.clone(),
            conf: cluster.conf_dir(),
            daemons: daemons.collect::<Result<_>>()?,
        })
    }

    pub fn announce(&self) -> Result<()> {
        let Self {
            fs, http, nodes, ..
        } = self;
        let (dir, plural) = (self.dir.display(), if *nodes == 1 { "" } else { "s" });
        Ok(writeln!(
            stdout(),
            "Howdah is running {nodes} node{plural} in {dir}\n  File system  {fs}\n  Status page  {http}"
        )?)
    }

    fn list_daemons(&self) -> Result<()> {
        let mut out = stdout().lock();
        writeln!(out, "\n{:13}{:8}PID", "ROLE", "NODE")?;
        for DaemonStatus {
            role,
            node,
            pid,
            log,
            ..
        } in &self.daemons
        {
            let down = || format!("down (see {})", log.display());
            let pid = pid.map_or_else(down, |pid| pid.to_string());
            writeln!(out, "{role:13}{:8}{pid}", node.as_deref().unwrap_or("-"))?;
        }
        if self.daemons.iter().any(|daemon| !daemon.alive) {
            writeln!(out, "\n`howdah start` starts whatever is down.")?;
        }
        Ok(())
    }
}
