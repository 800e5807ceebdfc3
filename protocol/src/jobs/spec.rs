//! What a client submits.

use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Settings};

/// Everything about a job but its splits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobSpec {
    /// The name that lists and pages show.
    pub name: String,
    /// The user as whom tasks read and write.
    pub user: String,
    /// The job's settings.
    pub settings: Settings,
    /// What the tasktracker starts as a worker.
    pub program: Program,
    /// Which of the program's jobs this is.
    pub entry: String,
    /// Files that appear in each task's working directory.
    pub files: Vec<ShippedFile>,
    /// How many reducers there are. With none, maps write the output.
    pub reducers: u32,
    /// The full URI of the output folder, which the jobtracker publishes whole or not at all.
    pub output: Option<String>,
}

/// The executable that runs a job's tasks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Program {
    /// The tasktracker's own binary, which holds the examples and Streaming.
    BuiltIn,
    /// The same, in workers of its own, each of which keeps a JVM between tasks.
    Java,
    /// A user's executable.
    Shipped {
        /// The BLAKE3 digest of its bytes, in hex.
        digest: String,
    },
}

/// A file that travels with a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShippedFile {
    /// Its relative path in the task's working directory.
    pub link: String,
    /// The BLAKE3 digest of its bytes, in hex.
    pub digest: String,
    /// Whether it is unpacked.
    pub kind: ShippedKind,
}

/// How a shipped file appears to a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ShippedKind {
    /// As it is, read-only and executable.
    File,
    /// Unpacked from a zip or jar.
    Zip,
    /// Unpacked from a tar.
    Tar,
    /// Unpacked from a gzipped tar.
    TarGz,
}

/// One map task's input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// What a person calls it: `uri:start+length`.
    pub description: String,
    /// Its size in bytes.
    pub length: u64,
    /// The nodes that hold its bytes.
    pub nodes: Vec<String>,
    /// What the worker needs to read it. Daemons do not look inside.
    #[serde(with = "serde_bytes")]
    pub payload: Vec<u8>,
}

impl JobSpec {
    /// The digests of the job's files and of its program, if that is shipped.
    pub fn digests(&self) -> impl Iterator<Item = &str> {
        let program = match &self.program {
            Program::BuiltIn | Program::Java => None,
            Program::Shipped { digest } => Some(&**digest),
        };
        self.files.iter().map(|file| &*file.digest).chain(program)
    }
}

impl Program {
    /// How many processes a worker may keep between tasks. Any more are a task's leftovers.
    pub fn resident_processes(&self) -> usize {
        usize::from(*self == Self::Java)
    }
}

impl ShippedFile {
    /// Refuses links that would leave the working directory, or land on or inside one another.
    pub fn check_links(files: &[Self]) -> Result<()> {
        let mut links: Vec<&Path> = files.iter().map(|file| Path::new(&file.link)).collect();
        links.sort();
        let plain = |part: Component| matches!(part, Component::Normal(_));
        let escapes = |link: &&&Path| link.as_os_str().is_empty() || !link.components().all(plain);
        if let Some(link) = links.iter().find(escapes) {
            let message = format!("{link:?} is not a name inside the task's directory");
            return Err(Error::invalid(message));
        }
        match links.windows(2).find(|pair| pair[1].starts_with(pair[0])) {
            Some(pair) => Err(Error::invalid(format!(
                "two shipped files are named {:?}; give one another name with PATH#NAME",
                pair[0]
            ))),
            None => Ok(()),
        }
    }
}
