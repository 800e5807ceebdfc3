//! Which mounted file system a path lies in.

use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};

/// Where the file system is mounted that holds the absolute `path`, or would if it were created.
pub fn mount_point(path: &Path) -> PathBuf {
    let real = path.ancestors().find_map(|dir| dir.canonicalize().ok());
    // Unlike a change of device, this also shows a bind mount.
    let is_mount_point = |dir: &&Path| {
        statx(CWD, *dir, AtFlags::empty(), StatxFlags::empty())
            .is_ok_and(|stat| stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
    };
    let mut dirs = real.iter().flat_map(|real| real.ancestors());
    dirs.find(is_mount_point).unwrap_or(Path::new("/")).into()
}
