//! A client of HDFS: Howdah's or Apache's.
//!
//! [`Hdfs`] asks the namenode about paths. A `reader` and a `writer` then move the bytes to and
//! from datanodes, stepping round those that fail.

mod block_reader;
mod block_writer;
mod checksum;
mod cluster;
mod leases;
mod reader;
pub(crate) mod status;
mod umask;
mod writer;

use std::sync::{Arc, OnceLock};

use protocol::hdfs::calls::{self, create_flag};
use protocol::hdfs::{DatanodeInfo, DirectoryListing, FsPermission, HdfsFileStatus};
use protocol::ipc::Rpc;
use protocol::settings::keys;
use protocol::{Error, ErrorKind, Result, Settings};

use crate::fs::{
    BlockLocation, ChecksumMode, ContentSummary, CreateOptions, FileChecksum, FileReader,
    FileStatus, FileSystem, FileWriter, ListPage, ServerDefaults, Space,
};
use cluster::Cluster;
use leases::Leases;
use reader::Reader;
use writer::Writer;

/// One user's connection to one namenode. Calls from several threads run side by side.
pub struct Hdfs {
    uri: String,
    working_dir: String,
    cluster: Arc<Cluster>,
    leases: Leases,
    /// These two come from the settings, or else from the namenode.
    block_size: Option<u64>,
    replication: Option<u16>,
    umask: u16,
    server_defaults: OnceLock<ServerDefaults>,
}

/// Refuses the settings that would fail every connection.
pub fn check_settings(settings: &Settings) -> Result<()> {
    umask::read(settings)?;
    cluster::checksum(settings).map(drop)
}

impl Hdfs {
    /// Connects as `user` to the namenode at `authority`: `host:port`, or `host` for port 8020.
    pub fn connect(authority: &str, settings: &Settings, user: &str) -> Result<Self> {
        let address = protocol::net::namenode_address(authority);
        let block_size = settings
            .get(keys::BLOCK_SIZE)
            .map(|_| settings.size_or(keys::BLOCK_SIZE, 0));
        let replication = settings
            .get(keys::REPLICATION)
            .map(|_| settings.parse_or(keys::REPLICATION, 0));
        let cluster = Arc::new(Cluster::connect(&address, settings, user)?);
        Ok(Self {
            uri: format!("hdfs://{authority}"),
            working_dir: format!("/user/{user}"),
            leases: Leases::new(Arc::clone(&cluster)),
            cluster,
            block_size: block_size.transpose()?,
            replication: replication.transpose()?,
            umask: umask::read(settings)?,
            server_defaults: OnceLock::new(),
        })
    }

    /// Makes any call of the namenode's.
    pub fn call<R: Rpc>(&self, request: &R) -> Result<R::Response> {
        self.cluster.call(request)
    }

    /// The datanodes of one kind, such as the live ones.
    pub fn datanodes(&self, kind: calls::DatanodeReportType) -> Result<Vec<DatanodeInfo>> {
        let report_type = kind as i32;
        Ok(self
            .call(&calls::GetDatanodeReport { report_type })?
            .datanodes)
    }

    /// Visits a directory's entries as the namenode sends them, or a file's own.
    pub(crate) fn for_each_entry(
        &self,
        path: &str,
        need_location: bool,
        mut visit: impl FnMut(HdfsFileStatus) -> Result<()>,
    ) -> Result<()> {
        let mut start_after = Vec::new();
        loop {
            let page = self.page(path, start_after, need_location)?;
            let last = page.partial_listing.last().map(|last| last.path.clone());
            page.partial_listing.into_iter().try_for_each(&mut visit)?;
            match last {
                Some(last) if page.remaining_entries > 0 => start_after = last,
                _ => return Ok(()),
            }
        }
    }

