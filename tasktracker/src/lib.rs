//! The tasktracker: it runs attempts in worker processes, and serves their map outputs and logs.
//!
//! It promises that
//!
//! - users' code runs only in workers, so that nothing it does takes the daemon down;
//! - an attempt that is reported as ended has no process left, its descendants included;
//! - a task gets its job's token, never the cluster's secret, and no other job's map output;
//! - shipped files are verified against their digests before they are used;
//! - its directory stays bounded, and holds nothing that a job needs after a restart.

mod attempt;
mod dirs;
mod pool;
mod routes;
mod session;
mod tokens;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use client::jobs::{FileCache, JobClient};
use parking_lot::Mutex;
use protocol::disk::DirLock;
use protocol::http::Server;
use protocol::jobs::JobId;
use protocol::jobs::tracker::Register;
use protocol::replica;
use protocol::settings::keys;
use protocol::trust::Secret;
use protocol::{Error, Result, Settings, control};

use dirs::Dirs;
use pool::WorkerPool;
use session::OpenJob;
use tokens::TaskTokens;

/// How often idle workers, old logs and unused files are cleared away.
const TIDY_PERIOD: Duration = Duration::from_secs(30);

struct TaskTracker {
    offer: Register,
    jobtracker: String,
    control: control::Client,
    downloads: JobClient,
    node_settings: Settings,
    tokens: TaskTokens,
    /// This binary, which is the worker of the built-in jobs.
    built_in: PathBuf,
    dirs: Dirs,
    neighbours: Vec<PathBuf>,
    cache: FileCache,
    pool: WorkerPool,
    jobs: Mutex<HashMap<JobId, Arc<OpenJob>>>,
}

/// Runs tasks until the process ends. Calls `ready` once the jobtracker has accepted its slots.
pub fn run(settings: &Settings, ready: impl FnOnce(Settings)) -> Result<()> {
    let dir = Path::new(settings.require(keys::TASKTRACKER_DIR)?);
    let _lock = DirLock::acquire(dir)?;
    let secret = Secret::load(settings)?;
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build()?;
    let address = settings
        .get(keys::TASKTRACKER_ADDRESS)
        .unwrap_or("127.0.0.1:0");
    let server = Server::bind(address, settings)?;
    let address = server.address().to_owned();
    let mut bound = Settings::default();
    bound.set(keys::TASKTRACKER_ADDRESS, &address);

    let tracker = Arc::new(TaskTracker::new(settings, dir, address, secret)?);
    runtime.spawn(tracker.clone().keep_tidy());
    runtime.block_on(async {
        tokio::select! {
            ended = control::serve(server, routes::router(tracker.clone()), routes::Door(tracker.clone())) => ended,
            ended = session::serve(&tracker, || ready(bound)) => ended,
        }
    })
}

impl TaskTracker {
    fn new(settings: &Settings, dir: &Path, address: String, secret: Secret) -> Result<Self> {
        let cores = std::thread::available_parallelism()?.get() as u32;
        let slots = settings.parse_or(keys::TASK_SLOTS, cores)?;
        if slots == 0 {
            let message = format!("{}=0: a tasktracker needs a slot", keys::TASK_SLOTS);
            return Err(Error::invalid(message));
        }
        let offer = Register {
            node: settings.require(keys::NODE_NAME)?.to_owned(),
            rack: settings.rack(),
            address,
            slots,
            abandoned: Vec::new(),
        };
        let mut node_settings = Settings::default();
        node_settings.set(keys::NODE_NAME, &offer.node);
        // Workers run in other directories.
        let disks = replica::disks(settings)?
            .into_iter()
            .map(std::path::absolute);
        let disks = disks.collect::<Result<Vec<_>, _>>()?;
        node_settings.set(keys::DATANODE_DIR, replica::disk_list(&disks));
        let dirs = Dirs::open(dir)?;
        let neighbours = settings
            .get(keys::TASKTRACKER_NEIGHBOURS)
            .unwrap_or_default();
        Ok(Self {
            offer,
            jobtracker: settings.require(keys::JOBTRACKER_ADDRESS)?.to_owned(),
            tokens: TaskTokens::new(settings, &secret),
            control: control::Client::new(secret, settings)?,
            downloads: JobClient::new(settings)?,
            node_settings,
            built_in: std::env::current_exe()?,
            cache: FileCache::new(&dirs.cache())?,
            dirs,
            neighbours: neighbours
                .split_terminator(',')
                .map(PathBuf::from)
                .collect(),
            pool: WorkerPool::new(slots as usize),
            jobs: Mutex::default(),
        })
    }

    async fn keep_tidy(self: Arc<Self>) {
        loop {
            let tracker = self.clone();
            if let Err(error) = control::blocking(move || tracker.tidy()).await {
                tracing::warn!(%error, "cannot tidy up");
            }
            tokio::time::sleep(TIDY_PERIOD).await;
        }
    }

    fn tidy(&self) -> Result<()> {
        self.pool.retire_idle();
        let jobs = self.jobs.lock().clone();
        let digests = jobs.values().flat_map(|job| job.spec.digests());
        self.cache.prune(&digests.map(str::to_owned).collect())?;
        self.dirs.prune_logs(|job| jobs.contains_key(&job))
    }
}
