//! The secret that daemons and job submitters show.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use subtle::ConstantTimeEq;

use super::denied;
use crate::settings::keys;
use crate::{Context, Error, ErrorKind, Result, Settings, net, os};

/// The cluster's secret. Its `Debug` form hides it, so that it stays out of logs.
#[derive(Clone)]
pub struct Secret {
    text: Arc<str>,
    /// The user whose cluster this is.
    owner: u32,
}

impl Secret {
    /// A new random secret.
    pub fn generate() -> Result<Self> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(Error::other)?;
        let hex: String = random.iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Self {
            text: hex.into(),
            owner: uzers::get_effective_uid(),
        })
    }

    /// Reads the file that [`keys::SECRET_FILE`] names.
    pub fn load(settings: &Settings) -> Result<Self> {
        if settings.get(keys::SECRET_FILE).is_none() && settings.get(keys::TOKEN_FILE).is_some() {
            return Err(denied(
                "this needs the cluster's secret: run it as the cluster's owner, on one of its hosts",
            ));
        }
        let path = Path::new(settings.require(keys::SECRET_FILE)?);
        let what = || format!("cannot read the cluster's secret {}", path.display());
        match fs::read_to_string(path).context(what)?.trim() {
            "" => Err(Error::corrupt("the file is empty")).context(what),
            text => Ok(Self::new(text, path.metadata().context(what)?.uid())),
        }
    }

    /// The secret whose [`Self::expose`] is `text`, of the cluster of the user `owner`.
    pub fn new(text: &str, owner: u32) -> Self {
        let text = text.into();
        Self { text, owner }
    }

    pub(super) fn owner(&self) -> u32 {
        self.owner
    }

    /// The text to store, or to derive keys from.
    pub fn expose(&self) -> &str {
        &self.text
    }

    /// The text to send to the daemon at `address`. While that daemon is down any user of the machine
    /// can listen on its port, so the listener must be the cluster's owner, root or us.
    pub fn show_to(&self, address: &str) -> Result<&str> {
        let sockets = net::local_sockets(address);
        let mut owners = Vec::new();
        for &socket in &sockets {
            owners.extend(os::listener_owner(socket)?);
        }
        let trusted = [self.owner, 0, uzers::get_effective_uid()];
        let cause = if owners.iter().any(|uid| !trusted.contains(uid)) {
            "another user holds that port"
        } else if owners.is_empty() && !sockets.is_empty() {
            "nothing listens there"
        } else {
            return Ok(&self.text);
        };
        Err(Error::new(
            ErrorKind::Unreachable,
            format!("no answer from {address}: {cause}"),
        ))
    }

    /// Whether `shown` is this secret, in time that does not depend on where they differ.
    pub fn matches(&self, shown: &[u8]) -> bool {
        self.text.as_bytes().ct_eq(shown).into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
