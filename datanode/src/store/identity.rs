//! The file on each disk that says which datanode it belongs to, and which cluster that has joined.
//!
//! It has a line each for the format's version, the datanode's UUID and the cluster's id.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use protocol::disk::write_durably;
use protocol::{Context, Error, Result};
use rustix::fs::{Advice, fadvise};

const FILE: &str = "identity";
const VERSION: &str = "1";

#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    pub uuid: String,
    pub cluster_id: Option<String>,
}

/// Whether a datanode has made `dir` one of its disks.
pub fn is_disk(dir: &Path) -> bool {
    dir.join(FILE).exists()
}

impl Identity {
    /// That of a datanode that has joined no cluster yet.
    pub fn generate() -> Result<Self> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(Error::other)?;
        let mut uuid = format!("{:032x}", u128::from_be_bytes(random));
        for hyphen in [8, 13, 18, 23] {
            uuid.insert(hyphen, '-');
        }
        Ok(Self {
            uuid,
            cluster_id: None,
        })
    }

    /// Reads it from the disk itself, since the cache would answer for a dead one.
    pub fn read(disk: &Path) -> Result<Option<Self>> {
        let path = disk.join(FILE);
        let what = || format!("cannot read {}", path.display());
        let file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file.context(what)?,
        };
        fadvise(&file, 0, None, Advice::DontNeed).ok();
        let text = io::read_to_string(file).context(what)?;
        Self::parse(&text).map(Some).context(what)
    }

    pub fn write(&self, disk: &Path) -> Result<()> {
        let mut text = format!("{VERSION}\n{}\n", self.uuid);
        text.extend(self.cluster_id.iter().map(|id| format!("{id}\n")));
        write_durably(&disk.join(FILE), text.as_bytes())
    }

    /// Whether a disk that has `self` is one of `datanode`'s.
    pub fn is_part_of(&self, datanode: &Self) -> bool {
        self == datanode || self.uuid == datanode.uuid && self.cluster_id.is_none()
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
