//! One interface over HDFS and the local disk.
//!
//! Paths here are absolute, `/`-separated and free of `.` and `..`.

mod glob;
mod local;
pub mod path;
mod resolver;
mod temporary;
mod trash;

use std::io::{BufRead, Seek, Write};
use std::ops::Range;

use protocol::Result;

pub use glob::{NamePattern, glob, has_wildcard, literal};
pub use local::LocalFs;
pub use resolver::FileSystems;
pub use temporary::Temporary;
pub use trash::Trash;

/// What a listing says of a file or directory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileStatus {
    /// The absolute path, with no scheme.
    pub path: String,
    /// Whether it is a directory.
    pub is_dir: bool,
    /// The length in bytes.
    pub length: u64,
    /// How many replicas the file asks for.
    pub replication: u16,
    /// The size of the file's blocks.
    pub block_size: u64,
    /// The last change, in milliseconds since the epoch.
    pub modified_ms: u64,
    /// The last access, in milliseconds since the epoch.
    pub accessed_ms: u64,
    /// The mode bits, the sticky bit included.
    pub permission: u16,
    /// The owning user.
    pub owner: String,
    /// The owning group.
    pub group: String,
    /// The inode id.
    pub file_id: u64,
    /// How many entries a directory has, where the file system says.
    pub children: u32,
}

/// Where one block of a file lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockLocation {
    /// The block's bytes within the file.
    pub range: Range<u64>,
    /// The names of the nodes that hold a replica.
    pub nodes: Vec<String>,
    /// The `host:port` at which each of those nodes serves blocks.
    pub addresses: Vec<String>,
}

/// Part of a directory's entries.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ListPage {
    /// The entries, in byte order.
    pub entries: Vec<FileStatus>,
    /// How many more follow.
    pub remaining: u32,
}

/// The totals of a tree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ContentSummary {
    /// The bytes in its files.
    pub length: u64,
    /// Those bytes, counting every replica asked for.
    pub space_consumed: u64,
    /// How many files it has.
    pub files: u64,
    /// How many directories it has, its root included.
    pub directories: u64,
    /// The limit on its files and directories, if it has one.
    pub quota: Option<u64>,
    /// The limit on `space_consumed`, if it has one.
    pub space_quota: Option<u64>,
}

/// The room in a file system, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Space {
    /// The size of its disks.
    pub capacity: u64,
    /// What its files take.
    pub used: u64,
    /// What is still free.
    pub remaining: u64,
}

/// How the checksums of a file's chunks are combined: Hadoop's `dfs.checksum.combine.mode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChecksumMode {
    /// An MD5 of each block's MD5 of its CRCs, which depends on the block size.
    #[default]
    Md5OfMd5,
    /// The CRC of the whole content, whatever the block size.
    CompositeCrc,
}

/// A whole file's checksum, as Hadoop reports it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChecksum {
    /// Such as `MD5-of-0MD5-of-512CRC32C` or `COMPOSITE-CRC32C`.
    pub algorithm: String,
    /// The bytes per CRC (4), the CRCs per block (8) and the MD5 (16); or the CRC (4). Big-endian.
    pub bytes: Vec<u8>,
}

/// What a file system suggests to its clients.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ServerDefaults {
    /// The size of a new file's blocks.
    pub block_size: u64,
    /// How many replicas a new file asks for.
    pub replication: u16,
    /// How many bytes each CRC covers.
    pub bytes_per_checksum: u32,
    /// How many bytes a writer sends at once.
    pub write_packet_size: u32,
    /// How long deleted files stay in the trash. Zero leaves that to the client.
    pub trash_interval_minutes: u64,
}

/// How to create a file. What is left out comes from the settings.
#[derive(Clone, Debug, Default)]
pub struct CreateOptions {
    /// Replace an existing file.
    pub overwrite: bool,
    /// Create missing parent directories.
    pub create_parents: bool,
    /// The exact mode bits. The umask applies only when they are left out.
    pub permission: Option<u16>,
    /// How many replicas to ask for.
    pub replication: Option<u16>,
    /// The size of the file's blocks.
    pub block_size: Option<u64>,
    /// The file is worth nothing until it is closed. Howdah's namenode deletes it if its writer dies.
    pub is_draft: bool,
}

