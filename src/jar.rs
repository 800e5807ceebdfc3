//! `howdah jar`: runs the built-in examples, Streaming, a Java jar or the user's own executable.

use std::fs::File;
use std::io::{Cursor, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use protocol::{Context, Error, Result};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::hadoop::VERSION;

pub const USAGE: &str = "Usage: howdah jar examples NAME|JOB.jar [CLASS]|EXECUTABLE [ARG…]";

const MANIFEST: &str = "META-INF/MANIFEST.MF";
const MAX_MANIFEST_BYTES: u64 = 1 << 16;

pub fn run(mut args: Vec<String>) -> Result<u8> {
    if args.first().is_none_or(|first| first.starts_with('-')) {
        return Err(Error::invalid(USAGE));
    }
    let program = args.remove(0);
    if program == "examples" {
        return Ok(examples::main(args));
    }
    let mut file = File::open(&program).context(|| &program)?;
    let mut magic = Vec::new();
    (&mut file)
        .take(4)
        .read_to_end(&mut magic)
        .context(|| &program)?;
    if magic != b"PK\x03\x04" && !program.ends_with(".jar") {
        return Err(execute(&program, &args)).context(|| format!("cannot run {program}"));
    }
    match Placeholder::recognise(file) {
        Some(Placeholder::Examples) => Ok(examples::main(args)),
        Some(Placeholder::Streaming) => Ok(streaming::main(args, java::run_class)),
        None => java::run_jar(&program, &args),
    }
}

/// The executable submits itself. This returns only if it cannot be run.
fn execute(program: &str, args: &[String]) -> std::io::Error {
    // A bare name is a file in this directory, as a jar's is, and not a command on the `PATH`.
    let mut command = Command::new(Path::new(".").join(program));
    if !protocol::invoked_as_howdah() {
        // So that the job, too, prints Hadoop's plain log lines.
        command.arg0(protocol::invoked_name());
    }
    command.args(args).exec()
}

/// A jar at one of Hadoop's paths that holds only a manifest, which names the program built in here.
#[derive(Clone, Copy)]
pub enum Placeholder {
    Examples,
    Streaming,
}

impl Placeholder {
    pub const ALL: [Self; 2] = [Self::Examples, Self::Streaming];

    /// Its path within `$HADOOP_HOME`.
    pub fn path(self) -> String {
        let stem = match self {
            Self::Examples => "mapreduce/hadoop-mapreduce-examples",
            Self::Streaming => "tools/lib/hadoop-streaming",
        };
        format!("share/hadoop/{stem}-{VERSION}.jar")
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        let mut jar = ZipWriter::new(Cursor::new(Vec::new()));
        let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        jar.start_file(MANIFEST, stored).map_err(Error::other)?;
        write!(jar, "Manifest-Version: 1.0\r\n{}\r\n\r\n", self.attribute())?;
        Ok(jar.finish().map_err(Error::other)?.into_inner())
    }

    /// Never by name: a user's own `hadoop-streaming.jar` must not run as ours.
    fn recognise(file: File) -> Option<Self> {
        let mut jar = ZipArchive::new(file).ok()?;
        let mut manifest = String::new();
        let entry = jar.by_name(MANIFEST).ok()?;
        entry
            .take(MAX_MANIFEST_BYTES)
            .read_to_string(&mut manifest)
            .ok()?;
        let is_named = |jar: &Self| manifest.lines().any(|line| line == jar.attribute());
        Self::ALL.into_iter().find(is_named)
    }

    fn attribute(self) -> &'static str {
        match self {
            Self::Examples => "Howdah-Built-In: examples",
            Self::Streaming => "Howdah-Built-In: streaming",
        }
    }
}
