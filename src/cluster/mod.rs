//! This host's part of a cluster: one private directory, and a process for each daemon.
//!
//! The *master* runs every kind of daemon. A host that has *joined* it runs only nodes.
//!
//! ```text
//! cluster.json            how many nodes there are, and where the daemons last listened
//! secret
//! tls/                    once the host is open to a network
//! hadoop/                 $HADOOP_HOME, with the cluster's settings in etc/hadoop
//! logs/NAME.log
//! run/NAME                locked by that daemon for as long as it lives
//! namenode/  jobtracker/  node1/datanode/  node1/tasktracker/  node2/…
//! ```

mod daemon;
mod foreground;
mod format;
mod invitation;
mod network;
mod peers;
mod plan;
mod restore;
mod start;
mod status;
mod stop;

pub use daemon::{Daemon, Role};
pub use format::format;
pub use invitation::print_invitation;
pub use restore::restore;
pub use start::{StartOptions, start, start_detached};
pub use status::status;
pub use stop::stop;

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use protocol::os::Process;
use protocol::settings::{LOCAL_CONF_DIR, howdah_dir};
use protocol::{Context, Error, ErrorKind, Result, Settings, disk};
use serde::{Deserialize, Serialize};

use network::Network;

const STATE_VERSION: u32 = 1;

/// Each node is two processes on this machine.
const MAX_NODES: u16 = 64;

/// The cluster in `$HOWDAH_DIR`, whether or not it runs, or exists yet.
pub struct Cluster {
    dir: PathBuf,
}

/// What `start` records beside the site files, which users are free to overwrite.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct State {
    nodes: u16,
    /// The master's addresses, and the authorities that vouch for it.
    addresses: Settings,
    network: Option<Network>,
    /// What the names of this host's nodes begin with, if it has joined a master.
    joined_as: Option<String>,
}

impl State {
    fn daemons(&self) -> impl Iterator<Item = Daemon> {
        let is_master = self.joined_as.is_none();
        Daemon::all(self.nodes).filter(move |daemon| is_master || daemon.node_name().is_some())
    }

    /// The name by which the whole cluster knows `daemon`'s node.
    fn node_name(&self, daemon: Daemon) -> Option<String> {
        let name = daemon.node_name()?;
        Some(match &self.joined_as {
            Some(host) => format!("{host}-{name}"),
            None => name,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

impl Cluster {
    pub fn locate() -> Result<Self> {
        Ok(Self { dir: howdah_dir()? })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn hadoop_home(&self) -> PathBuf {
        self.dir.join("hadoop")
    }

    pub fn conf_dir(&self) -> PathBuf {
        self.dir.join(LOCAL_CONF_DIR)
    }

    /// `HADOOP_CONF_DIR`, if it points commands away from this cluster's settings.
    fn other_conf_dir(&self) -> Option<PathBuf> {
        let dir = PathBuf::from(std::env::var_os("HADOOP_CONF_DIR").filter(|dir| !dir.is_empty())?);
        let real = |dir: &Path| dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        (real(&dir) != real(&self.conf_dir())).then_some(dir)
    }

    /// Refuses to have this cluster `changed` while commands point at another.
    fn require_chosen(&self, changed: &str) -> Result<()> {
        match self.other_conf_dir() {
            None => Ok(()),
            Some(other) => Err(Error::invalid(format!(
                "HADOOP_CONF_DIR is {}, and only the cluster in {} can be {changed}: \
                 if that is the one, unset it",
                other.display(),
                self.dir.display()
            ))),
        }
    }

    /// The daemons that run now.
    pub fn running(&self) -> Result<Vec<(Daemon, Process)>> {
        let mut running = Vec::new();
        for daemon in self.state()?.daemons() {
            running.extend(daemon.process(self)?.map(|process| (daemon, process)));
        }
        Ok(running)
    }

    /// Creates the directory if need be, and waits for other commands that change it.
    pub fn lock(&self) -> Result<File> {
        disk::create_private_dir(&self.dir)?;
        let lock = || -> Result<File> {
            let dir = File::open(&self.dir)?;
            let (owner, us) = (dir.metadata()?.uid(), rustix::process::geteuid().as_raw());
            if owner != us && owner != 0 {
                return Err(Error::new(ErrorKind::AccessDenied, "another user owns it"));
            }
            dir.lock()?;
            // A directory that holds other things keeps its mode. Each entry of ours is private.
            if owner == us && fs::read_dir(&self.dir)?.next().is_none() {
                dir.set_permissions(Permissions::from_mode(0o700))?;
            }
            Ok(dir)
        };
        lock().context(|| format!("cannot use {}", self.dir.display()))
    }

    fn secret_file(&self) -> PathBuf {
        self.dir.join("secret")
    }

    fn state_file(&self) -> PathBuf {
        self.dir.join("cluster.json")
    }

    /// Before the first start, a cluster has no nodes.
    fn state(&self) -> Result<State> {
        let read = || {
            let json = match fs::read(self.state_file()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    return Ok(State::default());
                }
                json => json?,
            };
            let Versioned { version, content } =
                serde_json::from_slice(&json).map_err(Error::corrupt)?;
            if version != STATE_VERSION {
                return Err(Error::corrupt(format!(
                    "version {version} needs a newer Howdah"
                )));
            }
            serde_json::from_value(content).map_err(Error::corrupt)
        };
        read().context(|| format!("cannot read {}", self.state_file().display()))
    }

    fn record(&self, content: &State) -> Result<()> {
        let version = STATE_VERSION;
        let json = serde_json::to_vec(&Versioned { version, content }).map_err(Error::other)?;
        disk::write_durably(&self.state_file(), &json)
    }

    fn not_running(&self) -> Error {
        let dir = self.dir.display();
        let message = format!("no cluster is running in {dir}: run `howdah start`");
        Error::new(ErrorKind::Unreachable, message)
    }
}
