//! What a datanode finds on its disks before it serves them, and who that makes it.

use std::path::{self, Path, PathBuf};

use protocol::disk::DirLock;
use protocol::settings::keys::DATANODE_DIR;
use protocol::{Error, ErrorKind, Result, Settings, replica};
use tracing::warn;

use super::identity::{Identity, is_disk};
use super::mounts;

/// A replica's entry has one byte for its disk.
const MAX_DISKS: usize = 256;

/// The disks of a datanode that is starting.
pub struct Survey {
    pub identity: Identity,
    pub(super) disks: Vec<(PathBuf, Result<Found>)>,
}

/// A disk that is there, and locked.
pub struct Found {
    pub lock: DirLock,
    pub identity: Option<Identity>,
}

impl Survey {
    /// A disk that is broken is passed over, but one that is not ours to use stops the start.
    pub fn take(settings: &Settings) -> Result<Self> {
        settings.require(DATANODE_DIR)?;
        let paths = replica::disks(settings)?;
        if !(1..=MAX_DISKS).contains(&paths.len()) {
            let message = format!("{DATANODE_DIR} must name from 1 to {MAX_DISKS} directories");
            return Err(Error::invalid(message));
        }
        let mut disks = Vec::new();
        for path in paths {
            let path = path::absolute(path)?;
            match Found::at(&path, true) {
                Err(error) if is_refusal(&error) => return Err(error),
                found => disks.push((path, found)),
            }
        }
        let identity = identify(&disks)?;
        Ok(Self { identity, disks })
    }
}

impl Found {
    /// After the start, a missing directory is made only on a file system that was mounted for it.
    pub fn at(path: &Path, is_start: bool) -> Result<Self> {
        if !is_disk(path) {
            let is_mounted = mounts::require_mounted(path)?;
            if !(is_start || is_mounted) {
                path.metadata()?;
            }
        }
        let lock = DirLock::acquire(path)?;
        let identity = Identity::read(path)?;
        if let Err(error) = mounts::remember(path) {
            warn!(
                "if {} is ever not mounted, it will pass for new: {error}",
                path.display()
            );
        }
        Ok(Self { lock, identity })
    }

    pub fn require_part_of(&self, datanode: &Identity, path: &Path) -> Result<()> {
        match &self.identity {
            Some(other) if !other.is_part_of(datanode) => Err(Error::invalid(format!(
                "{} is a disk of datanode {}, and this is {}",
                path.display(),
                other.uuid,
                datanode.uuid
            ))),
            _ => Ok(()),
        }
    }
}

fn identify(disks: &[(PathBuf, Result<Found>)]) -> Result<Identity> {
    let found = || {
        disks
            .iter()
            .filter_map(|(path, found)| Some((path, found.as_ref().ok()?)))
    };
    let identities = found().filter_map(|(_, found)| found.identity.as_ref());
    if let Some(identity) = identities.min_by_key(|identity| identity.cluster_id.is_none()) {
        found().try_for_each(|(path, found)| found.require_part_of(identity, path))?;
        return Ok(identity.clone());
    }
    // A disk that cannot be read may be the one that knows who we are.
    if let Some(error) = disks.iter().find_map(|(_, found)| found.as_ref().err()) {
        return Err(error.clone());
    }
    // Kept before the namenode hears it, so that a crash leaves no second datanode.
    let identity = Identity::generate()?;
    identity.write(&disks[0].0).map(|()| identity)
}

fn is_refusal(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::InvalidArgument | ErrorKind::Retriable
    )
}
