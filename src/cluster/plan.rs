//! Decides what `start` will do. Whatever can be refused is refused here, before anything changes.

use std::num::NonZeroU16;
use std::time::{Duration, Instant};
use std::{path, thread};

use clap::ValueEnum;
use protocol::net::Listener;
use protocol::settings::keys;
use protocol::trust::Secret;
use protocol::{Context, Error, ErrorKind, Result, Settings, control};

use super::invitation::Invitation;
use super::network::{AUTHORITY_FILE, LOOPBACK, Network, address_towards, with_host};
use super::{Cluster, Daemon, Role, StartOptions, State, peers};

const DEFAULT_NODES: u16 = 3;

/// A daemon that is killed lets go of its lock a moment before its ports, and nothing tells when.
const RELEASE_TIME: Duration = Duration::from_millis(500);

/// An address that others must be able to find.
struct Address {
    key: &'static str,
    role: Role,
    scheme: &'static str,
    /// Hadoop's port. Addresses that users never type have none, and take any free one.
    default_port: u16,
}

const ADDRESSES: [Address; 4] = [
    Address::new(keys::DEFAULT_FS, Role::Namenode, "hdfs://", 9000),
    Address::new(keys::NAMENODE_CONTROL_ADDRESS, Role::Namenode, "", 0),
    Address::new(keys::JOBTRACKER_ADDRESS, Role::Jobtracker, "", 0),
    Address::new(keys::HTTP_ADDRESS, Role::Web, "", 9870),
];

/// What `start` was asked for, with its files read.
#[derive(Default)]
pub(super) struct Request {
    pub options: StartOptions,
    /// The settings to store.
    pub defined: Settings,
    pub invitation: Option<Invitation>,
}

pub(super) struct Plan {
    /// What to record, but for the addresses.
    pub state: State,
    /// What every daemon is told. Port 0 stands for the port that its daemon will pick.
    pub settings: Settings,
    /// The daemons to start.
    pub down: Vec<Daemon>,
    /// Whether those that run have to stop first.
    pub needs_restart: bool,
}

impl Request {
    pub fn new(cluster: &Cluster, options: &StartOptions) -> Result<Self> {
        let invitation = options.join.as_deref().map(Invitation::read).transpose()?;
        let mut defined = Settings::default();
        if let Some(invitation) = &invitation {
            defined.merge(&invitation.settings);
        } else if options.listen.is_some() {
            // Trust that was given for one network does not pass to the next.
            let stored = Settings::from_dir(&cluster.conf_dir())?;
            if options.trust_network || stored.get(keys::TRUST_NETWORK).is_some() {
                defined.set(keys::TRUST_NETWORK, options.trust_network);
            }
        }
        if let Some(rack) = &options.rack {
            defined.set(keys::NODE_RACK, rack);
        }
        defined.merge(&crate::daemon::definitions(&options.definitions)?);
        // Daemons run in another directory than this command.
        for key in [
            AUTHORITY_FILE,
            keys::TLS_CERTIFICATE_FILE,
            keys::TLS_KEY_FILE,
        ] {
            if let Some(file) = defined.get(key).filter(|file| !file.is_empty()) {
                defined.set(key, path::absolute(file)?.display());
            }
        }
        Ok(Self {
            options: options.clone(),
            defined,
            invitation,
        })
    }
}

impl Plan {
    pub fn new(cluster: &Cluster, request: &Request) -> Result<Self> {
        let (options, before) = (&request.options, cluster.state()?);
        let running: Vec<_> = cluster.running()?.into_iter().map(|(up, _)| up).collect();
        if options.foreground && !running.is_empty() {
            return Err(Error::invalid(
                "the cluster is already running: run `howdah stop` first",
            ));
        }
        if let Some(invitation) = &request.invitation {
            invitation.check_fits(cluster)?;
        }

        let mut stored = before.addresses.clone();
        stored.merge(&Settings::from_dir(&cluster.conf_dir())?);
        // The stored path is stale once the directory has been moved or copied.
        stored.set(keys::SECRET_FILE, cluster.secret_file().display());
        let mut settings = stored.clone();
        settings.merge(&request.defined);
        if before.joined_as.is_some() && request.invitation.is_none() {
            // Only the master chooses these.
            settings.merge(&before.addresses);
        }
        check(&settings, &request.defined)?;
        Daemon::all(1).try_for_each(|daemon| daemon.disks(cluster, &settings).map(drop))?;

        let state = next_state(&before, request, &settings)?;
        let differs = |key| stored.get(key) != settings.get(key);
        let is_changed = state.network != before.network
            || differs(keys::TRUST_NETWORK)
            || options.rack.is_some() && differs(keys::NODE_RACK)
            || request.invitation.is_some() && control::directions(&settings) != before.addresses;
        let mut plan = Self {
            down: state.daemons().filter(|it| !running.contains(it)).collect(),
            needs_restart: is_changed && !running.is_empty(),
            state,
            settings,
        };
        if let Some(network) = &plan.state.network {
            network.apply(&mut plan.settings);
        }
        if plan.state.joined_as.is_some() {
            plan.check_master(cluster, request)?;
        } else if !plan.needs_restart {
            plan.choose_addresses(&before, request, &running)?;
        } else if plan.state.network.is_none() && running.iter().any(|it| it.role == Role::Namenode)
        {
            peers::refuse_to_strand(&stored)?;
        }
        Ok(plan)
    }

