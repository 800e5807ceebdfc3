//! The namenode's settings and limits.

use protocol::datanode_calls::HEARTBEAT_HOLD;
use protocol::settings::keys;
use protocol::{Error, Result, Settings};

const ADVERTISED: &str = "howdah.advertised.address";
const DEAD_AFTER: &str = "howdah.datanode.dead-after-sec";

/// The longest name of a file, directory, user or group, in bytes.
pub const MAX_NAME_BYTES: usize = 255;
/// The longest path, in characters.
pub const MAX_PATH_CHARS: usize = 8000;
/// The most names in a path.
pub const MAX_PATH_DEPTH: usize = 1000;
pub const MAX_REPLICATION: u16 = 512;
pub const MAX_BLOCK_BYTES: u64 = 1 << 40;
pub const MAX_BLOCKS_PER_FILE: usize = 1 << 20;

/// After this long without renewal, another client may take a lease.
pub const LEASE_SOFT_LIMIT_MS: u64 = 60_000;

/// What an operator can set.
#[derive(Clone, Debug)]
pub struct Config {
    /// The block size that clients are told to use.
    pub block_size: u64,
    /// The replication that clients are told to ask for.
    pub replication: u32,
    /// How many minutes clients are told to keep their trash.
    pub trash_interval: u64,
    /// Whether permissions are checked.
    pub permissions: bool,
    /// The group whose members are superusers.
    pub supergroup: String,
    /// How many entries a page of a listing has.
    pub page_entries: usize,
    /// After this long without renewal, the namenode closes a client's files.
    pub lease_hard_limit_ms: u64,
    /// After this long a silence, a datanode's replicas are copied again.
    pub dead_after_ms: u64,
    /// The host and port at which clients of a one-node cluster reach the namenode, if mapped.
    pub advertised: Option<(String, u16)>,
}

impl Config {
    /// Reads the settings, each of which has a default.
    pub fn new(settings: &Settings) -> Result<Self> {
        let seconds =
            |key, default: u32| Ok::<_, Error>(u64::from(settings.parse_or(key, default)?) * 1000);
        let dead_after_ms = seconds(DEAD_AFTER, 15)?;
        if dead_after_ms <= 2 * HEARTBEAT_HOLD.as_millis() as u64 {
            return Err(Error::invalid(format!(
                "{DEAD_AFTER} must be more than two heartbeats of {HEARTBEAT_HOLD:?}"
            )));
        }
        let block_size = settings.size_or(keys::BLOCK_SIZE, 128 << 20)?;
        let replication: u32 = settings.parse_or(keys::REPLICATION, 3)?;
        for (key, value, max) in [
            (keys::BLOCK_SIZE, block_size, MAX_BLOCK_BYTES),
            (
                keys::REPLICATION,
                replication.into(),
                MAX_REPLICATION.into(),
            ),
        ] {
            if !(1..=max).contains(&value) {
                return Err(Error::invalid(format!(
                    "{key}={value}: expected 1 to {max}"
                )));
            }
        }
        let supergroup = settings.get("dfs.permissions.superusergroup");
        Ok(Self {
            block_size,
            replication,
            trash_interval: settings.parse_or("fs.trash.interval", 0.0_f64)?.ceil() as u64,
            permissions: settings.flag_or("dfs.permissions.enabled", true)?,
            supergroup: supergroup.unwrap_or("supergroup").to_owned(),
            page_entries: settings.parse_or("dfs.ls.limit", 1000)?.max(1),
            lease_hard_limit_ms: seconds("dfs.namenode.lease-hard-limit-sec", 20 * 60)?,
            dead_after_ms,
            advertised: settings.get(ADVERTISED).map(advertised).transpose()?,
        })
    }
}

fn advertised(address: &str) -> Result<(String, u16)> {
    let parts = address.trim_start_matches("hdfs://").rsplit_once(':');
    let parsed = parts.and_then(|(host, port)| Some((host.to_owned(), port.parse().ok()?)));
    parsed.ok_or_else(|| Error::invalid(format!("{ADVERTISED}={address}: expected host:port")))
}
