//! The file that says which datanode a directory is, and which cluster it has joined.
//!
//! It has a line each for the format's version, the datanode's UUID and the cluster's id.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use protocol::disk::write_durably;
use protocol::{Context, Error, Result};

const FILE: &str = "identity";
const VERSION: &str = "1";

pub struct Identity {
    pub uuid: String,
    pub cluster_id: Option<String>,
}

impl Identity {
    /// Reads the identity in `dir`, or gives the directory one.
    pub fn load(dir: &Path) -> Result<Self> {
        let path = dir.join(FILE);
        let what = || format!("cannot read {}", path.display());
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let uuid = random_uuid()?;
                // Kept before the namenode hears it, so that a crash leaves no second datanode.
                write_durably(&path, format!("{VERSION}\n{uuid}\n").as_bytes())?;
                Self::load(dir)
            }
            text => Self::parse(&text.context(what)?).context(what),
        }
    }

    /// Records that this datanode's replicas belong to `cluster_id`, and returns that.
    pub fn join(self, dir: &Path, cluster_id: String) -> Result<String> {
        let text = format!("{VERSION}\n{}\n{cluster_id}\n", self.uuid);
        write_durably(&dir.join(FILE), text.as_bytes()).map(|()| cluster_id)
    }

    fn parse(text: &str) -> Result<Self> {
        let mut lines = text.lines();
        match (lines.next(), lines.next()) {
            (Some(VERSION), Some(uuid)) => Ok(Self {
                uuid: uuid.to_owned(),
                cluster_id: lines.next().map(str::to_owned),
            }),
            (Some(version), _) if version.parse::<u32>().is_ok() && version != VERSION => {
                Err(Error::invalid(format!(
                    "it has format {version}, from a newer release of Howdah"
                )))
            }
            _ => Err(Error::corrupt("it is damaged")),
        }
    }
}

fn random_uuid() -> Result<String> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(Error::other)?;
    let mut uuid = format!("{:032x}", u128::from_be_bytes(random));
    for hyphen in [8, 13, 18, 23] {
        uuid.insert(hyphen, '-');
    }
    Ok(uuid)
}
