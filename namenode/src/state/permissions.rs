//! HDFS's permission checks, with its messages.

use protocol::Result;
use protocol::trust::Claims;

use super::{Namenode, denied};
use crate::namespace::{Attributes, InodeId};

pub const READ: u16 = 4;
pub const WRITE: u16 = 2;
pub const EXECUTE: u16 = 1;
const STICKY: u16 = 0o1000;

/// Hadoop's names for each combination of the three bits.
const ACCESS_NAMES: [&str; 8] = [
    "NONE",
    "EXECUTE",
    "WRITE",
    "WRITE_EXECUTE",
    "READ",
    "READ_EXECUTE",
    "READ_WRITE",
    "ALL",
];

/// Someone whose name has been established.
#[derive(Clone, Debug)]
pub struct User {
    /// The name they act under.
    pub name: String,
    /// The groups they belong to.
    pub groups: Vec<String>,
    /// Whether no permission applies to them.
    pub is_superuser: bool,
    /// The address they call from, for messages.
    pub host: String,
    /// What their token says, if they showed one. Their block tokens end with it.
    pub token: Option<Claims>,
}

impl User {
    pub(super) fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group)
    }
}

/// The bits of a client's permission that are kept.
pub fn mode_of(permission: u32) -> u16 {
    permission as u16 & (STICKY | 0o777)
}

impl Namenode {
    pub(super) fn is_exempt(&self, user: &User) -> bool {
        user.is_superuser || !self.config.permissions || user.is_in(&self.config.supergroup)
    }

    pub(super) fn allows(&self, user: &User, id: InodeId, access: u16) -> bool {
        if self.is_exempt(user) {
            return true;
        }
        let Attributes { group, mode, .. } = self.namespace.inode(id).attributes;
        let granted = if self.owns(user, id) {
            mode >> 6
        } else if user.is_in(self.namespace.name(group)) {
            mode >> 3
        } else {
            mode
        };
        granted & access == access
    }

    pub(super) fn require(&self, user: &User, id: InodeId, access: u16) -> Result<()> {
        if self.allows(user, id, access) {
            return Ok(());
        }
        let (name, access) = (&user.name, ACCESS_NAMES[usize::from(access)]);
        let inode = self.describe(id);
        Err(denied(format!(
            "Permission denied: user={name}, access={access}, inode={inode}"
        )))
    }

    pub(super) fn require_owner(&self, user: &User, id: InodeId) -> Result<()> {
        if self.is_exempt(user) || self.owns(user, id) {
            return Ok(());
        }
        let (name, path) = (&user.name, self.namespace.path(id));
        Err(denied(format!(
            "Permission denied. user={name} is not the owner of inode={path}"
        )))
    }

    /// Requires the right to take `id` out of its directory.
    pub(super) fn require_unlink(&self, user: &User, id: InodeId) -> Result<()> {
        self.require_sticky_rights(user, id)?;
        self.require(user, self.namespace.inode(id).parent, WRITE)
    }

    /// Requires the right to delete `id` and all beneath it.
    pub(super) fn require_delete(&self, user: &User, id: InodeId) -> Result<()> {
        if self.is_exempt(user) {
            return Ok(());
        }
        self.require_unlink(user, id)?;
        self.namespace.subtree(id).try_for_each(|(id, inode)| {
            if inode.has_children() {
                self.require(user, id, READ | WRITE | EXECUTE)?;
            }
            self.require_sticky_rights(user, id)
        })
    }

    pub(super) fn require_sticky_rights(&self, user: &User, id: InodeId) -> Result<()> {
        let parent = self.namespace.inode(id).parent;
        let is_sticky = self.namespace.inode(parent).attributes.mode & STICKY != 0;
        if !is_sticky || self.is_exempt(user) || self.owns(user, id) || self.owns(user, parent) {
            return Ok(());
        }
        let (name, path, parent) = (&user.name, self.describe(id), self.describe(parent));
        Err(denied(format!(
            "Permission denied by sticky bit: user={name}, path={path}, parent={parent}"
        )))
    }

    fn owns(&self, user: &User, id: InodeId) -> bool {
        self.namespace
            .name(self.namespace.inode(id).attributes.owner)
            == user.name
    }

    /// As in `"/tmp":alice:supergroup:drwxrwxrwt`.
    fn describe(&self, id: InodeId) -> String {
        let inode = self.namespace.inode(id);
        let Attributes {
            owner, group, mode, ..
        } = inode.attributes;
        let letter = |(place, letter): (usize, char)| match (
            mode & (0o400_u16 >> place) != 0,
            place == 8 && mode & STICKY != 0,
        ) {
            (true, true) => 't',
            (false, true) => 'T',
            (true, false) => letter,
            (false, false) => '-',
        };
        let bits: String = "rwxrwxrwx".char_indices().map(letter).collect();
        let kind = if inode.is_directory() { 'd' } else { '-' };
        let (owner, group) = (self.namespace.name(owner), self.namespace.name(group));
        format!(
            "\"{}\":{owner}:{group}:{kind}{bits}",
            self.namespace.path(id)
        )
    }
}
