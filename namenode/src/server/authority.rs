//! The namenode's part in trust: it keeps the register of tokens, tells the other daemons which have
//! ended, and asks them who owns a socket on their host.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Extension, State};
use axum::response::Response;
use axum::routing::post;
use foldhash::HashMap;
use parking_lot::Mutex;
use protocol::control::{Call, CallRouter, blocking, decode, reply};
use protocol::hdfs::BlockTokens;
use protocol::http::Connection;
use protocol::settings::keys;
use protocol::trust::calls::{
    Entry, FOLLOW_HOLD, Follow, Identify, Issue, List, News, Revoke, SetLiveJobs,
};
use protocol::trust::{Caller, Claims, Secret, Signer, Standing, Validity};
use protocol::{Error, ErrorKind, Result, Settings, now_ms};
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use super::register::Register;

/// Ample for a daemon that is up to call, or to answer.
const PATIENCE: Duration = Duration::from_secs(3);
/// A follower that has not called for this long has gone.
const ABSENCE: Duration = FOLLOW_HOLD.saturating_add(PATIENCE);

pub struct Authority {
    pub signer: Signer,
    pub block_tokens: BlockTokens,
    pub validity: Validity,
    trusts_network: bool,
    path: PathBuf,
    register: Mutex<Register>,
    standing: watch::Sender<Standing>,
    followers: watch::Sender<HashMap<u64, Follower>>,
    /// One for each connection that waits to be identified.
    questions: watch::Sender<BTreeMap<u64, Question>>,
    next_question: AtomicU64,
    started: Instant,
}

struct Follower {
    host: IpAddr,
    /// That of the last standing it is known to have.
    revision: u64,
    heard: Instant,
}

struct Question {
    about: Identify,
    answer: Option<Option<Caller>>,
}

pub fn router(authority: Arc<Authority>) -> Router {
    Router::new()
        .call(issue)
        .call(list)
        .call(revoke)
        .call(set_live_jobs)
        .call(async |authority: Arc<Authority>, about: Identify| authority.ask(about).await)
        .route(Follow::PATH, post(follow))
        .with_state(authority)
}

async fn issue(authority: Arc<Authority>, call: Issue) -> Result<Claims> {
    blocking(move || authority.change(|register| register.issue(call, now_ms()))).await
}

async fn list(authority: Arc<Authority>, _: List) -> Result<Vec<Entry>> {
    blocking(move || Ok(authority.register.lock().entries.clone())).await
}

async fn revoke(authority: Arc<Authority>, call: Revoke) -> Result<Vec<Entry>> {
    let writer = authority.clone();
    let revoked = blocking(move || writer.change(|register| register.revoke(&call))).await?;
    let revision = authority.standing.borrow().revision;
    let mut followers = authority.followers.subscribe();
    let all_know = followers.wait_for(|followers| {
        let mut present = followers.values().filter(|it| it.is_present());
        present.all(|follower| follower.revision >= revision)
    });
    // One that is out of reach hears as soon as it is back.
    drop(timeout(PATIENCE, all_know).await);
    Ok(revoked)
}

async fn set_live_jobs(authority: Arc<Authority>, SetLiveJobs(jobs): SetLiveJobs) -> Result<()> {
    authority.publish(|standing| standing.jobs = Some(jobs));
    Ok(())
}

async fn follow(
    State(authority): State<Arc<Authority>>,
    Extension(connection): Extension<Connection>,
    body: Bytes,
) -> Response {
    let host = connection.peer.ip().to_canonical();
    reply(async { Ok(authority.news(host, decode(&body)?).await) }.await)
}

impl Authority {
    /// `dir` is the namenode's, which must be locked.
    pub fn open(dir: &Path, settings: &Settings, secret: &Secret) -> Result<Self> {
        let path = dir.join("tokens");
        let register = Register::load(&path)?;
        // Numbers start afresh, so that none from before a restart is taken for ours.
        let first = getrandom::u64().map_err(Error::other)? >> 1;
        let (standing, validity) = watch::channel(Standing {
            revision: first,
            register: Some(register.name),
            revoked: register.revoked(),
            jobs: None,
        });
        Ok(Self {
            signer: Signer::new(secret),
            block_tokens: BlockTokens::new(secret),
            validity: Validity(validity),
            trusts_network: settings.flag_or(keys::TRUST_NETWORK, false)?,
            path,
            register: Mutex::new(register),
            standing,
            followers: watch::Sender::default(),
            questions: watch::Sender::default(),
            next_question: AtomicU64::new(first),
            started: Instant::now(),
        })
    }

