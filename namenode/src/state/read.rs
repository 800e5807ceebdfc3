//! Calls that look at files and directories.

use std::ops::Range;

use protocol::datanode_calls::{Block, Datanode};
use protocol::hdfs::calls::{
    CheckAccess, Done, GetBlockLocations, GetContentSummary, GetFileInfo, GetFileLinkInfo,
    GetListing, GetLocatedFileInfo, GetPreferredBlockSize, IsFileClosed, Length, ListingResponse,
    LocationsResponse, Outcome, StatusResponse, SummaryResponse,
};
use protocol::hdfs::{
    Access, ContentSummary, DatanodeInfo, DirectoryListing, ExtendedBlock, FileType, FsPermission,
    HdfsFileStatus, LocatedBlock, LocatedBlocks, StorageType,
};
use protocol::{Error, Result};

use super::permissions::{EXECUTE, READ};
use super::{Namenode, Origin, User, not_found, not_yet};
use crate::namespace::{BlockId, File, InodeId, NodeId};

/// A page of a listing ends early once it has this many blocks.
const MAX_BLOCKS_PER_PAGE: usize = 10_000;

impl Namenode {
    /// The status of a path, if anything is there.
    pub fn get_file_info(
        &mut self,
        Origin { user, .. }: Origin,
        call: &GetFileInfo,
    ) -> Result<StatusResponse> {
        Ok(StatusResponse {
            fs: self.probe(user, &call.src)?.map(|id| self.status(id)),
        })
    }

    /// The same, since there are no symbolic links.
    pub fn get_file_link_info(
        &mut self,
        origin: Origin,
        call: &GetFileLinkInfo,
    ) -> Result<StatusResponse> {
        self.get_file_info(
            origin,
            &GetFileInfo {
                src: call.src.clone(),
            },
        )
    }

    /// The status of a path, with a file's blocks.
    pub fn get_located_file_info(
        &mut self,
        Origin { user, .. }: Origin,
        call: &GetLocatedFileInfo,
    ) -> Result<StatusResponse> {
        let Some(id) = self.probe(user, &call.src)? else {
            return Ok(StatusResponse { fs: None });
        };
        if call.need_block_token && !self.namespace.inode(id).is_directory() {
            self.require(user, id, READ)?;
        }
        Ok(StatusResponse {
            fs: Some(self.located_status(user, id)?),
        })
    }

    /// A page of a directory's entries, or a file's own status.
    pub fn get_listing(
        &mut self,
        Origin { user, .. }: Origin,
        call: &GetListing,
    ) -> Result<ListingResponse> {
        let Some(id) = self.probe(user, &call.src)? else {
            return Ok(ListingResponse { dir_list: None });
        };
        let (entries, beyond) = match self.namespace.inode(id).children() {
            Some(children) => {
                self.require(user, id, READ | EXECUTE)?;
                let after = str::from_utf8(&call.start_after)?;
                self.namespace
                    .entries_after(children, after, self.config.page_entries)
            }
            None => (vec![id], 0),
        };
        let mut page = Vec::with_capacity(entries.len());
        let mut blocks = 0;
        for &entry in &entries {
            let mut status = if call.need_location {
                self.located_status(user, entry)?
            } else {
                self.status(entry)
            };
            if entry != id {
                status.path = self.namespace.inode(entry).name.as_bytes().to_vec();
            }
            blocks += status
                .locations
                .as_ref()
                .map_or(0, |located| located.blocks.len());
            page.push(status);
            if blocks >= MAX_BLOCKS_PER_PAGE {
                break;
            }
        }
        let remaining_entries = (beyond + entries.len() - page.len()) as u32;
        Ok(ListingResponse {
            dir_list: Some(DirectoryListing {
                partial_listing: page,
                remaining_entries,
            }),
        })
    }

    /// Where a range of a file can be read.
    pub fn get_block_locations(
        &mut self,
        Origin { user, .. }: Origin,
        call: &GetBlockLocations,
    ) -> Result<LocationsResponse> {
        if call.offset.cast_signed() < 0 {
            return Err(Error::invalid(format!(
                "Negative offset is not supported. File: {}",
                call.src
            )));
        }
        let id = self.existing_file(user, &call.src)?;
        self.require(user, id, READ)?;
        let range = call.offset..call.offset.saturating_add(call.length.max(1));
        let located =
            self.located_blocks(self.namespace.file(id), range, Some((user, Access::Read)))?;
        Ok(LocationsResponse {
            locations: Some(located),
        })
    }

