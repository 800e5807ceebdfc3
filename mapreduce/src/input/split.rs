//! One map's share of the input.

use std::fmt;
use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;

use client::fs::FileReader;
use protocol::jobs::{Counter, Split};
use protocol::{Result, control};
use serde::{Deserialize, Serialize};

use crate::TaskContext;

/// A range of a file, or of rows that a job makes up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputSplit {
    /// The file's full URI. It is empty if there is no file.
    pub uri: String,
    /// The split's bytes or rows.
    pub range: Range<u64>,
    /// The length of the whole file.
    pub file_length: u64,
    /// The nodes that hold the bytes. Only the scheduler is told.
    #[serde(skip)]
    pub nodes: Vec<String>,
    /// Whatever else the job needs to know of the split.
    #[serde(default, with = "serde_bytes")]
    pub opaque: Vec<u8>,
    pub(crate) input: usize,
    /// The small files that the same map reads after this one.
    #[serde(default)]
    pub(crate) packed: Vec<InputSplit>,
    /// Its index among the job's splits and their count, where those are not the maps'.
    #[serde(default)]
    pub(crate) place: Option<(u32, u32)>,
}

impl InputSplit {
    /// The part `range` of a file of `file_length` bytes, on no node in particular.
    pub fn new(uri: String, range: Range<u64>, file_length: u64) -> Self {
        Self {
            uri,
            range,
            file_length,
            nodes: Vec::new(),
            opaque: Vec::new(),
            input: 0,
            packed: Vec::new(),
            place: None,
        }
    }

    /// The last part of the file's path.
    pub fn file_name(&self) -> &str {
        client::fs::path::name(&self.uri)
    }

    /// How many bytes or rows the split has.
    pub fn length(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Which of the job's inputs the split belongs to.
    pub fn input(&self) -> usize {
        self.input
    }

    /// Opens the file, at the start of the split.
    pub fn open(&self, task: &TaskContext) -> Result<SplitReader> {
        let (fs, path) = task.file_systems().resolve(&self.uri)?;
        let mut file = fs.open(&path)?;
        file.expect_end(self.range.end);
        file.seek(SeekFrom::Start(self.range.start))?;
        Ok(SplitReader {
            file,
            task: task.clone(),
            length: self.length(),
            read: 0,
            reported: 0,
        })
    }

    /// The split as the jobtracker takes it.
    pub fn into_message(self) -> Result<Split> {
        let description = match self.packed.len() {
            0 => self.to_string(),
            more => format!("{self} and {more} more files"),
        };
        let length = self.length() + self.packed.iter().map(Self::length).sum::<u64>();
        Ok(Split {
            description,
            length,
            payload: control::encode(&self)?,
            nodes: self.nodes,
        })
    }
}

impl fmt::Display for InputSplit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = if self.uri.is_empty() {
            "rows"
        } else {
            &self.uri
        };
        write!(f, "{source}:{}+{}", self.range.start, self.length())
    }
}

/// A split's file. It reads on past the split, and reports the task's progress as it goes.
pub struct SplitReader {
    file: Box<dyn FileReader>,
    task: TaskContext,
    length: u64,
    read: u64,
    reported: u64,
}

impl SplitReader {
    #[inline]
    fn advance(&mut self, bytes: usize) {
        self.read += bytes as u64;
        if self.read - self.reported >= 64 << 10 {
            self.report();
        }
    }

    fn report(&mut self) {
        self.task
            .count(Counter::BYTES_READ, self.read - self.reported);
        self.task
            .set_fraction(self.read as f32 / self.length.max(1) as f32);
        self.reported = self.read;
    }
}

impl Drop for SplitReader {
    fn drop(&mut self) {
        self.report();
    }
}

impl Read for SplitReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|&read| self.advance(read))
    }
}

impl BufRead for SplitReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.file.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.file.consume(amount);
        self.advance(amount);
    }
}

impl Seek for SplitReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
