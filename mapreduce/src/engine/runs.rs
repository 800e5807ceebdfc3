//! Sorted runs on disk: frames, each after its length and its CRC-32 as little-endian `u32`s.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use protocol::{Context, Error, Result};

use super::MAX_RECORD_BYTES;
use super::records::{FRAME_BYTES, Frames};

const HEADER_BYTES: usize = 8;

/// Appends runs to a file.
pub struct RunWriter {
    path: PathBuf,
    file: BufWriter<File>,
    length: u64,
    frame: Vec<u8>,
}

impl RunWriter {
    pub fn create(path: &Path) -> Result<Self> {
        let file = File::create(path).context(|| format!("cannot create {}", path.display()))?;
        let file = BufWriter::with_capacity(8 * FRAME_BYTES, file);
        Ok(Self {
            path: path.to_owned(),
            file,
            length: 0,
            frame: Vec::new(),
        })
    }

    /// How many bytes have been appended.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// Appends all of `records` as one run.
    pub fn write_run(&mut self, records: &mut dyn Frames) -> Result<Range<u64>> {
        let (start, mut frame) = (self.length, std::mem::take(&mut self.frame));
        loop {
            frame.clear();
            records.fill(&mut frame)?;
            if frame.is_empty() {
                self.frame = frame;
                return Ok(start..self.length);
            }
            let header = [frame.len() as u32, crc32fast::hash(&frame)].map(u32::to_le_bytes);
            self.write(header.as_flattened())?;
            self.write(&frame)?;
        }
    }

    /// Appends a run of `length` bytes that was written elsewhere.
    pub fn copy_run(&mut self, source: &mut impl Read, length: u64) -> Result<Range<u64>> {
        let (start, mut source) = (self.length, source.take(length));
        let copied = io::copy(&mut source, &mut self.file);
        self.length += length - source.limit();
        if copied? < length {
            return Err(Error::corrupt("the run is cut short"));
        }
        Ok(start..self.length)
    }

    /// Appends bytes that are not a run.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.length += bytes.len() as u64;
        self.file
            .write_all(bytes)
            .context(|| format!("cannot write {}", self.path.display()))
    }

    /// Makes all that was appended readable. It is not synced: a lost run is made again.
    pub fn flush(&mut self) -> Result<()> {
        self.file
            .flush()
            .context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Reads one run, and verifies it.
pub struct RunReader {
    file: File,
    left: Range<u64>,
}

impl RunReader {
    pub fn open(path: &Path, run: Range<u64>) -> Result<Self> {
        Ok(Self {
            file: File::open(path)?,
            left: run,
        })
    }

    /// The size of the largest frame, from the headers alone. Damage is left for reading to report.
    pub fn largest_frame(mut self) -> usize {
        let mut largest = 0;
        while !self.left.is_empty()
            && let Ok([length @ 1..=u32::MAX, _]) = self.header()
        {
            largest = largest.max(length as usize);
            self.left.start += HEADER_BYTES as u64 + u64::from(length);
        }
        largest
    }

    /// The next frame's length and checksum.
    fn header(&self) -> io::Result<[u32; 2]> {
        let mut header = [[0; 4]; 2];
        self.file
            .read_exact_at(header.as_flattened_mut(), self.left.start)?;
        Ok(header.map(u32::from_le_bytes))
    }
}

impl Frames for RunReader {
    fn fill(&mut self, frame: &mut Vec<u8>) -> Result<()> {
        if self.left.is_empty() {
            return Ok(());
        }
        let damaged = || {
            Error::corrupt(format!(
                "the frame at offset {} is damaged",
                self.left.start
            ))
        };
        let [length, checksum] = self.header()?;
        let start = self.left.start + HEADER_BYTES as u64;
        let end = start + u64::from(length);
        if length == 0
            || length as usize > MAX_RECORD_BYTES + 2 * FRAME_BYTES
            || end > self.left.end
        {
            return Err(damaged());
        }
        frame.resize(length as usize, 0);
        self.file.read_exact_at(frame, start)?;
        if crc32fast::hash(frame) != checksum {
            return Err(damaged());
        }
        self.left.start = end;
        Ok(())
    }
}
