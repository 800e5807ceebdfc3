//! The attributes that a copy takes from its source.

use protocol::Result;

use crate::fs::{FileStatus, FileSystem};

/// Which attributes to keep.
#[derive(Clone, Copy, Default)]
pub(crate) struct Preserve {
    pub times: bool,
    pub owner: bool,
    pub group: bool,
    pub permission: bool,
}

impl Preserve {
    /// The mode to create the copy with, so that a private file is never open to others.
    pub fn initial_permission(self, source: &FileStatus) -> Option<u16> {
        self.permission.then_some(source.permission)
    }

    /// Gives `target` the attributes of `source`. Ownership goes last, since it may take away our
    /// right to set the rest.
    pub fn apply(self, source: &FileStatus, fs: &dyn FileSystem, target: &str) -> Result<()> {
        if self.times {
            fs.set_times(target, Some(source.modified_ms), Some(source.accessed_ms))?;
        }
        if self.permission {
            fs.set_permission(target, source.permission)?;
        }
        if self.owner || self.group {
            fs.set_owner(
                target,
                self.owner.then_some(&source.owner),
                self.group.then_some(&source.group),
            )?;
        }
        Ok(())
    }
}
