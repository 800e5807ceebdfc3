//! What the namenode is asked about tokens and callers. Every call needs the cluster's secret.

use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Caller, Claims, LiveJobs, Standing};
use crate::control::Call;

/// The longest that the namenode holds a [`Follow`] for which it has no news.
pub const FOLLOW_HOLD: Duration = Duration::from_secs(3);

/// Enters a token in the register. The caller signs it, so no password crosses the wire.
#[derive(Debug, Serialize, Deserialize)]
pub struct Issue {
    /// As whom its holder will act.
    pub user: String,
    /// Whether it also runs jobs.
    pub jobs: bool,
    /// How long it lasts.
    pub lifetime: Duration,
}

impl Call for Issue {
    const PATH: &'static str = "/v1/tokens/issue";
    type Reply = Claims;
}

/// Asks for the tokens that have not expired, oldest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct List;

/// A line of the register.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The token's number.
    pub id: u32,
    /// What it says.
    pub claims: Claims,
    /// Whether it was revoked.
    pub is_revoked: bool,
}

impl Call for List {
    const PATH: &'static str = "/v1/tokens/list";
    type Reply = Vec<Entry>;
}

/// Revokes tokens. It is answered once that is on disk, and every daemon in reach knows.
#[derive(Debug, Serialize, Deserialize)]
pub enum Revoke {
    /// These.
    Ids(Vec<u32>),
    /// All of this user's.
    User(String),
}

impl Call for Revoke {
    const PATH: &'static str = "/v1/tokens/revoke";
    type Reply = Vec<Entry>;
}

/// From the jobtracker, when a job has ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct SetLiveJobs(pub LiveJobs);

impl Call for SetLiveJobs {
    const PATH: &'static str = "/v1/tokens/jobs";
    type Reply = ();
}

/// Asks who holds the far end of a connection. Only a daemon on that host can tell.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Identify {
    /// The address that was dialled.
    pub local: SocketAddr,
    /// The caller's.
    pub peer: SocketAddr,
}

impl Call for Identify {
    const PATH: &'static str = "/v1/tokens/identify";
    type Reply = Option<Caller>;
}

/// A long poll for a new [`Standing`], and for questions about the sockets of the caller's host.
#[derive(Debug, Serialize, Deserialize)]
pub struct Follow {
    /// A random number that names the calling process.
    pub follower: u64,
    /// That of the standing it has.
    pub revision: u64,
    /// To the last questions.
    pub answers: Vec<(u64, Option<Caller>)>,
}

/// The answer to [`Follow`].
#[derive(Debug, Serialize, Deserialize)]
pub struct News {
    /// Unless it is unchanged.
    pub standing: Option<Standing>,
    /// Each with its number.
    pub questions: Vec<(u64, Identify)>,
}

impl Call for Follow {
    const PATH: &'static str = "/v1/tokens/follow";
    type Reply = News;
}
