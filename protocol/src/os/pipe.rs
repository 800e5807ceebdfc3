//! The size of a pipe's buffer.

use std::io;
use std::os::fd::AsFd;

use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};

/// Lets `pipe` hold `bytes` if the user's quota allows, and says how many it holds.
pub fn grow_pipe(pipe: impl AsFd, bytes: usize) -> io::Result<usize> {
    Ok(fcntl_setpipe_size(&pipe, bytes).or_else(|_| fcntl_getpipe_size(&pipe))?)
}
