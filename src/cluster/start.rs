//! `howdah start`: starts whatever is down, or changes nothing.

use std::env;
use std::process::Command;

use clap::Args;
use protocol::settings::keys;
use protocol::trust::Secret;
use protocol::{Result, Settings, disk};

use super::plan::{ADDRESSES, Plan};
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

#[derive(Args, Default)]
pub struct StartOptions {
    /// How many nodes to run [default: as before, or 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_NODES.into()))]
    pub nodes: Option<u16>,
    /// Pick unused ports in place of 9000 and 9870
    #[arg(long)]
    pub free_ports: bool,
    /// Stay, and stop the cluster when this process or its parent ends
    #[arg(long)]
    pub foreground: bool,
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
    if options.foreground {
        return foreground::supervise(|| {
            let daemons = launch(&cluster, options)?;
            Status::of(&cluster)?.announce()?;
            Ok(daemons)
        });
    }
    start_detached(&cluster, options)?.announce()
}

/// Leaves the daemons running after this process has gone.
pub fn start_detached(cluster: &Cluster, options: &StartOptions) -> Result<Status> {
    launch(cluster, options)?;
    Status::of(cluster)
}

/// Returns the daemons that are still tied to this process. On failure, dropping them ends them.
fn launch(cluster: &Cluster, options: &StartOptions) -> Result<Vec<Supervised>> {
    let defined = crate::daemon::definitions(&options.definitions)?;
    // A first start that is refused leaves no directory. If one has appeared meanwhile, the port
    // is probably held by the start that made it.
    if !cluster.dir.exists()
        && let Err(refusal) = Plan::new(cluster, options, &defined)
        && !cluster.dir.exists()
    {
        return Err(refusal);
    }
    let _lock = cluster.lock()?;
    let mut dying = cluster.running()?;
    dying.retain(|(_, process)| process.is_dying());
    stop::end(&dying)?;

    let mut plan = Plan::new(cluster, options, &defined)?;
    prepare(cluster)?;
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
    remember(cluster, &plan, defined)?;
    if !options.foreground {
        started.drain(..).try_for_each(Supervised::detach)?;
    }
    Ok(started)
}

fn prepare(cluster: &Cluster) -> Result<()> {
    for dir in ["logs", "run"] {
        disk::create_private_dir(&cluster.dir.join(dir))?;
    }
    if !cluster.secret_file().exists() {
        let secret = Secret::generate()?;
        disk::write_durably(&cluster.secret_file(), secret.expose().as_bytes())?;
    }
    hadoop::install_home(cluster)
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
    let settings = daemon.settings(cluster, &plan.settings, plan.nodes)?;
    let (run_file, log_file) = (daemon.run_file(cluster), daemon.log_file(cluster));
    Supervised::spawn(daemon.to_string(), command, &settings, &run_file, log_file)
}

/// Stores the node count, the addresses and the `-D` settings, for clients and the next start.
fn remember(cluster: &Cluster, plan: &Plan, mut changes: Settings) -> Result<()> {
    let mut addresses = Settings::default();
    for address in ADDRESSES {
        addresses.set(address.key, plan.settings.require(address.key)?);
    }
    changes.merge(&addresses);
    changes.set(keys::SECRET_FILE, cluster.secret_file().display());

    let state = State {
        nodes: plan.nodes,
        addresses,
    };
    if state != cluster.state()? {
        cluster.record(&state)?;
    }
    changes.store(&cluster.conf_dir())
}
