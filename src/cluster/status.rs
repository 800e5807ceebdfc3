//! `howdah status`, for people and for scripts.

use std::io::{Write, stdout};
use std::path::PathBuf;

use protocol::settings::keys;
use protocol::{Error, Result, Settings};
use serde::Serialize;

use super::Cluster;
use super::network::{LOOPBACK, with_host};

#[derive(Serialize)]
pub struct Status {
    fs: String,
    /// The site, as this host best reaches it.
    pub http: String,
    /// The site, as other hosts reach it.
    https: Option<String>,
    listen: Option<String>,
    joined: bool,
    trust_network: bool,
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
        let daemons = state.daemons().map(|daemon| {
            let process = daemon
                .process(cluster)?
                .filter(|process| !process.is_dying());
            Ok(DaemonStatus {
                role: daemon.role.name(),
                node: state.node_name(daemon),
                pid: process.as_ref().map(|process| process.pid().as_raw_pid()),
                alive: process.is_some(),
                dir: daemon.dir(cluster),
                log: daemon.log_file(cluster),
            })
        });
        let (site, joined) = (
            state.addresses.require(keys::HTTP_ADDRESS)?,
            state.joined_as.is_some(),
        );
        let https = state.network.as_ref().map(|_| format!("https://{site}"));
        let settings = Settings::from_dir(&cluster.conf_dir()).unwrap_or_default();
        Ok(Self {
            fs: state.addresses.require(keys::DEFAULT_FS)?.to_owned(),
            http: match &https {
                Some(https) if joined => https.clone(),
                Some(_) => format!("http://{}", with_host(site, LOOPBACK)),
                None => format!("http://{site}"),
            },
            https,
            listen: state.network.as_ref().map(|it| it.listen.clone()),
            joined,
            trust_network: settings.flag_or(keys::TRUST_NETWORK, false) == Ok(true),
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
        let mut out = stdout().lock();
        let part = if self.joined {
            " of a larger cluster"
        } else {
            ""
        };
        writeln!(out, "Howdah is running {nodes} node{plural}{part} in {dir}")?;
        writeln!(out, "  File system  {fs}\n  Status page  {http}")?;
        if let Some(https) = self.https.as_ref().filter(|_| !self.joined) {
            writeln!(
                out,
                "  Other hosts  {https}, and `howdah token --join` to add one"
            )?;
        }
        if self.https.is_some() && self.trust_network {
            writeln!(
                out,
                "Whoever can reach this host can read, change and delete every file."
            )?;
        }
        Ok(())
    }

    /// All of it as one line of JSON.
    pub(super) fn print_line(&self) -> Result<()> {
        let json = serde_json::to_string(self).map_err(Error::other)?;
        Ok(writeln!(stdout(), "{json}")?)
    }

    fn list_daemons(&self) -> Result<()> {
        let mut out = stdout().lock();
        let names = self.daemons.iter().filter_map(|it| it.node.as_ref());
        let width = names.map(|name| name.len() + 2).fold(8, usize::max);
        writeln!(out, "\n{:13}{:width$}PID", "ROLE", "NODE")?;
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
            writeln!(
                out,
                "{role:13}{:width$}{pid}",
                node.as_deref().unwrap_or("-")
            )?;
        }
        if self.daemons.iter().any(|daemon| !daemon.alive) {
            writeln!(out, "\n`howdah start` starts whatever is down.")?;
        }
        Ok(())
    }
}
