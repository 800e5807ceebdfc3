//! Calls that write a file: opening it, adding blocks, mending pipelines and closing it.

use protocol::datanode_calls::Block;
use protocol::hdfs::calls::{
    AbandonBlock, AddBlock, Append, AppendResponse, BlockResponse, Complete, Create, Done, Fsync,
    GetAdditionalDatanode, Outcome, StatusResponse, UpdateBlockForPipeline, UpdatePipeline,
    create_flag,
};
use protocol::hdfs::{Access, DatanodeInfo, ExtendedBlock, HdfsFileStatus, LocatedBlock};
use protocol::{Error, Result};

use super::attributes::check_replication;
use super::permissions::{WRITE, mode_of};
use super::read::with_storages;
use super::{Namenode, Origin, User, already_exists, not_found, not_yet};
use crate::blocks::Placement;
use crate::config::{MAX_BLOCK_BYTES, MAX_BLOCKS_PER_FILE};
use crate::namespace::{BlockId, Content, Edit, File, InodeId, NodeId, Writer};

impl Namenode {
    /// Makes an empty file, open for the calling client.
    pub fn create(&mut self, origin: Origin, call: &Create) -> Result<StatusResponse> {
        let (user, path) = (origin.user, &call.src);
        let id = self.once(origin, |this| {
            this.require_writable("create file", path)?;
            let replication = check_replication(call.replication, path)?;
            if !(1..=MAX_BLOCK_BYTES).contains(&call.block_size) {
                return Err(Error::invalid(format!(
                    "the block size must be from 1 to {MAX_BLOCK_BYTES} bytes"
                )));
            }
            let walk = this.walk_new(user, path)?;
            match walk.found() {
                Some(old) => this.check_overwrite(user, call, old)?,
                None if call.create_flag & create_flag::CREATE == 0 => {
                    let message = format!(
                        "Can't overwrite non-existent {path} for client {}",
                        user.host
                    );
                    return Err(not_found(message));
                }
                None => this.require_new(user, walk, path, call.create_parent)?,
            }

            let (holder, owner) = (
                this.grant_lease(user, &call.client_name)?,
                this.intern(&user.name)?,
            );
            let reached = this.namespace.inode(walk.reached);
            let (parent, name) = if walk.found().is_some() {
                let place = (reached.parent, reached.name.clone());
                this.remove(walk.reached);
                place
            } else {
                let (parent, name) = this.add_parents(walk, owner, reached.attributes.mode);
                (parent, name.into())
            };
            let writer = Some(Box::new(Writer {
                holder,
                pipeline: Vec::new(),
            }));
            let file = File {
                replication,
                block_size: call.block_size,
                writer,
                ..File::default()
            };
            Ok(this.add(
                parent,
                &name,
                owner,
                mode_of(call.masked.perm),
                Content::File(file),
            ))
        })?;
        let id = self.leased_file(user, &call.client_name, id, path)?;
        Ok(StatusResponse {
            fs: Some(self.status_for_writer(id)),
        })
    }

    /// Opens a file at its end.
    pub fn append(&mut self, origin: Origin, call: &Append) -> Result<AppendResponse> {
        let (user, path) = (origin.user, &call.src);
        let id = self.once(origin, |this| {
            this.require_writable("append to file", path)?;
            let missing = || {
                not_found(format!(
                    "Failed to append to non-existent file {path} for client {}",
                    user.host
                ))
            };
            let id = this.find(user, path)?.ok_or_else(missing)?;
            this.require(user, id, WRITE)?;
            if this.namespace.inode(id).is_directory() {
                let message =
                    format!("Cannot append to directory {path}; already exists as a directory.");
                return Err(already_exists(message));
            }
            this.require_closed(id, "APPEND_FILE", user, &call.client_name)?;
            let file = this.namespace.file(id);
            let last = file.blocks.last().map(|&last| this.namespace.block(last));
            let continued = last.filter(|last| {
                last.length < file.block_size && call.flag & create_flag::NEW_BLOCK == 0
            });
            let holder = this.grant_lease(user, &call.client_name)?;
            let pipeline = continued.map_or(Ok(Vec::new()), |last| this.reopen_block(id, last))?;
            this.edit(Edit::SetWriter(id, Some(Writer { holder, pipeline })));
            Ok(id)
        })?;
        let id = self.leased_file(user, &call.client_name, id, path)?;
        let file = self.namespace.file(id);
        let block = match (file.open_block(), file.blocks.last()) {
            (Some((last, pipeline)), _) => Some(self.writable(user, last, pipeline)),
            // A client that starts a new block names this one as its predecessor.
            (None, Some(&last)) if call.flag & create_flag::NEW_BLOCK != 0 => {
                Some(self.writable(user, last, &[]))
            }
            (None, _) => None,
        };
        Ok(AppendResponse {
            block,
            stat: Some(self.status_for_writer(id)),
        })
    }

