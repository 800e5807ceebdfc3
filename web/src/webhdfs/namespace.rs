//! The operations that move no file's bytes.

use axum::response::{IntoResponse, Response};
use client::fs::{ChecksumMode, FileStatus, FileSystem};
use protocol::hdfs::LocatedBlocks;
use protocol::hdfs::calls::{GetBlockLocations, Rename};
use protocol::{Error, ErrorKind, Result};
use serde::Serialize;
use serde_json::json;

use super::json::{self, Status, named};
use super::{Operation, query};

/// `CHECKSUM_CRC32C` in HDFS's protocol.
const CRC32C: u8 = 2;

impl Operation {
    pub(super) fn get_status(&self) -> Result<Response> {
        json::reply(&named(
            "FileStatus",
            Status::new(&self.status()?, &self.path),
        ))
    }

    pub(super) fn list(&self) -> Result<Response> {
        let entries = self
            .hdfs
            .list(&self.path)
            .map_err(|error| self.reword(error))?;
        json::reply(&json::statuses(&entries, &self.path))
    }

    pub(super) fn list_batch(&self) -> Result<Response> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Listing<T> {
            partial_listing: T,
            remaining_entries: u32,
        }
        let after = self.query.text("startafter").unwrap_or_default();
        let page = self
            .hdfs
            .list_page(&self.path, after)
            .map_err(|error| self.reword(error))?;
        let listing = Listing {
            partial_listing: json::statuses(&page.entries, &self.path),
            remaining_entries: page.remaining,
        };
        json::reply(&named("DirectoryListing", listing))
    }

    /// A quota's usage is a summary under another `name`.
    pub(super) fn content_summary(&self, name: &str) -> Result<Response> {
        let summary = self
            .hdfs
            .content_summary(&self.path)
            .map_err(|error| self.reword(error))?;
        let limit = |quota: Option<u64>| quota.map_or(json!(-1), |quota| json!(quota));
        json::reply(&json!({name: {
            "directoryCount": summary.directories,
            "ecPolicy": "",
            "fileAndDirectoryCount": summary.files + summary.directories,
            "fileCount": summary.files,
            "length": summary.length,
            "quota": limit(summary.quota),
            "spaceConsumed": summary.space_consumed,
            "spaceQuota": limit(summary.space_quota),
            "typeQuota": {},
        }}))
    }

    pub(super) fn checksum(&self) -> Result<Response> {
        self.file_status()?;
        let checksum = self.hdfs.checksum(&self.path, ChecksumMode::Md5OfMd5)?;
        json::reply(&json!({"FileChecksum": checksum.map(|checksum| json!({
            "algorithm": checksum.algorithm,
            "bytes": checksum.bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>(),
            "length": checksum.bytes.len(),
        }))}))
    }

    pub(super) fn block_locations(&self) -> Result<Response> {
        let blocks: Vec<_> = self
            .blocks()?
            .blocks
            .iter()
            .map(json::block_location)
            .collect();
        json::reply(&named("BlockLocations", named("BlockLocation", blocks)))
    }

    pub(super) fn located_blocks(&self) -> Result<Response> {
        let file = self.blocks()?;
        json::reply(&json!({"LocatedBlocks": {
            "fileLength": file.file_length,
            "isLastBlockComplete": file.is_last_block_complete,
            "isUnderConstruction": file.under_construction,
            "lastLocatedBlock": file.last_block.as_ref().map(json::located_block),
            "locatedBlocks": file.blocks.iter().map(json::located_block).collect::<Vec<_>>(),
        }}))
    }

    pub(super) fn path_in_home(&self, suffix: &str) -> Result<Response> {
        json::reply(&json!({"Path": format!("/user/{}{suffix}", self.user)}))
    }

    pub(super) fn server_defaults(&self) -> Result<Response> {
        let defaults = self.hdfs.server_defaults()?;
        json::reply(&json!({"FsServerDefaults": {
            "blockSize": defaults.block_size,
            "bytesPerChecksum": defaults.bytes_per_checksum,
            "checksumType": CRC32C,
            "defaultStoragePolicyId": 0,
            "encryptDataTransfer": false,
            "fileBufferSize": 4096,
            "keyProviderUri": "",
            "replication": defaults.replication,
            "trashInterval": defaults.trash_interval_minutes,
            "writePacketSize": defaults.write_packet_size,
        }}))
    }

    pub(super) fn space(&self) -> Result<Response> {
        let space = self.hdfs.space(&self.path)?;
        json::reply(&json!({"FsStatus": {
            "capacity": space.capacity,
            "remaining": space.remaining,
            "used": space.used,
        }}))
    }

    pub(super) fn check_access(&self) -> Result<Response> {
        let &[r @ (b'r' | b'-'), w @ (b'w' | b'-'), x @ (b'x' | b'-')] =
            self.query.require("fsaction")?.as_bytes()
        else {
            return Err(query::invalid("fsaction", "expected a form such as rw-"));
        };
        let access = [r, w, x]
            .iter()
            .fold(0, |bits, &bit| bits << 1 | u8::from(bit != b'-'));
        self.hdfs.check_access(&self.path, access).map(done)
    }

    pub(super) fn mkdirs(&self) -> Result<Response> {
        self.hdfs.mkdirs(&self.path, self.query.permission()?)?;
        json::boolean(true)
    }

    /// With no options this is HDFS's older rename, which moves into a directory and reports most
    /// failures as `false`.
    pub(super) fn rename(&self) -> Result<Response> {
        let dst = query::absolute("destination", self.query.require("destination")?)?;
        if self.query.text("renameoptions").is_some() {
            let overwrite = self.query.lists("renameoptions", "overwrite");
            return self.hdfs.rename(&self.path, &dst, overwrite).map(done);
        }
        let src = self.path.clone();
        json::boolean(self.hdfs.call(&Rename { src, dst })?.result)
    }

    pub(super) fn delete(&self) -> Result<Response> {
        let recursive = self.query.flag("recursive")?.unwrap_or(false);
        json::boolean(self.hdfs.delete(&self.path, recursive)?)
    }

    pub(super) fn set_owner(&self) -> Result<Response> {
        match (self.query.text("owner"), self.query.text("group")) {
            (None, None) => Err(Error::invalid("Both owner and group are empty.")),
            (owner, group) => self.hdfs.set_owner(&self.path, owner, group).map(done),
        }
    }

    pub(super) fn set_permission(&self) -> Result<Response> {
        let permission = self.query.permission()?.unwrap_or(0o755);
        self.hdfs.set_permission(&self.path, permission).map(done)
    }

    pub(super) fn set_replication(&self) -> Result<Response> {
        let default = || {
            self.hdfs
                .server_defaults()
                .map(|defaults| defaults.replication)
        };
        let replication = self.query.number("replication")?.map_or_else(default, Ok)?;
        json::boolean(self.hdfs.set_replication(&self.path, replication)?)
    }

    pub(super) fn set_times(&self) -> Result<Response> {
        let modified_ms = self.query.time("modificationtime")?;
        let accessed_ms = self.query.time("accesstime")?;
        self.hdfs
            .set_times(&self.path, modified_ms, accessed_ms)
            .map(done)
    }

    pub(super) fn concat(&self) -> Result<Response> {
        let sources = self.query.require("sources")?.split(',');
        let sources = sources.map(|source| query::absolute("sources", source));
        self.hdfs
            .concat(&self.path, &sources.collect::<Result<Vec<_>>>()?)
            .map(done)
    }

    pub(super) fn truncate(&self) -> Result<Response> {
        let length = self.query.number("newlength")?;
        let length = length.ok_or_else(|| query::invalid("newlength", "it is missing"))?;
        json::boolean(self.hdfs.truncate(&self.path, length)?)
    }

    pub(super) fn file_status(&self) -> Result<FileStatus> {
        let not_a_file = || {
            Error::new(
                ErrorKind::NotFound,
                format!("Path is not a file: {}", self.path),
            )
        };
        Some(self.status()?)
            .filter(|status| !status.is_dir)
            .ok_or_else(not_a_file)
    }

    fn status(&self) -> Result<FileStatus> {
        self.hdfs
            .status(&self.path)?
            .ok_or_else(|| self.not_found())
    }

    fn blocks(&self) -> Result<LocatedBlocks> {
        let located = self.hdfs.call(&GetBlockLocations {
            src: self.path.clone(),
            offset: self.query.number("offset")?.unwrap_or(0),
            length: self
                .query
                .number("length")?
                .unwrap_or(i64::MAX.unsigned_abs()),
        });
        located?.locations.ok_or_else(|| self.not_found())
    }

    /// Python's `hdfs` package tells a missing file by the words of the message.
    fn reword(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::NotFound => self.not_found(),
            _ => error,
        }
    }

    fn not_found(&self) -> Error {
        Error::new(
            ErrorKind::NotFound,
            format!("File does not exist: {}", self.path),
        )
    }
}

fn done((): ()) -> Response {
    ().into_response()
}