    /// How many files, directories and bytes lie at and under a path.
    pub fn get_content_summary(
        &mut self,
        Origin { user, .. }: Origin,
        call: &GetContentSummary,
    ) -> Result<SummaryResponse> {
        let top = self.existing(user, &call.path)?;
        let mut summary = ContentSummary {
            quota: u64::MAX,
            space_quota: u64::MAX,
            ..ContentSummary::default()
        };
        for (id, inode) in self.namespace.subtree(top) {
            if let Some(file) = inode.file() {
                let consumed = file.length.saturating_mul(file.replication.into());
                summary.file_count += 1;
                summary.length = summary.length.saturating_add(file.length);
                summary.space_consumed = summary.space_consumed.saturating_add(consumed);
            } else {
                self.require(user, id, READ | EXECUTE)?;
                summary.directory_count += 1;
            }
        }
        let policy = if self.namespace.inode(top).is_directory() {
            ""
        } else {
            "Replicated"
        };
        summary.erasure_coding_policy = Some(policy.to_owned());
        Ok(SummaryResponse { summary })
    }

    /// Fails unless the caller has the access they name.
    pub fn check_access(
        &mut self,
        Origin { user, .. }: Origin,
        call: &CheckAccess,
    ) -> Result<Done> {
        let id = self
            .find(user, &call.path)?
            .ok_or_else(|| not_found("Path not found".to_owned()))?;
        self.require(user, id, call.mode as u16 & 7)?;
        Ok(Done {})
    }

    /// The size of a file's blocks.
    pub fn get_preferred_block_size(
        &mut self,
        Origin { user, .. }: Origin,
        call: &GetPreferredBlockSize,
    ) -> Result<Length> {
        let id = self.existing_file(user, &call.filename)?;
        Ok(Length {
            length: self.namespace.file(id).block_size,
        })
    }

    /// Whether a file has no writer.
    pub fn is_file_closed(
        &mut self,
        Origin { user, .. }: Origin,
        call: &IsFileClosed,
    ) -> Result<Outcome> {
        let id = self.existing_file(user, &call.src)?;
        Ok(Outcome {
            result: self.namespace.file(id).writer.is_none(),
        })
    }

    /// An inode's status, with no name.
    pub(super) fn status(&self, id: InodeId) -> HdfsFileStatus {
        let inode = self.namespace.inode(id);
        let (attributes, file) = (inode.attributes, inode.file());
        HdfsFileStatus {
            file_type: file.map_or(FileType::Dir, |_| FileType::File) as i32,
            length: file.map_or(0, |file| file.length),
            permission: FsPermission {
                perm: attributes.mode.into(),
            },
            owner: self.namespace.name(attributes.owner).to_owned(),
            group: self.namespace.name(attributes.group).to_owned(),
            modification_time: attributes.modified_ms,
            access_time: attributes.accessed_ms,
            block_replication: file.map_or(0, |file| file.replication.into()),
            block_size: file.map_or(0, |file| file.block_size),
            file_id: id,
            children_num: inode.children().map_or(0, |children| children.len() as i32),
            ..HdfsFileStatus::default()
        }
    }

    /// A block on some datanodes, as clients are told of it.
    pub(super) fn located(
        &self,
        block: Block,
        offset: u64,
        nodes: &[NodeId],
        access: Option<(&User, Access)>,
    ) -> LocatedBlock {
        let datanodes = nodes.iter().map(|&node| &self.blocks.nodes[node].datanode);
        let token = access.map(|(user, access)| {
            self.tokens
                .mint_for(user.token.as_ref(), block.id, access, self.now.unix_ms)
        });
        with_storages(LocatedBlock {
            b: ExtendedBlock::new(self.namespace.cluster_id(), block),
            offset,
            locs: datanodes.map(|node| self.advertise(node)).collect(),
            block_token: token.unwrap_or_default(),
            ..LocatedBlock::default()
        })
    }

