//! Calls that change the shape of the tree.

use protocol::hdfs::calls::{Concat, Delete, Done, Mkdirs, Outcome, Rename, Rename2};
use protocol::{Error, ErrorKind, Result};

use super::paths::{Walk, names, parent_path};
use super::permissions::{READ, WRITE, mode_of};
use super::{Namenode, Origin, REMOVALS_AT_ONCE, User, already_exists, not_found};
use crate::config::MAX_BLOCKS_PER_FILE;
use crate::namespace::{Attributes, Children, Content, Edit, Inode, InodeId, NameId, ROOT};

/// Directories made on the way to a path get these bits, so that their owner can go on.
const OWNER_WRITE_EXECUTE: u16 = 0o300;

impl Namenode {
    /// Makes a directory, unless it exists.
    pub fn mkdirs(&mut self, Origin { user, .. }: Origin, call: &Mkdirs) -> Result<Outcome> {
        self.require_writable("create directory", &call.src)?;
        let walk = self.walk_new(user, &call.src)?;
        match walk.found() {
            Some(id) if self.namespace.inode(id).is_directory() => {}
            Some(_) => {
                return Err(already_exists(format!(
                    "Path is not a directory: {}",
                    call.src
                )));
            }
            None => {
                self.require_new(user, walk, &call.src, call.create_parent)?;
                let (owner, mode) = (self.intern(&user.name)?, mode_of(call.masked.perm));
                let (parent, name) = self.add_parents(walk, owner, mode);
                self.add_directory(parent, name, owner, mode);
            }
        }
        Ok(Outcome { result: true })
    }

    /// Deletes a file or directory, and says whether there was one.
    pub fn delete(&mut self, origin: Origin, call: &Delete) -> Result<Outcome> {
        let deleted = self.once(origin, |this| {
            this.require_writable("delete", &call.src)?;
            let Some(id) = this.find(origin.user, &call.src)? else {
                return Ok(0);
            };
            if id != ROOT {
                this.require_delete(origin.user, id)?;
            }
            if !call.recursive && this.namespace.inode(id).has_children() {
                let message = format!("`{} is non empty': Directory is not empty", call.src);
                return Err(Error::new(ErrorKind::NotEmpty, message));
            }
            if id != ROOT {
                this.remove(id);
            }
            Ok((id != ROOT).into())
        })?;
        Ok(Outcome {
            result: deleted != 0,
        })
    }

    /// The older rename, which moves into a directory and answers most failures with `false`.
    pub fn rename(&mut self, origin: Origin, call: &Rename) -> Result<Outcome> {
        let user = origin.user;
        let renamed = self.once(origin, |this| {
            this.require_writable("rename", &call.src)?;
            let source = this.find(user, &call.src)?;
            let target = this.walk_new(user, &call.dst)?;
            let Some(source) = source.filter(|&source| source != ROOT) else {
                return Ok(0);
            };
            this.require_unlink(user, source)?;
            let (parent, name) = match target.found().map(|id| (id, this.namespace.inode(id))) {
                Some((id, inode)) if inode.is_directory() => {
                    (id, this.namespace.inode(source).name.clone())
                }
                Some((_, inode)) => (inode.parent, inode.name.clone()),
                None => (target.reached, target.missing.into()),
            };
            this.require(user, parent, WRITE)?;
            if let Some(existing) = this.namespace.child(parent, &name) {
                return Ok((existing == source).into());
            }
            if name.contains('/') || this.is_within(parent, source) {
                return Ok(0);
            }
            this.check_depth_after_move(source, parent)?;
            this.move_to(source, parent, name);
            Ok(1)
        })?;
        Ok(Outcome {
            result: renamed != 0,
        })
    }

