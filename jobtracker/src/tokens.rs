//! Who may call the jobtracker, and the end of tasks' tokens.

use std::time::Duration;

use axum::http::request::Parts;
use protocol::Result;
use protocol::control::Gate;
use protocol::jobs::JobId;
use protocol::trust::calls::SetLiveJobs;
use protocol::trust::{Follower, LiveJobs, Signer, Validity, denied};
use tokio::sync::watch;

/// The paths that job clients call. The rest are for tasktrackers.
const CLIENT_PATHS: [&str; 2] = ["/v1/jobs/", "/v1/files/"];
const RETRY_DELAY: Duration = Duration::from_millis(100);

/// Lets the secret in everywhere, and a token for jobs where clients go.
#[derive(Clone)]
pub struct Door {
    pub signer: Signer,
    pub validity: Validity,
}

impl Gate for Door {
    async fn admit(&self, bearer: &[u8], request: &mut Parts) -> Result<()> {
        let Some(claims) = self.signer.read_bearer(bearer)? else {
            return Ok(());
        };
        self.validity.confirm(&claims).await?;
        claims.require_jobs()?;
        if !CLIENT_PATHS
            .iter()
            .any(|it| request.uri.path().starts_with(it))
        {
            return Err(denied("this call needs the cluster's secret"));
        }
        request.extensions.insert(claims);
        Ok(())
    }
}

/// The jobs whose tasks' tokens hold.
pub struct TaskTokens(watch::Sender<LiveJobs>);

impl TaskTokens {
    /// For the jobtracker that started at `started_ms`.
    pub fn new(started_ms: u64) -> Self {
        Self(watch::Sender::new(LiveJobs {
            newest: JobId {
                tracker: started_ms,
                number: 0,
            },
            running: Default::default(),
        }))
    }

    /// A new job is live before anyone has heard of it, so this is no news.
    pub fn begin(&self, job: JobId) {
        self.0.send_if_modified(|live| {
            live.newest = live.newest.max(job);
            live.running.insert(job);
            false
        });
    }

    pub fn end(&self, job: JobId) {
        self.0.send_if_modified(|live| live.running.remove(&job));
    }

    /// Tells the namenode whenever a job has ended, and whenever it has forgotten.
    pub fn publish(&self, namenode: Follower) -> impl Future<Output = ()> + use<> {
        let (mut ours, Validity(mut theirs)) = (self.0.subscribe(), namenode.validity());
        async move {
            // With no namenode, this waits for ever.
            while theirs.wait_for(|it| it.register.is_some()).await.is_ok() {
                let live = ours.borrow_and_update().clone();
                theirs.mark_unchanged();
                if namenode.call(&SetLiveJobs(live)).await.is_err() {
                    tokio::time::sleep(RETRY_DELAY).await;
                    continue;
                }
                let has_forgotten = async {
                    while theirs.changed().await.is_ok() && theirs.borrow().jobs.is_some() {}
                };
                tokio::select! {
                    Ok(()) = ours.changed() => {}
                    () = has_forgotten => {}
                }
            }
        }
    }
}
