//! From paths to inodes.

use protocol::{Error, ErrorKind, Result};

use super::permissions::EXECUTE;
use super::{Namenode, User, denied, not_found};
use crate::config::{MAX_NAME_BYTES, MAX_PATH_CHARS, MAX_PATH_DEPTH};
use crate::namespace::{InodeId, ROOT};

/// A path under this names an inode by its id, wherever that has been moved.
const BY_ID: &str = "/.reserved/.inodes/";
const HOMES: &str = "/user";

/// How far a path exists.
#[derive(Clone, Copy, Debug)]
pub struct Walk<'path> {
    /// The last inode on it.
    pub reached: InodeId,
    /// The rest, with no slash at either end.
    pub missing: &'path str,
}

impl<'path> Walk<'path> {
    pub fn found(self) -> Option<InodeId> {
        self.missing.is_empty().then_some(self.reached)
    }

    /// The last name, if it alone is missing.
    pub fn new_name(self) -> Option<&'path str> {
        Some(self.missing).filter(|name| !name.is_empty() && !name.contains('/'))
    }
}

impl Namenode {
    /// Follows a path that is to be created.
    pub(super) fn walk_new<'path>(&mut self, user: &User, path: &'path str) -> Result<Walk<'path>> {
        check_limits(path)?;
        let walk = self.walk(user, path)?;
        if walk.found().is_none() {
            if path.starts_with(BY_ID)
                && self.depth(walk.reached) + names(walk.missing).count() > MAX_PATH_DEPTH
            {
                return Err(too_long());
            }
            let is_reserved =
                walk.reached == ROOT && names(walk.missing).next() == Some(".reserved");
            let is_illegal = |name: &str| matches!(name, "" | "." | "..") || name.contains(':');
            if is_reserved || walk.missing.split('/').any(is_illegal) {
                return Err(Error::invalid(format!(
                    "Invalid path name Invalid file name: {path}"
                )));
            }
        }
        Ok(walk)
    }

    /// Requires that nothing under `id` would lie too deep in `parent`. Clients walk trees by
    /// recursion, and rely on the limit.
    pub(super) fn check_depth_after_move(&self, id: InodeId, parent: InodeId) -> Result<()> {
        let top = self.depth(parent) + 1;
        if top <= self.depth(id) {
            return Ok(());
        }
        let mut depths = foldhash::HashMap::default();
        for (id, inode) in self.namespace.subtree(id) {
            let depth = depths.get(&inode.parent).map_or(top, |above| above + 1);
            if depth > MAX_PATH_DEPTH {
                return Err(too_long());
            }
            if inode.has_children() {
                depths.insert(id, depth);
            }
        }
        Ok(())
    }

    /// What is at `path`. As in HDFS, a file on the way counts as a lack of permission.
    pub(super) fn find(&mut self, user: &User, path: &str) -> Result<Option<InodeId>> {
        match self.walk(user, path) {
            Ok(walk) => Ok(walk.found()),
            Err(error) if error.kind() == ErrorKind::ParentNotDirectory => {
                Err(denied(error.to_string()))
            }
            Err(error) => Err(error),
        }
    }

    /// What is at `path`. A file on the way means that nothing is.
    pub(super) fn probe(&mut self, user: &User, path: &str) -> Result<Option<InodeId>> {
        match self.walk(user, path) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::ParentNotDirectory | ErrorKind::NotFound
                ) =>
            {
                Ok(None)
            }
            walk => Ok(walk?.found()),
        }
    }

    pub(super) fn existing(&mut self, user: &User, path: &str) -> Result<InodeId> {
        let found = self.find(user, path)?;
        found.ok_or_else(|| not_found(format!("File does not exist: {path}")))
    }

    pub(super) fn existing_file(&mut self, user: &User, path: &str) -> Result<InodeId> {
        let id = self.existing(user, path)?;
        if self.namespace.inode(id).is_directory() {
            return Err(not_found(format!("Path is not a file: {path}")));
        }
        Ok(id)
    }

    fn depth(&self, id: InodeId) -> usize {
        self.namespace.ancestry(id).filter(|&id| id != ROOT).count()
    }

    fn walk<'path>(&mut self, user: &User, path: &'path str) -> Result<Walk<'path>> {
        let (mut reached, rest) = self.start_of(user, path)?;
        self.provide_home(user, path)?;
        let mut missing = rest.trim_matches('/');
        while !missing.is_empty() {
            if !self.namespace.inode(reached).is_directory() {
                let message = format!("{} (is not a directory)", self.namespace.path(reached));
                return Err(Error::new(ErrorKind::ParentNotDirectory, message));
            }
            self.require(user, reached, EXECUTE)?;
            let (name, rest) = missing.split_once('/').unwrap_or((missing, ""));
            match self.namespace.child(reached, name) {
                Some(child) => (reached, missing) = (child, rest.trim_start_matches('/')),
                None => break,
            }
        }
        Ok(Walk { reached, missing })
    }

    fn start_of<'path>(&self, user: &User, path: &'path str) -> Result<(InodeId, &'path str)> {
        if !path.starts_with('/') {
            return Err(Error::invalid(format!(
                "Invalid path name {path:.200}: it is not absolute"
            )));
        }
        let Some(rest) = path.strip_prefix(BY_ID) else {
            return Ok((ROOT, path));
        };
        let (id, rest) = rest.split_once('/').unwrap_or((rest, ""));
        let id = id
            .parse()
            .ok()
            .filter(|&id| self.namespace.get(id).is_some());
        let id = id.ok_or_else(|| {
            not_found(format!(
                "File for given inode path does not exist: {path:.200}"
            ))
        })?;
        // From the top, so that a refusal names no directory that the caller could not see.
        let ancestors: Vec<_> = self.namespace.ancestry(id).skip(1).collect();
        for &ancestor in ancestors.iter().rev() {
            self.require(user, ancestor, EXECUTE)?;
        }
        Ok((id, rest))
    }

    /// Makes the home directory of someone who could not make it, when they first name it.
    fn provide_home(&mut self, user: &User, path: &str) -> Result<()> {
        let mut path = names(path);
        let is_home = path.next() == Some(&HOMES[1..]) && path.next() == Some(&user.name);
        if !is_home || self.is_exempt(user) || self.is_in_safe_mode {
            return Ok(());
        }
        let homes = self.namespace.child(ROOT, &HOMES[1..]);
        if homes.is_some_and(|homes| self.namespace.child(homes, &user.name).is_some()) {
            return Ok(());
        }
        let root_owner = self.namespace.inode(ROOT).attributes.owner;
        let owner = self.intern(&user.name)?;
        let homes =
            homes.unwrap_or_else(|| self.add_directory(ROOT, &HOMES[1..], root_owner, 0o755));
        if self.namespace.inode(homes).is_directory() && !matches!(&*user.name, "." | "..") {
            self.add_directory(homes, &user.name, owner, 0o755);
        }
        Ok(())
    }
}

pub fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !name.is_empty())
}

/// The path of the directory that holds `path`.
pub fn parent_path(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some(("", _)) | None => "/",
        Some((parent, _)) => parent,
    }
}

fn check_limits(path: &str) -> Result<()> {
    if path.chars().count() > MAX_PATH_CHARS || names(path).count() > MAX_PATH_DEPTH {
        return Err(too_long());
    }
    let mut offset = 0;
    for name in path.split('/') {
        if name.len() > MAX_NAME_BYTES {
            let (directory, length) = (parent_path(&path[..offset + name.len()]), name.len());
            return Err(Error::other(format!(
                "The maximum path component name limit of {name} in directory {directory} is \
                 exceeded: limit={MAX_NAME_BYTES} length={length}"
            )));
        }
        offset += name.len() + 1;
    }
    Ok(())
}

fn too_long() -> Error {
    Error::other(format!(
        "Pathname too long.  Limit {MAX_PATH_CHARS} characters, {MAX_PATH_DEPTH} levels."
    ))
}
