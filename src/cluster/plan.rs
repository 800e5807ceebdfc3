//! Decides what `start` will do. Whatever can be refused is refused here, before anything changes.

use std::io;
use std::net::TcpListener;
use std::num::NonZeroU16;

use clap::ValueEnum;
use protocol::settings::keys;
use protocol::{Context, Error, Result, Settings};

use super::{Cluster, Daemon, Role, StartOptions};

const DEFAULT_NODES: u16 = 3;

/// An address that others must be able to find.
pub(super) struct Address {
    pub key: &'static str,
    pub role: Role,
    scheme: &'static str,
    /// Hadoop's port. Addresses that users never type have none, and take any free one.
    default_port: u16,
}

pub(super) const ADDRESSES: [Address; 4] = [
    Address::new(keys::DEFAULT_FS, Role::Namenode, "hdfs://", 9000),
    Address::new(keys::NAMENODE_CONTROL_ADDRESS, Role::Namenode, "", 0),
    Address::new(keys::JOBTRACKER_ADDRESS, Role::Jobtracker, "", 0),
    Address::new(keys::HTTP_ADDRESS, Role::Web, "", 9870),
];

pub(super) struct Plan {
    pub nodes: u16,
    /// What every daemon is told. Port 0 stands for the port that its daemon will pick.
    pub settings: Settings,
    /// The daemons to start.
    pub down: Vec<Daemon>,
}

impl Plan {
    pub fn new(cluster: &Cluster, options: &StartOptions, defined: &Settings) -> Result<Self> {
        let state = cluster.state()?;
        let recorded = Some(state.nodes).filter(|&nodes| nodes > 0);
        let nodes = options.nodes.or(recorded).unwrap_or(DEFAULT_NODES);
        if nodes < state.nodes {
            return Err(Error::invalid(format!(
                "this cluster has {} nodes, and fewer would strand their blocks: \
                 keep them, or set HOWDAH_DIR to a new directory",
                state.nodes
            )));
        }
        let running: Vec<_> = cluster.running()?.into_iter().map(|(up, _)| up).collect();
        if options.foreground && !running.is_empty() {
            return Err(Error::invalid(
                "the cluster is already running: run `howdah stop` first",
            ));
        }

        let mut settings = state.addresses.clone();
        settings.merge(&Settings::from_dir(&cluster.conf_dir())?);
        // The stored path is stale once the directory has been moved or copied.
        settings.set(keys::SECRET_FILE, cluster.secret_file().display());
        settings.merge(defined);
        check(&settings, defined)?;
        Daemon::all(1).try_for_each(|daemon| daemon.disks(cluster, &settings).map(drop))?;

        for address in &ADDRESSES {
            let key = address.key;
            if running.iter().any(|daemon| daemon.role == address.role) {
                let current = state.addresses.require(key)?;
                if settings.get(key) != Some(current) {
                    return Err(Error::invalid(format!(
                        "{key} is {current} while the cluster runs: run `howdah stop` to change it"
                    )));
                }
                continue;
            }
            // Daemons that still run would go on calling the old port.
            let may_move = running.is_empty() && defined.get(key).is_none();
            let chosen = address.choose(settings.get(key), options.free_ports, may_move)?;
            settings.set(key, chosen);
        }
        let down = Daemon::all(nodes).filter(|daemon| !running.contains(daemon));
        Ok(Self {
            nodes,
            settings,
            down: down.collect(),
        })
    }
}

/// A bad value, once stored, would fail every later command.
fn check(settings: &Settings, defined: &Settings) -> Result<()> {
    let dirs = Role::value_variants()
        .iter()
        .filter_map(|role| role.dir_key())
        .filter(|&key| key != keys::DATANODE_DIR);
    let mut own = dirs.chain([keys::NODE_NAME, keys::SECRET_FILE]);
    if let Some(key) = own.find(|key| defined.get(key).is_some()) {
        return Err(Error::invalid(format!(
            "`howdah start` sets {key} itself: set HOWDAH_DIR to choose where the cluster lives"
        )));
    }
    namenode::Config::new(settings)?;
    client::hdfs::check_settings(settings)?;
    client::fs::Trash::period(settings)?;
    settings.parse_or(keys::TASK_SLOTS, NonZeroU16::MIN)?;
    settings.parse_or(keys::REDUCES, 0_u32)?;
    Ok(())
}

impl Address {
    const fn new(key: &'static str, role: Role, scheme: &'static str, default_port: u16) -> Self {
        Self {
            key,
            role,
            scheme,
            default_port,
        }
    }

    fn choose(&self, configured: Option<&str>, free_ports: bool, may_move: bool) -> Result<String> {
        let on_loopback = |port| format!("{}127.0.0.1:{port}", self.scheme);
        let default = on_loopback(if free_ports { 0 } else { self.default_port });
        let wanted = configured.map_or(default, |value| value.trim_end_matches('/').to_owned());
        let expected = || format!("{}={wanted}: expected {}HOST:PORT", self.key, self.scheme);
        let authority = wanted.strip_prefix(self.scheme);
        let authority = authority.ok_or_else(|| Error::invalid(expected()))?;

        match TcpListener::bind(authority) {
            Ok(_) => Ok(wanted),
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                Err(Error::invalid(expected()))
            }
            Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
                Err(error).context(|| format!("cannot listen on {authority} ({})", self.key))
            }
            Err(_) if may_move && (free_ports || self.default_port == 0) => Ok(on_loopback(0)),
            Err(_) => Err(Error::other(format!(
                "{authority} ({}) is already in use: free that port, or {}",
                self.key,
                if may_move {
                    "run `howdah start --free-ports`"
                } else {
                    "choose another while the cluster is stopped"
                }
            ))),
        }
    }
}
