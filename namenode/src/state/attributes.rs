//! Calls that change what is said of one file or directory.

use protocol::hdfs::calls::{Done, Outcome, SetOwner, SetPermission, SetReplication, SetTimes};
use protocol::{Error, Result};

use super::permissions::{WRITE, mode_of};
use super::{Namenode, Origin, denied, not_found};
use crate::config::MAX_REPLICATION;
use crate::namespace::{Attributes, Edit, InodeId};

impl Namenode {
    /// Sets the mode.
    pub fn set_permission(
        &mut self,
        Origin { user, .. }: Origin,
        call: &SetPermission,
    ) -> Result<Done> {
        self.require_writable("set permission for", &call.src)?;
        let id = self.existing(user, &call.src)?;
        self.require_owner(user, id)?;
        self.change_attributes(id, |attributes| {
            attributes.mode = mode_of(call.permission.perm)
        });
        Ok(Done {})
    }

    /// Sets the owner, which only a superuser may change, or the group.
    pub fn set_owner(&mut self, Origin { user, .. }: Origin, call: &SetOwner) -> Result<Done> {
        self.require_writable("set owner for", &call.src)?;
        let id = self.existing(user, &call.src)?;
        self.require_owner(user, id)?;
        let [owner, group] = [&call.username, &call.groupname]
            .map(|name| name.as_deref().filter(|name| !name.is_empty()));
        if !self.is_exempt(user) {
            let name = &user.name;
            if owner.is_some_and(|owner| owner != name) {
                return Err(denied(format!(
                    "User {name} is not a super user (non-super user cannot change owner)."
                )));
            }
            if let Some(group) = group.filter(|group| !user.is_in(group)) {
                return Err(denied(format!("User {name} does not belong to {group}")));
            }
        }
        let owner = owner.map(|name| self.intern(name)).transpose()?;
        let group = group.map(|name| self.intern(name)).transpose()?;
        self.change_attributes(id, |attributes| {
            attributes.owner = owner.unwrap_or(attributes.owner);
            attributes.group = group.unwrap_or(attributes.group);
        });
        Ok(Done {})
    }

    /// Sets the times of the last change and access.
    pub fn set_times(&mut self, Origin { user, .. }: Origin, call: &SetTimes) -> Result<Done> {
        self.require_writable("set times", &call.src)?;
        let id = self.find(user, &call.src)?;
        let id =
            id.ok_or_else(|| not_found(format!("File/Directory {} does not exist.", call.src)))?;
        self.require(user, id, WRITE)?;
        let or_keep = |new: u64, old| if new.cast_signed() < 0 { old } else { new };
        self.change_attributes(id, |attributes| {
            attributes.modified_ms = or_keep(call.mtime, attributes.modified_ms);
            attributes.accessed_ms = or_keep(call.atime, attributes.accessed_ms);
        });
        Ok(Done {})
    }

    /// Sets how many replicas a file asks for, and says whether the path is a file.
    pub fn set_replication(
        &mut self,
        Origin { user, .. }: Origin,
        call: &SetReplication,
    ) -> Result<Outcome> {
        self.require_writable("set replication for", &call.src)?;
        let replication = check_replication(call.replication, &call.src)?;
        let found = self.find(user, &call.src)?;
        let Some(id) = found.filter(|&id| !self.namespace.inode(id).is_directory()) else {
            return Ok(Outcome { result: false });
        };
        self.require(user, id, WRITE)?;
        self.edit(Edit::SetReplication(id, replication));
        self.suspect_blocks(id);
        Ok(Outcome { result: true })
    }

    /// Notes that a file's contents changed just now.
    pub(super) fn touch(&mut self, id: InodeId) {
        let now_ms = self.now.unix_ms;
        self.change_attributes(id, |attributes| attributes.modified_ms = now_ms);
    }

    pub(super) fn suspect_blocks(&mut self, file: InodeId) {
        for &block in &self.namespace.file(file).blocks {
            self.blocks.suspect(block);
        }
    }

    fn change_attributes(&mut self, id: InodeId, change: impl FnOnce(&mut Attributes)) {
        let mut attributes = self.namespace.inode(id).attributes;
        change(&mut attributes);
        if attributes != self.namespace.inode(id).attributes {
            self.edit(Edit::SetAttributes(id, attributes));
        }
    }
}

pub fn check_replication(replication: u32, path: &str) -> Result<u16> {
    let problem = match u16::try_from(replication) {
        Ok(replication @ 1..=MAX_REPLICATION) => return Ok(replication),
        Ok(0) => "is less than the required minimum of 1".to_owned(),
        _ => format!("exceeds maximum of {MAX_REPLICATION}"),
    };
    Err(Error::other(format!(
        "Requested replication factor of {replication} {problem} for {path}"
    )))
}