    fn page(
        &self,
        path: &str,
        start_after: Vec<u8>,
        need_location: bool,
    ) -> Result<DirectoryListing> {
        let request = calls::GetListing {
            src: path.to_owned(),
            start_after,
            need_location,
        };
        let listing = self.call(&request)?.dir_list;
        listing
            .ok_or_else(|| Error::new(ErrorKind::NotFound, format!("File {path} does not exist.")))
    }

    fn permission(&self, exact: Option<u16>, unmasked: u16) -> FsPermission {
        let perm = exact.unwrap_or(unmasked & !self.umask).into();
        FsPermission { perm }
    }
}

impl FileSystem for Hdfs {
    fn uri(&self) -> &str {
        &self.uri
    }

    fn working_dir(&self) -> &str {
        &self.working_dir
    }

    fn status(&self, path: &str) -> Result<Option<FileStatus>> {
        let status = self
            .call(&calls::GetFileInfo {
                src: path.to_owned(),
            })?
            .fs;
        Ok(status.map(|status| status::file_status(path, status)))
    }

    fn list(&self, path: &str) -> Result<Vec<FileStatus>> {
        let mut entries = Vec::new();
        self.for_each_entry(path, false, |entry| {
            entries.push(status::file_status(path, entry));
            Ok(())
        })?;
        Ok(entries)
    }

    fn list_page(&self, path: &str, start_after: &str) -> Result<ListPage> {
        let page = self.page(path, start_after.into(), false)?;
        let entries = page.partial_listing.into_iter();
        Ok(ListPage {
            entries: entries
                .map(|entry| status::file_status(path, entry))
                .collect(),
            remaining: page.remaining_entries,
        })
    }

    fn list_located(&self, path: &str) -> Result<Vec<(FileStatus, Vec<BlockLocation>)>> {
        let mut entries = Vec::new();
        self.for_each_entry(path, true, |mut entry| {
            let blocks = entry.locations.take().unwrap_or_default().blocks;
            let blocks = blocks.iter().map(status::block_location).collect();
            entries.push((status::file_status(path, entry), blocks));
            Ok(())
        })?;
        Ok(entries)
    }

    fn open(&self, path: &str) -> Result<Box<dyn FileReader>> {
        Ok(Box::new(Reader::open(Arc::clone(&self.cluster), path)?))
    }

    fn create(&self, path: &str, options: &CreateOptions) -> Result<Box<dyn FileWriter>> {
        let replication = match options.replication.or(self.replication) {
            Some(replication) => replication,
            None => self.server_defaults()?.replication,
        };
        let block_size = match options.block_size.or(self.block_size) {
            Some(block_size) => block_size,
            None => self.server_defaults()?.block_size,
        };
        let overwrite = if options.overwrite {
            create_flag::OVERWRITE
        } else {
            0
        };
        let lease = self.leases.start(options.is_draft)?;
        let created = self.call(&calls::Create {
            src: path.to_owned(),
            masked: self.permission(options.permission, 0o666),
            client_name: lease.holder.clone(),
            create_flag: create_flag::CREATE | create_flag::SHOULD_REPLICATE | overwrite,
            create_parent: options.create_parents,
            replication: replication.into(),
            block_size,
            crypto_protocol_version: Vec::new(),
        })?;
        let cluster = Arc::clone(&self.cluster);
        Ok(Box::new(Writer::new(
            cluster, lease, path, created.fs, None,
        )?))
    }

    fn append(&self, path: &str) -> Result<Box<dyn FileWriter>> {
        let lease = self.leases.start(false)?;
        let opened = self.call(&calls::Append {
            src: path.to_owned(),
            client_name: lease.holder.clone(),
            flag: create_flag::APPEND,
        })?;
        let cluster = Arc::clone(&self.cluster);
        Ok(Box::new(Writer::new(
            cluster,
            lease,
            path,
            opened.stat,
            opened.block,
        )?))
    }

    fn truncate(&self, path: &str, length: u64) -> Result<bool> {
        let request = calls::Truncate {
            src: path.to_owned(),
            new_length: length,
            client_name: self.cluster.new_client_name(),
        };
        Ok(self.call(&request)?.result)
    }