    /// Commits the length of a file's last block, and places a new one.
    pub fn add_block(
        &mut self,
        Origin { user, .. }: Origin,
        call: &AddBlock,
    ) -> Result<BlockResponse> {
        let id = self.leased_file(user, &call.client_name, call.file_id, &call.src)?;
        let file = self.namespace.file(id);
        let previous = call.previous.as_ref().map(ExtendedBlock::block);
        if let Some((last, pipeline)) = file.open_block() {
            let before_last = file.blocks.iter().rev().nth(1);
            let is_repeat = previous.is_none_or(|previous| Some(&previous.id) == before_last);
            if is_repeat && self.namespace.block(last).length == 0 {
                return Ok(BlockResponse {
                    block: self.writable(user, last, pipeline),
                });
            }
        }
        if file.blocks.len() >= MAX_BLOCKS_PER_FILE {
            return Err(Error::other(format!(
                "a file may have at most {MAX_BLOCKS_PER_FILE} blocks: raise dfs.blocksize"
            )));
        }
        self.commit_last(id, previous)?;

        let pipeline = self.place_new_block(id, call)?;
        let block_id = self.namespace.next_block_id().max(self.lowest_new_block);
        let block = Block {
            id: block_id,
            stamp: self.namespace.next_stamp(),
            length: 0,
        };
        self.edit(Edit::AddBlock(id, block));
        self.blocks.build_on(block_id, &pipeline);
        let block = self.writable(user, block_id, &pipeline);
        self.set_pipeline(id, pipeline);
        Ok(BlockResponse { block })
    }

    /// Drops a new block whose pipeline could not be set up.
    pub fn abandon_block(
        &mut self,
        Origin { user, .. }: Origin,
        call: &AbandonBlock,
    ) -> Result<Done> {
        let id = self.leased_file(user, &call.holder, call.file_id, &call.src)?;
        if self
            .namespace
            .file(id)
            .open_block()
            .is_some_and(|(last, _)| last == call.b.block_id)
        {
            if self.namespace.block(call.b.block_id).length > 0 {
                return Err(Error::other(format!(
                    "blk_{} holds data, and cannot be abandoned",
                    call.b.block_id
                )));
            }
            self.drop_last_block(id);
        }
        Ok(Done {})
    }

    /// Commits the last block's length. Closes the file, and says so, once a datanode has reported
    /// that block.
    pub fn complete(&mut self, Origin { user, .. }: Origin, call: &Complete) -> Result<Outcome> {
        let last = call.last.as_ref().map(ExtendedBlock::block);
        let named = self.named_file(user, call.file_id, &call.src)?;
        let is_repeat = named.map(|id| self.namespace.file(id)).is_some_and(|file| {
            let on_record = file.blocks.last().map(|&last| self.namespace.block(last));
            file.writer.is_none() && last.is_none_or(|last| Some(last) == on_record)
        });
        if is_repeat {
            return Ok(Outcome { result: true });
        }
        let id = self.leased_file(user, &call.client_name, call.file_id, &call.src)?;
        self.commit_last(id, last)?;
        let result = last.is_none_or(|last| !self.blocks.holders(last.id).is_empty());
        if result {
            self.close(id);
        }
        Ok(Outcome { result })
    }

    /// Records how long the last block has become.
    pub fn fsync(&mut self, Origin { user, .. }: Origin, call: &Fsync) -> Result<Done> {
        let id = self.leased_file(user, &call.client, call.file_id, &call.src)?;
        let file = self.namespace.file(id);
        let length = call
            .last_block_length
            .and_then(|length| u64::try_from(length).ok());
        if let (Some((last, _)), Some(length)) = (file.open_block(), length) {
            let (block, length) = (self.namespace.block(last), length.min(file.block_size));
            if length > block.length {
                self.edit(Edit::SetBlock(Block { length, ..block }));
            }
        }
        Ok(Done {})
    }

