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
