//! The jobtracker: it decides which task runs where, and publishes each job's output.
//!
//! It promises that
//!
//! - a job's output appears whole, from one attempt of each task, or not at all;
//! - nothing waits for a heartbeat: orders, map outputs and progress all answer long polls;
//! - a job that it has accepted is finished by the next jobtracker, if not by this one;
//! - an ended job stays listed, across restarts, until newer ones push it out.
//!
//! Every decision is made by the [`Scheduler`], a state machine with no I/O. The rest of the crate
//! feeds it events and carries out its actions.

mod files;
mod history;
mod lifecycle;
mod routes;
mod scheduler;
mod state;
mod tokens;

use std::path::Path;
use std::sync::Arc;

use protocol::disk::DirLock;
use protocol::http::Server;
use protocol::settings::keys;
use protocol::trust::{Follower, Secret, Signer};
use protocol::{Result, Settings, control};

pub use scheduler::{Action, Event, Limits, Outcome, Scheduler, Submission};
use state::JobTracker;
use tokens::Door;

/// Serves jobs until the process ends. Calls `ready` with the address that it has bound.
pub fn run(settings: &Settings, ready: impl FnOnce(Settings)) -> Result<()> {
    let dir = Path::new(settings.require(keys::JOBTRACKER_DIR)?);
    let _lock = DirLock::acquire(dir)?;
    let secret = Secret::load(settings)?;
    let (tracker, unfinished) = JobTracker::open(dir, settings, secret.clone())?;
    let tracker = Arc::new(tracker);
    let namenode = Follower::new(settings, &secret)?;
    let door = Door {
        signer: Signer::new(&secret),
        validity: namenode.validity(),
    };
    // One lock guards the scheduler, so more threads would add only hand-overs.
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build()?.block_on(async {
        let server = Server::bind(settings.require(keys::JOBTRACKER_ADDRESS)?, settings)?;
        let mut bound = Settings::default();
        bound.set(keys::JOBTRACKER_ADDRESS, server.address());
        tokio::spawn(tracker.clone().keep_time());
        for record in unfinished {
            lifecycle::take_up(tracker.clone(), record);
        }
        tokio::spawn(tracker.tokens.publish(namenode.clone()));
        tokio::spawn(namenode.run());
        ready(bound);
        control::serve(server, routes::router(tracker), door).await
    })
}
