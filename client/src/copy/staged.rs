//! A file that gets its name only once it is whole.

use std::sync::Arc;

use protocol::{Error, ErrorKind, Result};

use crate::fs::{CreateOptions, FileSystem, FileWriter, Temporary};

/// What marks an unfinished copy. Jobs skip such files.
const COPYING_SUFFIX: &str = "._COPYING_";

/// A temporary file beside its target. Unless published, it is removed on drop, SIGINT or SIGTERM.
pub(crate) struct Staged {
    fs: Arc<dyn FileSystem>,
    temporary: Temporary,
    target: String,
    overwrite: bool,
}

impl Staged {
    /// Creates the temporary file. `options.overwrite` applies to the target.
    pub fn create(
        fs: &Arc<dyn FileSystem>,
        target: &str,
        options: &CreateOptions,
    ) -> Result<(Self, Box<dyn FileWriter>)> {
        let exclusive = CreateOptions {
            overwrite: false,
            ..options.clone()
        };
        let (temporary, writer) = Temporary::create(fs, || {
            let mut temporary = format!("{target}{COPYING_SUFFIX}");
            let writer = match fs.create(&temporary, &exclusive) {
                // A killed copy left it, or a live one has it and would publish our half-written bytes.
                Err(error) if is_taken(&error) => {
                    temporary = format!("{target}.{:08x}{COPYING_SUFFIX}", fastrand::u32(..));
                    fs.create(&temporary, &exclusive)
                }
                created => created,
            }?;
            Ok((temporary, writer))
        })?;
        let staged = Self {
            fs: Arc::clone(fs),
            temporary,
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
        let usual = format!("{}{COPYING_SUFFIX}", self.target);
        if self.path() != usual {
            // The copy that held the usual name has lost, if it lives. Ours stands either way.
            self.fs.delete(&usual, false).ok();
        }
        Ok(())
    }
}

fn is_taken(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::AlreadyExists | ErrorKind::AlreadyBeingCreated
    )
}