    /// Issues a stamp for a rebuilt pipeline. The block keeps its own until `update_pipeline`.
    pub fn update_block_for_pipeline(
        &mut self,
        Origin { user, .. }: Origin,
        call: &UpdateBlockForPipeline,
    ) -> Result<BlockResponse> {
        self.file_of_open_block(user, &call.client_name, call.block.block_id)?;
        let block = Block {
            stamp: self.issue_stamp(),
            ..call.block.block()
        };
        Ok(BlockResponse {
            block: self.located(block, 0, &[], Some((user, Access::Write))),
        })
    }

    /// Records a rebuilt pipeline and its stamp.
    pub fn update_pipeline(&mut self, origin: Origin, call: &UpdatePipeline) -> Result<Done> {
        self.once(origin, |this| {
            let id =
                this.file_of_open_block(origin.user, &call.client_name, call.old_block.block_id)?;
            let (old, new) = (
                this.namespace.block(call.old_block.block_id),
                call.new_block.block(),
            );
            if new.id != old.id
                || !(old.stamp + 1..this.namespace.next_stamp()).contains(&new.stamp)
            {
                return Err(Error::other(format!(
                    "Update {} but the new block {} does not have a larger generation stamp",
                    name(old),
                    name(new)
                )));
            }
            let pipeline = this.node_ids(call.new_nodes.iter().map(|node| &*node.datanode_uuid));
            if pipeline.is_empty() || pipeline.len() < call.new_nodes.len() {
                return Err(Error::other(
                    "a pipeline must name one or more of this cluster's datanodes",
                ));
            }
            let length = new
                .length
                .clamp(old.length, this.namespace.file(id).block_size);
            this.edit(Edit::SetBlock(Block { length, ..new }));
            this.blocks.build_on(old.id, &pipeline);
            this.set_pipeline(id, pipeline);
            Ok(0)
        })?;
        Ok(Done {})
    }

    /// Finds datanodes to replace those that a pipeline has lost.
    pub fn get_additional_datanode(
        &mut self,
        Origin { user, .. }: Origin,
        call: &GetAdditionalDatanode,
    ) -> Result<BlockResponse> {
        let block = call.blk.block();
        self.file_of_open_block(user, &call.client_name, block.id)?;
        let mut excluded = self.node_ids(uuids(&call.existings).chain(uuids(&call.excludes)));
        excluded.extend(self.blocks.involved(block.id));
        let wanted = Placement {
            count: call.num_additional_nodes as usize,
            bytes: block.length,
            excluded: &excluded,
            holders: &[],
            favored: &[],
            turn: self.blocks.random.usize(..),
        };
        let added = self.blocks.place(&wanted, self.now.uptime_ms);
        self.blocks.build_on(block.id, &added);

        // The client's own nodes go back as they came, whether or not they have registered again.
        let mut located = self.located(block, 0, &added, Some((user, Access::Write)));
        located.locs.splice(..0, call.existings.iter().cloned());
        Ok(BlockResponse {
            block: with_storages(located),
        })
    }

    /// Puts a file's last block under construction, and returns the datanodes that have it.
    pub(super) fn reopen_block(&mut self, file: InodeId, block: Block) -> Result<Vec<NodeId>> {
        let nodes = self.blocks.locations(block.id);
        // A replica that is left out now goes stale.
        if self.is_awaiting_datanodes()
            && nodes.len() < self.namespace.file(file).replication.into()
        {
            return Err(not_yet(
                "the datanodes are still reporting their replicas".to_owned(),
            ));
        }
        if nodes.is_empty() {
            let path = self.namespace.path(file);
            return Err(Error::other(format!(
                "no live datanode has a good replica of {} of {path}",
                name(block)
            )));
        }
        self.blocks.reopen(block);
        Ok(nodes)
    }

    pub(super) fn drop_last_block(&mut self, file: InodeId) {
        let count = self.namespace.file(file).blocks.len() - 1;
        self.edit(Edit::KeepBlocks { file, count });
        self.set_pipeline(file, Vec::new());
    }

    /// Fixes the stamp and length of a file's open block, which `pipeline` holds whole.
    pub(super) fn commit(&mut self, file: InodeId, block: Block, pipeline: &[NodeId]) {
        self.edit(Edit::SetBlock(block));
        self.set_pipeline(file, Vec::new());
        self.blocks.commit(block, pipeline, self.now.uptime_ms);
    }

    pub(super) fn close(&mut self, file: InodeId) {
        self.edit(Edit::SetWriter(file, None));
        self.touch(file);
    }

    pub(super) fn issue_stamp(&mut self) -> u64 {
        let stamp = self.namespace.next_stamp();
        self.edit(Edit::IssueStamp(stamp));
        stamp
    }

