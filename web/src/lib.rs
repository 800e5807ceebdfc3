//! Howdah's site and WebHDFS, on one port and written on `client` alone.
//!
//! Every request acts as the user who sent it, never as this daemon, and no page from another
//! origin can send one. Bodies stream through bounded buffers. A file appears under its name only
//! once all of it has arrived, and what is stored never runs as part of the site.
//!
//! Pages are rendered here, and ask nothing of any other host. Each has its data as JSON too, and
//! stays the same size however large the folder, the job or the history behind it.

mod cluster;
mod figures;
mod files;
mod guard;
mod jobs;
mod page;
mod paging;
mod routes;
mod sign_in;
mod visitor;
mod webhdfs;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::middleware;
use client::fs::path::TypedPath;
use client::hdfs::Hdfs;
use client::jobs::JobClient;
use parking_lot::Mutex;
use protocol::control::blocking;
use protocol::http::Server;
use protocol::settings::keys;
use protocol::trust::{Follower, Secret, Signer};
use protocol::{Error, ErrorKind, Result, Settings};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use cluster::{Readiness, Throughput};

/// An upload holds a thread for as long as its sender likes.
const MAX_UPLOADS: &str = "howdah.web.max.uploads";
/// The threads that uploads can never take.
const SPARE_THREADS: usize = 512;

/// A superuser can claim any number of names.
const MAX_CONNECTED_USERS: usize = 256;

/// How long a page waits for an answer that is always small.
const GLANCE: Duration = Duration::from_secs(3);
/// How long it waits for one that grows with a job, or for a change.
const PATIENCE: Duration = Duration::from_secs(30);

/// Serves until the process ends, and calls `ready` with the address that it bound.
pub fn run(settings: &Settings, ready: impl FnOnce(Settings)) -> Result<()> {
    let site = Arc::new(Site::new(settings)?);
    let router = routes::router()
        .layer(middleware::from_fn_with_state(
            Arc::clone(&site),
            guard::admit,
        ))
        .with_state(Arc::clone(&site));

    // These threads only move bytes. The work is done on blocking ones.
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime
        .worker_threads(2)
        .max_blocking_threads(site.uploads.available_permits() + SPARE_THREADS)
        .enable_all()
        .build()?
        .block_on(async {
            let server = Server::bind(settings.require(keys::HTTP_ADDRESS)?, settings)?;
            let server = server.allow_plain(settings.flag_or(keys::TRUST_NETWORK, false)?);
            let mut bound = Settings::default();
            bound.set(keys::HTTP_ADDRESS, server.address());
            tokio::spawn(site.trust.clone().run());
            ready(bound);
            tokio::spawn(Throughput::follow(site));
            server.serve(router).await
        })
}

/// What all requests share.
struct Site {
    settings: Settings,
    namenode: String,
    signer: Signer,
    trust: Follower,
    /// A cluster with no jobtracker still serves its files.
    jobs: Result<JobClient>,
    by_user: Mutex<HashMap<String, Arc<Hdfs>>>,
    uploads: Arc<Semaphore>,
    /// Who asks about the cluster as a whole, which any user may.
    own_user: String,
    throughput: Throughput,
    readiness: Readiness,
}

impl Site {
    fn new(settings: &Settings) -> Result<Self> {
        let uri = settings.require(keys::DEFAULT_FS)?;
        let no_host = || Error::invalid(format!("{}={uri} names no namenode", keys::DEFAULT_FS));
        let secret = Secret::load(settings)?;
        Ok(Self {
            signer: Signer::new(&secret),
            trust: Follower::new(settings, &secret)?,
            settings: settings.clone(),
            namenode: TypedPath::parse(uri)?.authority.ok_or_else(no_host)?,
            jobs: JobClient::new(settings),
            by_user: Mutex::default(),
            uploads: Arc::new(Semaphore::new(
                settings.parse_or(MAX_UPLOADS, 1024_u16)?.into(),
            )),
            own_user: protocol::trust::current_user()?,
            throughput: Throughput::default(),
            readiness: Readiness::default(),
        })
    }

    /// Asks `daemon` a blocking question. One that hangs must not take a page with it.
    async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        daemon: &str,
        patience: Duration,
        question: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let site = Arc::clone(self);
        let answer = timeout(patience, blocking(move || question(&site))).await;
        let silence = format_args!("it said nothing for {patience:?}");
        match answer.unwrap_or_else(|_| Err(Error::new(ErrorKind::Unreachable, silence))) {
            Err(error) if error.kind() == ErrorKind::Unreachable => {
                let message = format!("The {daemon} is out of reach: {error}");
                Err(Error::new(error.kind(), message))
            }
            answer => answer,
        }
    }

    /// A place among the uploads in progress.
    fn admit_upload(&self) -> Result<OwnedSemaphorePermit> {
        Arc::clone(&self.uploads).try_acquire_owned().map_err(|_| {
            let message = format!("too many uploads are in progress: wait, or raise {MAX_UPLOADS}");
            Error::new(ErrorKind::Retriable, message)
        })
    }

    /// The file system, as `user` sees it.
    fn hdfs(&self, user: &str) -> Result<Arc<Hdfs>> {
        if let Some(hdfs) = self.by_user.lock().get(user) {
            return Ok(Arc::clone(hdfs));
        }
        let hdfs = Arc::new(Hdfs::connect(&self.namenode, &self.settings, user)?);
        let mut by_user = self.by_user.lock();
        if by_user.len() >= MAX_CONNECTED_USERS {
            by_user.clear();
        }
        Ok(Arc::clone(by_user.entry(user.to_owned()).or_insert(hdfs)))
    }
}
