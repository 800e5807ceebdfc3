//! One interface over HDFS and the local disk.
//!
//! Paths here are absolute, `/`-separated and free of `.` and `..`.

use std::io::{BufRead, Seek, Write};
use std::ops::Range;

use protocol::Result;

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
}

/// How to create a file. What is left out comes from the settings.
#[derive(Clone, Debug, Default)]
pub struct CreateOptions {
    /// Replace an existing file.
    pub overwrite: bool,
    /// Create missing parent directories.
    pub create_parents: bool,
    /// The mode bits.
    pub permission: Option<u16>,
    /// How many replicas to ask for.
    pub replication: Option<u16>,
    /// The size of the file's blocks.
    pub block_size: Option<u64>,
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
    /// Finishes the file. A writer dropped without this promises nothing.
    fn close(self: Box<Self>) -> Result<()>;
}

/// A tree of files.
pub trait FileSystem: Send + Sync {
    /// The scheme and authority: `hdfs://host:port` or `file://`.
    fn uri(&self) -> &str;

    /// The directory under which relative paths resolve.
    fn working_dir(&self) -> &str;

    /// The status of `path`, or `None` if nothing is there.
    fn status(&self, path: &str) -> Result<Option<FileStatus>>;

    /// A directory's entries in byte order, or a file's own status.
    fn list(&self, path: &str) -> Result<Vec<FileStatus>>;

    /// Like [`Self::list`], with each file's blocks.
    fn list_located(&self, path: &str) -> Result<Vec<(FileStatus, Vec<BlockLocation>)>>;

    /// Opens a file for reading.
    fn open(&self, path: &str) -> Result<Box<dyn FileReader>>;

    /// Creates a file.
    fn create(&self, path: &str, options: &CreateOptions) -> Result<Box<dyn FileWriter>>;

    /// Creates a directory and its missing parents.
    fn mkdirs(&self, path: &str, permission: Option<u16>) -> Result<()>;

    /// Atomically renames `from` to exactly `to`. Without `overwrite`, an existing `to` is an
    /// `AlreadyExists` error.
    fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()>;

    /// Deletes `path`, and says whether it was there.
    fn delete(&self, path: &str, recursive: bool) -> Result<bool>;
}