/// An open file. A large `read` bypasses the buffer.
pub trait FileReader: BufRead + Seek + Send {
    /// The file's length when it was opened.
    fn length(&self) -> u64;

    /// Says that reading will probably stop near `offset`, so that little is fetched beyond it.
    fn expect_end(&mut self, offset: u64);
}

/// A file being written. It buffers, so small writes are cheap.
pub trait FileWriter: Write + Send {
    /// Makes everything written so far visible to new readers.
    fn hflush(&mut self) -> Result<()>;

    /// Like [`Self::hflush`], and returns once those bytes are on disk.
    fn hsync(&mut self) -> Result<()>;

    /// Finishes the file. A writer dropped without this promises nothing.
    fn close(self: Box<Self>) -> Result<()>;
}

/// A tree of files.
pub trait FileSystem: Send + Sync {
    /// The scheme and authority: `hdfs://host:port` or `file://`.
    fn uri(&self) -> &str;

    /// Whether this is the local disk.
    fn is_local(&self) -> bool {
        false
    }

    /// The directory under which relative paths resolve.
    fn working_dir(&self) -> &str;

    /// The status of `path`, or `None` if nothing is there.
    fn status(&self, path: &str) -> Result<Option<FileStatus>>;

    /// A directory's entries in byte order, or a file's own status.
    fn list(&self, path: &str) -> Result<Vec<FileStatus>>;

    /// The first entries of [`Self::list`] whose names come after `start_after`.
    fn list_page(&self, path: &str, start_after: &str) -> Result<ListPage>;

    /// Like [`Self::list`], with each file's blocks.
    fn list_located(&self, path: &str) -> Result<Vec<(FileStatus, Vec<BlockLocation>)>>;

    /// Opens a file for reading.
    fn open(&self, path: &str) -> Result<Box<dyn FileReader>>;

    /// Creates a file.
    fn create(&self, path: &str, options: &CreateOptions) -> Result<Box<dyn FileWriter>>;

    /// Opens a file for writing at its end.
    fn append(&self, path: &str) -> Result<Box<dyn FileWriter>>;

    /// Cuts a file to `length`. `false` means that its last block is still being cut, and that the
    /// file takes no writer until [`Self::status`] shows the new length.
    fn truncate(&self, path: &str, length: u64) -> Result<bool>;

    /// Moves the content of `sources` to the end of `target`, and removes them.
    fn concat(&self, target: &str, sources: &[String]) -> Result<()>;

    /// Creates a directory and its missing parents. The umask applies only without `permission`.
    fn mkdirs(&self, path: &str, permission: Option<u16>) -> Result<()>;

    /// Atomically renames `from` to exactly `to`. Without `overwrite`, an existing `to` is an
    /// `AlreadyExists` error.
    fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()>;

    /// Deletes `path`, and says whether it was there.
    fn delete(&self, path: &str, recursive: bool) -> Result<bool>;

    /// Sets the mode bits.
    fn set_permission(&self, path: &str, permission: u16) -> Result<()>;

    /// Sets the owner, the group or both.
    fn set_owner(&self, path: &str, owner: Option<&str>, group: Option<&str>) -> Result<()>;

    /// Sets either time or both, in milliseconds since the epoch.
    fn set_times(
        &self,
        path: &str,
        modified_ms: Option<u64>,
        accessed_ms: Option<u64>,
    ) -> Result<()>;

    /// Sets how many replicas a file asks for. `false` means that `path` is not a file.
    fn set_replication(&self, path: &str, replication: u16) -> Result<bool>;

    /// Fails with `AccessDenied` unless the user has the `rwx` bits (4, 2, 1) of `access` on `path`.
    fn check_access(&self, path: &str, access: u8) -> Result<()>;

    /// The totals of the tree at `path`.
    fn content_summary(&self, path: &str) -> Result<ContentSummary>;

    /// The checksum of a file, or `None` where the file system keeps none.
    fn checksum(&self, path: &str, mode: ChecksumMode) -> Result<Option<FileChecksum>>;

    /// The room in the file system that holds `path`.
    fn space(&self, path: &str) -> Result<Space>;

    /// What the file system suggests to its clients.
    fn server_defaults(&self) -> Result<ServerDefaults>;
}