    fn check_master(&self, cluster: &Cluster, request: &Request) -> Result<()> {
        if self.down.is_empty() && !self.needs_restart {
            return Ok(());
        }
        let secret = match &request.invitation {
            Some(invitation) => invitation.secret(),
            None => Secret::load(&self.settings)?,
        };
        peers::greet_master(secret, &self.settings)?;
        let name = self.state.daemons().find_map(|it| self.state.node_name(it));
        let name = name.filter(|_| cluster.secret_file().exists() && self.down.len() > 1);
        name.map_or(Ok(()), |name| peers::refuse_twin(&name, &self.settings))
    }

    fn choose_addresses(
        &mut self,
        before: &State,
        request: &Request,
        running: &[Daemon],
    ) -> Result<()> {
        let free_ports = request.options.free_ports;
        let host = match &self.state.network {
            Some(network) => Some(&*network.host),
            None => request.options.listen.as_ref().map(|_| LOOPBACK),
        };
        for address in &ADDRESSES {
            let (key, recorded) = (address.key, before.addresses.get(address.key));
            let wanted = address.wanted(self.settings.get(key), host, free_ports);
            if running.iter().any(|daemon| daemon.role == address.role) {
                let current = before.addresses.require(key)?;
                if wanted != current {
                    return Err(Error::invalid(format!(
                        "{key} is {current} while the cluster runs: run `howdah stop` to change it"
                    )));
                }
                self.settings.set(key, wanted);
                continue;
            }
            // Daemons that still run, here or on other hosts, would go on calling the old port.
            let may_move = running.is_empty() && request.defined.get(key).is_none();
            let moves =
                may_move && (free_ports || address.default_port == 0 && before.network.is_none());
            let was_ours = recorded == Some(&wanted);
            let chosen = match address.is_busy(&wanted, &self.settings, was_ours)? {
                false => wanted,
                true if moves => address.wanted(None, host, true),
                true => {
                    let busy = wanted.trim_start_matches(address.scheme);
                    let remedy = if may_move {
                        "run `howdah start --free-ports`"
                    } else {
                        "choose another while the cluster is stopped"
                    };
                    return Err(Error::other(format!(
                        "{busy} ({key}) is already in use: free that port, or {remedy}"
                    )));
                }
            };
            self.settings.set(key, chosen);
        }
        Ok(())
    }
}

fn next_state(before: &State, request: &Request, settings: &Settings) -> Result<State> {
    let joined_as = match (&before.joined_as, &request.invitation) {
        (None, Some(_)) => Some(new_host_name()?),
        (kept, _) => kept.clone(),
    };
    let master = settings
        .get(keys::NAMENODE_CONTROL_ADDRESS)
        .filter(|_| joined_as.is_some());
    let kept = before
        .network
        .as_ref()
        .map(|network| network.listen.clone());
    let listen = match request.options.listen.clone().or(kept) {
        None => master.map(address_towards).transpose()?,
        listen => listen,
    };
    let network = listen.map(|listen| Network::find(&listen, master));
    let network = network.transpose()?.flatten();
    if network.is_none() && master.is_some() {
        return Err(Error::invalid(
            "the cluster's other hosts cannot reach a node on loopback: give --listen another address",
        ));
    }
    // Several nodes on one host are a stand-in for several hosts.
    let default = if network.is_some() { 1 } else { DEFAULT_NODES };
    let recorded = Some(before.nodes).filter(|&nodes| nodes > 0);
    let nodes = request.options.nodes.or(recorded).unwrap_or(default);
    if nodes < before.nodes {
        return Err(Error::invalid(format!(
            "this cluster has {} nodes, and fewer would strand their blocks: \
             keep them, or set HOWDAH_DIR to a new directory",
            before.nodes
        )));
    }
    Ok(State {
        nodes,
        addresses: Settings::default(),
        network,
        joined_as,
    })
}

/// Cloned machines share a host name, and addresses change hands, so part of it is random.
fn new_host_name() -> Result<String> {
    let system = rustix::system::uname();
    let name = system.nodename().to_string_lossy();
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || *c == '-';
    let name: String = name.chars().take_while(is_plain).collect();
    Ok(format!(
        "{name}-{:06x}",
        getrandom::u32().map_err(Error::other)? >> 8
    ))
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
    settings.flag_or(keys::TRUST_NETWORK, false)?;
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

    /// The `configured` address or else the default, on `host` if that is given.
    fn wanted(&self, configured: Option<&str>, host: Option<&str>, free_ports: bool) -> String {
        let port = if free_ports { 0 } else { self.default_port };
        let default = format!("{}{LOOPBACK}:{port}", self.scheme);
        let wanted = configured.unwrap_or(&default).trim_end_matches('/');
        host.map_or_else(|| wanted.to_owned(), |host| with_host(wanted, host))
    }

    /// Whether a daemon would find the port of `wanted` in use.
    fn is_busy(&self, wanted: &str, settings: &Settings, was_ours: bool) -> Result<bool> {
        let expected = || {
            Error::invalid(format!(
                "{}={wanted}: expected {}HOST:PORT",
                self.key, self.scheme
            ))
        };
        let authority = wanted.strip_prefix(self.scheme).ok_or_else(expected)?;
        let deadline = Instant::now()
            + if was_ours {
                RELEASE_TIME
            } else {
                Duration::ZERO
            };
        loop {
            return match Listener::bind(authority, settings) {
                Ok(_) => Ok(false),
                Err(error) if error.kind() == ErrorKind::InvalidArgument => Err(expected()),
                Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                    Err(error).context(|| self.key)
                }
                Err(_) if Instant::now() < deadline => {
                    thread::sleep(RELEASE_TIME / 50);
                    continue;
                }
                Err(_) => Ok(true),
            };
        }
    }
}
