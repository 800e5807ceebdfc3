//! The namenode's control port, for the commands that HDFS's own protocol has no call for.

use std::io::Read;

use protocol::control::{BlockingClient, Call};
use protocol::settings::keys;
use protocol::trust::Secret;
use protocol::{Error, Result, Settings};

/// A connection that shows the cluster's secret.
pub struct Admin {
    client: BlockingClient,
    address: String,
}

impl Admin {
    /// A client of the namenode that `settings` name.
    pub fn new(settings: &Settings) -> Result<Self> {
        // With `-fs` alone, the command would act on another cluster than the one it names.
        let stored = Settings::load()?;
        let is_stored = |key| stored.get(key) == settings.get(key);
        let address = settings.get(keys::NAMENODE_CONTROL_ADDRESS);
        let address = address
            .filter(|_| is_stored(keys::DEFAULT_FS) || !is_stored(keys::NAMENODE_CONTROL_ADDRESS));
        let address = address.ok_or_else(|| Error::invalid(format!(
            "this needs the cluster's {}: run `howdah start`, or choose a cluster with HOWDAH_DIR or HADOOP_CONF_DIR",
            keys::NAMENODE_CONTROL_ADDRESS
        )))?;
        Ok(Self {
            client: BlockingClient::new(Secret::load(settings)?, settings)?,
            address: address.to_owned(),
        })
    }

    /// Makes a call.
    pub fn call<C: Call>(&self, call: &C) -> Result<C::Reply> {
        self.client.call(&self.address, call)
    }

    /// Opens a plain body.
    pub fn get(&self, path: &str) -> Result<impl Read + use<>> {
        self.client.get(&self.address, path)
    }
}
