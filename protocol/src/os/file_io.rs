//! Moving a file's bytes without waiting for them or copying them.

use std::fs::File;
use std::io;
use std::net::TcpStream;
use std::ops::Range;
use std::os::fd::AsRawFd;

use rustix::io::retry_on_intr;

/// Starts writing `range` of `file` to disk, so that a later sync finds little left to do.
///
/// This is only a hint: that sync reports any failure.
#[allow(unsafe_code)]
pub fn start_write_back(file: &File, range: Range<u64>) {
    let (offset, bytes) = (range.start as _, (range.end - range.start) as _);
    // SAFETY: the call touches none of our memory, and `file` keeps its descriptor open. rustix
    // has no wrapper for it.
    unsafe { libc::sync_file_range(file.as_raw_fd(), offset, bytes, libc::SYNC_FILE_RANGE_WRITE) };
}

/// Writes out every file of the file system that holds `file`, or says that it cannot be trusted to:
/// for FUSE and others, the call succeeds without reaching the disk.
pub fn sync_file_system(file: &File) -> io::Result<bool> {
    let trusted = [
        libc::EXT4_SUPER_MAGIC,
        libc::XFS_SUPER_MAGIC,
        libc::BTRFS_SUPER_MAGIC,
    ];
    let kind = rustix::fs::fstatfs(file)?.f_type as u32;
    if !trusted.map(|magic| magic as u32).contains(&kind) {
        return Ok(false);
    }
    rustix::fs::syncfs(file)?;
    // Without a journal, ext4 writes its last blocks after it has flushed the disk's cache.
    file.sync_all().map(|()| true)
}

/// Sends `range` of `file` straight from the page cache.
pub fn send_file(socket: &TcpStream, file: &File, mut range: Range<u64>) -> io::Result<()> {
    while !range.is_empty() {
        let bytes = (range.end - range.start) as usize;
        if retry_on_intr(|| rustix::fs::sendfile(socket, file, Some(&mut range.start), bytes))? == 0
        {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(())
}
