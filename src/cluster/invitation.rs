//! The join file: what `howdah token --join` prints, and `howdah start --join` reads.
//!
//! It is the word `howdah-join-1`, then JSON in base64. Space is ignored, so it survives being
//! pasted, wrapped or saved by any editor.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use protocol::settings::keys;
use protocol::trust::Secret;
use protocol::{Context, Error, ErrorKind, Result, Settings, control, disk};
use serde::{Deserialize, Serialize};

use super::Cluster;
use super::network::AUTHORITY_FILE;

const MARK: &str = "howdah-join-";
const FORMAT: &str = "1";
const MAX_BYTES: u64 = 4 << 20;
const LINE_BYTES: usize = 76;

/// The settings that describe one host, and so do not travel.
const OF_ONE_HOST: [&str; 17] = [
    AUTHORITY_FILE,
    keys::BIND_HOST,
    keys::DATANODE_ADDRESS,
    keys::DATANODE_DIR,
    keys::JOBTRACKER_DIR,
    keys::NAMENODE_DIR,
    keys::NODE_NAME,
    keys::NODE_RACK,
    keys::SECRET_FILE,
    keys::TASK_SLOTS,
    keys::TASKTRACKER_ADDRESS,
    keys::TASKTRACKER_DIR,
    keys::TLS_CERTIFICATE_FILE,
    keys::TLS_KEY_FILE,
    keys::TOKEN_FILE,
    "dfs.datanode.du.reserved",
    "dfs.datanode.hostname",
];

/// All that a host needs to become part of a cluster.
#[derive(Serialize, Deserialize)]
pub(super) struct Invitation {
    protocol: u32,
    secret: String,
    authority_key: String,
    /// The cluster's addresses, pins and shared settings.
    pub settings: Settings,
}

/// `howdah token --join`.
pub fn print_invitation() -> Result<()> {
    let cluster = Cluster::locate()?;
    cluster.require_chosen("joined")?;
    let state = cluster.state()?;
    if state.network.is_none() {
        return Err(Error::invalid(
            "no other host can reach this cluster: run `howdah start --listen ADDR` first",
        ));
    }
    let mut settings = Settings::default();
    let stored = Settings::from_dir(&cluster.conf_dir())?;
    for (key, value) in stored.iter().chain(state.addresses.iter()) {
        if !OF_ONE_HOST.contains(&key) {
            settings.set(key, value);
        }
    }
    let invitation = Invitation {
        protocol: control::VERSION,
        secret: fs::read_to_string(cluster.secret_file())?.trim().to_owned(),
        authority_key: cluster.authority(state.joined_as.is_some())?.key_pem(),
        settings,
    };
    Ok(io::stdout().write_all(invitation.encode()?.as_bytes())?)
}

impl Invitation {
    /// Reads `file`, or stdin for `-`.
    pub fn read(file: &Path) -> Result<Self> {
        let read = || {
            let input: Box<dyn Read> = match file.to_str() {
                Some("-") => Box::new(io::stdin()),
                _ => Box::new(File::open(file)?),
            };
            let mut bytes = Vec::new();
            input.take(MAX_BYTES).read_to_end(&mut bytes)?;
            Self::decode(&bytes)
        };
        read().context(|| format!("cannot join with {}", file.display()))
    }

    pub fn secret(&self) -> Secret {
        Secret::new(&self.secret, rustix::process::geteuid().as_raw())
    }

    /// Refuses a directory that holds anything but a node of the same cluster.
    pub fn check_fits(&self, cluster: &Cluster) -> Result<()> {
        let state = cluster.state()?;
        let is_ours = |kept: String| self.secret().matches(kept.trim().as_bytes());
        let held = match state.joined_as {
            None if state.nodes > 0 || cluster.dir.join("namenode").exists() => {
                "a cluster of its own"
            }
            Some(_) if fs::read_to_string(cluster.secret_file()).is_ok_and(|it| !is_ours(it)) => {
                "a node of another cluster"
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!(
            "{} holds {held}: to join, set HOWDAH_DIR to a new directory",
            cluster.dir.display()
        )))
    }

    /// Stores the keys that it brought.
    pub fn accept(&self, cluster: &Cluster) -> Result<()> {
        cluster.keep_authority(&self.authority_key)?;
        disk::write_durably(&cluster.secret_file(), self.secret.as_bytes())
    }

    fn encode(&self) -> Result<String> {
        let encoded = BASE64_STANDARD.encode(serde_json::to_vec(self).map_err(Error::other)?);
        let lines = encoded.as_bytes().chunks(LINE_BYTES);
        let lines: Vec<_> = lines.map(String::from_utf8_lossy).collect();
        Ok(format!("{MARK}{FORMAT}\n{}\n", lines.join("\n")))
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        // This heeds a byte order mark, such as that of PowerShell's UTF-16.
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let mut words = text.split_whitespace();
        match words.next().and_then(|word| word.strip_prefix(MARK)) {
            Some(FORMAT) => {}
            Some(other) => {
                let message = format!("it has format {other:.10}, from a newer release of Howdah");
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            None => {
                return Err(Error::invalid(
                    "it is not what `howdah token --join` prints",
                ));
            }
        }
        // The decoders' own messages could quote the secret.
        let json = BASE64_STANDARD.decode(words.collect::<String>()).ok();
        let invitation = json.and_then(|json| serde_json::from_slice::<Self>(&json).ok());
        let invitation = invitation.ok_or_else(|| Error::corrupt("it is damaged or cut short"))?;
        control::require_version(invitation.protocol, control::VERSION)?;
        Ok(invitation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed() -> String {
        let invitation = Invitation {
            protocol: control::VERSION,
            secret: "s3cret".repeat(20),
            authority_key: "key".to_owned(),
            settings: Settings::default(),
        };
        invitation.encode().unwrap()
    }

    #[test]
    fn it_reads_the_same_however_it_was_saved() {
        let text = printed();
        let utf16 = "\u{feff}".encode_utf16().chain(text.encode_utf16());
        for saved in [
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
            format!("\n  {}", text.replace('\n', " ")).into_bytes(),
            utf16.flat_map(u16::to_le_bytes).collect(),
        ] {
            assert_eq!(Invitation::decode(&saved).unwrap().encode().unwrap(), text);
        }
    }

    #[test]
    fn every_part_of_one_is_refused() {
        let text = printed();
        for end in 0..text.trim_end().len() {
            assert!(
                Invitation::decode(&text.as_bytes()[..end]).is_err(),
                "{end}"
            );
        }
    }
}
