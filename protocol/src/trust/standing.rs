//! Which tokens still hold. The namenode knows, and the other daemons [follow](super::Follower) it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{Claims, Grant, denied};
use crate::jobs::JobId;
use crate::{Error, ErrorKind, Result, now_ms};

/// Ample for a daemon that has just started to hear from one that is up.
const FIRST_NEWS: Duration = Duration::from_secs(5);

/// All that has ended tokens early. A part that is `None` is not known yet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Standing {
    /// Differs after every change.
    pub revision: u64,
    /// The register of issued tokens.
    pub register: Option<u32>,
    /// The ids of those that were revoked, until they would have expired.
    pub revoked: BTreeSet<u32>,
    /// The jobs whose tasks' tokens hold.
    pub jobs: Option<LiveJobs>,
}

/// The jobs that have not ended. That includes all later ones, so a job's start waits for no news.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LiveJobs {
    /// The last id that the jobtracker gave out.
    pub newest: JobId,
    /// Those up to it that still run.
    pub running: BTreeSet<JobId>,
}

/// Tells whether a token that the cluster signed still holds.
#[derive(Clone)]
pub struct Validity(pub watch::Receiver<Standing>);

impl Validity {
    /// Like [`Self::check`], but waits a little for what is not known yet.
    pub async fn confirm(&self, claims: &Claims) -> Result<()> {
        let mut standing = self.0.clone();
        let is_known = |standing: &Standing| {
            let verdict = standing.check(claims.grant);
            !verdict.is_err_and(|error| error.kind() == ErrorKind::Retriable)
        };
        drop(tokio::time::timeout(FIRST_NEWS, standing.wait_for(is_known)).await);
        self.check(claims)
    }

    /// Refuses a token that has expired or was ended, and names the cause.
    pub fn check(&self, claims: &Claims) -> Result<()> {
        if now_ms() > claims.expires_ms {
            let user = &claims.user;
            return Err(denied(format!("{user}'s token has expired")));
        }
        self.0.borrow().check(claims.grant)
    }
}

impl Standing {
    /// Refuses a grant that was ended. If that is not known, the error is `Retriable`.
    pub fn check(&self, grant: Grant) -> Result<()> {
        let unknown = |daemon| {
            let message = format!("the token cannot be checked until the {daemon} is up");
            Error::new(ErrorKind::Retriable, message)
        };
        match grant {
            Grant::Issued { register, id, .. } => {
                if register != self.register.ok_or_else(|| unknown("namenode"))? {
                    return Err(denied(format!(
                        "token {id} was revoked when the file system was formatted or restored"
                    )));
                }
                if self.revoked.contains(&id) {
                    return Err(denied(format!("token {id} was revoked")));
                }
            }
            Grant::Task(job) => {
                let live = self.jobs.as_ref().ok_or_else(|| unknown("jobtracker"))?;
                if job <= live.newest && !live.running.contains(&job) {
                    return Err(job_ended(job));
                }
            }
            Grant::Host { .. } => {}
        }
        Ok(())
    }
}

/// The refusal of a task's token once its job is over.
pub fn job_ended(job: JobId) -> Error {
    denied(format!("the token of {job} ended with that job"))
}