    fn check_overwrite(&mut self, user: &User, call: &Create, old: InodeId) -> Result<()> {
        let inode = self.namespace.inode(old);
        if inode.is_directory() {
            return Err(already_exists(format!(
                "{} already exists as a directory",
                call.src
            )));
        }
        if call.create_flag & create_flag::OVERWRITE != 0 {
            self.require(user, old, WRITE)?;
            return self.require_unlink(user, old);
        }
        self.require(user, inode.parent, WRITE)?;
        self.require_closed(old, "CREATE_FILE", user, &call.client_name)?;
        Err(already_exists(format!(
            "{} for client {} already exists",
            call.src, user.host
        )))
    }

    /// Commits what a writer says of the last block, unless that is already on record.
    fn commit_last(&mut self, id: InodeId, claimed: Option<Block>) -> Result<()> {
        let file = self.namespace.file(id);
        let last = file.blocks.last().map(|&last| self.namespace.block(last));
        match (file.open_block(), last, claimed) {
            (None, _, None) => {}
            (None, ..) if last == claimed => {}
            (Some((_, pipeline)), Some(last), Some(claimed))
                if (claimed.id, claimed.stamp) == (last.id, last.stamp)
                    && (last.length..=file.block_size).contains(&claimed.length) =>
            {
                let pipeline = pipeline.to_vec();
                self.commit(id, claimed, &pipeline);
            }
            _ => {
                let [claimed, last] = [claimed, last].map(|block| {
                    block.map_or("no block".to_owned(), |block| {
                        format!("{} of {} bytes", name(block), block.length)
                    })
                });
                let path = self.namespace.path(id);
                return Err(Error::other(format!(
                    "cannot commit {claimed}: {path} ends with {last}"
                )));
            }
        }
        Ok(())
    }

    fn place_new_block(&mut self, id: InodeId, call: &AddBlock) -> Result<Vec<NodeId>> {
        let file = self.namespace.file(id);
        let first_turn = *self.first_turns.entry(id).or_insert_with(|| {
            self.next_turn += 1;
            self.next_turn
        });
        let excluded = self.node_ids(uuids(&call.exclude_nodes));
        let wanted = Placement {
            count: file.replication.into(),
            bytes: file.block_size,
            excluded: &excluded,
            holders: &[],
            favored: &call.favored_nodes,
            turn: first_turn + file.blocks.len(),
        };
        let pipeline = self.blocks.place(&wanted, self.now.uptime_ms);
        if !pipeline.is_empty() {
            return Ok(pipeline);
        }
        let (live, excluded) = (
            self.blocks.nodes.live_count(),
            self.live_among(&excluded).len(),
        );
        let message = format!(
            "File {} could only be written to 0 of the 1 minReplication nodes. There are {live} \
             datanode(s) running and {excluded} node(s) are excluded in this operation.{}",
            call.src,
            if live > excluded {
                " The others have no space left."
            } else {
                ""
            },
        );
        Err(if self.is_awaiting_datanodes() {
            not_yet(message)
        } else {
            Error::other(message)
        })
    }

    fn set_pipeline(&mut self, file: InodeId, pipeline: Vec<NodeId>) {
        let writer = self.namespace.file(file).writer.as_ref();
        let holder = writer.expect("the file is open").holder.clone();
        self.edit(Edit::SetWriter(file, Some(Writer { holder, pipeline })));
    }

    /// A file's last block, for its writer.
    fn writable(&self, user: &User, id: BlockId, pipeline: &[NodeId]) -> LocatedBlock {
        let block = self.namespace.block(id);
        let offset = self.namespace.file(self.namespace.blocks()[id].file).length - block.length;
        self.located(
            block,
            offset,
            &self.live_among(pipeline),
            Some((user, Access::Write)),
        )
    }

    /// A writer that is told of three or more replicas insists on replacing each datanode that its
    /// pipeline lacks, and fails if it cannot. So where no datanode is spare, it is told of two.
    fn status_for_writer(&self, id: InodeId) -> HdfsFileStatus {
        let mut status = self.status(id);
        if self.blocks.nodes.live_count() <= status.block_replication as usize {
            status.block_replication = status.block_replication.min(2);
        }
        status
    }
}

fn uuids(datanodes: &[DatanodeInfo]) -> impl Iterator<Item = &str> {
    datanodes.iter().map(|datanode| &*datanode.id.datanode_uuid)
}

fn name(block: Block) -> String {
    format!("blk_{}_{}", block.id, block.stamp)
}
