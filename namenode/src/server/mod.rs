//! The daemon: the state machine, joined to its disk and its two ports.

mod authority;
mod calls;
mod clock;
mod connection;
mod control;
mod register;
mod relay;
mod shared;

use std::path::Path;
use std::sync::Arc;
use std::thread;

use protocol::http::Server;
use protocol::net::Listener;
use protocol::settings::keys;
use protocol::trust::{Secret, current_user};
use protocol::{Error, Result, Settings};

use crate::{Config, Image, Namenode, Storage};
use authority::Authority;
use clock::Clock;
use shared::Shared;

/// Serves until the process ends or the disk fails. `ready` is told the addresses that were bound.
pub fn run(settings: &Settings, ready: impl FnOnce(Settings)) -> Result<()> {
    let config = Config::new(settings)?;
    let secret = Secret::load(settings)?;
    let owner = current_user()?;
    // One lock guards the state, so beyond a few threads more would only wait for it.
    let threads = thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 4));
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build()?;

    // Ports come first: a busy one must not leave a new file system behind.
    let control_address = settings
        .get(keys::NAMENODE_CONTROL_ADDRESS)
        .unwrap_or("127.0.0.1:0");
    let clients = Listener::bind(&client_address(settings)?, settings)?;
    let datanodes = Server::bind(control_address, settings)?;
    let mut bound = Settings::default();
    bound.set(
        keys::DEFAULT_FS,
        format_args!("hdfs://{}", clients.address()),
    );
    bound.set(keys::NAMENODE_CONTROL_ADDRESS, datanodes.address());

    let mut clock = Clock::start();
    let random = || getrandom::u64().map_err(Error::other);
    let dir = settings.require(keys::NAMENODE_DIR)?;
    let format = || {
        Ok(Image::format(
            &format!("BP-{:016x}", random()?),
            &owner,
            &config,
            clock.now(),
        ))
    };
    let Storage {
        image,
        journal,
        snapshots,
    } = Storage::open(Path::new(dir), format)?;
    let authority = Arc::new(Authority::open(Path::new(dir), settings, &secret)?);
    let namenode = Namenode::new(
        image,
        config,
        authority.block_tokens.clone(),
        random()?,
        clock.now(),
    );
    let (exporter, exports) = tokio::sync::mpsc::channel(1);
    let shared = Arc::new(Shared::new(
        namenode,
        clock,
        journal.txid(),
        exporter,
        owner,
        authority.clone(),
    ));

    let mut tasks = tokio::task::JoinSet::new();
    let context = runtime.enter();
    let writer = shared.clone();
    tasks.spawn_blocking(move || writer.write_journal(journal));
    tasks.spawn(shared.clone().keep_snapshots(snapshots, exports));
    tasks.spawn(shared.clone().gather());
    tasks.spawn(shared.clone().keep_time());
    tasks.spawn(protocol::control::serve(
        datanodes,
        control::router(shared.clone()).merge(authority::router(authority)),
        secret,
    ));
    tasks.spawn(connection::serve(clients, shared));
    drop(context);
    ready(bound);
    let ended = runtime.block_on(tasks.join_next());
    runtime.shutdown_background();
    ended.expect("tasks were spawned").map_err(Error::other)?
}

/// The `host:port` of the default file system.
fn client_address(settings: &Settings) -> Result<String> {
    let url = settings.require(keys::DEFAULT_FS)?;
    let not_hdfs = || {
        Error::invalid(format!(
            "{}={url}: expected hdfs://host:port",
            keys::DEFAULT_FS
        ))
    };
    let address = url
        .strip_prefix("hdfs://")
        .ok_or_else(not_hdfs)?
        .trim_end_matches('/');
    Ok(protocol::net::namenode_address(address))
}
