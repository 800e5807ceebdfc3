//! A file that gets its name only once it is whole.

use std::mem;
use std::sync::Arc;

use protocol::{Error, ErrorKind, Result};

use crate::fs::{CreateOptions, FileSystem, FileWriter, Temporary, path};

/// What marks an unfinished copy. Jobs skip such files.
const COPYING_SUFFIX: &str = "._COPYING_";
/// The longest name that HDFS and local disks take.
const MAX_NAME_BYTES: usize = 255;

/// How a run names its temporary files.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Naming {
    /// `NAME._COPYING_`. Whatever has that name counts as a leftover, and is removed.
    Usual,
    /// A name that nothing else has.
    Unique,
}

impl Naming {
    /// A run that copies files named like temporary ones must not take them for leftovers.
    pub fn for_sources<'a>(paths: impl IntoIterator<Item = &'a String>) -> Self {
        match paths.into_iter().any(|path| path.ends_with(COPYING_SUFFIX)) {
            true => Self::Unique,
            false => Self::Usual,
        }
    }
}

/// A temporary file beside its target. Unless published, it is removed on drop, SIGINT or SIGTERM.
pub(crate) struct Staged {
    fs: Arc<dyn FileSystem>,
    temporary: Temporary,
    /// The usual temporary name, if another copy had it.
    leftover: Option<String>,
    target: String,
    overwrite: bool,
}

impl Staged {
    /// Creates the temporary file. `options.overwrite` applies to the target.
    pub fn create(
        fs: &Arc<dyn FileSystem>,
        target: &str,
        naming: Naming,
        options: &CreateOptions,
    ) -> Result<(Self, Box<dyn FileWriter>)> {
        let exclusive = CreateOptions {
            overwrite: false,
            ..options.clone()
        };
        let is_usual = naming == Naming::Usual
            && path::name(target).len() + COPYING_SUFFIX.len() <= MAX_NAME_BYTES;
        let mut leftover = None;
        let (temporary, writer) = Temporary::create(fs, || {
            let mut temporary = match is_usual {
                true => format!("{target}{COPYING_SUFFIX}"),
                false => unique_name(target),
            };
            let writer = match fs.create(&temporary, &exclusive) {
                // A killed copy left it, or a live one has it and would publish our half-written bytes.
                Err(error) if is_usual && is_taken(&error) => {
                    leftover = Some(mem::replace(&mut temporary, unique_name(target)));
                    fs.create(&temporary, &exclusive)
                }
                created => created,
            }?;
            Ok((temporary, writer))
        })?;
        let staged = Self {
            fs: Arc::clone(fs),
            temporary,
            leftover,
            target: target.to_owned(),
            overwrite: options.overwrite,
        };
        Ok((staged, writer))
    }

    /// The temporary file's path.
    pub fn path(&self) -> &str {
        self.temporary.path()
    }

    /// Gives the closed file its name, in one step.
    pub fn publish(self) -> Result<()> {
        self.temporary.rename(&self.target, self.overwrite)?;
        if let Some(leftover) = &self.leftover {
            // The copy that held the usual name has lost, if it lives. Ours stands either way.
            self.fs.delete(leftover, false).ok();
        }
        Ok(())
    }
}

/// A long name is cut to make room. One that is itself too long stays so, and fails before the copy.
fn unique_name(target: &str) -> String {
    let suffix = format!(".{:08x}{COPYING_SUFFIX}", fastrand::u32(..));
    let name = path::name(target);
    let kept = match name.len() {
        ..=MAX_NAME_BYTES => name.floor_char_boundary(MAX_NAME_BYTES - suffix.len()),
        too_long => too_long,
    };
    format!("{}{suffix}", &target[..target.len() - name.len() + kept])
}

fn is_taken(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::AlreadyExists | ErrorKind::AlreadyBeingCreated
    )
}
