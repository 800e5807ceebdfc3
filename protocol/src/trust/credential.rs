//! What a client shows: a token from its file, or else the cluster's secret.

use super::token_file::{namenode_of, resolve};
use super::{Claims, Grant, Secret, Signer, TokenFile, current_user, token_text};
use crate::hdfs::Token;
use crate::settings::keys;
use crate::{Result, Settings, net};

/// The bearer token of control calls.
#[derive(Clone, Debug)]
pub struct Credential(Secret);

impl Credential {
    /// The token file's token, unless `settings` have the secret of another cluster than that.
    pub fn load(settings: &Settings) -> Result<Self> {
        let jobtracker = settings.get(keys::JOBTRACKER_ADDRESS);
        let file = TokenFile::of(settings)?.filter(|file| {
            file.directions.get(keys::JOBTRACKER_ADDRESS) == jobtracker
                || settings.get(keys::SECRET_FILE).is_none()
        });
        match file {
            Some(file) => Ok(Self(Secret::new(&token_text(&file.token), file.owner))),
            None => Secret::load(settings).map(Self),
        }
    }

    /// The text to send to the daemon at `address`, as [`Secret::show_to`] allows.
    pub fn show_to(&self, address: &str) -> Result<&str> {
        self.0.show_to(address)
    }
}

impl From<Secret> for Credential {
    fn from(secret: Secret) -> Self {
        Self(secret)
    }
}

/// The token with which to sign in as `user` at the namenode at `address`, if one is called for.
pub fn token_for(address: &str, settings: &Settings, user: &str) -> Result<Option<Token>> {
    if let Some(file) = TokenFile::of(settings)?.filter(|file| file.is_for(address)) {
        return Ok(Some(file.token));
    }
    // On a host that has joined, this works even while that host's daemons are down. `-fs` leaves
    // the control address alone, so that tells our own cluster from another.
    let control = settings.get(keys::NAMENODE_CONTROL_ADDRESS);
    let is_joined = control.is_some_and(|control| {
        let mut hosts = resolve(control).map(|it| it.ip());
        hosts.any(|host| !net::is_local(host) && resolve(address).any(|it| it.ip() == host))
    });
    let is_default = namenode_of(settings).is_some_and(|default| default == address);
    let Some(Ok(secret)) = (is_joined && is_default).then(|| Secret::load(settings)) else {
        return Ok(None);
    };
    let is_superuser = user == current_user()?;
    let claims = Claims::lasting(user, Grant::Host { is_superuser });
    Ok(Some(Signer::new(&secret).sign(&claims)))
}

/// The name that this process gives to a file system: that of its token for the default one, or else
/// `HADOOP_USER_NAME`, or else its own.
pub fn claimed_user(settings: &Settings) -> Result<String> {
    let is_for_default =
        |file: &TokenFile| namenode_of(settings).is_some_and(|it| file.is_for(&it));
    if let Some(file) = TokenFile::of(settings)?.filter(is_for_default) {
        return Ok(file.claims()?.user);
    }
    match std::env::var("HADOOP_USER_NAME") {
        Ok(name) if !name.is_empty() => Ok(name),
        _ => current_user(),
    }
}
