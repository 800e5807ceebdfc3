//! The calls that only Linux has, in one place so that another system can follow.

mod file_io;
mod memory;
mod mount;
mod pipe;
mod process;
mod process_tree;
mod socket_owner;

pub use file_io::{send_file, start_write_back, sync_file_system};
pub use memory::release_free_memory;
pub use mount::mount_point;
pub use pipe::grow_pipe;
pub use process::Process;
pub use process_tree::{adopt_descendants, count_descendants, kill_descendants};
pub use socket_owner::{listener_owner, socket_owner};