    /// Renames to exactly the path given.
    pub fn rename2(&mut self, origin: Origin, call: &Rename2) -> Result<Done> {
        let (user, Rename2 { src, dst, .. }) = (origin.user, call);
        self.once(origin, |this| {
            this.require_writable("rename", src)?;
            let source = this.find(user, src)?;
            let target = this.walk_new(user, dst)?;
            let source =
                source.ok_or_else(|| not_found(format!("rename source {src} is not found.")))?;
            if source == ROOT {
                return Err(Error::other("rename source cannot be the root"));
            }
            if target.found() == Some(ROOT) {
                return Err(Error::other("rename destination cannot be the root"));
            }
            if call.move_to_trash {
                this.require_delete(user, source)?;
            }
            this.require_unlink(user, source)?;
            let (parent, name) = match target.found().map(|id| this.namespace.inode(id)) {
                Some(inode) => (inode.parent, inode.name.clone()),
                None => (target.reached, target.missing.into()),
            };
            this.require(user, parent, WRITE)?;
            if this.is_within(parent, source) {
                let message =
                    format!("Rename destination {dst} is a directory or file under source {src}");
                return Err(Error::other(message));
            }
            if name.contains('/') {
                return Err(not_found(format!(
                    "rename destination parent {} not found.",
                    parent_path(dst)
                )));
            }
            this.check_depth_after_move(source, parent)?;
            if let Some(replaced) = target.found() {
                this.check_replaceable(user, call, source, replaced)?;
                this.remove(replaced);
            }
            this.move_to(source, parent, name);
            Ok(0)
        })?;
        Ok(Done {})
    }

    /// Moves the blocks of other files to the end of one, and deletes those files.
    pub fn concat(&mut self, origin: Origin, call: &Concat) -> Result<Done> {
        let user = origin.user;
        self.once(origin, |this| {
            this.require_writable("concat", &call.trg)?;
            let target = this.existing_file(user, &call.trg)?;
            this.require(user, target, WRITE)?;
            if this.namespace.file(target).writer.is_some() {
                return Err(Error::invalid(format!(
                    "concat: target file {} is under construction",
                    call.trg
                )));
            }
            let sources = call
                .srcs
                .iter()
                .map(|src| this.concat_source(user, src, target));
            let sources = sources.collect::<Result<Vec<_>>>()?;
            if sources.is_empty() {
                return Err(Error::invalid("No sources given"));
            }
            if sources.iter().collect::<foldhash::HashSet<_>>().len() < sources.len() {
                return Err(Error::invalid(
                    "concat: at least two of the source files are the same",
                ));
            }
            let blocks = |&id| this.namespace.file(id).blocks.len();
            if sources.iter().chain([&target]).map(blocks).sum::<usize>() > MAX_BLOCKS_PER_FILE {
                return Err(Error::invalid(format!(
                    "concat: a file may have at most {MAX_BLOCKS_PER_FILE} blocks"
                )));
            }
            for from in sources {
                // They may have had another replication.
                this.suspect_blocks(from);
                this.edit(Edit::MoveBlocks { from, to: target });
                this.remove(from);
            }
            this.touch(target);
            Ok(0)
        })?;
        Ok(Done {})
    }

    /// Requires that the missing part of a path may be made.
    pub(super) fn require_new(
        &self,
        user: &User,
        walk: Walk,
        path: &str,
        create_parent: bool,
    ) -> Result<()> {
        self.require(user, walk.reached, WRITE)?;
        if !create_parent && walk.new_name().is_none() {
            return Err(not_found(format!(
                "Parent directory doesn't exist: {}",
                parent_path(path)
            )));
        }
        Ok(())
    }

