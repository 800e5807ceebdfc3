//! The daemons of a local cluster, and how to find their processes.

use std::fs::File;
use std::num::NonZero;
use std::path::PathBuf;
use std::{fmt, io, thread};

use clap::ValueEnum;
use protocol::os::Process;
use protocol::settings::keys;
use protocol::{Context, Error, Result, Settings, replica};
use rustix::process::{Flock, FlockType, Pid, fcntl_getlk};

use super::{Cluster, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Role {
    Namenode,
    Datanode,
    Jobtracker,
    Tasktracker,
    Web,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Namenode => "namenode",
            Self::Datanode => "datanode",
            Self::Jobtracker => "jobtracker",
            Self::Tasktracker => "tasktracker",
            Self::Web => "web",
        }
    }

    /// The setting that names this daemon's directory.
    pub(super) fn dir_key(self) -> Option<&'static str> {
        match self {
            Self::Namenode => Some(keys::NAMENODE_DIR),
            Self::Datanode => Some(keys::DATANODE_DIR),
            Self::Jobtracker => Some(keys::JOBTRACKER_DIR),
            Self::Tasktracker => Some(keys::TASKTRACKER_DIR),
            Self::Web => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Daemon {
    pub role: Role,
    /// Which node a datanode or tasktracker is part of, from 1.
    node: Option<u16>,
}

impl Daemon {
    /// The daemons of a cluster with `nodes` nodes.
    pub(super) fn all(nodes: u16) -> impl Iterator<Item = Self> {
        let single = [Role::Namenode, Role::Jobtracker, Role::Web].map(|role| (role, None));
        let of_node = |node| [Role::Datanode, Role::Tasktracker].map(|role| (role, Some(node)));
        let all = single.into_iter().chain((1..=nodes).flat_map(of_node));
        all.map(|(role, node)| Self { role, node })
    }

    /// Its node's name on this host.
    pub(super) fn node_name(self) -> Option<String> {
        self.node.map(|node| format!("node{node}"))
    }

    /// Where it keeps its data. `web` has none, and gives the directory that it runs in.
    pub(super) fn dir(self, cluster: &Cluster) -> PathBuf {
        let mut dir = cluster.dir.clone();
        dir.extend(self.node_name());
        dir.extend(self.role.dir_key().map(|_| self.role.name()));
        dir
    }

    /// A node's disks: its own folder on each that the settings name, or else its datanode's
    /// directory. Once that holds replicas it stays, so that naming disks strands none.
    pub(super) fn disks(self, cluster: &Cluster, shared: &Settings) -> Result<Vec<PathBuf>> {
        let mut disks = replica::disks(shared)?;
        if let Some(relative) = disks.iter().find(|disk| disk.is_relative()) {
            let (key, relative) = (keys::DATANODE_DIR, relative.display());
            return Err(Error::invalid(format!(
                "{key}: {relative} is not an absolute path"
            )));
        }
        disks
            .iter_mut()
            .for_each(|disk| disk.extend(self.node_name()));
        let own = Self {
            role: Role::Datanode,
            ..self
        }
        .dir(cluster);
        if disks.is_empty() || datanode::is_disk(&own) {
            disks.insert(0, own);
        }
        Ok(disks)
    }

    pub(super) fn log_file(self, cluster: &Cluster) -> PathBuf {
        cluster.dir.join(format!("logs/{self}.log"))
    }

    pub(super) fn run_file(self, cluster: &Cluster) -> PathBuf {
        cluster.dir.join(format!("run/{self}"))
    }

    /// The cluster's settings, with this daemon's directory, name and share of the cores.
    pub(super) fn settings(
        self,
        cluster: &Cluster,
        shared: &Settings,
        state: &State,
    ) -> Result<Settings> {
        let nodes = state.nodes;
        let mut settings = shared.clone();
        for daemon in Self::all(nodes).filter(|daemon| daemon.node == self.node) {
            if let Some(key) = daemon.role.dir_key() {
                settings.set(key, daemon.dir(cluster).display());
            }
        }
        if let Some((node, name)) = self.node.zip(state.node_name(self)) {
            settings.set(keys::NODE_NAME, name);
            // A tasktracker needs them too, to read replicas straight from their files.
            let disks = self.disks(cluster, shared)?;
            settings.set(keys::DATANODE_DIR, replica::disk_list(&disks));
            if shared.get(keys::TASKTRACKER_NEIGHBOURS).is_none() {
                let others = (1..=nodes).filter(|&other| other != node);
                let dirs: Vec<_> = others
                    .map(|it| format!("../../node{it}/tasktracker"))
                    .collect();
                settings.set(keys::TASKTRACKER_NEIGHBOURS, dirs.join(","));
            }
            if shared.get(keys::TASK_SLOTS).is_none() {
                let cores = thread::available_parallelism().map_or(1, NonZero::get);
                settings.set(keys::TASK_SLOTS, slots(cores, nodes.into(), node.into()));
            }
        }
        Ok(settings)
    }

    /// The process that holds the lock on the run file. The kernel names it, so unlike the number
    /// in a pid file it is never stale, and never a stranger's.
    pub(super) fn process(self, cluster: &Cluster) -> Result<Option<Process>> {
        let path = self.run_file(cluster);
        let find = || -> Result<_> {
            let file = match File::open(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                file => file?,
            };
            let Some(pid) = holder(&file)? else {
                return Ok(None);
            };
            let process = Process::open(pid)?;
            // The daemon may have ended, and its pid been reused, before the handle was taken.
            let is_still_held = holder(&file)? == Some(pid);
            Ok(process.filter(|_| is_still_held))
        };
        find().context(|| path.display())
    }
}

impl fmt::Display for Daemon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.node_name() {
            Some(node) => write!(f, "{node}-{}", self.role.name()),
            None => f.write_str(self.role.name()),
        }
    }
}

fn holder(file: &File) -> Result<Option<Pid>> {
    let lock = fcntl_getlk(file, &Flock::from(FlockType::WriteLock)).map_err(io::Error::from)?;
    let elsewhere = || Error::other("the daemon runs in another container");
    lock.map(|lock| lock.pid.ok_or_else(elsewhere)).transpose()
}

fn slots(cores: usize, nodes: usize, node: usize) -> usize {
    (cores / nodes + usize::from(node <= cores % nodes)).max(1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn nodes_share_the_cores_and_each_has_a_slot() {
        let shares = |cores| [1, 2, 3].map(|node| super::slots(cores, 3, node));
        assert_eq!([2, 3, 8].map(shares), [[1, 1, 1], [1, 1, 1], [3, 3, 2]]);
    }
}
