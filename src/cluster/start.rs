//! `howdah start`: starts whatever is down, or changes nothing.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use clap::Args;
use protocol::settings::keys;
use protocol::trust::Secret;
use protocol::{Result, Settings, control, disk};

use super::plan::{Plan, Request};
use super::status::Status;
use super::{Cluster, Daemon, MAX_NODES, Role, State, foreground, stop};
use crate::daemon::Supervised;
use crate::hadoop;

/// Each wave needs the addresses of those before it.
const WAVES: [&[Role]; 3] = [
    &[Role::Namenode],
    &[Role::Jobtracker, Role::Datanode],
    &[Role::Tasktracker, Role::Web],
];

#[derive(Args, Clone, Default)]
pub struct StartOptions {
    /// How many nodes to run [default: as before, or 3, or 1 on a network]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_NODES.into()))]
    pub nodes: Option<u16>,
    /// Pick unused ports in place of 9000 and 9870
    #[arg(long)]
    pub free_ports: bool,
    /// Stay, and stop the cluster when this process or its parent ends
    #[arg(long)]
    pub foreground: bool,
    /// Fail as soon as any daemon ends, so that a service manager starts them all again
    #[arg(long, requires = "foreground")]
    pub together: bool,
    /// Open this host's daemons to a network, at this IP address or host name. 127.0.0.1 closes them
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<String>,
    /// Add this host to the cluster whose `howdah token --join` printed FILE (- for stdin)
    #[arg(long, value_name = "FILE")]
    pub join: Option<PathBuf>,
    /// The rack that this host stands in
    #[arg(long, value_name = "NAME")]
    pub rack: Option<String>,
    /// Let anyone on the network use the files under any name, as Hadoop does: for test containers
    #[arg(long, requires = "listen", conflicts_with = "join")]
    pub trust_network: bool,
    /// When ready, print what `status --json` does, on one line
    #[arg(long)]
    pub json: bool,
    /// A setting to keep, under Hadoop's name
    #[arg(short = 'D', value_name = "KEY=VALUE")]
    pub definitions: Vec<String>,
}

pub fn start(options: &StartOptions) -> Result<()> {
    let cluster = Cluster::locate()?;
    if let Some(other) = cluster.other_conf_dir() {
        eprintln!(
            "howdah: commands follow HADOOP_CONF_DIR, which is {}: \
             eval \"$(howdah env)\" points them at this cluster",
            other.display()
        );
    }
    let tell = if options.json {
        Status::print_line
    } else {
        Status::announce
    };
    if options.foreground {
        return foreground::supervise(options.together, || {
            let daemons = launch(&cluster, options)?;
            tell(&Status::of(&cluster)?)?;
            Ok(daemons)
        });
    }
    tell(&start_detached(&cluster, options)?)
}

/// Leaves the daemons running after this process has gone.
pub fn start_detached(cluster: &Cluster, options: &StartOptions) -> Result<Status> {
    launch(cluster, options)?;
    Status::of(cluster)
}

/// Returns the daemons that are still tied to this process. On failure, dropping them ends them.
fn launch(cluster: &Cluster, options: &StartOptions) -> Result<Vec<Supervised>> {
    let request = Request::new(cluster, options)?;
    // A first start that is refused leaves no directory. If one has appeared meanwhile, the port
    // is probably held by the start that made it.
    if !cluster.dir.exists()
        && let Err(refusal) = Plan::new(cluster, &request)
        && !cluster.dir.exists()
    {
        return Err(refusal);
    }
    let _lock = cluster.lock()?;
    let mut dying = cluster.running()?;
    dying.retain(|(_, process)| process.is_dying());
    stop::end(&dying)?;

    let plan = prepare(cluster, &request)?;
    if !plan.needs_restart {
        return carry_out(cluster, &request, plan);
    }
    // Only once they have stopped can the ports be tried.
    stop::end(&cluster.running()?)?;
    let start = |request| carry_out(cluster, request, prepare(cluster, request)?);
    let as_before = Request::default();
    start(&request).inspect_err(|_| {
        if let Err(error) = start(&as_before) {
            eprintln!("howdah: the cluster is down, and does not start as it was: {error}");
        }
    })
}

fn carry_out(cluster: &Cluster, request: &Request, mut plan: Plan) -> Result<Vec<Supervised>> {
    // A pipe or lock that our caller left open would be held for as long as the daemons live.
    close_fds::set_fds_cloexec(3, &[]);
    let mut started = Vec::new();
    for roles in WAVES {
        let wave = plan.down.iter().filter(|down| roles.contains(&down.role));
        let wave: Result<Vec<_>> = wave.map(|&down| spawn(cluster, down, &plan)).collect();
        for mut daemon in wave? {
            let bound = daemon.ready()?;
            for (key, address) in bound.iter() {
                if plan.settings.get(key).is_some_and(|at| at.ends_with(":0")) {
                    plan.settings.set(key, address);
                }
            }
            started.push(daemon);
        }
    }
    remember(cluster, &plan, &request.defined)?;
    if !request.options.foreground {
        started.drain(..).try_for_each(Supervised::detach)?;
    }
    Ok(started)
}

/// Makes a plan, and the directories and keys that it needs.
fn prepare(cluster: &Cluster, request: &Request) -> Result<Plan> {
    let mut plan = Plan::new(cluster, request)?;
    let has_joined = plan.state.joined_as.is_some();
    for dir in ["logs", "run"] {
        disk::create_private_dir(&cluster.dir.join(dir))?;
    }
    hadoop::install_home(cluster)?;
    if let Some(invitation) = &request.invitation {
        // First of all, so that a join that is cut short is never taken for a new cluster.
        if cluster.state()?.joined_as.is_none() {
            remember(cluster, &plan, &invitation.settings)?;
        }
        invitation.accept(cluster)?;
    } else if !has_joined && !cluster.secret_file().exists() {
        let secret = Secret::generate()?;
        disk::write_durably(&cluster.secret_file(), secret.expose().as_bytes())?;
    }
    if let Some(network) = &plan.state.network {
        network.certify(cluster, has_joined, &mut plan.settings)?;
    }
    Ok(plan)
}

fn spawn(cluster: &Cluster, daemon: Daemon, plan: &Plan) -> Result<Supervised> {
    disk::create_private_dir(&daemon.dir(cluster))?;
    let mut command = Command::new(env::current_exe()?);
    command
        .arg(daemon.role.name())
        .current_dir(&cluster.dir)
        .env("HOWDAH_DIR", &cluster.dir)
        .env("HADOOP_CONF_DIR", cluster.conf_dir())
        .env_remove("HADOOP_USER_NAME");
    let settings = daemon.settings(cluster, &plan.settings, &plan.state)?;
    let (run_file, log_file) = (daemon.run_file(cluster), daemon.log_file(cluster));
    Supervised::spawn(daemon.to_string(), command, &settings, &run_file, log_file)
}

/// Stores the node count, the addresses and the `-D` settings, for clients and the next start.
fn remember(cluster: &Cluster, plan: &Plan, defined: &Settings) -> Result<()> {
    let state = State {
        addresses: control::directions(&plan.settings),
        ..plan.state.clone()
    };
    let mut changes = defined.clone();
    changes.merge(&state.addresses);
    changes.set(keys::SECRET_FILE, cluster.secret_file().display());
    if state != cluster.state()? {
        cluster.record(&state)?;
    }
    changes.store(&cluster.conf_dir())
}
