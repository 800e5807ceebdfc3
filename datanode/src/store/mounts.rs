//! Tells a disk that is not mounted from one that was replaced. Both are empty, but what is written
//! in the place of the first vanishes when it is mounted.
//!
//! Where each disk was mounted is noted away from it, in `$HOWDAH_DIR/mounts`. A note has a line
//! each for the format's version, the mount point and the disk's directory.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use md5::{Digest, Md5};
use protocol::disk::{create_private_dir, write_durably};
use protocol::os::mount_point;
use protocol::settings::howdah_dir;
use protocol::{Context, Error, Result};

const VERSION: u32 = 1;

/// Fails if `disk` is not in the file system that it was in. Says whether there is a note of it.
pub fn require_mounted(disk: &Path) -> Result<bool> {
    let Ok(notes) = notes() else { return Ok(false) };
    let file = notes.join(name_of(disk));
    let noted = match fs::read_to_string(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        noted => noted.context(|| format!("cannot read {}", file.display()))?,
    };
    if noted != note(&mount_point(disk), disk) {
        return Err(Error::other(format!(
            "{} is not mounted: mount it, or delete {} to use the directory where it is",
            noted.lines().nth(1).unwrap_or("its file system"),
            file.display()
        )));
    }
    Ok(true)
}

/// Notes where `disk` is mounted, unless it cannot go missing while the note stays.
pub fn remember(disk: &Path) -> Result<()> {
    let (notes, mount) = (notes()?, mount_point(disk));
    let (file, note) = (notes.join(name_of(disk)), note(&mount, disk));
    if mount_point(&notes).starts_with(&mount) {
        fs::remove_file(file).ok();
    } else if !fs::read_to_string(&file).is_ok_and(|noted| noted == note) {
        create_private_dir(&notes)?;
        write_durably(&file, note.as_bytes())?;
    }
    Ok(())
}

fn notes() -> Result<PathBuf> {
    Ok(howdah_dir()?.join("mounts"))
}

fn name_of(disk: &Path) -> String {
    let digest = Md5::digest(disk.as_os_str().as_bytes());
    format!("{:032x}", u128::from_be_bytes(digest.into()))
}

fn note(mount: &Path, disk: &Path) -> String {
    format!("{VERSION}\n{}\n{}\n", mount.display(), disk.display())
}