    /// Where the namenode's port relays to: the `ip:port` of the datanode of a one-node cluster.
    pub fn only_datanode(&self) -> Option<String> {
        let datanode = self.blocks.nodes.only()?;
        Some(DatanodeInfo::from(datanode).id.transfer_address())
    }

    /// A datanode at the address that clients are to dial.
    fn advertise(&self, datanode: &Datanode) -> DatanodeInfo {
        let mut info = DatanodeInfo::from(datanode);
        if self.blocks.nodes.only().is_some() {
            info.id.is_relayed = Some(true);
            if let Some((host, port)) = &self.config.advertised {
                (info.id.ip_addr, info.id.host_name) = (host.clone(), host.clone());
                (info.id.xfer_port, info.id.ipc_port) = ((*port).into(), (*port).into());
            }
        }
        info
    }

    fn located_status(&self, user: &User, id: InodeId) -> Result<HdfsFileStatus> {
        // Whoever may list a directory sees where its blocks are, but gets no token to read them.
        let access = self.allows(user, id, READ).then_some((user, Access::Read));
        let locate = |file| self.located_blocks(file, 0..u64::MAX, access);
        let locations = self.namespace.inode(id).file().map(locate).transpose()?;
        Ok(HdfsFileStatus {
            locations,
            ..self.status(id)
        })
    }

    fn located_blocks(
        &self,
        file: &File,
        range: Range<u64>,
        access: Option<(&User, Access)>,
    ) -> Result<LocatedBlocks> {
        // A block that is being cut already has its final length on record.
        let is_growing = file.open_block().is_some() && !file.is_truncating();
        let mut located = LocatedBlocks {
            file_length: file.length,
            under_construction: file.writer.is_some(),
            is_last_block_complete: !is_growing,
            ..LocatedBlocks::default()
        };
        let mut offset = 0;
        for &id in &file.blocks {
            if offset >= range.end {
                break;
            }
            let end = offset + self.namespace.block(id).length;
            if end > range.start || offset == range.start {
                located
                    .blocks
                    .push(self.readable(file, id, offset, access)?);
            }
            offset = end;
        }
        if let Some(&last) = file.blocks.last() {
            let offset = file.length - self.namespace.block(last).length;
            located.last_block = Some(self.readable(file, last, offset, access)?);
            if is_growing {
                // Clients add what a datanode says of the last block.
                located.file_length = offset;
            }
        }
        Ok(located)
    }

    /// A block where it can best be read. If only corrupt replicas are left, those are given.
    fn readable(
        &self,
        file: &File,
        id: BlockId,
        offset: u64,
        access: Option<(&User, Access)>,
    ) -> Result<LocatedBlock> {
        let mut nodes = match file.open_block() {
            Some((open, pipeline)) if open == id => self.live_among(pipeline),
            _ => self.blocks.locations(id),
        };
        if nodes.is_empty() && self.is_awaiting_datanodes() {
            return Err(not_yet(format!(
                "no datanode has reported blk_{id} since the namenode started"
            )));
        }
        let corrupt = nodes.is_empty() && {
            nodes = self.blocks.corrupt_replicas(id);
            !nodes.is_empty()
        };
        // Readers take the first, so each block puts another there.
        let first = id as usize % nodes.len().max(1);
        nodes.sort_unstable();
        nodes.rotate_left(first);
        nodes.sort_by_key(|&node| self.blocks.nodes[node].is_suspect(self.now.uptime_ms));
        Ok(LocatedBlock {
            corrupt,
            ..self.located(self.namespace.block(id), offset, &nodes, access)
        })
    }
}

/// Fills in the lists that clients index by replica. A datanode has one storage, under its uuid.
pub fn with_storages(located: LocatedBlock) -> LocatedBlock {
    LocatedBlock {
        is_cached: vec![false; located.locs.len()],
        storage_types: vec![StorageType::Disk as i32; located.locs.len()],
        storage_ids: located
            .locs
            .iter()
            .map(|node| node.id.datanode_uuid.clone())
            .collect(),
        ..located
    }
}
