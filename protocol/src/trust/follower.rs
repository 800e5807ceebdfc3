//! A daemon's line to the namenode about trust: it hears which tokens have ended, and says who owns
//! the sockets of its host, whose users therefore need no token.

use std::time::Duration;

use tokio::sync::watch;

use super::calls::{Follow, Identify};
use super::{Caller, Secret, Standing, Validity};
use crate::control::{Call, Client, blocking};
use crate::settings::keys;
use crate::{Error, ErrorKind, Result, Settings};

/// How often a namenode that is down is tried. Nothing can tell us when it is back.
const RETRY_DELAY: Duration = Duration::from_millis(25);
/// One that refuses us will go on doing so for a while.
const REFUSED_DELAY: Duration = Duration::from_secs(1);

/// Keeps a [`Standing`] up to date. While the namenode is out of reach, the last one holds.
#[derive(Clone)]
pub struct Follower {
    client: Client,
    namenode: Option<String>,
    id: u64,
    standing: watch::Sender<Standing>,
}

impl Follower {
    /// Knows nothing until it is [run](Self::run).
    pub fn new(settings: &Settings, secret: &Secret) -> Result<Self> {
        Ok(Self {
            client: Client::new(secret.clone(), settings)?,
            namenode: settings
                .get(keys::NAMENODE_CONTROL_ADDRESS)
                .map(str::to_owned),
            id: getrandom::u64().map_err(Error::other)?,
            standing: watch::Sender::default(),
        })
    }

    /// What checks tokens against the latest news.
    pub fn validity(&self) -> Validity {
        Validity(self.standing.subscribe())
    }

    /// Makes any call of the namenode's control port.
    pub async fn call<C: Call>(&self, call: &C) -> Result<C::Reply> {
        let no_namenode =
            || Error::invalid(format!("{} is not set", keys::NAMENODE_CONTROL_ADDRESS));
        let namenode = self.namenode.as_deref().ok_or_else(no_namenode)?;
        self.client.call(namenode, call).await
    }

    /// Follows for as long as the process lasts.
    pub async fn run(self) {
        let mut answers = Vec::new();
        while self.namenode.is_some() {
            answers = match self.exchange(answers).await {
                Ok(answers) => answers,
                Err(error) => {
                    let is_down = error.kind() == ErrorKind::Unreachable;
                    tracing::debug!("no news of tokens: {error}");
                    tokio::time::sleep(if is_down { RETRY_DELAY } else { REFUSED_DELAY }).await;
                    Vec::new()
                }
            };
        }
    }

    async fn exchange(
        &self,
        answers: Vec<(u64, Option<Caller>)>,
    ) -> Result<Vec<(u64, Option<Caller>)>> {
        let follow = Follow {
            follower: self.id,
            revision: self.standing.borrow().revision,
            answers,
        };
        let news = self.call(&follow).await?;
        if let Some(standing) = news.standing {
            self.standing.send_replace(standing);
        }
        if news.questions.is_empty() {
            return Ok(Vec::new());
        }
        let answer = |(number, Identify { local, peer })| (number, Caller::of(local, peer).ok());
        blocking(move || Ok(news.questions.into_iter().map(answer).collect())).await
    }
}