    /// The caller on a connection that showed no token.
    pub async fn identify(&self, about: Identify) -> Result<Caller> {
        Caller::identify(about, self.trusts_network, self.ask(about)).await
    }

    /// Asks the daemons on the caller's host, if it has any, whose socket that is.
    async fn ask(&self, about: Identify) -> Result<Option<Caller>> {
        let host = about.peer.ip().to_canonical();
        let is_ours = |followers: &HashMap<u64, Follower>| {
            followers
                .values()
                .any(|it| it.host == host && it.is_present())
        };
        // After a restart, a host's clients may be back before its daemons.
        let grace = if self.trusts_network {
            Duration::ZERO
        } else {
            PATIENCE
        };
        let mut followers = self.followers.subscribe();
        if timeout_at(self.started + grace, followers.wait_for(is_ours))
            .await
            .is_err()
        {
            return Ok(None);
        }

        let number = self.next_question.fetch_add(1, Ordering::Relaxed);
        let _asking = Asking(self, number);
        let question = Question {
            about,
            answer: None,
        };
        self.questions
            .send_modify(|all| drop(all.insert(number, question)));
        let mut questions = self.questions.subscribe();
        let answered = questions.wait_for(|all| all[&number].answer.is_some());
        match timeout(PATIENCE, answered).await {
            Ok(Ok(all)) => Ok(all[&number].answer.clone().flatten()),
            _ => Err(Error::new(
                ErrorKind::Retriable,
                format!("no daemon on {host} answers, so its users cannot be told apart"),
            )),
        }
    }

    async fn news(&self, host: IpAddr, follow: Follow) -> News {
        let is_for_host = |question: &Question| {
            question.answer.is_none() && question.about.peer.ip().to_canonical() == host
        };
        let is_newer = |standing: &Standing| standing.revision != follow.revision;
        let is_current = !is_newer(&self.standing.borrow());
        self.followers.send_modify(|followers| {
            if !followers.contains_key(&follow.follower) {
                followers.retain(|_, follower| follower.is_present());
            }
            let known = followers.get(&follow.follower).map_or(0, |it| it.revision);
            let revision = if is_current { follow.revision } else { known };
            let heard = Instant::now();
            followers.insert(
                follow.follower,
                Follower {
                    host,
                    revision,
                    heard,
                },
            );
        });
        for (number, answer) in follow.answers {
            self.questions.send_modify(|all| {
                if let Some(question) = all.get_mut(&number).filter(|it| is_for_host(it)) {
                    question.answer = Some(answer);
                }
            });
        }

        let (mut standing, mut questions) = (self.standing.subscribe(), self.questions.subscribe());
        tokio::select! {
            () = async { drop(standing.wait_for(is_newer).await) } => {}
            () = async { drop(questions.wait_for(|all| all.values().any(is_for_host)).await) } => {}
            () = tokio::time::sleep(FOLLOW_HOLD) => {}
        }
        let standing = Some(standing.borrow().clone()).filter(is_newer);
        let questions = questions.borrow();
        let open = questions.iter().filter(|(_, it)| is_for_host(it));
        News {
            standing,
            questions: open.map(|(&number, it)| (number, it.about)).collect(),
        }
    }

    /// Changes the register on disk, and only then in memory.
    fn change<T>(&self, edit: impl FnOnce(&mut Register) -> Result<T>) -> Result<T> {
        let mut register = self.register.lock();
        let mut changed = register.clone();
        let outcome = edit(&mut changed)?;
        changed.store(&self.path)?;
        self.publish(|standing| standing.revoked = changed.revoked());
        *register = changed;
        Ok(outcome)
    }

    fn publish(&self, edit: impl FnOnce(&mut Standing)) {
        self.standing.send_modify(|standing| {
            edit(standing);
            standing.revision += 1;
        });
    }
}

impl Follower {
    fn is_present(&self) -> bool {
        self.heard.elapsed() < ABSENCE
    }
}

/// Withdraws a question, however its asker ends.
struct Asking<'a>(&'a Authority, u64);

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.0.questions.send_if_modified(|all| {
            all.remove(&self.1);
            false
        });
    }
}