    /// Makes all but the last of the missing names, and returns that one with its directory.
    pub(super) fn add_parents<'path>(
        &mut self,
        walk: Walk<'path>,
        owner: NameId,
        mode: u16,
    ) -> (InodeId, &'path str) {
        let (parents, last) = walk.missing.rsplit_once('/').unwrap_or(("", walk.missing));
        let add =
            |parent, name| self.add_directory(parent, name, owner, mode | OWNER_WRITE_EXECUTE);
        (names(parents).fold(walk.reached, add), last)
    }

    pub(super) fn add_directory(
        &mut self,
        parent: InodeId,
        name: &str,
        owner: NameId,
        mode: u16,
    ) -> InodeId {
        self.add(
            parent,
            name,
            owner,
            mode,
            Content::Directory(Children::default()),
        )
    }

    /// Adds an inode, in the group of its directory.
    pub(super) fn add(
        &mut self,
        parent: InodeId,
        name: &str,
        owner: NameId,
        mode: u16,
        content: Content,
    ) -> InodeId {
        let group = self.namespace.inode(parent).attributes.group;
        let modified_ms = self.now.unix_ms;
        let accessed_ms = if matches!(content, Content::File(_)) {
            modified_ms
        } else {
            0
        };
        let attributes = Attributes {
            owner,
            group,
            mode,
            modified_ms,
            accessed_ms,
        };
        let id = self.namespace.next_inode_id();
        self.edit(Edit::Add(
            id,
            Inode {
                parent,
                name: name.into(),
                attributes,
                content,
            },
        ));
        id
    }

    /// A large tree is gone at once for callers, and is taken apart over the next ticks.
    pub(super) fn remove(&mut self, id: InodeId) {
        let now_ms = self.now.unix_ms;
        if self.namespace.subtree(id).nth(REMOVALS_AT_ONCE).is_none() {
            return self.edit(Edit::Remove { id, now_ms });
        }
        let open = self.namespace.open_files().map(|(file, _)| file);
        let open: Vec<_> = open.filter(|&file| self.is_within(file, id)).collect();
        for id in open {
            self.edit(Edit::Remove { id, now_ms });
        }
        self.edit(Edit::Discard { id, now_ms });
    }

    fn move_to(&mut self, id: InodeId, parent: InodeId, name: Box<str>) {
        self.edit(Edit::Move {
            id,
            parent,
            name,
            now_ms: self.now.unix_ms,
        });
    }

    fn is_within(&self, id: InodeId, directory: InodeId) -> bool {
        self.namespace
            .ancestry(id)
            .any(|ancestor| ancestor == directory)
    }

    fn check_replaceable(
        &self,
        user: &User,
        call: &Rename2,
        source: InodeId,
        replaced: InodeId,
    ) -> Result<()> {
        let Rename2 { src, dst, .. } = call;
        let inode = self.namespace.inode(replaced);
        if replaced == source {
            Err(already_exists(format!(
                "The source {src} and destination {dst} are the same"
            )))
        } else if !call.overwrite_dest {
            Err(already_exists(format!(
                "rename destination {dst} already exists"
            )))
        } else if inode.is_directory() != self.namespace.inode(source).is_directory() {
            Err(Error::other(format!(
                "Source {src} and destination {dst} must both be directories"
            )))
        } else if inode.has_children() {
            Err(Error::other(format!(
                "rename destination directory is not empty: {dst}"
            )))
        } else {
            self.require_sticky_rights(user, replaced)
        }
    }

    fn concat_source(&mut self, user: &User, src: &str, target: InodeId) -> Result<InodeId> {
        let source = self.existing_file(user, src)?;
        self.require(user, source, READ)?;
        self.require_unlink(user, source)?;
        let (file, limit) = (
            self.namespace.file(source),
            self.namespace.file(target).block_size,
        );
        let trg = || self.namespace.path(target);
        let problem = if self.namespace.inode(source).parent != self.namespace.inode(target).parent
        {
            format!(
                "Source file {src} is not in the same directory with the target {}",
                trg()
            )
        } else if source == target {
            format!(
                "concat: the src file {src} is the same with the target file {}",
                trg()
            )
        } else if file.writer.is_some() || file.blocks.is_empty() {
            format!("concat: source file {src} is invalid or empty or underConstruction")
        } else if file.block_size > limit {
            format!(
                "concat: source file {src} has preferred block size {} which is greater than the \
                 target file's preferred block size {limit}",
                file.block_size
            )
        } else {
            return Ok(source);
        };
        Err(Error::invalid(problem))
    }
}