    fn concat(&self, target: &str, sources: &[String]) -> Result<()> {
        self.call(&calls::Concat {
            trg: target.to_owned(),
            srcs: sources.to_vec(),
        })
        .map(drop)
    }

    fn mkdirs(&self, path: &str, permission: Option<u16>) -> Result<()> {
        let request = calls::Mkdirs {
            src: path.to_owned(),
            masked: self.permission(permission, 0o777),
            create_parent: true,
        };
        self.call(&request).map(drop)
    }

    fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let request = calls::Rename2 {
            src: from.to_owned(),
            dst: to.to_owned(),
            overwrite_dest: overwrite,
            move_to_trash: false,
        };
        self.call(&request).map(drop)
    }

    fn delete(&self, path: &str, recursive: bool) -> Result<bool> {
        let src = path.to_owned();
        Ok(self.call(&calls::Delete { src, recursive })?.result)
    }

    fn set_permission(&self, path: &str, permission: u16) -> Result<()> {
        let (src, perm) = (path.to_owned(), permission.into());
        let permission = FsPermission { perm };
        self.call(&calls::SetPermission { src, permission })
            .map(drop)
    }

    fn set_owner(&self, path: &str, owner: Option<&str>, group: Option<&str>) -> Result<()> {
        let request = calls::SetOwner {
            src: path.to_owned(),
            username: owner.map(str::to_owned),
            groupname: group.map(str::to_owned),
        };
        self.call(&request).map(drop)
    }

    fn set_times(
        &self,
        path: &str,
        modified_ms: Option<u64>,
        accessed_ms: Option<u64>,
    ) -> Result<()> {
        let request = calls::SetTimes {
            src: path.to_owned(),
            mtime: modified_ms.unwrap_or(u64::MAX),
            atime: accessed_ms.unwrap_or(u64::MAX),
        };
        self.call(&request).map(drop)
    }

    fn set_replication(&self, path: &str, replication: u16) -> Result<bool> {
        let (src, replication) = (path.to_owned(), replication.into());
        Ok(self
            .call(&calls::SetReplication { src, replication })?
            .result)
    }

    fn check_access(&self, path: &str, access: u8) -> Result<()> {
        let (path, mode) = (path.to_owned(), access.into());
        self.call(&calls::CheckAccess { path, mode }).map(drop)
    }

    fn content_summary(&self, path: &str) -> Result<ContentSummary> {
        let path = path.to_owned();
        let summary = self.call(&calls::GetContentSummary { path })?.summary;
        let limit = |quota| Some(quota).filter(|quota| *quota != u64::MAX);
        Ok(ContentSummary {
            length: summary.length,
            space_consumed: summary.space_consumed,
            files: summary.file_count,
            directories: summary.directory_count,
            quota: limit(summary.quota),
            space_quota: limit(summary.space_quota),
        })
    }

    fn checksum(&self, path: &str, mode: ChecksumMode) -> Result<Option<FileChecksum>> {
        checksum::file_checksum(&self.cluster, path, mode).map(Some)
    }

    fn space(&self, _path: &str) -> Result<Space> {
        let stats = self.call(&calls::GetFsStats {})?;
        Ok(Space {
            capacity: stats.capacity,
            used: stats.used,
            remaining: stats.remaining,
        })
    }

    fn server_defaults(&self) -> Result<ServerDefaults> {
        if let Some(defaults) = self.server_defaults.get() {
            return Ok(defaults.clone());
        }
        let defaults = self.call(&calls::GetServerDefaults {})?.server_defaults;
        let defaults = ServerDefaults {
            block_size: defaults.block_size,
            replication: defaults.replication as u16,
            bytes_per_checksum: defaults.bytes_per_checksum,
            write_packet_size: defaults.write_packet_size,
            trash_interval_minutes: defaults.trash_interval,
        };
        Ok(self.server_defaults.get_or_init(|| defaults).clone())
    }
}
