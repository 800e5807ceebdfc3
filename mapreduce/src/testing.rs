//! Running a job in a unit test, on the real engine and with no cluster.

use std::fs;

use client::options::GenericOptions;
use protocol::Result;
use protocol::settings::keys;
use tempfile::TempDir;

use crate::{Driver, JobDefinition, Submission};

/// Runs `job` over one file that holds `input`, and gives the text of its output.
pub fn run(job: &dyn JobDefinition, input: impl AsRef<[u8]>) -> Result<String> {
    let sandbox = Sandbox::new()?;
    let input = sandbox.write("input", input)?;
    sandbox
        .job(job)
        .input(&input)
        .output(&sandbox.path("output"))
        .run()?;
    Ok(String::from_utf8_lossy(&sandbox.read("output")?).into_owned())
}

/// A temporary directory in which jobs run, for tests that need several files, settings or
/// counters.
pub struct Sandbox {
    dir: TempDir,
    driver: Driver,
}

impl Sandbox {
    /// An empty sandbox. It ignores any cluster that is running.
    pub fn new() -> Result<Self> {
        let mut options = GenericOptions::default();
        options.settings.set(keys::DEFAULT_FS, "file:///");
        options.settings.set(keys::JOBTRACKER_ADDRESS, "local");
        Ok(Self {
            dir: tempfile::tempdir()?,
            driver: Driver::built_in(options)?.quiet(),
        })
    }

    /// The full path of `name` in the sandbox.
    pub fn path(&self, name: &str) -> String {
        self.dir.path().join(name).display().to_string()
    }

    /// Creates the file `name` and its folders, and gives its full path.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<String> {
        let path = self.dir.path().join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, bytes)?;
        Ok(self.path(name))
    }

    /// The bytes of the file `name`, or of the part files of the folder `name` in order.
    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        self.driver.read(&self.path(name))
    }

    /// Starts describing a run of `job`.
    pub fn job<'a>(&'a self, job: &'a dyn JobDefinition) -> Submission<'a> {
        self.driver.job(job)
    }
}
